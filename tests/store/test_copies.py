import csv
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from address_align import InputError
from address_align.location import Location
from address_align.store.copies import check_size, write_copy

DAY = datetime(2026, 1, 2)
TEXTS = ["=1+1", "@SUM(A1)", "-5", "010020", "3-2-501", "http://example.com", "杭州市\n文三路9号", None]


@pytest.fixture
def records(tmp_path):
    (tmp_path / "records").mkdir()
    table = pa.table({"=text": TEXTS, "id": [110101199003070011, *range(7)], "tags": [["a"]] * 8, "day": [DAY] * 8})
    pq.write_table(table, tmp_path / "records/part.parquet")
    return Location.of(tmp_path / "records")


def test_in_a_workbook_text_stays_text(records, tmp_path):
    write_copy(records, "xlsx")
    texts, ids, _, days = openpyxl.load_workbook(tmp_path / "records.xlsx").active.columns
    assert [cell.value for cell in texts] == ["=text", *TEXTS]
    assert {cell.data_type for cell in texts[:-1]} == {"s"} and not texts[6].hyperlink
    assert [cell.value for cell in ids[1:3]] == ["110101199003070011", 0] and days[1].value == DAY


def test_in_a_csv_what_excel_would_misread_is_guarded(records, tmp_path):
    write_copy(records, "csv")
    with (tmp_path / "records.csv").open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        texts, ids, _, days = zip(*csv.reader(file), strict=True)
    assert texts == ("'=text", "'=1+1", "'@SUM(A1)", "-5", "010020\t", "3-2-501\t", *TEXTS[5:7], "")
    assert ids[1:3] == ("110101199003070011\t", "0") and days[1] == "2026-01-02 00:00:00"


def test_more_rows_than_a_sheet_holds_are_refused():
    with pytest.raises(InputError, match="--output-format csv"):
        check_size("xlsx", 1_048_576, 5)
