"""The records of all of a result's nights, as one table."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from address_align.stages.relational import Groups, look_up, with_columns
from address_align.stages.write import RECORD_COLUMNS, entity_ids
from address_align.store.records import records_folder
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import Previous, State, damaged_ledger


def _rows_with_ids(state: State) -> pd.DataFrame:
    try:
        rows = state.tables["rows"].whole(["batch", "row", "row_key", "text_hash"])
        marks = state.tables["marks"].whole(["mark", "current_id", "was_present"])
        ids = state.tables["ids"].whole(["id", "text_hash"])
    except DamagedFile as error:
        raise damaged_ledger(error.args[0]) from None
    marks = marks.filter(marks["was_present"])
    by_mark = [look_up(rows[name], marks, "mark", "current_id") for name in ("text_hash", "row_key")]
    rows = with_columns(rows, id=pc.coalesce(*by_mark))
    columns = {
        "batch": rows["batch"],
        "row": rows["row"],
        "entity_id": entity_ids(rows["id"]),
        "entity_size": Groups(rows, "id").size(),
        "has_canonical_text": pc.equal(rows["text_hash"], look_up(rows["id"], ids, "id", "text_hash")),
    }
    return pa.table(columns).to_pandas().sort_values(["batch", "row"], ignore_index=True)


def current_records(result: Previous, state: State) -> pd.DataFrame:
    """Those that still count, with today's ids and sizes. `state` is the result's, in today's format."""
    rows = _rows_with_ids(state)
    prefix = result.run["settings"]["column_prefix"]
    nights = []
    for number, batch in enumerate(result.state.batches):
        folder = records_folder(result, number)
        records = pd.read_parquet(folder.path, filesystem=folder.filesystem)
        records = records.rename(columns={batch.columns["column_prefix"] + n: prefix + n for n in RECORD_COLUMNS.names})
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
    return history.assign(**{prefix + name: rows[name].array for name in ("entity_id", "entity_size", "is_canonical")})
