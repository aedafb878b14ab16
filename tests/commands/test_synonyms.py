import pandas as pd
import pytest

from address_align import InputError, compare, dedupe, link, parse

OLD, NEW = "杭州市西湖区翠柏花园", "杭州市西湖区云栖雅苑"


def synonyms(*rows):
    return pd.DataFrame([(*row, None)[:3] for row in rows], columns=["name", "same_as", "city"])


RENAMED = synonyms(("翠柏花园", "云栖雅苑", "杭州"), ("浙大一院", "浙江大学医学院附属第一医院"))


def groups(result):
    return pd.factorize(result.records.entity_id)[0].tolist()


def test_a_renamed_estate_is_one_at_every_door_and_keeps_its_ids(tmp_path):
    rows = pd.DataFrame({"address": [estate + door for door in ("3栋501室", "3栋502室") for estate in (OLD, NEW)]})
    before = dedupe(rows, output=tmp_path).records.entity_id
    assert before.is_unique
    after = dedupe(rows, output=tmp_path, synonyms=RENAMED)
    assert groups(after) == [0, 0, 1, 1] and set(after.records.entity_id) < set(before)
    assert after.explain(0, 1).comparison.relation == "same"
    assert dedupe(rows, output=tmp_path).records.entity_id.equals(before)


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("杭州翠柏花園3栋", "云栖雅苑"),
        ("杭州市文三路9号浙大一院", "浙江大学医学院附属第一医院"),
        ("南京市翠柏花园3栋", "翠柏花园"),
        ("杭州市金色翠柏花园3栋", "金色翠柏花园"),
    ],
)
def test_only_whole_names_are_replaced_and_only_in_their_city(address, place):
    assert parse([address], synonyms=RENAMED).place[0] == place


def test_chains_are_followed_and_a_new_name_may_hold_the_old():
    given = synonyms(("翠柏花园", "翠柏"), ("翠柏", "翠柏新城"))
    addresses = ["杭州市翠柏花园3栋", "杭州市翠柏新城3栋"]
    assert parse(addresses, synonyms=given).place.tolist() == ["翠柏新城"] * 2


def test_they_hold_for_the_name_column_and_for_links():
    names = ["浙大一院", "浙江大学医学院附属第一医院"]
    rows = pd.DataFrame({"name": names, "address": "杭州市上城区庆春路79号"})
    assert groups(dedupe(rows, name_column="name")) == [0, 1]
    assert groups(dedupe(rows, name_column="name", synonyms=RENAMED)) == [0, 0]
    old, new = (pd.DataFrame({"address": [estate + "3栋501室"]}) for estate in (OLD, NEW))
    assert link(old, new, synonyms=RENAMED).links.reference_id.tolist() == [0]


def test_compare_and_score_take_a_file(align, tmp_path):
    RENAMED.to_csv(tmp_path / "synonyms.csv", index=False, encoding="gb18030")
    assert compare(OLD, NEW).relation != "same"
    assert compare(OLD, NEW, synonyms=tmp_path / "synonyms.csv").relation == "same"
    pd.DataFrame({"a": [OLD], "b": [NEW]}).to_parquet(tmp_path / "pairs.parquet")
    assert (
        "1 same" in align("score", "--input", "pairs.parquet", "--output", "out", "--synonyms", "synonyms.csv").stdout
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"old": ["甲甲"], "new": ["乙乙"]}), "need columns name and same_as"),
        (synonyms(("甲甲", "乙乙"), ("丙丙", None)), "Row 2 .* needs a name and a same_as"),
        (synonyms(("甲甲", "乙乙"), ("甲甲", "丙丙")), "Rows 1 and 2 .* two meanings"),
        (synonyms(("甲甲", "乙乙"), ("乙乙", "甲甲")), "Rows 1, 2 .* circle"),
        (synonyms(("甲甲", "乙乙", "月球")), "Row 1 .* no city"),
    ],
)
def test_bad_synonyms_are_reported_by_row(given, message):
    with pytest.raises(InputError, match=message):
        dedupe(pd.DataFrame({"address": [OLD]}), synonyms=given)


def test_suggestions_can_be_passed_as_they_are(tmp_path):
    doors = [f"{building}栋501室" for building in range(1, 5)]
    renamed = [f"杭州市西湖区文三路9号{name}{door}" for name in ("翠柏花园", "云栖雅苑小区") for door in doors]
    park = [f"杭州市学院路77号{name}大厦{door}" for name in ("远帆", "华星", "天堂", "黄龙") for door in doors]
    rows = pd.DataFrame({"address": renamed + park})
    first = dedupe(rows, output=tmp_path / "first", partition_rows=10)
    assert first.suggested_synonyms.to_numpy().tolist() == [["翠柏花园", "云栖雅苑小区", "杭州市", 4]]
    second = dedupe(rows, synonyms=first.path / "suggested_synonyms")
    assert groups(second)[:8] == [0, 1, 2, 3] * 2 and second.suggested_synonyms.empty
