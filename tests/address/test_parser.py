import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from address_align.address.normalise import clean
from address_align.address.parser import MAX_LENGTH, parse, status
from address_align.address.places import parse_places


def found(text):
    return {name: value for name, value in parse(text).shown().items() if value}


def test_every_part():
    assert found("广东深圳南山区粤海街道科苑路15号科兴花园二期B栋3单元12楼1203室远帆贸易有限公司") == {
        "province": "广东省", "city": "深圳市", "county": "南山区", "township": "粤海街道", "division_code": "440305",
        "road": "科苑路", "number": "15", "place": "科兴花园", "phase": "2期", "building": "B", "unit": "3",
        "floor": "12", "room": "1203", "tenant": "远帆贸易有限公司",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "city", "county"),
    [
        ("青海西宁五四大街48号", "西宁市", ""),
        ("黑龙江省富裕县新华南路7号", "齐齐哈尔市", "富裕县"),
        ("北海市重庆路27号", "北海市", ""),
        ("南京东路300号", "", ""),
        ("中山门大街299号", "", ""),
        ("朝阳区工农大路61号", "", "朝阳区"),
        ("湖北省襄樊市樊城区长虹路85号", "襄阳市", "樊城区"),
        ("宁乡县花明楼镇幸福大道1号", "长沙市", "宁乡市"),
        ("江干区庆春东路36号", "杭州市", "江干区"),
        ("中山小榄升平中路17号", "中山市", ""),
        ("珠海城市风景", "珠海市", ""),
        ("亚东城西区1栋", "", ""),
        ("阳光花园3栋 杭州市西湖区文三路", "杭州市", "西湖区"),
        ("福祥路65号长沙市建筑设计院", "", ""),
    ],
)
def test_divisions(text, city, county):
    region = parse(text).region
    assert (region.city, region.county) == (city, county)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("银杉路31号5-2-1203", {"number": "31", "building": "5", "unit": "2", "room": "1203"}),
        ("南亭公路5333弄18号106室", {"number": "5333弄", "building": "18", "room": "106"}),
        ("南华路33号附8号", {"number": "33-8"}),
        ("三好街90甲5号805室", {"number": "90甲5", "room": "805"}),
        ("顺和横街28号3幢1层附107号", {"floor": "1", "room": "附107"}),
        ("禾祥东路15号之四302室", {"number": "15-4", "room": "302"}),
        ("莲富路209号莲富路209号", {"number": "209", "building": "", "room": ""}),
        ("行署路与涧东路交叉口行署路8号院", {"road": "行署路", "crossing": "涧东路", "number": "8"}),
        ("工农北路58号(二号桥北500米)", {"number": "58", "building": ""}),
        ("中关村大街1号", {"road": "中关村大街", "village": ""}),
        ("李庄村人民路2号", {"village": "李庄村", "road": "人民路"}),
        ("风情100国际公寓", {"place": "风情100国际公寓", "room": ""}),
        ("浦江国际(东2门)", {"building": ""}),
        ("1200 North Ashland Avenue, Suite 400", {"number": "1200", "road": "N ASHLAND AVE", "room": "400"}),
    ],
)
def test_parts(text, parts):
    assert {name: getattr(parse(text), name) for name in parts} == parts


@pytest.mark.parametrize(
    ("text", "door", "building"),
    [
        (None, "empty", "empty"),
        (" \u3000\n", "empty", "empty"),
        ("不详", "vague", "vague"),
        ("门店自提", "vague", "vague"),
        ("南京市鼓楼区菜鸟驿站", "vague", "vague"),
        ("N/A", "vague", "vague"),
        ("13800000000", "vague", "vague"),
        ("灌云县同兴镇", "vague", "vague"),
        ("郑州市高新技术产业开发区", "vague", "vague"),
        ("东台市三仓镇联北村五组", "vague", "ok"),
        ("南阳市青华镇高老家村李营", "vague", "ok"),
        ("长春市长白公路零公里处", "vague", "ok"),
        ("农安县烧锅镇革新村", "vague", "ok"),
        ("许昌市五一路中段", "vague", "ok"),
        ("郑州市航海路与大学路交叉口", "ok", "ok"),
        ("路" * (MAX_LENGTH + 1), "too_long", "too_long"),
    ],
)
def test_status(text, door, building):
    assert [status(text, parse(text), level) for level in ("door", "building")] == [door, building]


WORDS = (
    "杭州市 西湖区 文三路 人民大道 李庄村 阳光花园 大厦 工业园 公司 号 号楼 栋 单元 层 楼 室 期 区 组 弄 巷 段 门 米 "
    "之 附 甲 东 对面 交叉口 院内 三 十 A B - # 、 ( ) / . Street Suite 0 X"
)
addresses = st.lists(st.sampled_from([*WORDS.split(), " "]) | st.integers(1, 9999).map("{} ".format), max_size=14).map(
    "".join
)


@given(addresses, st.booleans())
@settings(max_examples=1500)
def test_no_digit_is_dropped(text, glued):
    """Only phone numbers, postcodes and leading zeros may go. A part that is written twice is kept once."""
    text = re.sub(r"(?<=\d) (?!\d)", "", text) if glued else text
    numbers = re.findall(r"[1-9]\d*", clean(text))
    kept = " ".join(parse(text).shown().values())
    assert all(number in kept for number in numbers)


@given(st.text(max_size=40) | addresses, st.sampled_from(["door", "building"]))
@settings(max_examples=500)
def test_any_text_gives_one_row(text, level):
    (row,) = parse_places([text], level).to_pylist()
    assert len(row["text"]) == len(row["kinds"])


@pytest.mark.parametrize("word", WORDS.split())
def test_repetition_does_not_stall_a_pattern(word):
    for text in (word * 40 + "Q", f"文三路{word * 40}吧"):
        assert parse(text).address


@given(addresses)
def test_width_and_case_do_not_count(text):
    wide = "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text.lower())
    first, second = parse_places([f"文一路{text}", f"文一路{wide}"], "door")["key"].to_pylist()
    assert first == second
