"""Workbooks as offices keep them."""

import zipfile

import openpyxl
import pytest

from address_align import InputError, dedupe
from address_align.inputs.files import from_path
from address_align.settings import Settings


@pytest.fixture
def workbook(tmp_path):
    def save(rows, merged=(), **other_sheets):
        book = openpyxl.Workbook()
        book.active.title = "订单"
        for title, own_rows in {"订单": rows, **other_sheets}.items():
            sheet = book[title] if title in book else book.create_sheet(title)
            for row in own_rows:
                sheet.append(row)
        for cells in merged:
            book["订单"].merge_cells(cells)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def read(path):
    source = from_path(str(path), Settings())
    return source.read(source.schema.names).to_pydict()


def edit(path, member, old, new):
    with zipfile.ZipFile(path) as book:
        members = {name: book.read(name) for name in book.namelist()}
    assert old in members[member]
    members[member] = members[member].replace(old, new)
    with zipfile.ZipFile(path, "w") as book:
        for name, content in members.items():
            book.writestr(name, content)


def test_a_merged_cell_holds_for_all_its_rows(workbook):
    rows = [
        ["客户表"],
        ["市", "详细地址"],
        ["宁波市", "中山路1号"],
        [None, "人民路5号"],
        ["绵阳市", "人民路5号"],
        [None, "人民路6号"],
    ]
    path = workbook(rows, merged=["A1:B1", "A3:A4"])
    assert read(path)["市"] == ["宁波市", "宁波市", "绵阳市", None]


def test_a_row_that_is_merged_whole_stays_one_row(workbook):
    path = workbook([["单号", "地址"], [1, "中山路1号"], [], [2, "人民路5号"]], merged=["A2:A3", "B2:B3"])
    assert read(path)["单号"] == [1, 2]


@pytest.mark.parametrize("heading", ["收货地址", "收货信息"])
def test_the_columns_under_one_heading_are_joined(workbook, heading):
    rows = [["单号", heading], [None, "省", "市", "详细地址"], [1, "浙江省", "宁波市", "中山路1号"]]
    result = dedupe(workbook(rows, merged=["A1:A2", "B1:D1"]))
    assert result.run["settings"]["address_column"] == ["省", "市", "详细地址"]
    assert result.records["单号"].tolist() == [1]


def test_two_headings_with_the_same_columns_need_a_choice(workbook):
    rows = [["发货地址", None, "收货地址"], ["市", "详细地址"] * 2, ["宁波市", "中山路1号"] * 2]
    with pytest.raises(InputError, match="--address-column one of: '发货地址_市', .*'收货地址_详细地址'"):
        dedupe(workbook(rows, merged=["A1:B1", "C1:D1"]))


def test_an_escaped_line_break_is_decoded(workbook):
    assert read(workbook([["地址"], ["中山路1号_x000D_\n3栋"]])) == {"地址": ["中山路1号\r\n3栋"]}


def test_the_summary_names_the_sheet_and_warns_of_another_with_rows(workbook):
    path = workbook([["地址"], ["中山路1号"]], 续表=[["人民路5号"]], 空表=[])
    result = dedupe(path)
    (warning,) = result.run["warnings"]
    assert "of the sheet 订单" in repr(result) and "'续表'" in warning and "空表" not in warning
    assert dedupe(path, sheet="订单").run["warnings"] == []


def test_formulas_without_a_saved_value(workbook):
    path = workbook([["地址", "金额"], ["中山路1号", "=1+1"]])
    assert "'金额'" in dedupe(path).run["warnings"][0]
    edit(path, "xl/worksheets/sheet1.xml", b"<v />", b"<v>2</v>")
    assert read(path)["金额"] == [2] and dedupe(path).run["warnings"] == []
    with pytest.raises(InputError, match="'地址' .* formulas without a saved value, first in row 2"):
        dedupe(workbook([["市", "地址"], ["宁波市", '=A2&"中山路1号"']]))


def test_an_empty_fill(workbook):
    path = workbook([["地址"], ["中山路1号"]])
    edit(path, "xl/styles.xml", b"</fills>", b"<fill/></fills>")
    assert read(path) == {"地址": ["中山路1号"]}
