import pandas as pd
import pytest

from address_align import InputError, dedupe

ROOM, NEXT_ROOM = "杭州市文三路9号翠柏大厦301室", "杭州市文三路9号翠柏大厦302室"


def rulings(*rows):
    return pd.DataFrame(rows, columns=["a", "b", "relation"])


def test_rulings_beat_rules_and_model_along_chains(tmp_path):
    groups = [
        # joined through an address that is not in the table; the third is the first's twin
        [ROOM, NEXT_ROOM, "杭州西湖区文三路9号301"],
        # equal but for their spelling
        ["南京市珠江路1号"],
        ["南京珠江路１号"],
        # The short one would join either.
        ["成都市青羊区人民路10号", "成都市人民路10号"],
        ["成都市武侯区人民路10号"],
        # vague
        ["灌云县同兴镇", "灌云县同兴镇", "灌云县同兴镇伊芦路5号"],
        ["连云港灌云县同兴镇"],
    ]
    ruled = rulings(
        (ROOM, "翠柏大厦前台", "same"),
        ("翠柏大厦前台", NEXT_ROOM, "same"),
        ("南京市珠江路1号", "南京珠江路1号", "different"),
        ("成都市人民路10号", "成都市武侯区人民路10号", "different"),
        ("灌云县同兴镇", "灌云县同兴镇伊芦路5号", "same"),
    )
    ruled.to_parquet(tmp_path / "ruled.parquet")
    found = dedupe(pd.DataFrame({"address": sum(groups, [])}), overrides=tmp_path / "ruled.parquet")
    assert found.records.groupby("entity_id", sort=False).address.agg(list).tolist() == groups
    assert sorted(found.pairs[found.pairs.decided_by == "override"].score) == [0, 0, 1]
    assert found.run["overrides"] == {"read": 5, "in_input": 3}
    assert found.pairs.kept_apart.dropna().tolist() == ["override"] * 2


def test_vague_rows_that_come_to_merge_keep_an_id_and_leave_aliases(tmp_path):
    def night(ids, **settings):
        return dedupe(pd.DataFrame({"id": ids, "address": "灌云县同兴镇"}), id_column="id", output=tmp_path, **settings)

    before = set(night([1, 2]).records.entity_id)
    merged = night([1, 2], overrides=rulings(("灌云县同兴镇", "同兴镇政府", "same")))
    assert set(merged.aliases.iloc[0]) == before
    survivor = merged.records.entity_id[0]
    assert night([3, 4], merge_equal_vague=True).records.entity_id.tolist() == [survivor] * 2


def test_a_chain_of_likely_pairs_does_not_join_what_was_ruled_different():
    addresses = ["杭州市西湖区文三路9号", "杭州市文三路9号", "浙江省西湖区翠苑街道文三路9号"]
    table = pd.DataFrame({"address": addresses})
    entity = dedupe(table, overrides=rulings((addresses[0], addresses[2], "different"))).records.entity_id
    assert entity[0] != entity[2] and dedupe(table).records.entity_id.nunique() == 1


@pytest.mark.parametrize(
    ("ruled", "message"),
    [
        (
            rulings(
                ("甲路1号", "乙路1号", "same"), ("丙路1号", "甲路1号", "different"), ("乙路1号", "丙路1号", "same")
            ),
            "row 2 parts addresses that rows 1, 3 rule the same",
        ),
        (rulings((ROOM, ROOM, "different")), "row 1 parts addresses that are equal"),
        (rulings((ROOM, NEXT_ROOM, "same"), (ROOM, None, "same")), "Row 2 .* empty"),
        (rulings((ROOM, NEXT_ROOM, "maybe")), "'maybe' in row 1"),
        (pd.DataFrame({"x": [1]}), "need columns a, b and relation"),
    ],
)
def test_bad_rulings_are_reported_by_row(ruled, message):
    with pytest.raises(InputError, match=message):
        dedupe(pd.DataFrame({"address": [ROOM]}), overrides=ruled)


def test_a_run_warns_if_no_ruling_applies():
    result = dedupe(pd.DataFrame({"address": [ROOM]}), overrides=rulings((ROOM, NEXT_ROOM, "same")))
    assert "None of the 1 overrides" in result.run["warnings"][0]
