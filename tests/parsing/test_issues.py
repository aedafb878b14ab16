"""`address_issues`."""

import pandas as pd
import pytest

from address_align import dedupe, parse

HOME = "杭州市西湖区文三路369号翠柏花园3栋2单元501室"
CASES = {
    HOME: None,
    "浙江杭州西湖文三路9号": None,
    "郑州市高新区科学大道8号": None,
    "邢台市桥东区新兴街8号": None,
    "杭州市文三路9号(原学院路12号)": None,
    "杭州市文三路9号 杭州市文三路9号": None,
    "南宁市建政路8号阳光都市新村2号楼": None,
    "12 Oak Street, Leeds": None,
    "": None,
    "南京市惠山区政和大道9号": "division_conflict",
    "成都市碑林区竹影路16号": "division_conflict",
    "南京市云帆区珠江路88号": "unknown_division",
    "宿迁市沐阳县人民路5号": "corrected_division",
    "杭州市文三路9号；南京市珠江路88号": "several_addresses",
    "杭州市文三路9号杭州市学院路77号": "several_addresses",
    "朝阳区人民路5号": "no_city",
    "翠柏花园3栋2单元": "no_city no_room",
    "asdfgh 12": "unreadable",
    "不详": "unreadable",
}


def test_each_address_has_its_issues():
    issues = parse(list(CASES)).address_issues
    assert dict(zip(CASES, (None if pd.isna(own) else own for own in issues), strict=True)) == CASES


def test_a_sure_typo_is_mended():
    assert parse("宿迁市沐阳县人民路5号").county[0] == "沭阳县"


def test_a_run_counts_them_and_knows_which_buildings_have_rooms(tmp_path):
    block = HOME.removesuffix("2单元501室")
    table = pd.DataFrame({"id": range(4), "address": [HOME, block, block.replace("3栋", "9栋"), "asdfgh 12"]})
    result = dedupe(table, output=tmp_path, id_column="id")
    assert result.records.address_issues.fillna("").tolist() == ["", "no_room", "", "unreadable"]
    assert "1 no_room, 1 unreadable" in repr(result)
    result.forget(ids=3)
    assert {name: count for name, count in result.run["issues"].items() if count} == {"no_room": 1}
    appended = dedupe(table[1:2].assign(id=9), output=tmp_path, id_column="id", append=True)
    assert appended.records.address_issues.tolist() == ["no_room"]


@pytest.mark.parametrize("run", [parse, lambda table: dedupe(table).records])
def test_an_input_keeps_its_own_column_of_that_name(run):
    assert run(pd.DataFrame({"address": [HOME], "address_issues": ["mine"]})).address_issues.tolist() == ["mine"]


def test_the_only_place_of_an_address_is_not_taken_for_a_recipient():
    assert dedupe(["萍乡 萍师附小 萍师附小"]).entities.canonical_address[0] == "萍乡 萍师附小 萍师附小"
