"""Bringing a result's own tables up to date after an append."""

import pyarrow as pa
import pyarrow.compute as pc

from address_align.matching.rules import RULE_NAMES, Rule
from address_align.parsing.schema import GRANULARITIES
from address_align.stages.evidence import OVERRIDE, PAIR_ROWS
from address_align.stages.history import KEYS, WEAKEST
from address_align.stages.ids.changes import CHANGES
from address_align.stages.relational import is_in, look_up, with_columns
from address_align.stages.stage import COUNTS, counts, stage
from address_align.stages.write import ENTITY_ROWS, entity_ids, id_numbers
from address_align.strings import flags


@stage(reads=[["entity_id", "weakest_score"]], writes=[WEAKEST])
def weakest_scores(entities: pa.Table) -> pa.Table:
    weak = entities.filter(pc.field("weakest_score") < 1)
    return with_columns(weak, family=id_numbers(weak["entity_id"]))


@stage(reads=[ENTITY_ROWS, KEYS], writes=[ENTITY_ROWS, COUNTS])
def untouched_entities(entities: pa.Table, pool: pa.Table) -> tuple[pa.Table, ...]:
    kept = entities.filter(~is_in(id_numbers(entities["entity_id"]), pool["key"]))
    by_granularity = {name: flags(pc.equal(kept["granularity"], name)).sum() for name in GRANULARITIES}
    return kept, counts(entities=len(kept), largest_entity=kept["size"].to_numpy().max(initial=0), **by_granularity)


@stage(reads=[CHANGES], writes=[CHANGES])
def merges(changes: pa.Table) -> pa.Table:
    return changes.filter(pc.field("change") == "merged")


@stage(reads=[PAIR_ROWS, KEYS, CHANGES], writes=[PAIR_ROWS])
def earlier_pairs(pairs: pa.Table, pool: pa.Table, merged: pa.Table, *, has_overrides: bool) -> pa.Table:
    """With today's ids. The append lists the pool's equal spellings again, and its overrides if it has any."""
    is_in_pool = is_in(id_numbers(pairs["entity_id_a"]), pool["key"])
    is_equal = flags(pc.equal(pairs["decided_by"], RULE_NAMES[Rule.EQUAL]))
    is_ruled = flags(pc.equal(pairs["decided_by"], OVERRIDE))
    pairs = pairs.filter(~(is_equal & is_in_pool) & ~(is_ruled & has_overrides))

    survivors = pa.table({"id": entity_ids(merged["id"]), "survivor": entity_ids(merged["other_id"])})
    sides = ("entity_id_a", "entity_id_b")
    return with_columns(
        pairs, **{side: pc.coalesce(look_up(pairs[side], survivors, "id", "survivor"), pairs[side]) for side in sides}
    )
