"""`--level site`, `--nested`, and an entity as one record."""

import random

import pandas as pd
import pytest

from address_align import InputError, compare, dedupe, link, parse
from address_align.commands import run

ESTATE = "杭州市西湖区文三路369号翠柏花园"
HOME, HOME_AGAIN = f"{ESTATE}3栋2单元501室", "杭州西湖文三路369号3-2-501"
NEIGHBOUR, OTHER_BLOCK = f"{ESTATE}3栋2单元602室", f"{ESTATE}二期8栋101室"
OFFICE, ROAD = "南京市玄武区珠江路1号珠江大厦1203室", "南京市玄武区珠江路"
IDS = ["entity_id", "building_id", "site_id"]


@pytest.fixture(params=["by the index", "in bulk"])
def night(request, tmp_path, monkeypatch):
    """Runs rows, which are given as {id: address}. An address that is None deletes its row."""
    index_serves = run._index_serves
    monkeypatch.setattr(run, "MOST_CHANGED_SHARE", 100)
    monkeypatch.setattr(run, "_index_serves", lambda *given: request.param == "by the index" and index_serves(*given))

    def run_rows(rows, **settings):
        table = pd.DataFrame({"id": list(rows), "address": list(rows.values())}).astype({"address": "string"})
        if settings.get("upsert"):
            table["gone"] = table.address.isna()
            settings["deleted_column"] = "gone"
        return dedupe(table, output=tmp_path / "out", id_column="id", **{"nested": True} | settings)

    return run_rows


def numbered(ids):
    """0, 1, 2 in the order of first appearance, and -1 for a null."""
    return pd.factorize(ids)[0].tolist()


def assert_nested(result):
    doors, buildings, sites = (
        table.set_index("entity_id") for table in (result.entities, result.buildings, result.sites)
    )
    assert doors.groupby("building_id")["size"].sum().to_dict() == buildings["size"].to_dict()
    assert buildings.groupby("site_id")["size"].sum().to_dict() == sites["size"].to_dict()
    assert doors.site_id.dropna().tolist() == buildings.site_id[doors.building_id.dropna()].tolist()
    rows = result.assignments
    assert rows[IDS[1:]].equals(doors.loc[rows.entity_id, IDS[1:]].reset_index(drop=True))
    assert result.deduplicated().set_index("entity_id")[IDS[1:]].sort_index().equals(doors[IDS[1:]].sort_index())


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (HOME, OTHER_BLOCK, True),
        ("上海市静安区延平路119弄5号201室", "上海市静安区延平路119弄7号", True),
        ("沈阳市和平区三好街90-2号801", "沈阳市和平区三好街90号科技大厦", True),
        ("杭州市西湖区文三路369号", "杭州市西湖区文三路371号", False),
        ("农安县烧锅镇革新村12号", "农安县烧锅镇革新村15号", False),
        ("五大连池市华山农场九队", "五大连池市华山农场十六队", False),
        ("易县城关镇人民路5号", "易县西陵镇人民路5号", False),
        (ROAD, f"江苏省{ROAD}", False),
    ],
)
def test_what_one_site_is(a, b, same):
    assert (compare(a, b, level="site").relation == "same") == same


def test_other_commands_take_the_site_level():
    assert parse([HOME, ROAD], level="site").address_status.tolist() == ["ok", "vague"]
    rows = pd.DataFrame({"address": [OTHER_BLOCK, OFFICE]})
    assert link(rows, pd.DataFrame({"address": [HOME]}), level="site").links.reference_id.fillna(-1).tolist() == [0, -1]
    result = dedupe(pd.DataFrame({"address": [HOME, OTHER_BLOCK]}), level="site")
    assert result.entities[["canonical_address", "building"]].fillna("").to_numpy().tolist() == [
        [f"浙江省{ESTATE}", ""]
    ]
    assert result.lookup(NEIGHBOUR).canonical_address[0] == f"浙江省{ESTATE}"


