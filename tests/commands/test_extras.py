"""Names, points and scopes. All rows are invented."""

import pandas as pd
import pytest

from address_align import InputError, dedupe, link

MALL = "杭州市西湖区文三路9号"
ELSEWHERE = "杭州市西湖区学院路77号"
VAGUE = "杭州市西湖区"
NAMED = {"name_column": "name"}
LOCATED = {"longitude_column": "lon", "latitude_column": "lat"}


def north(metres):
    return 120.13, 30.27 + metres / 111_200


def table(*rows):
    """Each row has a name, an address, and perhaps its metres north of one point."""
    points = [north(row[2]) if len(row) > 2 else (None, None) for row in rows]
    frame = pd.DataFrame([row[:2] for row in rows], columns=["name", "address"])
    return frame.join(pd.DataFrame(points, columns=["lon", "lat"], dtype=float))


def groups(result):
    return pd.factorize(result.records.entity_id)[0].tolist()


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (("瑞幸咖啡(文三路店)", MALL), ("瑞幸咖啡", "杭州文三路9号1层"), True),
        (("瑞幸咖啡(文三路店)", MALL), ("瑞幸咖啡文三路店", VAGUE), True),
        (("杭州远帆贸易有限公司", MALL), ("远帆贸易", VAGUE), True),
        (("海底捞火锅", MALL), ("海底捞", MALL), True),
        (("星巴克STARBUCKS", MALL), ("星巴克咖啡", MALL), True),
        (("鑫源五金店", MALL), ("新源五金", MALL), True),
        (("自行车租赁点(文三路)", MALL), ("自行车租赁点", MALL + "附近"), True),
        (("瑞幸咖啡", MALL), (None, MALL), True),
        (("瑞幸咖啡", MALL), ("不详", MALL), True),
        (("瑞幸咖啡", MALL), ("库迪咖啡", MALL), False),
        (("张记面馆", MALL), ("李记面馆", MALL), False),
        (("杭州远帆贸易有限公司", MALL), ("杭州远航贸易有限公司", MALL), False),
        (("阳光药房", MALL), ("阳光超市", MALL), False),
        (("翠苑第一幼儿园", MALL), ("翠苑第二幼儿园", MALL), False),
        (("万达广场", MALL), ("万达广场星巴克", MALL), False),
        (("翠柏花园", MALL), ("翠柏花园幼儿园", MALL), False),
        (("远帆舞蹈教学基地", MALL), ("华星舞蹈教学基地", MALL), False),
        (("公共厕所", VAGUE, 0), ("公共厕所", VAGUE, 80), False),
        (("远帆贸易", MALL + "1幢1302室"), ("远帆贸易", MALL + "1幢13楼"), True),
        (("农业大厦", MALL), ("农业大厦(西门)", MALL), False),
        (("瑞幸咖啡", MALL), ("瑞幸咖啡", ELSEWHERE), False),
        (("瑞幸咖啡", MALL), ("瑞幸咖啡", VAGUE), False),
        (("瑞幸咖啡", VAGUE), ("瑞幸咖啡", VAGUE), False),
        (("瑞幸咖啡(文三路店)", VAGUE), ("瑞幸咖啡(学院路店)", VAGUE), False),
        (("远帆贸易有限公司", MALL), ("远帆贸易有限公司", "南京市鼓楼区"), False),
        (("翠柏花园", MALL + "3栋501室", 0), ("翠柏花园", MALL + "3栋502室", 0), False),
        (("瑞幸咖啡", MALL, 0), ("瑞幸咖啡", "", 30), True),
        (("瑞幸咖啡", VAGUE, 0), ("瑞幸咖啡", VAGUE, 900), False),
        (("翠柏花园", MALL, 0), ("翠柏花园小区", ELSEWHERE, 60), True),
        (("瑞幸咖啡(文三路店)", MALL, 0), ("瑞幸咖啡(文三路店)", MALL, 1300), True),  # WGS-84 and BD-09
        (("远帆贸易有限公司", VAGUE, 0), ("远帆贸易有限公司", VAGUE, 9000), False),
    ],
)
def test_two_named_rows(a, b, same):
    result = dedupe(table(a, b), **NAMED, **LOCATED)
    assert groups(result) == [0, 0 if same else 1]
    assert result.explain(0, 1).merged == same


