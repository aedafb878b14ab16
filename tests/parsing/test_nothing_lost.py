"""Each character ends in a part, in the remainder, or in a word that is known to say nothing."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from address_align.parsing.schema import PARTS

# No word list has these, and no gazetteer's name.
ODD = "甯骉翀燚垚犇"
PIECES = "杭州市 西湖区 文三路 9号 李庄村 阳光花园 工业园 3栋 2单元 5层 501室 二期 对面 自编 厂房 院内 ( ) - 县 镇"


def test_the_kinds_that_users_report(read, root):
    readings = pd.read_csv(root / "tests/readings.tsv", sep="\t", dtype=str, keep_default_na=False)
    found = [read(row.address)[row.part.removeprefix("address_")] for row in readings.itertuples()]
    assert readings[readings.value != found].address.tolist() == []


@given(st.lists(st.sampled_from([*PIECES.split(), *ODD]), min_size=1, max_size=10).map("".join))
@settings(max_examples=1000)
def test_no_unknown_character_is_dropped(read, text):
    row = read(f"南京市{text}")
    kept = "".join(row[name] for name in (*PARTS, "remainder"))
    assert {character for character in text if character in ODD and character not in kept} == set()


@pytest.mark.parametrize(
    ("text", "part", "value"),
    [
        ("芜湖市万春西路66号1号厂房", "remainder", "厂房"),
        ("江苏省宿迁市骉翀县人民路35号", "county", "骉翀县"),
        ("武汉丽岛花园3栋501", "city", "武汉市"),
        ("北京市东城区东四十条22号", "standard_address", "北京市东城区东四十条22号"),
        ("中国（上海）自由贸易试验区世纪大道1701号", "city", "上海市"),
        ("绍兴市越城区世纪东街61-1号", "number", "61-1"),
    ],
)
def test_what_is_kept(read, text, part, value):
    assert read(text)[part] == value


def test_spaces_between_joined_columns_change_nothing(model, sample):
    plain = sample.address.dropna().str.replace(" ", "")
    plain = plain[~plain.str.contains(r"\d{7}")]  # A space is a sign of where a recipient's name starts.
    spaced = plain.str.replace("([省市区县])", r"\1 ", regex=True)
    first, second = (model.parser(texts).table["standard_address"] for texts in (plain, spaced))
    assert first == second


def test_the_items_of_a_list_keep_their_order(read):
    text = "广东省广州市海珠区艺苑路5号翠柏花园3栋晓港路8号晴川大厦"
    assert read(text)["standard_address"] == text
