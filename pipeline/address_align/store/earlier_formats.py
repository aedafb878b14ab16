"""The ids of a result of format 1 or 2, read as today's tables. All else is made again from its records."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from address_align.location import Location
from address_align.matching.extras import no_extras
from address_align.s3 import refuse_s3_error
from address_align.stages.ids.ledger import ADDRESSES, IDS, MARKS
from address_align.stages.relational import with_columns
from address_align.stages.stage import conformed
from address_align.store.folder import STATE
from address_align.store.parts import DamagedPart, StoredPart
from address_align.store.state import damaged_ledger, read_manifest

Reader = Callable[[], pa.Table]


def _as_ids(ids: pa.Table) -> pa.Table:
    return conformed(with_columns(ids, current_id=ids["family"], component=ids["family"]), IDS)


def _as_marks(marks: pa.Table) -> pa.Table:
    current_ids = marks["family"]
    marks = with_columns(marks, own_id=marks["origin"], current_id=current_ids, component=current_ids)
    return conformed(with_columns(marks, text_hash=marks["mark"], is_leader=True, rows=0), MARKS)


def _read_parquet(file: Location, columns: list[str]) -> pa.Table:
    try:
        with file.reader() as content:
            return pq.read_table(content, columns=columns, page_checksum_verification=True)
    except (OSError, pa.ArrowException) as error:
        refuse_s3_error(error, file)
        raise damaged_ledger(file) from None


def ids_of_format_1(state: Location) -> pa.Table:
    """It named each id by its position in this file."""
    ids = _read_parquet(state / "ids.parquet", ["id", "born", "current", "live", "text"])
    return _as_ids(with_columns(ids, family=ids["id"].take(ids["current"]), is_live=ids["live"], text_hash=ids["text"]))


def _marks_of_format_1(state: Location) -> pa.Table:
    marks = _read_parquet(state / "marks.parquet", ["mark", "origin", "present"])
    own = ids_of_format_1(state).take(marks["origin"])
    return _as_marks(with_columns(marks, origin=own["id"], family=own["current_id"], was_present=marks["present"]))


def _addresses_of_format_1(parses: StoredPart) -> pa.Table:
    """They are among its parses, without which it ran too."""
    try:
        addresses = parses(["text_hash", "address"])
    except DamagedPart:
        return ADDRESSES.empty_table()
    return pa.table([*addresses.columns, *no_extras(len(addresses)).columns], schema=ADDRESSES)


def _of_format_2(part: StoredPart, columns: list[str], convert: Callable[[pa.Table], pa.Table]) -> pa.Table:
    try:
        return convert(part(columns))
    except DamagedPart:
        raise damaged_ledger(part.file) from None


def ledger_readers(folder: Location, run: dict[str, Any]) -> dict[str, list[Reader]]:
    """For `ids`, `marks` and `addresses`, functions that each give some of the rows, in any order."""
    state = folder / STATE
    if run["format_version"] == 1:
        files = run.get("state", {}).get("files", {})
        parses = [StoredPart(state / name, size, None) for name, size in files.items() if name.startswith("texts")]
        return {
            "ids": [partial(ids_of_format_1, state)],
            "marks": [partial(_marks_of_format_1, state)],
            "addresses": [ADDRESSES.empty_table, *(partial(_addresses_of_format_1, part) for part in parses)],
        }
    manifest = read_manifest(folder, run)

    def readers(table: str, columns: list[str], convert: Callable[[pa.Table], pa.Table]) -> list[Reader]:
        entries = [*manifest["tables"][table], *manifest["additions"].get(table, [])]
        return [partial(_of_format_2, StoredPart.from_json(state, entry), columns, convert) for entry in entries]

    return {
        "ids": readers("ids", ["id", "born", "family", "is_live", "text_hash"], _as_ids),
        "marks": readers("marks", ["mark", "origin", "family", "was_present"], _as_marks),
        "addresses": readers("addresses", ADDRESSES.names, partial(conformed, schema=ADDRESSES)),
    }
