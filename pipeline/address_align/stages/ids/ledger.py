"""The three tables in which a register remembers its ids: `ids`, `marks` and `addresses`.

An id belongs to addresses, and not to rows. So it is remembered by marks. A row's mark is the hash of its text. A row
that cannot be matched has its own key as its mark, since equal words such as 不详 do not make one place.

When two entities merge, the older id stays, and the younger one is merged away. Its marks keep it as their `own_id`,
so it can come back if the merge is undone. For example, 文三路9号 has the id 1 and 翠柏花园 the id 2. After they merge:

    id  current_id  is_live        mark        own_id  current_id
    1   1           true           文三路9号    1       1
    2   1           false          翠柏花园     2       1

`addresses` has the words of each text, so that an id can be known again when its address returns in new words.
"""

import numpy as np
import pyarrow as pa

from address_align.matching.extras import EXTRAS
from address_align.stages.stage import HASH, extended

NO_TEXT = 0

IDS = pa.schema(
    {
        "id": HASH,
        "born": pa.int64(),  # Ids that one run made have one number. A lower number is an older id.
        "current_id": HASH,  # the id that stands for it: itself, unless it was merged away
        "is_live": pa.bool_(),  # An entity of the last run has it. If not, it is merged away or retired.
        "text_hash": HASH,  # of its last canonical address, or NO_TEXT if that was forgotten
        "component": HASH,  # An update fetches all that has one component, and so gets whole entities.
    }
)
# What is known of a mark.
HISTORY = pa.schema(
    {
        "own_id": HASH,  # the id that it had when it was new, or when it was last split off
        "current_id": HASH,
        "was_present": pa.bool_(),  # in the last run
        "is_leader": pa.bool_(),  # when it was last present
    }
)
MARKS = extended(HISTORY, mark=HASH, text_hash=HASH, rows=pa.int64(), component=HASH)
ADDRESSES = pa.schema([("text_hash", HASH), ("address", pa.string()), *EXTRAS])  # cleaned, so without contact details


def is_merged_away(ids: pa.Table) -> np.ndarray:
    return ids["current_id"].to_numpy() != ids["id"].to_numpy()
