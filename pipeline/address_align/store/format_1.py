"""The ledger of a result of format 1, read as today's tables. It named each id by its position in ids.parquet."""

import pyarrow as pa
import pyarrow.parquet as pq

from address_align.location import Location
from address_align.s3 import refuse_s3_error
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS
from address_align.store.state import damaged_ledger


def _read(file: Location, columns: list[str]) -> pa.Table:
    try:
        with file.reader() as content:
            return pq.read_table(content, columns=columns, page_checksum_verification=True)
    except (OSError, pa.ArrowException) as error:
        refuse_s3_error(error, file)
        raise damaged_ledger(file) from None


def read_ids(state: Location) -> pa.Table:
    ids = _read(state / "ids.parquet", ["id", "born", "current", "live", "text"])
    family = ids["id"].take(ids["current"])
    return pa.table([ids["id"], ids["born"], family, ids["live"], ids["text"]], schema=IDS)


def read_marks(state: Location) -> pa.Table:
    marks = _read(state / "marks.parquet", ["mark", "origin", "present"])
    origins = read_ids(state).take(marks["origin"])
    rows = pa.nulls(len(marks), pa.int64())
    return pa.table([marks["mark"], origins["id"], origins["family"], marks["present"], rows], schema=KNOWN_MARKS)
