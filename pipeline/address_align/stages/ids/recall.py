"""What the register knows of this run's rows.

Most rows are known by their marks. But a place may also return in new words. So the places that are not known search
among the canonical addresses that ids had and that no row has now. A match is a lookalike.

For example, last night's 文三路369号3栋2单元501室 is gone, and tonight has 文三路369号3-2-501. It takes the old id.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.matching.rules import Rule, forbids_same
from address_align.stages.collapse import PLACED_ROWS
from address_align.stages.ids.ledger import HISTORY, MARKS, NO_TEXT, is_merged_away
from address_align.stages.read import ID_TEXTS, READ_ROWS, ROWS, row_keys
from address_align.stages.relational import is_in, with_columns
from address_align.stages.stage import HASH, conformed, part_of, stage
from address_align.strings import whole

_BONUS_IF_EQUAL = 1  # An address that is equal beats any that is only alike, even one that scores 1.
_LIKENESS = pa.schema({"place_hash": HASH, "text_hash": HASH, "strength": pa.float64()})
LOOKALIKES = pa.schema([*_LIKENESS, ("id", HASH)])


@stage(reads=[READ_ROWS, ["text_hash"], ["mark"]], writes=[ROWS])
def with_former_marks(rows: pa.Table, known_texts: pa.Table, known_marks: pa.Table) -> pa.Table:
    """By former text. A row's mark changes when names or points are first passed, or when it turns vague or `ok`.

    Its id still lasts, since it is recalled by the mark that the previous run gave it.
    """
    texts = rows["former_text_hash"]
    by_key = pc.if_else(is_in(texts, known_texts["text_hash"]), row_keys(rows, "former_copy_hash"), None)
    return with_columns(rows, former_mark=pc.if_else(is_in(texts, known_marks["mark"]), texts, by_key))


@stage(reads=[PLACED_ROWS, ["mark"], MARKS], writes=[PLACED_ROWS, MARKS])
def recall(rows: pa.Table, in_use: pa.Table, known: pa.Table) -> tuple[pa.Table, ...]:
    """By mark, and the `rows` by their former one. The rows with their HISTORY, and the marks that no row has."""
    history = known.select(HISTORY.names).take(pc.index_in(rows["former_mark"], value_set=whole(known["mark"])))
    rows = with_columns(rows, **{name: history[name] for name in HISTORY.names})
    return rows, known.filter(~is_in(known["mark"], rows["former_mark"]) & ~is_in(known["mark"], in_use["mark"]))


@stage(reads=[["id", "current_id", "text_hash"]], writes=[part_of(ID_TEXTS, ["text_hash", "id", "level"])])
def texts_of_ids(ids: pa.Table, *, level: str) -> pa.Table:
    """The canonical address of each id that a lookalike could take."""
    return with_columns(ids.filter(~is_merged_away(ids) & (ids["text_hash"].to_numpy() != NO_TEXT)), level=level)


@stage(reads=[ID_TEXTS], writes=[ID_TEXTS])
def of_one_level(id_texts: pa.Table, *, level: str) -> pa.Table:
    return id_texts.filter(pc.field("level") == level)


@stage(reads=[["place_a", "text_hash_b", "score", "rule", "one_way"]], writes=[_LIKENESS])
def matches_of_absent_texts(scored: pa.Table, *, threshold: float) -> pa.Table:
    """The `same` pairs of the one-way search, in which side b is an address that no row has."""
    rules = scored["rule"].to_numpy()
    scores = scored["score"].to_numpy()
    is_match = scored["one_way"].to_numpy() & ~forbids_same(rules) & (scores >= threshold)
    strength = np.where(rules == Rule.EQUAL, scores + _BONUS_IF_EQUAL, scores)
    return pa.table([scored["place_a"], scored["text_hash_b"], strength], schema=_LIKENESS).filter(is_match)


@stage(
    reads=[_LIKENESS, ["place_hash", "text_hash", "can_match", "may_merge"], ["text_hash", "id"]], writes=[LOOKALIKES]
)
def find_lookalikes(matches: pa.Table, leaders: pa.Table, id_texts: pa.Table) -> pa.Table:
    """By text. Each match with the ids that have its text.

    A vague place such as 灌云县同兴镇 takes part in no search. If it may merge, it matches its own text alone.
    """
    vague = leaders.filter(leaders["may_merge"].to_numpy() & ~leaders["can_match"].to_numpy())
    likeness = pa.concat_tables([matches, conformed(with_columns(vague, strength=1.0), _LIKENESS)])
    # Arrow's own join, since several ids can have one text.
    return likeness.join(id_texts, "text_hash", join_type="inner", use_threads=False)
