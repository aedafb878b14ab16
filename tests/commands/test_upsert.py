"""`align run --upsert`, the table `assignments`, and what holds after any sequence of commands."""

import random

import pandas as pd
import pytest

from address_align import InputError, Result, dedupe
from address_align.commands import run

HOME, HOME_AGAIN = "浙江省杭州市西湖区文三路369号翠柏花园3栋2单元501室", "杭州西湖文三路369号3-2-501"
OFFICE, SHOP = "南京市玄武区珠江路1号珠江大厦1203室", "成都市金堂县人民路10号"
STREET, ESTATE = "杭州市西湖区文三路369号6栋801室", "杭州市西湖区翠柏花园6栋801室"
BOTH = "杭州市西湖区文三路369号翠柏花园6栋801室"
VAGUE, OTHER_VAGUE = "灌云县同兴镇", "南宁市上林县明亮镇"


@pytest.fixture(params=["by the index", "in bulk"])
def night(request, tmp_path, monkeypatch):
    """Runs rows, which are given as {id: address}. An address that is False deletes its row."""
    monkeypatch.setattr(run, "_index_serves", lambda *_: request.param == "by the index")

    def run_rows(rows, **settings):
        table = pd.DataFrame({"id": list(rows), "address": [address or None for address in rows.values()]})
        if settings.get("upsert"):
            table["gone"] = [address is False for address in rows.values()]
            settings["deleted_column"] = "gone"
        return dedupe(table, output=tmp_path / "out", id_column="id", **settings)

    return run_rows


def ids(result):
    return dict(result.assignments.to_numpy())


def changes(result):
    return sorted(result.changes.change)


def test_a_changed_row_moves_and_a_deleted_row_goes(night):
    before = ids(night({1: HOME, 2: OFFICE, 3: SHOP, 4: HOME}))
    result = night({2: HOME_AGAIN, 3: False, 5: VAGUE, 9: False}, upsert=True)
    after = ids(result)
    assert list(after) == [1, 2, 4, 5] and after[1] == after[2] == before[1]
    assert changes(result) == ["new", "retired", "retired"] and result.run["all_rows"] == 4
    assert result.records.address_status.tolist() == ["ok", "deleted", "vague", "deleted"]
    assert result.records.entity_size.tolist() == [3, 0, 1, 0] and result.records.entity_id.isna().sum() == 2
    assert result.members(after[1]).id.tolist() == [1, 4, 2] and result.deduplicated().id.isin([1, 4, 5]).all()
    assert "1 of the rows to delete were not in the result." in result.run["warnings"]


def test_an_entity_splits_when_the_row_that_tied_it_goes(night):
    whole = ids(night({1: STREET, 2: STREET, 3: ESTATE, 4: BOTH}))
    result = night({4: False}, upsert=True)
    assert ids(result)[1] == whole[1] != ids(result)[3] and changes(result) == ["split"]
    assert BOTH not in {*result.pairs.a, *result.pairs.b}
    assert set(ids(night({4: BOTH}, upsert=True)).values()) == {whole[1]}


def test_a_short_address_joins_one_twin_when_the_other_goes_and_leaves_when_it_returns(night):
    nanjing, xuzhou = "南京市鼓楼区中山北路29号301室", "徐州市鼓楼区中山北路29号301室"
    assert len(night({1: nanjing, 2: xuzhou, 3: "中山北路29号301室"}).entities) == 3
    assert night({2: False}, upsert=True).entities["size"].tolist() == [2]
    assert len(night({2: xuzhou}, upsert=True).entities) == 3


def test_a_place_in_new_words_keeps_its_id(night):
    before = ids(night({1: HOME, 2: OFFICE}))
    result = night({1: HOME_AGAIN}, upsert=True)
    assert ids(result) == before and result.changes.empty


def test_an_append_counts_a_changed_row_twice_until_an_upsert_replaces_both(night):
    before = ids(night({1: HOME, 2: VAGUE}))
    result = night({1: OFFICE, 2: OTHER_VAGUE}, append=True)
    assert changes(result) == ["new", "new"] and len(result.entities) == 4
    assert ids(result) == dict(zip(result.records.id, result.records.entity_id, strict=True))
    assert result.members(before[2]).address.tolist() == [VAGUE]
    result = night({1: SHOP}, upsert=True)
    assert result.run["all_rows"] == 3 and changes(result) == ["new", "retired", "retired"]


def test_a_row_whose_point_has_moved_is_the_same_row(tmp_path):
    row = pd.DataFrame({"id": [1], "address": [HOME], "x": [120.1], "y": [30.2]})
    settings = {"output": tmp_path, "id_column": "id", "longitude_column": "x", "latitude_column": "y"}
    before = dedupe(row, **settings).records.entity_id[0]
    after = dedupe(row.assign(x=120.1003), append=True, **settings).records
    assert (after.entity_id[0], after.entity_size[0]) == (before, 1)


@pytest.mark.parametrize(
    "cells",
    [["", "Y"], [0.0, 1.0], [None, True], ["否", "是"], [pd.NaT, pd.Timestamp("2026-01-01")], ["U", "D"], [0, 1]],
)
def test_the_ways_to_say_deleted(tmp_path, cells):
    table = pd.DataFrame({"id": [1, 2], "address": [HOME, OFFICE], "Gone": cells})
    assert list(ids(dedupe(table, output=tmp_path, id_column="id", upsert=True, deleted_column="gone"))) == [1]


