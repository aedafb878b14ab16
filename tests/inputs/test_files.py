"""Files as people save them."""

import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from address_align import InputError, dedupe
from address_align.inputs import documents, workbooks
from address_align.inputs.columns import AddressColumns
from address_align.inputs.files import from_path
from address_align.settings import load_settings

ROWS = [
    {"id": "110101199003070011", "地址": "杭州市文三路9号\n3栋", "zip": "010020"},
    {"id": "007", "地址": '南京市珠江路1号, "宏图"', "zip": None},
]
CSV = 'id,地址,zip\r\n110101199003070011,"杭州市文三路9号\n3栋",010020\r\n007,"南京市珠江路1号, ""宏图""",\r\n'


def read(path, **settings):
    source = from_path(str(path), load_settings(**settings))
    return source.read(source.schema.names).to_pylist()


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def with_separator(separator):
    return CSV.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.csv", CSV.encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "gb18030", "utf-16")),
        ("a.txt", with_separator("\t").encode("utf-16")),
        ("a.tsv", with_separator("\t")),
        ("A.CSV", "sep=;\r\n" + with_separator(";")),
        ("a.csv", "客户地址表,,\r\n导出于2026年1月\r\n\r\n" + CSV + ",,\r\n\r\n"),
        ("a.csv", CSV.replace("id,地址,zip", " id , 地址 ,zip,,").replace('""",\r\n', '"""\r\n')),
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.jsonl", "\ufeff" + "\n\n".join(json.dumps({k: v for k, v in row.items() if v}) for row in ROWS)),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name, content):
    assert read(saved(tmp_path / name, content)) == ROWS


def test_an_encoding_can_be_named(tmp_path):
    assert read(saved(tmp_path / "a.csv", "地址\n臺北市".encode("big5")), encoding="big5") == [{"地址": "臺北市"}]


def test_a_blank_address_in_a_file_of_one_column_is_a_row(tmp_path):
    assert read(saved(tmp_path / "a.csv", 'address\n甲\n""\n\n乙\n')) == [{"address": a} for a in ("甲", None, "乙")]


def test_a_workbook_keeps_digits_and_the_zeros_that_it_shows(tmp_path):
    rows = [["客户地址表"], [], ["id", "地址", "zip"], [1234567890123456, "文三路9号", 10020], [], [7, None, 310000]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", 说明=[["见下页"]], 订单=rows))
    for cell in book["订单"]["C"]:
        cell.number_format = "000000"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [
        {"id": 1234567890123456, "地址": "文三路9号", "zip": "010020"},
        {"id": 7, "地址": None, "zip": "310000"},
    ]


def test_two_sheets_of_addresses_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", 一月=[["地址"], ["甲"]], 二月=[["地址"], ["乙"]])
    with pytest.raises(InputError, match="--sheet one of: .*'一月', '二月'"):
        read(path)
    assert read(path, sheet="二月") == [{"地址": "乙"}]


def test_json_values_of_mixed_types_lose_no_digit(tmp_path):
    path = saved(tmp_path / "a.jsonl", '{"id": 110101199003070011}\n{"id": 1.5}\n{"id": "x"}')
    assert [row["id"] for row in read(path)] == ["110101199003070011", "1.5", "x"]


def test_parquet_files_that_differ_slightly_and_hive_keys(tmp_path):
    tables = {
        "zip=010020/a": {"id": pa.array([1], pa.int32()), "address": pa.array(["甲"]).dictionary_encode(), "n": [1]},
        "zip=__HIVE_DEFAULT_PARTITION__/b": {"address": ["乙"], "id": [2], "n": ["02"], "note": ["x"]},
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), saved(tmp_path / f"{name}.parquet", b""))
    assert read(tmp_path) == read(tmp_path / "*/*.parquet") == [
        {"id": 1, "address": "甲", "n": "1", "zip": "010020", "note": None},
        {"id": 2, "address": "乙", "n": "02", "zip": None, "note": "x"},
    ]  # fmt: skip


def test_a_stored_column_beats_its_folders_name_and_long_ids_are_not_rounded(tmp_path):
    for name, code in (("a", 1234567890123456789), ("b", 1.5)):
        pq.write_table(pa.table({"city": ["宁波市"], "code": [code]}), saved(tmp_path / f"city=hz/{name}.parquet", b""))
    assert read(tmp_path) == [{"city": "宁波市", "code": code} for code in ("1234567890123456789", "1.5")]


def test_a_row_that_holds_a_usual_name_is_no_header_and_cells_keep_their_spaces(tmp_path):
    path = saved(tmp_path / "a.csv", ",类型,地址\n0,收货地址, 杭州\n")
    assert read(path) == [{"column_1": "0", "类型": "收货地址", "地址": " 杭州"}]


