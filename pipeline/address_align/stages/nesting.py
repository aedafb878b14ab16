"""From one level of a nested run to the next.

All rows of a door are given one place at building level: that of the door's fullest address. So a door is in one
building, and a door that was merged wrongly cannot tie two buildings. The same holds from buildings to sites.
"""

import numpy as np
import pyarrow as pa

from address_align.stages.collapse import MATCHED_ROWS
from address_align.stages.ids.carry import ROW_IDS
from address_align.stages.read import EARLIER
from address_align.stages.relational import Groups, best_of_each, look_up, with_columns
from address_align.stages.stage import stage

_USUAL = 0.2  # of the rows of the commonest address. The fullest of a hundred is often an oddity.


@stage(reads=[ROW_IDS], writes=[MATCHED_ROWS])
def rows_above(rows: pa.Table, *, is_append: bool) -> pa.Table:
    """By entity. Those in which no row names a site, such as a bare road, go no further.

    In an append, the stored rows decide, so that a stored entity stays where it is.
    """
    naming = rows.select(["id", "key_above", "detail", "rows", "chunk"]).filter(rows["key_above"].is_valid())
    is_stored = (naming["chunk"].to_numpy() == EARLIER) & is_append
    naming = with_columns(naming, is_stored=is_stored.astype(np.int8))
    naming = with_columns(naming, votes=Groups(naming, "id", "is_stored", "key_above").sum(naming["rows"]))
    most_votes = Groups(naming, "id", "is_stored").max(naming["votes"])
    naming = with_columns(naming, is_usual=naming["votes"].to_numpy() >= _USUAL * most_votes)
    chosen = best_of_each(naming, ["id"], ["-is_stored", "-is_usual", "-detail", "-votes", "key_above"])
    places = look_up(rows["id"], chosen, "id", "key_above")
    rows = with_columns(rows, given_place=places, former_mark=rows["changed_mark"], is_latest=False)
    return rows.filter(places.is_valid())


@stage(reads=[ROW_IDS, ROW_IDS, ["row_key", "id"]], writes=[ROW_IDS, ROW_IDS])
def with_ids_above(doors: pa.Table, buildings: pa.Table, sites: pa.Table) -> tuple[pa.Table, ...]:
    """By text."""

    def ids_of(rows: pa.Table, above: pa.Table) -> pa.ChunkedArray:
        return look_up(rows["row_key"], above, "row_key", "id")

    doors = with_columns(doors, building_id=ids_of(doors, buildings), site_id=ids_of(doors, sites))
    return doors, with_columns(buildings, site_id=ids_of(buildings, sites))
