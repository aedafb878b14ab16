import pandas as pd
import pytest

from address_align import InputError, link

BIG = 9_007_199_254_740_993_000
REGISTER = [
    "杭州市西湖区文三路369号翠柏花园",
    "杭州市西湖区文三路369号翠柏花园3栋",
    "杭州市西湖区文三路369号翠柏花园3栋2单元",
    "杭州市西湖区文三路369号翠柏花园3栋1单元501室",
    "成都市金堂县人民路10号",
    "成都市大邑县人民路10号",
    "南京市珠江路1号宏图大厦",
    "连云港市灌云县同兴镇",
    "深圳市龙华区观澜街道观城社区大和村94号",
    None,
]
# Each address, the row that is the same place, and the finest that contains it.
ANSWERS = [
    ("杭州西湖文三路369号3-1-501", 3, 3),
    ("杭州市文三路369号翠柏花园3号楼2单元502", None, 2),
    ("杭州市文三路369号翠柏花园3号楼4单元101", None, 1),
    ("杭州市文三路369号翠柏花园5栋", None, 0),
    ("成都市人民路10号", None, None),
    ("南京市珠江路1号金桥广场", None, None),
    ("灌云县同兴镇", None, 7),
    ("灌云县同兴镇伊芦路5号", None, 7),
    ("大和村94号604", None, 8),
    ("不详", None, None),
    (None, None, None),
]
ADDRESSES, SAME, WITHIN = zip(*ANSWERS, strict=True)


def rows(column, first=0):
    return tuple(None if pd.isna(value) else value - first for value in column.tolist())


def test_the_same_place_or_none_with_exact_ids(align, tmp_path):
    pd.DataFrame({"id": range(len(ADDRESSES)), "address": ADDRESSES}).to_parquet(tmp_path / "in.parquet")
    pd.DataFrame({"id": range(BIG, BIG + len(REGISTER)), "地址": REGISTER}).to_parquet(tmp_path / "known.parquet")
    done = align("link", "--input", "in.parquet", "--reference", "known.parquet", "--id-column", "id")
    assert "1 same, 0 related, 10 none" in done.stdout
    links = pd.read_parquet(tmp_path / "in.aligned/links")
    assert rows(links.reference_id, BIG) == SAME
    assert list(links.columns) == ["id", "address", "reference_id", "link_score", "link_relation"]
    assert (links.link_score.isna() == links.reference_id.isna()).all()


def test_related_takes_the_finest_place_that_contains_the_address():
    table, register = pd.DataFrame({"address": ADDRESSES}), pd.DataFrame({"address": REGISTER})
    links = link(table, register, accept="related", partition_rows=10).links
    assert rows(links.reference_id) == WITHIN
    assert links.link_relation.dropna().tolist() == ["same", *["related"] * 6]


def test_among_the_rows_of_one_building_the_one_with_the_door_wins():
    register = pd.DataFrame({"address": REGISTER, "code": list("abcdefghij")})
    found = link(
        pd.DataFrame({"address": ADDRESSES[:3]}),
        register,
        reference_id_column="code",
        level="building",
        accept="related",
    )
    assert found.links.reference_id.tolist() == ["d", "c", "b"]


def test_empty_tables():
    table = pd.DataFrame({"address": ADDRESSES})
    assert link(table, table[:0], accept="related").links.reference_id.isna().all()
    assert link(table[:0], table).links.empty


def test_the_references_own_flags_are_named():
    table = pd.DataFrame({"id": [1], "address": ["文三路9号"]})
    with pytest.raises(InputError, match="--reference-id-column"):
        link(table, table[["address"]], id_column="id")
