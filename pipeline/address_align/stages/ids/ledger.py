"""The ledger: the three tables in which a result remembers its ids.

An id belongs to addresses, not to rows. So the ledger lists each mark with an id, its origin.
When two entities merge, the older id stays. The younger one is merged away, and joins the family of the older.
Its marks keep it as their origin, so it can come back if the merge is undone. After a split, the marks that left
take the id of their new entity as their origin.

For example, 文三路9号 has the id 1 and 翠柏花园 the id 2. After they merge, the ledger reads:

    id  family  is_live        mark        origin  family
    1   1       true           文三路9号    1       1
    2   1       false          翠柏花园     2       1

The third table has the words of each text, so that an id can be known again when its address returns in new words.
"""

import numpy as np
import pyarrow as pa

from address_align.matching.extras import EXTRAS, no_extras
from address_align.stages.stage import COUNTS, HASH, counts, stage

IDS = pa.schema(
    {
        "id": HASH,
        "born": pa.int64(),  # Ids that one run made have one number. A lower number is an older id.
        "family": HASH,  # the id that stands for it: itself, unless it was merged away
        "is_live": pa.bool_(),  # An entity of the last run has it. If not, it is merged away or retired.
        "text_hash": HASH,  # of its last canonical address, or NO_TEXT
    }
)
KNOWN_MARKS = pa.schema(
    {
        "mark": HASH,
        "origin": HASH,
        "family": HASH,
        "was_present": pa.bool_(),  # in the last run
        "rows": pa.int64(),  # when it was last present; null if a result of format 1 saw it last
    }
)
BARE_ADDRESSES = pa.schema({"text_hash": HASH, "address": pa.string()})  # cleaned, so without contact details
ADDRESSES = pa.unify_schemas([BARE_ADDRESSES, EXTRAS])


def is_merged_away(ids: pa.Table) -> np.ndarray:
    return ids["family"].to_numpy() != ids["id"].to_numpy()


@stage(reads=[BARE_ADDRESSES], writes=[ADDRESSES])
def without_extras(addresses: pa.Table) -> pa.Table:
    """For a result of format 1."""
    return pa.table([*addresses.columns, *no_extras(len(addresses)).columns], schema=ADDRESSES)


@stage(reads=[IDS, KNOWN_MARKS], writes=[IDS, KNOWN_MARKS, COUNTS])
def sort_ledger(ids: pa.Table, marks: pa.Table) -> tuple[pa.Table, ...]:
    """By id and by mark, as a result stores them."""
    next_born = ids["born"].to_numpy().max(initial=-1) + 1
    return ids.sort_by("id"), marks.sort_by("mark"), counts(next_born=next_born)