def test_a_row_that_fits_two_shops_joins_neither():
    rows = table(("瑞幸咖啡", MALL), ("阳光药房", MALL), (None, MALL))
    assert groups(dedupe(rows, **NAMED)) == [0, 1, 2]
    branches = table(("老王五金建材", MALL), ("老王五金建材", ELSEWHERE), ("老王五金建材", VAGUE))
    assert groups(dedupe(branches, **NAMED)) == [0, 1, 2]


def test_the_table_shows_which_names_are_chains():
    one = [("巷口鲜肉饺子", VAGUE), ("巷口鲜肉饺子", VAGUE)]
    branches = [("巷口鲜肉饺子", f"杭州市{road}路1号") for road in ("文三", "学院", "古墩", "天目山", "教工")]
    assert groups(dedupe(table(*one), **NAMED)) == [0, 0]
    assert groups(dedupe(table(*one, *branches), **NAMED)) == list(range(7))


def test_each_shop_of_a_large_mall_finds_its_twin():
    names = [f"{a}{b}{c}服饰" for a in "安博晨迪恩菲歌" for b in "华佳凯丽美诺" for c in "琪瑞森特"]
    rows = table(*((name, MALL) for name in names), *((name + "店", "杭州文三路9号2层") for name in names))
    assert groups(dedupe(rows, **NAMED, partition_rows=50)) == list(range(len(names))) * 2


def test_distance_parts_equal_addresses_by_the_tolerance():
    rows = table((None, "人民路58号", 0), (None, "人民路58号", 700), (None, "人民路58号", 30_000))
    assert groups(dedupe(rows, **LOCATED)) == [0, 0, 1]
    assert groups(dedupe(rows, **LOCATED, distance_tolerance=50)) == [0, 1, 2]
    assert groups(dedupe(rows, **LOCATED, distance_tolerance=50_000)) == [0, 0, 0]


def test_nearness_finds_a_pair_but_makes_no_two_doors_one():
    rows = table((None, MALL + "3栋501室", 0), (None, "杭州市西湖区翠柏花园3栋501室", 20), (None, MALL + "3栋502室", 0))
    assert groups(dedupe(rows)) == [0, 1, 2]
    assert groups(dedupe(rows, **LOCATED)) == [0, 0, 1]


def test_a_row_without_a_point_does_not_join_two_far_places():
    rows = table((None, "人民路58号", 0), (None, "人民路58号", 30_000), (None, "人民路58号"))
    found = groups(dedupe(rows, **LOCATED))
    assert found[0] != found[1]


@pytest.mark.parametrize("unknown", [(None, None), (0, 0), ("", "NULL"), ("120.13", None)])
def test_unknown_points_count_for_nothing(unknown):
    rows = pd.DataFrame([(MALL, "120.13", "30.27"), (MALL, *unknown)], columns=["address", "lon", "lat"])
    result = dedupe(rows.astype("string"), **LOCATED)
    assert groups(result) == [0, 0] and not result.run["warnings"]


