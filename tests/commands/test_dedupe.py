"""Whole runs. test_engines.py shows that Ray Data gives the same."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from address_align import InputError, compare, dedupe

ADDED = ["entity_id", "entity_size", "is_canonical", "address_status", "address_granularity", "address_issues"]


@pytest.fixture(scope="module")
def result(usual):
    return usual


def entities_of(*addresses, **settings):
    return pd.factorize(dedupe(pa.table({"address": addresses}), **settings).records.entity_id)[0].tolist()


def test_the_sample_at_door_level(result, sample, pair_quality):
    pd.testing.assert_frame_equal(result.records.drop(columns=ADDED), sample)
    precision, recall = pair_quality(sample.true_door, result.records.entity_id)
    assert precision == 1 and recall > 0.9


@pytest.mark.parametrize("blocker", ["faiss", "simhash", "both"])
def test_the_sample_at_building_level(sample, pair_quality, blocker):
    found = dedupe(sample, level="building", blocker=blocker).records.entity_id
    precision, recall = pair_quality(sample.true_building, found)
    assert precision > 0.99 and recall > 0.9


def test_the_tables_agree(result):
    records, entities, pairs = result.records, result.entities.set_index("entity_id"), result.pairs
    sizes = records.groupby("entity_id").size()
    assert sizes.to_dict() == entities["size"].to_dict() and len(entities) == result.run["entities"]
    assert (records.entity_size == records.entity_id.map(sizes)).all()
    assert (records.groupby("entity_id").is_canonical.sum() == 1).all()
    assert records.entity_id.str.fullmatch("E[0-9a-f]{16}").all()
    assert (entities.weakest_score.isna() == (entities["size"] == 1)).all()
    same = pairs[pairs.relation == "same"]
    assert (same.kept_apart.notna() == (same.entity_id_a != same.entity_id_b)).all()
    for row in records[records.is_canonical & (records.address_status == "ok")].head(50).itertuples():
        assert compare(row.address, row.address).a["address"] == entities.canonical_address[row.entity_id]
    assert not pd.concat([pairs.a, pairs.b, entities.canonical_address]).str.contains("13800000000|先生").any()


def test_run_decides_a_pair_as_compare_does(result):
    for pair in result.pairs.query("decided_by != 'learnt'").groupby("decided_by").head(10).itertuples():
        alone = compare(pair.a, pair.b)
        assert (alone.relation, alone.decided_by) == (pair.relation, pair.decided_by)
        assert alone.score == pytest.approx(pair.score, abs=0.15)  # The run also knows how common a name is.


def test_order_files_batches_and_workers_change_nothing(result, sample, tmp_path, in_order):
    shuffled = sample.sample(frac=1, random_state=1)
    (tmp_path / "in").mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(sample)), 3)):
        shuffled.iloc[rows].to_parquet(tmp_path / f"in/{number}.parquet", index=False, row_group_size=100)
    (tmp_path / "in/_SUCCESS").touch()
    (tmp_path / "in/0.errors.parquet").touch()
    other = dedupe(tmp_path / "in", id_column="id", partition_rows=300, batch_size=3, workers=1)
    for name in ("records", "entities", "pairs"):
        pd.testing.assert_frame_equal(in_order(getattr(other, name)), in_order(getattr(result, name)))
    assert other.run["input_fingerprint"] == result.run["input_fingerprint"]


def test_ids_need_no_id_column_to_be_stable(sample, in_order):
    forward, backward = (dedupe(rows[["address"]]).records for rows in (sample, sample[::-1]))
    pd.testing.assert_frame_equal(in_order(forward), in_order(backward))


def test_a_short_address_that_fits_two_places_joins_neither():
    found = dedupe(pa.table({"address": ["成都市人民路10号", "成都市青羊区人民路10号", "成都市武侯区人民路10号"]}))
    assert found.records.entity_id.nunique() == 3
    assert found.pairs[found.pairs.relation == "same"].kept_apart.tolist() == ["ambiguous"] * 2


def test_rows_that_cannot_be_matched_stay_alone_under_their_ids():
    table = pd.DataFrame({"id": list("abcdef"), "地址": [None, " ", "不详", "不详", "灌云县同兴镇", "路" * 301]})
    records = dedupe(table, id_column="id").records
    assert records.address_status.tolist() == ["empty", "empty", "vague", "vague", "vague", "too_long"]
    assert records.entity_id.is_unique
    assert dedupe(table.assign(地址=None), id_column="id").records.entity_id.tolist() == records.entity_id.tolist()


def test_equal_vague_rows_merge_when_asked():
    assert entities_of("灌云县同兴镇", "连云港灌云县同兴镇", "不详", "无", "", "", merge_equal_vague=True) == [
        0,
        0,
        1,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize("addresses", [[], ["杭州市文三路9号"], ["杭州市文三路9号", "南京市珠江路1号"]])
def test_tables_without_duplicates(addresses):
    found = dedupe(pa.table({"address": pa.array(addresses, pa.string())}))
    assert (len(found.records), len(found.entities), len(found.pairs)) == (len(addresses), len(addresses), 0)
    assert list(found.records.columns) == ["address", *ADDED] and "decided_by" in found.pairs


def test_one_text_many_times_and_a_tower_make_no_pairs():
    tower = [f"杭州市文三路9号翠柏大厦{room}室" for room in range(1000, 6000)]
    table = pa.table({"address": ["南京市珠江路1号"] * 200_000 + tower})
    for level, entities in (("door", 5001), ("building", 2)):
        run = dedupe(table, level=level, engine="local").run
        assert (run["entities"], run["stages"]["block"]["candidate_pairs"]) == (entities, 0)


def test_columns_come_back_unchanged(tmp_path):
    table = pa.table(
        {
            "address": pa.array(["杭州市文三路9号", None, "杭州文三路９号"]).dictionary_encode(),
            "id": pa.array([2**64 - 1, 2**64 - 2, 0], pa.uint64()),
            "note": pa.array(["=1+1", None, ""], pa.large_string()),
            "count": pa.array([9007199254740993, None, 1]),
            "nested": [{"tags": ["a", None], "at": 1.5}, None, {"tags": [], "at": None}],
            "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
            "when": pa.array([datetime.datetime(2024, 1, 1), None, None], pa.timestamp("ns", "Asia/Shanghai")),
            "price": [decimal.Decimal("1.10"), None, None],
            "nothing": pa.nulls(3),
            "entity_id": [1, 2, 3],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    found = dedupe(tmp_path / "in.parquet", id_column="id", column_prefix="my_")
    records = pq.read_table(found.path / "records")
    assert records.select(table.column_names).equals(pq.read_table(tmp_path / "in.parquet"))
    assert records["my_entity_size"].to_pylist() == [2, 1, 2]


def test_address_columns_are_joined_and_hive_keys_are_columns(tmp_path):
    table = pa.table(
        {"city": ["杭州市", "杭州", "南京市"], "district": ["西湖区", None, None], "detail": ["文三路9号"] * 3}
    )
    pq.write_to_dataset(table, tmp_path / "in", partition_cols=["city"])
    records = dedupe(tmp_path / "in", address_column=["city", "district", "detail"]).records
    assert dict(zip(records.city, records.entity_size, strict=True)) == {"杭州市": 2, "杭州": 2, "南京市": 1}


@pytest.mark.parametrize(
    ("ids", "message"),
    [([1, None, 2], "null in row 2"), (["x", "y", "x"], "repeats 'x', in rows 1 and 3"), (["3.3E+17"] * 3, "Excel")],
)
def test_bad_ids(ids, message, tmp_path):
    with pytest.raises(InputError, match=message):
        dedupe(pa.table({"id": ids, "address": ["文三路9号"] * 3}), id_column="id", output=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_damage_inside_a_file(sample_path, tmp_path):
    data = bytearray(sample_path.read_bytes())
    data[100 : len(data) // 2] = bytes(len(data) // 2 - 100)
    (tmp_path / "in.parquet").write_bytes(data)
    with pytest.raises(InputError, match=r"Cannot read .*in\.parquet"):
        dedupe(tmp_path / "in.parquet")