def test_one_run_gives_three_levels_whose_addresses_stop_at_each(night):
    result = night(dict(enumerate([HOME, HOME_AGAIN, NEIGHBOUR, OTHER_BLOCK, OFFICE, ROAD, "不详"])))
    records = result.records
    assert [numbered(records[name]) for name in IDS] == [
        [0, 0, 1, 2, 3, 4, 5],
        [0, 0, 0, 1, 2, -1, -1],
        [0, 0, 0, 0, 1, -1, -1],
    ]
    assert [set(records[name].dropna().str[0]) for name in IDS] == [{"E"}, {"B"}, {"S"}]
    assert list(result.buildings) == list(result.sites) == list(result.entities)
    assert result.buildings.set_index("building_id").standard_address[records.building_id[0]] == f"浙江省{ESTATE}3栋"
    assert result.sites.set_index("site_id").standard_address[records.site_id[0]] == f"浙江省{ESTATE}"
    assert not pd.concat([result.buildings, result.sites]).canonical_address.str.contains("室|单元|501").any()
    assert result.members(records.site_id[0]).id.tolist() == [0, 1, 2, 3]
    assert_nested(result)


def test_the_sample_is_nested_and_keeps_its_door_ids_when_that_is_turned_on(usual, sample, pair_quality):
    result = dedupe(sample, id_column="id", previous=usual.path, nested=True)
    assert result.records.entity_id.equals(usual.records.entity_id) and not any(result.run["changes"].values())
    assert min(pair_quality(sample.true_building, result.records.building_id.fillna(result.records.entity_id))) > 0.95
    assert_nested(result)


def test_ids_of_all_levels_last_through_updates_and_a_night_that_is_not_nested(night):
    first = night({1: HOME, 2: OFFICE}).assignments
    appended = night({3: OTHER_BLOCK, 4: NEIGHBOUR}, append=True).records
    assert appended.site_id.tolist() == [first.site_id[0]] * 2 and appended.building_id[1] == first.building_id[0]
    result = night({1: None, 2: None}, upsert=True)
    assert sorted(result.changes.entity_id) == sorted([first.entity_id[0], *first.loc[1, IDS]])
    assert_nested(result)
    with pytest.raises(InputError, match="made with --nested"):
        night({5: HOME}, append=True, nested=False)
    assert "Pass --nested" in night({4: NEIGHBOUR}, nested=False).run["warnings"][-1]
    assert night({1: HOME, 2: OFFICE}).assignments.equals(first)


def test_an_append_can_turn_it_on(night):
    before = night({1: HOME, 2: OFFICE}, nested=False).assignments
    result = night({3: NEIGHBOUR}, append=True)
    assert result.assignments.entity_id[:2].equals(before.entity_id) and numbered(result.assignments.site_id) == [
        0,
        1,
        0,
    ]
    assert_nested(result)


def test_a_lookup_gives_the_three_ids_that_an_append_gives(night, tmp_path):
    gate = "杭州市西湖区翠柏花园9栋"
    result = night({1: HOME, 2: OFFICE, 3: "成都市武侯区锦澜路18号2栋", 4: "成都市武侯区望月花园5栋"})
    asked = [
        HOME_AGAIN,
        NEIGHBOUR,
        gate,
        "南京市珠江路1号",
        "成都市武侯区锦澜路18号望月花园7栋",
        "武汉市建设大道568号",
        ROAD,
    ]
    found = result.lookup(asked)
    assert found.site_id.notna().tolist() == [True] * 5 + [False] * 2
    for row, address in enumerate(asked):
        table = pd.DataFrame({"id": [9], "address": [address]})
        appended = dedupe(table, previous=result.path, id_column="id", append=True, nested=True)
        new = appended.changes.entity_id[appended.changes.change == "new"]
        ids = appended.records.loc[0, IDS]
        assert found.loc[row, IDS].fillna("").tolist() == ids.where(~ids.isin(new)).fillna("").tolist()


def test_forgetting_a_door_spares_its_building_until_the_last_one_goes(night):
    result = night({1: HOME, 2: NEIGHBOUR, 3: OFFICE})
    before = result.assignments
    result.forget(HOME)
    assert result.assignments.equals(before[1:].reset_index(drop=True))
    assert_nested(result)
    result.forget(ids=2)
    assert len(result.sites) == len(result.buildings) == 1
    stored = [pd.read_parquet(file).to_csv() for file in result.path.rglob("*.parquet")]
    assert "翠柏" not in "".join([*stored, (result.path / "report.html").read_text(encoding="utf-8")])


def test_a_ruling_holds_at_its_level(night):
    def ids(a, b, relation, level):
        rulings = pd.DataFrame({"a": [a], "b": [b], "relation": [relation], "level": [level]})
        records = night({1: a, 2: b}, overrides=rulings).records
        return [records[name].nunique() for name in IDS]

    assert ids(HOME, OFFICE, "same", None) == [1, 1, 1]
    assert ids(HOME, OFFICE, "same", "site") == [2, 2, 1]
    assert ids(HOME, HOME_AGAIN, "different", None) == [2, 1, 1]
    assert ids(HOME, HOME_AGAIN, "different", "building") == [2, 2, 1]
    with pytest.raises(InputError, match="the level 'town'"):
        ids(HOME, OFFICE, "same", "town")


