"""`align run --append`, and the checks on a night that would do harm."""

import shutil

import numpy as np
import pandas as pd
import pytest

from address_align import InputError, Result, dedupe

HOME, HOME_AGAIN = "浙江省杭州市西湖区文三路369号翠柏花园3栋2单元501室", "杭州西湖文三路369号3-2-501"
OFFICE, SHOP = "南京市玄武区珠江路1号珠江大厦1203室", "成都市金堂县人民路10号"


@pytest.fixture
def night(tmp_path):
    def run(*addresses, **settings):
        return dedupe(pd.DataFrame({"address": addresses}), output=tmp_path / "out", **settings)

    return run


def all_records(result):
    """Those of every batch, with today's ids."""
    earlier = sorted((result.path / "earlier_records").glob("*"))
    records = pd.concat(map(pd.read_parquet, [*earlier, result.path / "records"]), ignore_index=True)
    current = dict(zip(result.aliases.entity_id, result.aliases.current_entity_id, strict=True))
    return records.assign(entity_id=records.entity_id.map(lambda own: current.get(own, own)))


def assert_consistent(result):
    sizes = result.entities.set_index("entity_id")["size"]
    assert all_records(result).entity_id.value_counts().to_dict() == sizes.to_dict()
    assert (len(sizes), sizes.sum(), sizes.max()) == tuple(
        map(result.run.get, ("entities", "all_rows", "largest_entity"))
    )
    assert result.records.entity_size.tolist() == sizes[result.records.entity_id].tolist()
    assert {*result.pairs.entity_id_a, *result.pairs.entity_id_b} <= set(sizes.index)
    assert not result.pairs.duplicated().any()


def test_appends_give_a_full_runs_entities_and_a_later_full_run_keeps_their_ids(sample, usual, tmp_path):
    settings = {"output": tmp_path, "id_column": "id", "partition_rows": 700}
    rows = sample.sample(frac=1, random_state=0)
    # The second is large enough for the terms to be counted again, and the others are not.
    for start, end in [(0, 1000), (1000, 1050), (1050, 1880), (1880, 1940), (1940, 2000)]:
        result = dedupe(rows[start:end], append=True, **settings)
        assert result.records.id.tolist() == rows.id[start:end].tolist()
        assert result.run["changes"]["retired"] == result.run["changes"]["split"] == 0
        assert_consistent(result)
    assert result.run["stages"]["parse"]["texts_parsed"] <= 60 and "terms" not in result.run["stages"]

    appended = all_records(result).set_index("id").entity_id[sample.id]
    assert len(set(zip(appended, usual.records.entity_id, strict=True))) == appended.nunique() == len(usual.entities)
    assert sorted(result.entities.canonical_address.dropna()) == sorted(usual.entities.canonical_address.dropna())
    full = dedupe(sample, **settings)
    assert full.records.entity_id.tolist() == appended.tolist()
    assert full.changes.empty and full.run["stages"]["parse"]["texts_parsed"] == 0


def test_a_new_row_merges_two_stored_entities(night):
    first = night("杭州市西湖区文三路369号3栋501室", "杭州市西湖区翠柏花园3栋501室", OFFICE)
    street, estate, office = first.records.entity_id
    second = night("杭州市西湖区文三路369号翠柏花园3栋501室", append=True)
    (merged,) = second.changes.itertuples()
    assert {merged.entity_id, merged.other_entity_id} == {street, estate}
    assert second.records[["entity_id", "entity_size"]].to_numpy().tolist() == [[merged.other_entity_id, 3]]
    assert set(second.entities.entity_id) == {merged.other_entity_id, office}
    assert second.members(office).address.tolist() == [OFFICE]
    assert second.members(merged.entity_id).entity_id.tolist() == [merged.other_entity_id] * 3
    assert sorted(second.deduplicated().address) == sorted(second.entities.canonical_address)
    assert_consistent(second)