def test_csv_files_in_a_folder_join_whatever_their_capitals(tmp_path):
    saved(tmp_path / "city=杭州/a.csv", "ID,address\n1,甲")
    saved(tmp_path / "city=南京/b.csv", "Address;id\n乙;2".encode("gb18030"))
    assert [list(row.values()) for row in read(tmp_path)] == [["乙", "2", "南京"], ["甲", "1", "杭州"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,address\n1,甲\n2,乙,丙", "Row 3 .* has 3 cells, and its header has 2"),
        ("a.csv", 'id,address\n1,"甲\n2,乙\n', "quote in line 2"),
        ("a.csv", "address,address\n甲,乙", "named 'address'"),
        ("a.csv", "\n\n", "is empty"),
        ("a.csv", b"address\n\xff\x80\xff", "--encoding"),
        ("a.jsonl", '{"address": "甲"}\n[1]', "Line 2 .* not a JSON object"),
        ("a.csv", "address\n臺中縣臺中鎮西山街\n開封市鼓樓10號樓\n".encode("big5"), "--encoding"),
        ("a.csv", "id,address\n0,安平县双桥乡场镇\n1,许昌市春林村\n2,天长县榆林路54号".encode()[:-1], "--encoding"),
        ("a.csv", "1,杭州市文三路9号\n2,南京市珠江路1号", "a.csv starts with an address, and has no header"),
        ("a.jsonl", '{"address": "\\ud83d\\ude00"}\n{"address": "甲\\ud83d"}', "Line 2 .* half of a character"),
        ("a.jsonl", '{"a":' + "[" * 100_000, "Line 1"),
        ("a.xlsx", CSV, "as a workbook"),
        ("a.xls", CSV, "as .xlsx or .csv"),
        ("a.parquet", CSV, "end its name in .orc, .csv"),
    ],
    ids=range(14),
)
def test_files_that_cannot_be_read_say_why(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path / name, content))


def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MOST_TEXT_BYTES", 10_000)
    monkeypatch.setattr(workbooks, "MOST_WORKBOOK_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", bytes(20_000))
    for path in (tmp_path / "a.xlsx", saved(tmp_path / "a.csv.gz", gzip.compress(bytes(20_000)))):
        with pytest.raises(InputError, match="limit .* Save it as Parquet"):
            read(path)


def test_columns_are_found_whatever_their_capitals_and_a_detail_gets_its_divisions():
    table = pa.table({" Order ID": [1], "详细地址": ["文三路9号"], "区": ["无"], "City": ["杭州"], "省": [None]})
    columns = AddressColumns.find(table.schema, 1, load_settings(id_column="order id"), [])
    assert (columns.id, columns.addresses(table)[0].as_py().split()) == (" Order ID", ["杭州", "文三路9号"])


@pytest.mark.parametrize("text", ["地址\n杭州", "address\n文三路2**号", "编号,地址\n1,北京★朝阳 138****0000【到付】"])
def test_short_gbk_files_are_read(tmp_path, text):
    assert read(saved(tmp_path / "a.csv", text.encode("gbk"))) == read(saved(tmp_path / "b.csv", text))


def test_in_a_file_of_one_column_a_line_is_an_address(tmp_path):
    path = saved(tmp_path / "a.csv", '地址\n文三路9号, 王先生\n"珠江路1号,3室"\n人民路5号')
    assert [row["地址"] for row in read(path)] == ["文三路9号, 王先生", "珠江路1号,3室", "人民路5号"]


def test_a_usual_name_among_the_data_makes_no_header(tmp_path):
    path = saved(tmp_path / "a.csv", "类型,位置\n办公,杭州市文三路9号\n注册地址,南京市珠江路1号\n")
    with pytest.raises(InputError, match="--address-column one of: '类型', '位置'"):
        dedupe(path)
    assert len(read(path, address_column="位置")) == 2


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_without_the_address_column_is_named(tmp_path, kind):
    for name, column in (("a", "address"), ("b", "Address"), ("c", "配送地址")):
        (tmp_path / "in").mkdir(exist_ok=True)
        getattr(pd.DataFrame({column: ["文三路9号"]}), f"to_{kind}")(tmp_path / f"in/{name}.{kind}", index=False)
    with pytest.raises(InputError, match=f"c.{kind} has no column 'address'"):
        dedupe(tmp_path / "in")
    assert read(tmp_path / f"in/[ab].{kind}") == [{"address": "文三路9号"}] * 2


def test_results_inside_the_input_folder_are_no_input(tmp_path):
    saved(tmp_path / "in/a.csv", "address\n杭州市文三路9号")
    for output in ("out", "out", "nights/1", "nights/2"):
        assert dedupe(tmp_path / "in", output=tmp_path / "in" / output).run["rows"] == 1
