import re
import signal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from address_align.matching.places import parse_places
from address_align.parsing.normalise import fold, fold_all
from address_align.parsing.schema import MAX_LENGTH, PARSED, PARTS


def parts_of(row):
    return {name: row[name] for name in PARTS if row[name]}


def test_every_part(read):
    assert parts_of(read("广东深圳南山区粤海街道科苑路15号科兴花园二期B栋3单元12楼1203室远帆贸易有限公司")) == {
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
        ("西安科技路8号", "西安市", ""),
        ("南京东路300号", "", ""),
        ("中山门大街299号", "", ""),
        ("朝阳区工农大路61号", "", "朝阳区"),
        ("湖北省襄樊市樊城区长虹路85号", "襄阳市", "樊城区"),
        ("宁乡县花明楼镇幸福大道1号", "长沙市", "宁乡市"),
        ("江干区庆春东路36号", "杭州市", "江干区"),
        ("中山小榄升平中路17号", "中山市", ""),
        ("南通开发区振兴路9号", "南通市", ""),
        ("东方明珠花园3栋", "", ""),
        ("亚东城西区1栋", "", ""),
        ("阳光花园3栋 杭州市西湖区文三路", "杭州市", "西湖区"),
        ("福祥路65号长沙市建筑设计院", "", ""),
        ("天津市河西区友谊路35号", "天津市", "河西区"),
        ("山东青岛李沧区中国山东青岛李沧区九水东路【山东青岛李沧区翠柏花园2-303】", "青岛市", "李沧区"),
        ("杭州市西胡区文三路19号", "杭州市", "西湖区"),
        ("兴安盟科右中旗罕乌拉街26号", "兴安盟", "科尔沁右翼中旗"),
        ("温州市苍南县龙港镇龙翔路415号", "温州市", "龙港市"),
        ("臺中市北屯區崇德路二段46號", "台中市", "北屯区"),
        ("香港荃灣沙咀道68號", "香港特别行政区", "荃湾区"),
    ],
)
def test_divisions(read, text, city, county):
    row = read(text)
    assert (row["city"], row["county"]) == (city, county)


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
        ("文三路19号27、28楼", {"building": "", "floor": "27-28"}),
        ("文三路19号27,28楼", {"building": "", "floor": "27-28"}),
        ("文三路19号27-28层", {"building": "", "floor": "27-28"}),
        ("文三路1 9号3栋2 01室", {"number": "19", "room": "201"}),
        ("上海市浦东新区内环以内张杨路500号", {"road": "张杨路", "place": "", "bearing": "内环以内"}),
        ("包头市青山区G110【北新苑 27-7-414】", {"road": "G110", "room": "414"}),
        ("杭州市文三路翠柏花园 (人民医院附近)", {"place": "翠柏花园", "bearing": "人民医院附近"}),
        ("中关村大街1号", {"road": "中关村大街", "village": ""}),
        ("李庄村人民路2号", {"village": "李庄村", "road": "人民路"}),
        ("风情100国际公寓", {"number": "", "building": "", "room": ""}),
        ("浦江国际(东2门)", {"building": ""}),
        ("1200 North Ashland Avenue, Suite 400", {"number": "1200", "road": "N ASHLAND AVE", "room": "400"}),
    ],
)
def test_parts(read, text, parts):
    assert {name: read(text)[name] for name in parts} == parts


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
        ("长春市长白公路8公里处", "ok", "ok"),
        ("深圳市宝安区奋达科技园", "ok", "ok"),
        ("韶关市乳源县G323", "vague", "ok"),
        ("100080", "vague", "vague"),
        ("合肥市金寨路2**号", "vague", "vague"),
        ("长沙市香樟路60号4栋1***室", "vague", "ok"),
        ("江苏盐城响水县中国江苏盐城响水县 (人民医院附近)", "vague", "vague"),
        ("农安县烧锅镇革新村", "vague", "ok"),
        ("许昌市五一路中段", "vague", "ok"),
        ("郑州市航海路与大学路交叉口", "ok", "ok"),
        ("路" * (MAX_LENGTH + 1), "too_long", "too_long"),
    ],
)
def test_status(read, text, door, building):
    assert [read(text, level)["status"] for level in ("door", "building")] == [door, building]


WORDS = (
    "杭州市 西湖区 文三路 人民大道 李庄村 阳光花园 大厦 工业园 公司 号 号楼 栋 单元 层 楼 室 期 区 组 弄 巷 段 门 米 "
    "之 附 甲 东 对面 交叉口 院内 三 十 A B - # 、 ( ) / . Street Suite 0 X"
)
addresses = st.lists(st.sampled_from([*WORDS.split(), " "]) | st.integers(1, 9999).map("{} ".format), max_size=14).map(
    "".join
)