@pytest.mark.parametrize("id_column", ["id", None])
def test_an_input_that_comes_again_is_counted_once(tmp_path, id_column):
    monday = pd.DataFrame({"id": [1, 2, 3], "address": [HOME, OFFICE, "不详"]})
    tuesday = pd.DataFrame({"id": [4, 5, 6, 7], "address": [HOME, HOME_AGAIN, "不详", SHOP]})
    settings = {"output": tmp_path, "id_column": id_column, "append": True}
    dedupe(monday, **settings)
    first = dedupe(tuesday, **settings).records
    assert first.entity_size.tolist() == [3, 3, 1, 1]
    for again in (tuesday, monday, tuesday[::-1], tuesday):
        result = dedupe(again, **settings)
        assert result.run["all_rows"] == 7 and result.changes.empty and "counted once" in result.run["warnings"][0]
        assert_consistent(result)
    assert result.records.equals(first)


def test_equal_addresses_in_other_rows_are_no_retry(tmp_path):
    for order in (1, 2, 3):
        result = dedupe(pd.DataFrame({"order": order, "address": [HOME, "不详"]}), output=tmp_path, append=True)
    assert result.records.entity_size.tolist() == [3, 1] and len(result.entities) == 4
    appended = all_records(result)
    assert appended.order.tolist() == [1, 1, 2, 2, 3, 3]
    assert dedupe(appended[["order", "address"]], output=tmp_path).records.entity_id.equals(appended.entity_id)


def test_another_address_column_of_one_table_is_no_retry(tmp_path):
    table = pd.DataFrame({"ship": [HOME], "bill": [OFFICE]})
    for column in table:
        result = dedupe(table, address_column=column, output=tmp_path, append=True)
    assert_consistent(result)


def test_rows_of_overlapping_days_are_known_by_their_ids(tmp_path):
    table = pd.DataFrame({"id": [1, 2, 3], "address": [HOME, HOME, HOME_AGAIN]})
    dedupe(table[:2], output=tmp_path, id_column="id")
    assert dedupe(table[1:], output=tmp_path, id_column="id", append=True).records.entity_size.tolist() == [3, 3]


def test_an_append_of_nothing_changes_nothing(night):
    before = night(HOME, HOME_AGAIN, OFFICE)
    entities = before.entities
    after = night(append=True)
    assert after.records.empty and after.entities.equals(entities)


def test_a_retired_address_comes_back_with_its_id(night):
    office = night(HOME, SHOP, OFFICE).records.entity_id[2]
    night(HOME, SHOP)
    back = night(OFFICE, append=True)
    assert back.changes[["entity_id", "change"]].to_numpy().tolist() == [[office, "revived"]]
    assert_consistent(back)


def test_overrides_join_a_new_row_to_a_stored_one_and_split_nothing(night):
    home = night(HOME, HOME_AGAIN, OFFICE).records.entity_id[0]
    rulings = pd.DataFrame({"a": [SHOP, HOME], "b": [OFFICE, HOME_AGAIN], "relation": ["same", "different"]})
    result = night(SHOP, append=True, overrides=rulings)
    assert result.records.entity_size.tolist() == [2]
    assert result.entities.set_index("entity_id")["size"][home] == 2 and "splits nothing" in result.run["warnings"][0]


def test_names_points_and_scopes_hold_in_an_append(tmp_path):
    columns = ["customer", "name", "address", "x", "y"]
    stored = [
        ["a", "蜀香源川菜馆", "杭州市西湖区文三路369号", 120.13, 30.277],
        ["a", "晨曦书屋", "杭州市西湖区文三路369号", 120.13, 30.277],
    ]
    new = [["a", "蜀香源川菜馆(文三路店)", "杭州市", 120.1302, 30.2771], ["b", *stored[0][1:]]]
    settings = {"name_column": "name", "longitude_column": "x", "latitude_column": "y", "within_column": "customer"}
    first = dedupe(pd.DataFrame(stored, columns=columns), output=tmp_path, **settings)
    restaurant = first.records.entity_id[0]
    asked = pd.DataFrame(new, columns=columns)
    assert first.lookup(asked).entity_id.fillna("").tolist() == [restaurant, ""]
    with pytest.raises(InputError, match="within 'customer'"):
        first.lookup("杭州市西湖区文三路369号")
    second = dedupe(asked, output=tmp_path, append=True, **settings)
    assert second.records.entity_size.tolist() == [2, 1] and second.records.entity_id[0] == restaurant
    assert second.forget(asked[:1]).rows == 2 and len(second.entities) == 2