def test_bad_upserts_are_refused_and_change_nothing(tmp_path):
    table = pd.DataFrame({"id": [1, 2], "address": [HOME, OFFICE], "gone": ["no", "perhaps"]})
    first = dedupe(table, output=tmp_path, id_column="id")
    for message, settings in {
        "Name that column with --id-column": {"upsert": True},
        "Pass --upsert too": {"id_column": "id", "deleted_column": "gone"},
        "only one of them": {"id_column": "id", "upsert": True, "append": True},
        "'perhaps' in row 2": {"id_column": "id", "upsert": True, "deleted_column": "gone"},
        "no column 'went'": {"id_column": "id", "upsert": True, "deleted_column": "went"},
    }.items():
        with pytest.raises(InputError, match=message):
            dedupe(table, output=tmp_path, **settings)
    with pytest.raises(InputError, match="would retire 1 of the 2"):
        dedupe(table[:1].assign(address=SHOP), output=tmp_path, id_column="id", upsert=True, max_retired=0.1)
    assert Result(tmp_path).run == first.run
    with pytest.raises(InputError, match="Run with --id-column"):
        _ = dedupe(table).assignments


def test_ids_keep_their_type_while_they_can(tmp_path):
    def upsert(row_id):
        table = pd.DataFrame({"id": [row_id], "address": [HOME]})
        return dedupe(table, output=tmp_path, id_column="id", upsert=True).assignments.id.tolist()

    assert (upsert(7), upsert("7"), upsert("8"), upsert("009")) == ([7], [7], [7, 8], ["009", "7", "8"])


def test_a_small_update_links_the_files_that_it_does_not_touch(usual, tmp_path):
    row = pd.DataFrame({"id": [0], "address": [HOME]})
    result = dedupe(row, previous=usual.path, output=tmp_path, id_column="id", upsert=True)
    stored = [file for file in (usual.path / "_state").iterdir() if file.suffix == ".parquet"]
    assert all(file.samefile(tmp_path / "_state" / file.name) for file in stored)
    assert result.run["stages"]["match"]["rows_touched"] < 50


def groups(entity_of_row):
    members = {}
    for row, entity in entity_of_row.items():
        members.setdefault(entity, set()).add(row)
    return sorted(map(sorted, members.values()))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_after_any_sequence_the_assignments_are_those_of_a_full_run(night, seed):
    """`stored` has the addresses at which each id counts, the latest last."""
    chance = random.Random(seed)
    doors = [
        [HOME, HOME_AGAIN, f"{HOME} 13812345678"],
        [OFFICE, "南京珠江路1号珠江大厦1203"],
        [SHOP],
        [VAGUE],
        ["不详"],
    ]
    addresses = [address for door in doors for address in door] + [STREET, ESTATE, BOTH]
    stored = {}
    for command in ["run", *chance.choices(["run", "append", "upsert", "delete", "forget", "forget ids"], k=9)]:
        rows = {row: chance.choice(addresses) for row in chance.sample(range(12), 8 if command == "run" else 3)}
        if command == "run":
            result = night(rows)
            stored = {row: [address] for row, address in rows.items()}
        elif command == "append":
            result = night(rows, append=True)
            stored |= {row: [*(a for a in stored.get(row, []) if a != new), new] for row, new in rows.items()}
        elif command == "upsert":
            result = night(rows, upsert=True)
            stored |= {row: [address] for row, address in rows.items()}
        elif command == "forget":
            door = chance.choice(doors)
            result.forget(door)
            stored = {row: [address for address in own if address not in door] for row, own in stored.items()}
        else:
            if command == "delete":
                result = night(dict.fromkeys(rows, False), upsert=True)
            else:
                result.forget(ids=list(rows))
            stored |= {row: [] for row in rows}
        stored = {row: own for row, own in stored.items() if own}

        counted = pd.DataFrame([(row, a) for row, own in stored.items() for a in own], columns=["row", "address"])
        full = dedupe(counted.astype({"address": "string"}))
        assert groups(ids(result)) == groups(dict(zip(full.records.row, full.records.entity_id, strict=True)))
        assert sorted(result.entities["size"]) == sorted(full.entities["size"])
        assert sorted(result.deduplicated().entity_id) == sorted(result.entities.entity_id)
        assert {*result.pairs.entity_id_a, *result.pairs.entity_id_b} <= set(result.entities.entity_id)
        assert not result.pairs.duplicated().any()


@pytest.mark.parametrize("level", ["door", "building"])
def test_upserts_of_the_sample_agree_with_a_night_of_the_whole_table(sample, tmp_path, level):
    rows = sample[["id", "address"]].sample(frac=1, random_state=2)
    settings = {"id_column": "id", "level": level}
    table = rows[:1800]
    dedupe(table, output=tmp_path / "first", **settings)
    moved = rows[1850:1900].assign(id=table.id[:50].to_numpy())
    changed = pd.concat([rows[1800:1850], moved, table[50:100].assign(gone=True)])
    result = dedupe(changed, previous=tmp_path / "first", upsert=True, deleted_column="gone", **settings)
    assert "match" in result.run["stages"]
    whole = dedupe(pd.concat([table[100:], moved, rows[1800:1850]]), previous=tmp_path / "first", **settings)
    assert ids(result) == ids(whole) and changes(result) == changes(whole)
    assert sorted(result.entities.canonical_address.dropna()) == sorted(whole.entities.canonical_address.dropna())
