import numpy as np
import pandas as pd
import pytest

from address_align import InputError, Result, dedupe
from address_align.parsing.parser import Parser

HOME, HOME_AGAIN = "浙江省杭州市西湖区文三路369号翠柏花园3栋2单元501室", "杭州西湖文三路369号3-2-501"
IN_NANJING, IN_XUZHOU = "南京市鼓楼区中山北路29号301室", "徐州市鼓楼区中山北路29号301室"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    table = pd.DataFrame({"address": [HOME, IN_NANJING, IN_XUZHOU, "灌云县同兴镇"]})
    return dedupe(table, output=tmp_path_factory.mktemp("result"))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_known_new_vague_and_ambiguous_addresses(result):
    before = contents(result.path)
    asked = [HOME, HOME_AGAIN, f"{HOME} 王小明 13812345678", HOME.replace("501", "502"), "中山北路29号301室"]
    found = result.lookup([*asked, "灌云县同兴镇", "", None, HOME])
    home = result.records.entity_id[0]
    assert found.entity_id.fillna("").tolist() == [home] * 3 + [""] * 5 + [home]
    assert found.lookup_score[0] == 1 and 0.5 <= found.lookup_score[1] <= 1 and found.lookup_score[3:8].isna().all()
    assert found.canonical_address[1] == HOME
    assert found.lookup_status.tolist() == [*["found"] * 3, "new", "ambiguous", *["vague"] * 3, "found"]
    assert result.lookup([]).empty and contents(result.path) == before


def test_only_the_asked_addresses_are_parsed(result, monkeypatch):
    parse, parsed = Parser.__call__, []
    monkeypatch.setattr(Parser, "__call__", lambda *given: parsed.extend(given[1]) or parse(*given))
    Result(result.path).lookup(HOME_AGAIN)
    assert parsed == [HOME_AGAIN]


@pytest.mark.parametrize("level", ["door", "building"])
def test_a_lookup_gives_what_an_append_gives(sample, tmp_path, level):
    rows = sample.sample(frac=1, random_state=1)
    settings = {"output": tmp_path, "id_column": "id", "level": level, "append": True}
    dedupe(rows[:1800], partition_rows=500, **settings)
    stored = dedupe(rows[1800:1900], **settings)
    known = set(stored.entities.entity_id)
    found = stored.lookup(rows[1900:])
    assert found.index.equals(rows.index[1900:])

    appended = dedupe(rows[1900:], **settings).records.entity_id
    is_known = appended.isin(known)
    assert 50 < is_known.sum() < 100
    assert found.entity_id.fillna("").tolist() == appended.where(is_known, "").tolist()


def test_the_results_own_synonyms_apply(tmp_path):
    synonyms = pd.DataFrame({"name": ["云栖雅苑"], "same_as": ["翠柏花园"]})
    stored = dedupe(pd.DataFrame({"address": ["杭州翠柏花园3栋501室"]}), output=tmp_path, synonyms=synonyms)
    assert Result(tmp_path).lookup("杭州云栖雅苑3栋501室").entity_id[0] == stored.records.entity_id[0]


def test_the_command(result, align, tmp_path):
    home = result.records.entity_id[0]
    assert home in align("lookup", "--result", result.path, HOME_AGAIN).stdout
    (tmp_path / "orders.csv").write_text(f"单号,收货地址\n1,{HOME_AGAIN}\n2,成都市人民路10号\n", encoding="gbk")
    assert align("lookup", "--result", result.path, "--input", "orders.csv", "--output", "o.parquet").returncode == 0
    found = pd.read_parquet(tmp_path / "o.parquet")
    assert list(found) == ["单号", "收货地址", "entity_id", "lookup_score", "canonical_address", "lookup_status"]
    assert found.entity_id.fillna("").tolist() == [home, ""]
    refused = align("lookup", "--result", tmp_path, HOME)
    assert refused.returncode == 2 and "not a result of align run" in refused.stderr


def test_a_replaced_result_is_noticed(tmp_path):
    first = dedupe(pd.DataFrame({"address": [HOME]}), output=tmp_path)
    first.lookup(HOME)
    dedupe(pd.DataFrame({"address": [HOME, IN_XUZHOU]}), output=tmp_path)
    with pytest.raises(InputError, match="later run has replaced"):
        first.lookup(IN_XUZHOU)


def test_each_lookup_gives_what_an_append_of_that_row_alone_gives(tmp_path):
    """Among them are a row that merges two entities, one whose address has left, and one that fits two shops."""
    street, estate = "杭州市西湖区文三路369号6栋801室", "杭州市西湖区翠柏花园6栋801室"
    gone, shops = "成都市金堂县人民路10号", "宁波市鄞州区钱湖北路55号"
    stored = [
        (HOME, None),
        (street, None),
        (estate, None),
        (shops, "澄海贸易"),
        (shops, "青禾文具"),
        (IN_NANJING, None),
    ]
    settings = {"name_column": "name"}
    dedupe(pd.DataFrame([*stored, (gone, None)], columns=["address", "name"]), output=tmp_path, **settings)
    result = dedupe(
        pd.DataFrame([*stored, (IN_XUZHOU, None)], columns=["address", "name"]), output=tmp_path, **settings
    )
    asked = [
        HOME_AGAIN,
        "杭州市文三路369号翠柏花园6栋801室",
        gone,
        "金堂县人民路10号",
        shops,
        "中山北路29号301室",
        "不详",
    ]
    named = [
        (shops, "宁波澄海贸易有限公司"),
        ("宁波市鄞州区", "青禾文具"),
        (HOME_AGAIN, "晨曦书屋"),
        (shops, "云帆书店"),
    ]
    asked = pd.DataFrame([*((address, None) for address in asked), *named], columns=["address", "name"], dtype="string")

    found = result.lookup(asked)
    assert set(found.lookup_status) == {"found", "new", "ambiguous", "vague"}
    for row, entity_id in found.entity_id.fillna("new").items():
        appended = dedupe(asked[row : row + 1], previous=tmp_path, append=True, **settings)
        is_new = "new" in set(appended.changes.change)
        assert entity_id == ("new" if is_new else appended.records.entity_id.iloc[0])


def test_a_new_point_finds_a_door_that_has_very_many(tmp_path):
    points = np.random.default_rng(0).integers(0, 60, (2, 1500)) / 10_000
    table = pd.DataFrame({"address": HOME, "x": 120 + points[0], "y": 30 + points[1]})
    result = dedupe(table[:1400], output=tmp_path, longitude_column="x", latitude_column="y")
    assert set(result.lookup(table[1400:]).entity_id) == set(result.entities.entity_id) and len(result.entities) == 1
    assert result.forget(table[1400:]).rows == 1400


def test_a_column_named_lookup_status_is_kept(result):
    assert result.lookup(pd.DataFrame({"address": [HOME], "lookup_status": ["mine"]})).lookup_status[0] == "mine"