def test_an_append_must_compare_as_the_result_did(night):
    night(HOME, level="building")
    with pytest.raises(InputError, match="with --level building, and an append must"):
        night(SHOP, append=True)
    with pytest.raises(InputError, match="without --id-column, and an append must"):
        night(SHOP, append=True, level="building", id_column="address")
    night(HOME, synonyms=pd.DataFrame({"name": ["翠柏花园"], "same_as": ["青松小区"]}))
    with pytest.raises(InputError, match="with --synonyms, and an append must"):
        night(SHOP, append=True)
    with pytest.raises(InputError, match="only one of them"):
        night(SHOP, append=True, fresh=True)


def test_a_damaged_index_is_made_again_and_damaged_rows_are_refused(night):
    first = night(HOME, OFFICE)
    home = first.records.entity_id[0]
    (first.path / "_state/index-by-key-00000.parquet").write_bytes(b"")
    assert Result(first.path).lookup(HOME_AGAIN).entity_id[0] == home
    assert night(HOME_AGAIN, append=True).records.entity_id[0] == home
    (first.path / "_state/rows-by-text_hash-00000.parquet").write_bytes(b"")
    with pytest.raises(InputError, match="rows-by-text_hash-00000.parquet is missing or damaged"):
        night(SHOP, append=True)


def test_the_nightly_job_appends_and_its_pruning_loses_no_records(job, sample, tmp_path):
    for day, rows in enumerate(np.array_split(np.arange(30), 3), 1):
        sample.iloc[rows].to_parquet(tmp_path / "day.parquet")
        flags = ["--input", tmp_path / "day.parquet", "--id-column", "id", "--append"]
        job("nightly", "--root", tmp_path / "nights", "--night", f"2026-01-0{day}", "--keep", 1, *flags)
    assert [path.name for path in (tmp_path / "nights").glob("2026*")] == ["2026-01-03"]
    assert all_records(Result(tmp_path / "nights/2026-01-03")).id.tolist() == sample.id[:30].tolist()

    with pytest.raises(AssertionError, match="would retire .* --max-retired is 0.5"):
        job("nightly", "--root", tmp_path / "nights", "--night", "2026-01-04", *flags[:-1])


def test_a_night_that_retires_most_ids_is_loud_or_refused(night, capsys, tmp_path):
    whole = night(HOME, OFFICE, SHOP)
    with pytest.raises(InputError, match="would retire 3 of the 3 ids.*Nothing was changed"):
        night(max_retired=0.9)
    assert len(whole.records) == 3 and [path.name for path in tmp_path.iterdir()] == ["out"]
    assert night(HOME, OFFICE, max_retired=0.4).run["warnings"] == []
    capsys.readouterr()
    assert "retires 2 of the 2 ids" in night(SHOP).run["warnings"][0]
    assert "WARNING: This run retires" in capsys.readouterr().err


def test_another_level_or_model_gets_a_warning(night, root):
    night(HOME)
    assert "is at door level" in night(HOME, level="building").run["warnings"][0]
    assert "another model" in night(HOME, level="building", model=root / "tests/stored/2/trained").run["warnings"][0]


def test_a_night_at_building_level_leaves_the_ids_of_doors_as_they_were(usual, sample, tmp_path):
    shutil.copytree(usual.path, tmp_path / "out")
    settings = {"output": tmp_path / "out", "id_column": "id"}
    assert len(dedupe(sample, level="building", **settings).aliases) > 100
    back = dedupe(sample, **settings)
    assert back.records.entity_id.equals(usual.records.entity_id)
    assert not back.aliases.entity_id.isin(usual.records.entity_id).any()


def test_a_dataframe_in_another_order_is_a_retry(tmp_path):
    table = pd.DataFrame({"address": [SHOP, HOME, OFFICE]})
    dedupe(table, output=tmp_path, append=True)
    assert dedupe(table.sort_values("address"), output=tmp_path, append=True).run["all_rows"] == 3
