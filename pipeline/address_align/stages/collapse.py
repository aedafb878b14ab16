"""Joining the addresses that differ in nothing that counts. Each such group is a place, and one text leads it.

Only leaders are searched and scored, so a place costs the same however many rows and spellings it has.
"""

import pyarrow as pa

from address_align.stages.marks import HISTORY, MARKS
from address_align.stages.relational import Groups, best_of_each, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, counts, part_of, stage

PLACES = pa.schema(
    {
        "place_hash": HASH,
        "rows": pa.int64(),
        "is_known": pa.bool_(),  # An earlier run saw one of its marks.
        "was_present": pa.bool_(),  # The previous run had one of them.
        # The rest is about its leader.
        "text_hash": HASH,
        "can_match": pa.bool_(),
        "granularity": pa.int8(),
        "detail": pa.int8(),
        "may_merge": pa.bool_(),
        "spelling_rows": pa.int64(),  # the rows that are spelt as the leader is
        "canonical_row_key": HASH,  # the least key among those rows
    }
)
PLACE_MARKS = part_of(MARKS, ["place_hash", "chunk", "mark", "rows", *HISTORY])
# Each other spelling of a place, beside its leader's.
SPELLINGS = pa.schema(
    {"place_hash": HASH, "leader_address": pa.string(), "address": pa.string(), "row_name": pa.string()}
)


@stage(reads=[MARKS], writes=[PLACES, PLACE_MARKS, SPELLINGS, COUNTS])
def collapse(marks: pa.Table) -> tuple[pa.Table, ...]:
    """By place. The leader has the most parts, then the commonest spelling, then the longest."""
    of_place = Groups(marks, "place_hash")
    of_spelling = Groups(marks, "place_hash", "spelling")
    totals = with_columns(
        marks,
        rows=of_place.sum(marks["rows"]),
        is_known=of_place.any(marks["origin"].is_valid()),
        was_present=of_place.any(marks["was_present"].fill_null(False)),
        spelling_rows=of_spelling.sum(marks["rows"]),
        canonical_row_key=of_spelling.min(marks["least_row_key"]),
    )
    spellings = best_of_each(totals, ["place_hash", "spelling"], ["mark"])
    places = best_of_each(spellings, ["place_hash"], ["-detail", "-spelling_rows", "-length", "spelling"])

    leader_spelling = look_up(spellings["place_hash"], places, "place_hash", "spelling")
    others = spellings.filter(spellings["spelling"].to_numpy() != leader_spelling.to_numpy())
    others = with_columns(others, leader_address=look_up(others["place_hash"], places, "place_hash", "address"))
    return places, marks, others, counts(distinct_places=len(places))


@stage(reads=[PLACES], writes=[PLACES])
def one_place_for_each_leader(places: pa.Table) -> pa.Table:
    """A text such as 不详 leads as many places as it has rows. None of them is ever compared, so one is enough."""
    return best_of_each(places, ["text_hash"], ["place_hash"])
