"""Joining the rows whose addresses differ in nothing that counts. Each such group is a place, and one text leads it.

Only leaders are searched and scored, so a place costs the same however many rows and spellings it has.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.schema import VAGUE
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.ids.ledger import HISTORY
from address_align.stages.parse import TEXTS
from address_align.stages.read import EARLIER, ROWS
from address_align.stages.relational import Groups, best_of_each, join, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, counts, extended, part_of, stage

_NEVER_LEADS = np.iinfo(np.int8).min  # the `detail` of a row that was given a place other than its own
_OF_ROW = ["chunk", "batch", "row", "row_key", "row_id", "source", "rows", "text_hash"]
MATCHED_ROWS = part_of(ROWS, [*_OF_ROW, "former_mark", "is_latest", "given_place"])
_OF_TEXT = part_of(TEXTS, ["status", "granularity", "issues", "detail", "key_above"])
# What a row takes with it, from here until it is written.
PLACE_ROWS = extended(
    pa.unify_schemas([part_of(ROWS, _OF_ROW), _OF_TEXT, HISTORY]),
    mark=HASH,
    changed_mark=HASH,  # its former mark, if that was another
    place_hash=HASH,
)
_TO_CHOOSE_BY = part_of(TEXTS, ["address", "row_name", "spelling", "length", "can_match"])
PLACED_ROWS = extended(pa.unify_schemas([PLACE_ROWS, _TO_CHOOSE_BY]), former_mark=HASH, may_merge=pa.bool_())
TEXT_FACTS = ["text_hash", "key", *_OF_TEXT.names, *_TO_CHOOSE_BY.names]
PLACES = pa.schema(
    {
        "place_hash": HASH,
        "rows": pa.int64(),
        "is_known": pa.bool_(),  # An earlier run saw one of its marks.
        "was_present": pa.bool_(),  # The previous run had one of them.
        # The rest is about its leader.
        "text_hash": HASH,
        "was_leader": pa.bool_(),  # in the previous run, which has therefore searched for it
        "can_match": pa.bool_(),
        "detail": pa.int8(),
        "may_merge": pa.bool_(),
        "spelling_rows": pa.int64(),  # the rows that are spelt as the leader is
        "canonical_rank": HASH,  # the least of their `ranks`
    }
)
# Each other spelling of a place, beside its leader's.
SPELLINGS = pa.schema(
    {"place_hash": HASH, "leader_address": pa.string(), "address": pa.string(), "row_name": pa.string()}
)


@stage(reads=[MATCHED_ROWS, TEXT_FACTS], writes=[PLACED_ROWS])
def place_rows(rows: pa.Table, texts: pa.Table, *, overrides: Overrides, merge_vague: bool) -> pa.Table:
    """By text. Each row with its mark and its place. A row that may not merge is a place by itself."""
    rows = join(rows, texts, "text_hash")
    can_match = rows["can_match"].to_numpy()
    marks = np.where(can_match, rows["text_hash"].to_numpy(), rows["row_key"].to_numpy())
    may_merge = can_match | ((rows["status"].to_numpy() == VAGUE) & merge_vague)
    keys, may_merge = overrides.applied(rows["spelling"].to_numpy(), rows["key"].to_numpy(), may_merge)
    own_places = np.where(may_merge, keys, marks)
    places = pc.coalesce(rows["given_place"], pa.array(own_places)).to_numpy()
    return with_columns(
        rows,
        mark=marks,
        former_mark=pc.coalesce(rows["former_mark"], pa.array(marks)),
        changed_mark=pc.if_else(pc.equal(rows["former_mark"], marks), None, rows["former_mark"]),
        place_hash=places,
        detail=np.where(places == own_places, rows["detail"].to_numpy(), _NEVER_LEADS),
        may_merge=may_merge,
        row_id=pc.if_else(rows["is_latest"], rows["row_id"], None),  # It is for the table `assignments`.
        **{field.name: pa.scalar(None, field.type) for field in HISTORY},  # `recall` fills it in.
    )


def ranks(rows: pa.Table) -> np.ndarray:
    """Of the rows that are spelt alike, the one with the least is canonical. A stored row stays so beside a new one."""
    is_new = rows["chunk"].to_numpy() != EARLIER
    return (rows["row_key"].to_numpy() >> 2) + (is_new.astype(np.int64) << 62)


@stage(reads=[PLACED_ROWS], writes=[PLACES, PLACE_ROWS, SPELLINGS, COUNTS])
def collapse(rows: pa.Table) -> tuple[pa.Table, ...]:
    """By place. The leader has the most parts, then the commonest spelling, then the longest."""
    of_place = Groups(rows, "place_hash")
    of_spelling = Groups(rows, "place_hash", "spelling")
    was_present = rows["was_present"].fill_null(False).to_numpy()
    totals = with_columns(
        rows,
        rows=of_place.sum(rows["rows"]),
        is_known=of_place.any(rows["own_id"].is_valid()),
        was_present=of_place.any(was_present),
        was_leader=was_present & rows["is_leader"].fill_null(False).to_numpy(),
        spelling_rows=of_spelling.sum(rows["rows"]),
        canonical_rank=of_spelling.min(ranks(rows)),
    )
    totals = totals.select([*PLACES.names, "mark", "spelling", "length", "address", "row_name"])
    spellings = best_of_each(totals, ["place_hash", "spelling"], ["mark"])
    places = best_of_each(spellings, ["place_hash"], ["-detail", "-spelling_rows", "-length", "spelling"])

    leader_spelling = look_up(spellings["place_hash"], places, "place_hash", "spelling")
    others = spellings.filter(pc.not_equal(spellings["spelling"], leader_spelling))
    others = with_columns(others, leader_address=look_up(others["place_hash"], places, "place_hash", "address"))
    leaders = look_up(rows["place_hash"], places, "place_hash", "text_hash")
    rows = with_columns(rows, is_leader=pc.equal(rows["text_hash"], leaders))
    return places, rows, others, counts(distinct_places=len(places))