def test_a_default_point_is_unknown():
    roads = ("文三", "学院", "古墩", "天目山", "莫干山", "教工")
    at_default = [("瑞幸咖啡", f"杭州市{road}路9号", 40_000) for road in roads]
    result = dedupe(table(*at_default, ("瑞幸咖啡", MALL, 0)), **NAMED, **LOCATED)
    assert groups(result) == [0, 1, 2, 3, 4, 5, 0]
    assert "default" in result.run["warnings"][0]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({}, {"longitude_column": "lat", "latitude_column": "lon"}, "look swapped"),
        ({"lon": 30.0, "lat": 87.6}, LOCATED, "look swapped"),
        ({"lon": 13_372_000.0}, LOCATED, "impossible coordinates in 2 of 2 rows"),
        ({"lon": "东经一百二十度"}, LOCATED, "impossible"),
        ({}, {"longitude_column": "lon"}, "Give both"),
        ({}, {"longitude_column": "lon", "latitude_column": "lon"}, "as two columns"),
        ({}, {"name_column": "shop"}, "no column 'shop'; give --name-column"),
        ({}, {"name_column": "lon"}, "not text"),
        ({"tags": [[1], [2]]}, {"within_column": "tags"}, "single values"),
    ],
)
def test_bad_columns_are_refused(change, settings, message, tmp_path):
    rows = table(("甲店", MALL, 0), ("乙店", MALL, 0)).assign(**change)
    with pytest.raises(InputError, match=message):
        dedupe(rows, output=tmp_path / "out", **settings)
    assert list(tmp_path.iterdir()) == []


def test_one_bad_point_gets_a_warning():
    rows = table(*[(None, MALL, 0)] * 3).assign(lat=[30.27, 30.27, 999])
    result = dedupe(rows, **LOCATED)
    assert groups(result) == [0, 0, 0] and "1 rows have swapped or impossible" in result.run["warnings"][0]


def test_pairs_and_explanations_show_names_and_distance():
    rows = table(("瑞幸咖啡(文三路店) 13800000000", MALL, 0), ("瑞幸咖啡", MALL + "1层", 45), ("阳光药房", MALL, 0))
    result = dedupe(rows, **NAMED, **LOCATED)
    (pair,) = result.pairs.itertuples()
    assert {pair.name_a, pair.name_b} == {"瑞幸咖啡(文三路店)", "瑞幸咖啡"} and pair.decided_by == "name"
    assert pair.metres == 44 and pair.evidence.endswith("the rows' names are equal; 44 m apart")
    assert "44 m apart" in repr(result.explain(0, 1))
    assert "other_thing" in result.explain(0, 2).reason and "names differ" in result.explain(0, 2).evidence
    assert "阳光药房" in set(result.entities.canonical_name)
    assert result.with_threshold(0.9999).records.entity_id.is_unique


def test_scopes_have_their_own_ids_which_last(tmp_path):
    def night(*rows):
        frame = pd.DataFrame(rows, columns=["customer", "address"])
        return dedupe(frame, within_column="customer", output=tmp_path)

    first = night((1, MALL), (1, "杭州文三路9号"), (2, MALL), (None, MALL))
    assert groups(first) == [0, 0, 1, 2] and "other_scope" in first.explain(0, 2).reason
    ids = first.records.entity_id.tolist()
    second = night((2, "杭州市文三路9号"), (3, MALL), (1, MALL)).records.entity_id.tolist()
    assert (second[0], second[2]) == (ids[2], ids[0]) and second[1] not in ids


def test_a_scope_changes_nothing_inside_it(sample, usual):
    both = pd.concat([sample.assign(customer="a"), sample.assign(customer="b")], ignore_index=True)
    found = dedupe(both, within_column=["customer"], partition_rows=900).records
    assert found.groupby("entity_id").customer.nunique().max() == 1
    for _, rows in found.groupby("customer"):
        assert pd.factorize(rows.entity_id)[0].tolist() == groups(usual)


def test_ids_last_through_new_flags_new_names_and_new_points(tmp_path):
    def night(*rows, **settings):
        return dedupe(table(*rows), output=tmp_path, **settings).records.entity_id.tolist()

    first = night(("瑞幸咖啡", MALL, 0), ("阳光药房", ELSEWHERE, 900))
    assert night(("瑞幸咖啡", MALL, 0), ("阳光药房", ELSEWHERE, 900), **NAMED, **LOCATED) == first
    later = night(("瑞幸咖啡(文三路店)", VAGUE, 30), ("库迪咖啡", ELSEWHERE, 900), **NAMED, **LOCATED)
    assert later[0] == first[0] and later[1] not in first


