"""The records of all of a result's nights, as one table."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.schema import LEVELS
from address_align.stages.relational import Groups, look_up, with_columns
from address_align.stages.write import entity_ids
from address_align.store.records import records_folder
from address_align.store.schemas import record_columns
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import Previous, State, damaged_ledger
from address_align.store.tables import StoredTable


def _current_ids(rows: pa.Table, marks: StoredTable) -> pa.ChunkedArray:
    known = marks.whole(["mark", "current_id", "was_present"]).filter(pc.field("was_present"))
    return pc.coalesce(*(look_up(rows[name], known, "mark", "current_id") for name in ("text_hash", "row_key")))


def _rows_with_ids(state: State, is_nested: bool) -> pd.DataFrame:
    try:
        rows = state.tables["rows"].whole(["batch", "row", "row_key", "text_hash"])
        ids = state.tables["ids"].whole(["id", "text_hash"])
        rows = with_columns(rows, id=_current_ids(rows, state.tables["marks"]))
        above = {f"{level}_id": _current_ids(rows, state.tables[f"{level}_marks"]) for level in LEVELS[1:] if is_nested}
    except DamagedFile as error:
        raise damaged_ledger(error.args[0]) from None
    columns = {
        "batch": rows["batch"],
        "row": rows["row"],
        "entity_id": entity_ids(rows["id"]),
        **{name: entity_ids(own, name) for name, own in above.items()},
        "entity_size": Groups(rows, "id").size(),
        "has_canonical_text": pc.equal(rows["text_hash"], look_up(rows["id"], ids, "id", "text_hash")),
    }
    return pa.table(columns).to_pandas().sort_values(["batch", "row"], ignore_index=True)


def current_records(result: Previous, state: State) -> pd.DataFrame:
    """Those that still count, with today's ids and sizes. `state` is the result's, in today's format."""
    is_nested = result.run["settings"].get("nested", False)
    rows = _rows_with_ids(state, is_nested)
    prefix = result.run["settings"]["column_prefix"]
    nights = []
    for number, batch in enumerate(result.state.batches):
        folder = records_folder(result, number)
        records = pd.read_parquet(folder.path, filesystem=folder.filesystem)
        added = record_columns(batch.columns.get("nested", False)).names
        records = records.rename(columns={batch.columns["column_prefix"] + name: prefix + name for name in added})
        nights.append(records.iloc[batch.positions().searchsorted(rows.row[rows.batch == number])])
    history = pd.concat([night for night in nights if len(night)] or nights[-1:])
    history = history if any(history.index.names) else history.reset_index(drop=True)

    # `records` says today which of its rows are canonical. An earlier night only says which were.
    rows["was_canonical"] = history[prefix + "is_canonical"].to_numpy(bool)
    rows["is_canonical"] = rows.was_canonical & (rows.batch == result.state.last_batch)
    best_first = rows.sort_values(
        ["is_canonical", "has_canonical_text", "was_canonical"], ascending=False, kind="stable"
    )
    rows["is_canonical"] = ~best_first.entity_id.duplicated()
    return history.assign(
        **{prefix + name: rows[name].array for name in record_columns(is_nested).names if name in rows}
    )
