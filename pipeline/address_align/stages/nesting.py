"""From one level of a nested run to the next. The rows of a door are held together in its building, and so on."""

import pyarrow as pa
import pyarrow.compute as pc

from address_align.stages.collapse import MATCHED_ROWS
from address_align.stages.ids.carry import ROW_IDS
from address_align.stages.relational import Groups, look_up, with_columns
from address_align.stages.stage import stage


@stage(reads=[ROW_IDS], writes=[MATCHED_ROWS])
def rows_above(rows: pa.Table) -> pa.Table:
    """By entity. Those in which no row names a site, such as a bare road, go no further."""
    rows = rows.filter(Groups(rows, "id").any(rows["names_a_site"]))
    held_with = pc.if_else(rows["has_several_texts"], rows["id"], None)
    return with_columns(rows, held_with=held_with, former_mark=rows["changed_mark"], is_latest=False)


@stage(reads=[ROW_IDS, ROW_IDS, ["row_key", "id"]], writes=[ROW_IDS, ROW_IDS])
def with_ids_above(doors: pa.Table, buildings: pa.Table, sites: pa.Table) -> tuple[pa.Table, ...]:
    """By text."""

    def ids_of(rows: pa.Table, above: pa.Table) -> pa.ChunkedArray:
        return look_up(rows["row_key"], above, "row_key", "id")

    doors = with_columns(doors, building_id=ids_of(doors, buildings), site_id=ids_of(doors, sites))
    return doors, with_columns(buildings, site_id=ids_of(buildings, sites))