def test_a_second_night_reuses_work_but_no_stale_verdict(tmp_path):
    rows = table((None, MALL + "翠柏花园", 0), (None, "杭州翠柏花园", 700))
    settings = {"output": tmp_path, "level": "building", **LOCATED}
    assert groups(dedupe(rows, **settings)) == [0, 0]
    second = dedupe(rows, **settings, distance_tolerance=20)
    assert groups(second) == [0, 1]
    assert (second.run["stages"]["parse"]["texts_parsed"], second.run["stages"]["score"]["pairs_by_model"]) == (0, 0)


def test_overrides_hold_in_each_scope_and_for_named_rows():
    same = pd.DataFrame({"a": [MALL], "b": [ELSEWHERE], "relation": "same"})
    scoped = pd.DataFrame({"customer": [1, 1, 2, 2], "address": [MALL, ELSEWHERE] * 2})
    result = dedupe(scoped, within_column="customer", overrides=same)
    assert groups(result) == [0, 0, 1, 1] and result.run["overrides"] == {"read": 1, "in_input": 1}

    renamed = table(("瑞幸咖啡", MALL, 0), ("luckin", ELSEWHERE, 9000))
    assert groups(dedupe(renamed, **NAMED, **LOCATED, overrides=same)) == [0, 0]
    mall = table(("瑞幸咖啡", MALL), ("阳光药房", MALL), ("瑞幸咖啡", ELSEWHERE))
    assert groups(dedupe(mall, **NAMED, overrides=same)) == [0, 1, 0]

    twins = table(("海底捞火锅", MALL), ("海底捞", MALL), ("阳光药房", MALL), ("阳光超市", MALL))
    ruled = pd.DataFrame(
        {"name_a": ["海底捞", "阳光药房"], "name_b": ["海底捞火锅", "阳光超市"], "relation": ["different", "same"]}
    ).assign(a=MALL, b=MALL)
    result = dedupe(twins, **NAMED, overrides=ruled)
    assert groups(result) == [0, 1, 2, 2] and "a person ruled them different" in result.explain(0, 1).reason

    apart = pd.DataFrame({"a": [MALL], "b": ["杭州文三路9号"], "relation": "different"})
    assert groups(dedupe(table(("海底捞", MALL), ("海底捞", "杭州文三路9号")), **NAMED, overrides=apart)) == [0, 1]


@pytest.mark.parametrize("accept", ["same", "related"])
def test_linking_by_name_point_and_scope(accept):
    register = table(("瑞幸咖啡(文三路店)", MALL, 0), ("阳光药房", MALL, 0), ("瑞幸咖啡(学院路店)", ELSEWHERE, 900))
    register = register.rename(columns={"name": "名称"}).assign(city="a")
    rows = table(("瑞幸咖啡", VAGUE, 880), ("阳光大药房", MALL), ("库迪咖啡", MALL, 0), ("阳光药房", MALL, 0))
    rows = rows.assign(city=list("aaab"))
    settings = {"reference_name_column": "名称", "within_column": "city", "accept": accept}
    links = link(rows, register, **NAMED, **LOCATED, **settings).links
    assert links.reference_id.fillna(-1).tolist() == [2, 1, -1, -1]
    assert set(links.link_relation.dropna()) == {"same"}


def test_eval_takes_the_flags(align, tmp_path):
    rows = table(("瑞幸咖啡(文三路店)", MALL, 0), ("瑞幸咖啡", VAGUE, 20), ("阳光药房", MALL, 0), ("阳光超市", MALL, 0))
    rows.assign(truth=[1, 1, 2, 2]).to_csv(tmp_path / "shops.csv", index=False)
    flags = ("--name-column", "name", "--longitude-column", "lon", "--latitude-column", "lat")
    assert align("eval", "--input", "shops.csv", "--truth-column", "truth", *flags).stdout.split()[1] == "0.500"
    (error,) = pd.read_parquet(tmp_path / "shops.errors.parquet").itertuples()
    assert (error.stage, error.decided_by, error.name_a[:2]) == ("rule", "other_thing", "阳光")
    assert "--truth-column" in align("eval", "--input", "shops.csv", *flags).stderr