@given(addresses, st.booleans())
@settings(max_examples=1500)
def test_no_digit_is_dropped(read, text, glued):
    """Only phone numbers, postcodes and leading zeros may go. A part that is written twice is kept once."""
    text = re.sub(r"(?<=\d) (?!\d)", "", text) if glued else text
    row = read(text)
    numbers = re.findall(
        r"[1-9]\d*",
        text if re.search(r"\d{5}|\d{3} ?-? ?\d{4}|\(\d{4} ?\)|^\d+[.、)]", text) is None else row["address"],
    )
    kept = " ".join(parts_of(row).values())
    assert all(number in kept for number in numbers)


@given(st.text(max_size=40) | addresses, st.sampled_from(["door", "building"]))
@settings(max_examples=500)
def test_any_text_gives_one_row(model, text, level):
    (row,) = parse_places([text], model.parser, level).to_pylist()
    assert len(row["text"]) == len(row["kinds"])


@pytest.fixture
def no_hanging():
    """A pattern that backtracks over forty repeats needs years, and a sound one a few milliseconds."""
    usual = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("The parser hangs."))
    signal.alarm(60)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("word", WORDS.split())
def test_repetition_does_not_stall_a_pattern(read, word, no_hanging):
    for text in (word * 40 + "Q", f"文三路{word * 40}吧"):
        assert read(text)["address"]


@given(addresses)
def test_width_and_case_do_not_count(model, text):
    wide = "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text.lower())
    first, second = parse_places([f"文一路{text}", f"文一路{wide}"], model.parser, "door")["key"].to_pylist()
    assert first == second


@given(st.lists(addresses | st.text(max_size=20), max_size=6))
@settings(max_examples=60)
def test_a_parse_does_not_depend_on_its_batch(model, texts):
    together = model.parser(texts).table
    assert together.schema.equals(PARSED)
    assert together.to_pylist() == [model.parser([text]).table.to_pylist()[0] for text in texts]


@pytest.mark.parametrize(
    ("text", "city"),
    [("长春市大马路88号", "长春市"), ("瑞安市国际汽摩配产业园区竹影路85号", "温州市"), ("合肥市黄山市场3号", "合肥市")],
)
def test_a_city_is_not_lost_in_the_name_after_it(read, text, city):
    assert read(text)["city"] == city


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("青海省宁张公路二十七公里处", "27公里处"),
        ("哈尔滨市竹影街副58号2单元601", "副58"),
        ("西安市竹影路27号副3号", "27-3"),
        ("上海市竹影路108号甲201室", "108甲"),
    ],
)
def test_a_house_number_is_read_whole(read, text, number):
    assert read(text)["number"] == number


def test_a_large_batch_parses_as_small_ones_do(model, sample):
    """A large batch is searched by another library for regular expressions."""
    texts = sample.address.dropna().tolist()
    in_small_batches = [parse_places(texts[at : at + 10], model.parser, "door") for at in range(0, len(texts), 10)]
    assert parse_places(texts, model.parser, "door").equals(pa.concat_tables(in_small_batches))


@given(st.lists(addresses | st.text(max_size=20), max_size=6))
def test_a_batch_is_folded_as_each_text_is(texts):
    assert fold_all(texts) == list(map(fold, texts))


@pytest.mark.parametrize(
    ("text", "standard"),
    [
        ("西湖区 翠柏花园三幢二单元0301 杭州 文三路十九号", "浙江省杭州市西湖区文三路19号翠柏花园3栋2单元301室"),
        ("桐庐县迎春南路9号", "浙江省杭州市桐庐县迎春南路9号"),
        ("宁乡县幸福大道1号", "湖南省长沙市宁乡市幸福大道1号"),
        ("杭州市江干区庆春东路36号", "浙江省杭州市江干区庆春东路36号"),
        ("朝阳区工农大路61号", "朝阳区工农大路61号"),
        ("南京市惠山区人民路5号", "江苏省南京市惠山区人民路5号"),
        ("上海虹口区东体育会路119弄6号402", "上海市虹口区东体育会路119弄6号402室"),
        ("台州市椒江区洪家街道王桥村58号", "浙江省台州市椒江区洪家街道王桥村58号"),
    ],
)
def test_the_standard_address_fills_in_only_what_is_certain(read, text, standard):
    assert read(text)["standard_address"] == standard


def test_a_door_of_three_codes_starts_with_its_building(read):
    assert read("武汉市武昌区清波昌溪广场16-3-904")["building"] == "16"


def test_a_city_beside_a_recipient_is_kept(read):
    assert read("西湖区文三路19号3-2-301 杭州 王先生 13800000000")["address"].endswith("杭州")