def test_a_building_that_was_merged_wrongly_ties_no_two_sites():
    """Only a ruling can make such a merge for sure. It names two short forms, which no other row has."""
    tower, block = "南京市珠江路1号2栋", "南京市玄武区中山路8号云帆花园5栋"
    neighbours = [f"南京市玄武区珠江路1号珠江大厦{number}栋" for number in (6, 7)]
    rulings = pd.DataFrame({"a": [tower], "b": [block], "relation": "same", "level": "building"})
    records = dedupe([tower, block, *neighbours], nested=True, overrides=rulings).records
    assert numbered(records.site_id) == [0, 0, 1, 1]


def test_an_odd_member_neither_names_a_site_nor_moves_it():
    odd = "杭州市拱墅区上塘街道文三路369号翠柏花园9栋"
    (site,) = dedupe(pd.DataFrame({"address": [HOME, NEIGHBOUR, OTHER_BLOCK, odd]}), level="site").entities.itertuples()
    assert site.canonical_address == site.standard_address == f"浙江省{ESTATE}"


def test_a_large_site_takes_no_part_from_a_single_row():
    rooms = [f"{ESTATE}3栋{room}室" for room in range(101, 121)]
    result = dedupe([*rooms, ESTATE.replace("文三路", "古荡村文三路")], level="site")
    assert result.entities.standard_address.tolist() == [f"浙江省{ESTATE}"]


def test_it_starts_at_the_door_and_needs_its_columns_free():
    with pytest.raises(InputError, match="Leave out --level building"):
        dedupe(pd.DataFrame({"address": [HOME]}), nested=True, level="building")
    with pytest.raises(InputError, match="already has 'site_id'"):
        dedupe(pd.DataFrame({"address": [HOME], "site_id": [1]}), nested=True)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_after_any_upserts_all_levels_are_those_of_a_full_run(night, seed):
    chance = random.Random(seed)
    addresses = [
        HOME,
        HOME_AGAIN,
        NEIGHBOUR,
        OTHER_BLOCK,
        OFFICE,
        ROAD,
        "杭州市翠柏花园6栋",
        "杭州市文三路369号6栋",
        None,
        None,
    ]
    table = {row: chance.choice(addresses[:-2]) for row in range(6)}
    night(table)
    for _ in range(5):
        changed = {row: chance.choice(addresses) for row in chance.sample(range(9), 3)}
        result = night(changed, upsert=True)
        table = {row: address for row, address in sorted((table | changed).items()) if address}
        full = dedupe(pd.DataFrame({"address": list(table.values())}), nested=True).records
        assert all(numbered(result.assignments[name]) == numbered(full[name]) for name in IDS)
        assert_nested(result)


def test_an_entity_has_the_parts_of_all_its_members():
    members = ["杭州市西湖区翠苑街道文三路369号3栋2单元501室", "杭州市文三路369号翠柏花园3-2-501"]
    (entity,) = dedupe(pd.DataFrame({"address": members})).entities.itertuples()
    assert (entity.county, entity.township, entity.place, entity.unit) == ("西湖区", "翠苑街道", "翠柏花园", "2")
    assert entity.standard_address == "浙江省杭州市西湖区翠苑街道文三路369号翠柏花园3栋2单元501室"
    assert entity.canonical_address in members and pd.isna([entity.inferred, entity.longitude]).all()


def test_an_entity_has_a_central_point_or_borrows_one():
    rows = [
        (HOME, 120.1301),
        (HOME, 120.1302),
        (HOME_AGAIN, 120.1309),
        (NEIGHBOUR, None),
        (OTHER_BLOCK, None),
        (OFFICE, None),
    ]
    table = pd.DataFrame(rows, columns=["address", "x"]).assign(y=30.277)
    result = dedupe(table, nested=True, longitude_column="x", latitude_column="y")
    doors = result.entities.set_index("entity_id").loc[result.records.entity_id[2:]]
    assert doors.longitude.fillna(0).tolist() == [120.1302] * 3 + [0]
    assert doors.inferred.fillna("").tolist() == ["", "longitude latitude", "longitude latitude", ""]
    assert sorted(result.sites.latitude.fillna(0)) == [0, 30.277]
