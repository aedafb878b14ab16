"""Runs that follow one another."""

import shutil

import pandas as pd
import pytest

from address_align import InputError, dedupe
from address_align.fingerprints import without_comments
from address_align.matching.decision import Scorer

HOME, HOME_AGAIN = "浙江省杭州市西湖区文三路369号翠柏花园3栋2单元501室", "杭州西湖文三路369号3-2-501"
OFFICE, SHOP = "南京市玄武区珠江路1号珠江大厦1203室", "成都市金堂县人民路10号"


def ids(result):
    return dict(zip(result.records.address, result.records.entity_id, strict=True))


def same_entities(one, other):
    return len(set(zip(one, other, strict=True))) == one.nunique() == other.nunique()


def test_a_second_night_reuses_the_first_and_equals_a_full_run(usual, sample, tmp_path):
    kept = sample[sample.true_door % 100 > 0]
    first = dedupe(kept, id_column="id", output=tmp_path, partition_rows=700)
    before = first.records.set_index("id")
    second = dedupe(sample, id_column="id", output=tmp_path, partition_rows=500)
    stages, full = second.run["stages"], usual.run["stages"]
    assert 0 < stages["parse"]["texts_parsed"] <= len(sample) - len(kept)
    assert stages["score"]["pairs_by_model"] <= 0.05 * full["score"]["pairs_by_model"]
    assert same_entities(second.records.entity_id, usual.records.entity_id)
    after = second.records.set_index("id").entity_id
    assert (after[before.index] == before.entity_id).all()
    assert set(second.changes.entity_id) == set(after) - set(before.entity_id)
    assert set(second.changes.change) == {"new"}


def test_ids_follow_places_through_new_words_absence_and_other_settings(tmp_path):
    def night(*addresses, **settings):
        return dedupe(pd.DataFrame({"address": addresses}), output=tmp_path, **settings)

    first = ids(night(HOME, OFFICE))
    second = night(HOME_AGAIN, SHOP)
    assert ids(second)[HOME_AGAIN] == first[HOME]
    assert dict(zip(second.changes.change, second.changes.entity_id, strict=True)) == {
        "new": ids(second)[SHOP],
        "retired": first[OFFICE],
    }
    third = night(HOME_AGAIN, "南京珠江路1号珠江大厦", level="building")
    assert list(ids(third).values()) == [first[HOME], first[OFFICE]]
    assert third.run["stages"]["parse"]["texts_parsed"] == 4  # Nothing is reused at another level.
    assert third.run["changes"] == {"new": 0, "merged": 0, "split": 0, "retired": 1, "revived": 1}
    assert night(HOME_AGAIN, fresh=True).records.entity_id[0] != first[HOME]


def test_a_damaged_previous_result_is_named(usual, sample_path, tmp_path):
    with pytest.raises(InputError, match="not a whole result"):
        dedupe(sample_path, output=tmp_path / "out", previous=tmp_path)
    shutil.copytree(usual.path, tmp_path / "old")
    (tmp_path / "old/_state/marks-by-mark-00000.parquet").write_bytes(b"")
    with pytest.raises(InputError, match="cannot be carried on.*--fresh"):
        dedupe(sample_path, output=tmp_path / "old")
    with pytest.raises(InputError, match="only one of them"):
        dedupe(sample_path, previous=usual.path, fresh=True)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("file", ["ids-by-id-00000.parquet", "marks-by-mark-00000.parquet", "manifest.json"])
def test_a_flipped_bit_in_the_ledger_stops_the_run(usual, sample_path, tmp_path, file):
    shutil.copytree(usual.path, tmp_path / "old")
    flip_a_bit(tmp_path / "old/_state" / file)
    with pytest.raises(InputError, match=f"{file} is missing or damaged"):
        dedupe(sample_path, output=tmp_path / "old", id_column="id")


def test_damaged_parses_and_scores_are_made_again(usual, sample_path, tmp_path):
    shutil.copytree(usual.path, tmp_path / "old")
    flip_a_bit(tmp_path / "old/_state/scores-by-input_hash-00000.parquet")
    (tmp_path / "old/_state/texts-by-text_hash-00000.parquet").unlink()
    again = dedupe(sample_path, output=tmp_path / "old", id_column="id")
    assert again.records.equals(usual.records) and again.run["stages"]["score"]["pairs_reused"] == 0


@pytest.mark.parametrize(("version", "cache", "ledger"), [("1", "texts", "marks"), ("2", "scores", "ids")])
def test_a_half_zeroed_cache_is_made_again_and_a_ledger_is_named(root, tmp_path, version, cache, ledger):
    def zero_half(table):
        (file,) = (result / "_state").glob(f"{table}*")
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
        return file.name

    result = shutil.copytree(root / "tests/stored" / version / "result", tmp_path / "result")
    records = pd.read_parquet(result / "records")
    zero_half(cache)
    again = dedupe(records[["id", "address"]], id_column="id", previous=result)
    assert again.records.entity_id.equals(records.entity_id)
    with pytest.raises(InputError, match=f"{zero_half(ledger)} is missing or damaged"):
        dedupe(records[["id", "address"]], id_column="id", previous=result)


def test_an_address_in_new_words_gets_its_id_from_the_ledger_alone(tmp_path):
    first = dedupe(pd.DataFrame({"address": [HOME]}), output=tmp_path / "first")
    tonight = pd.DataFrame({"address": [HOME_AGAIN]})
    (first.path / "_state/texts-by-text_hash-00000.parquet").unlink()
    assert ids(dedupe(tonight, previous=first.path))[HOME_AGAIN] == ids(first)[HOME]
    flip_a_bit(first.path / "_state/addresses-by-text_hash-00000.parquet")
    with pytest.raises(InputError, match="addresses-by-text_hash-00000.parquet is missing or damaged"):
        dedupe(tonight, previous=first.path)


def test_scoring_goes_on_from_its_finished_partitions(sample_path, tmp_path, monkeypatch, assert_usual):
    with_memory, calls = Scorer.with_memory, iter(range(3))

    def interrupted_at_the_fourth(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return with_memory(*arguments)

    settings = {"output": tmp_path / "out", "id_column": "id", "partition_rows": 400}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Scorer, "with_memory", interrupted_at_the_fourth)
        dedupe(sample_path, **settings)
    assert dedupe(sample_path, **settings).run["stages"]["score"]["partitions_done_before"] == 3
    assert_usual(tmp_path / "out")


@pytest.mark.parametrize(("change", "resumed"), [("nothing", True), ("threshold", False), ("input", False)])
def test_stale_work_is_never_resumed(sample, tmp_path, monkeypatch, change, resumed):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("address_align.register.bulk.records_step", interrupt)
        dedupe(sample[:50], output=tmp_path / "out")
    table = sample[:50][::-1] if change == "input" else sample[:50]
    stages = dedupe(table, output=tmp_path / "out", threshold=0.9 if change == "threshold" else None).run["stages"]
    assert [stages[name].get("resumed", False) for name in ("parse", "block", "score", "cluster")] == [resumed] * 4


def test_the_nightly_job_carries_ids_between_dated_folders(job, sample_path, tmp_path, usual):
    shutil.copytree(usual.path, tmp_path / "2026-01-01")
    shutil.copytree(usual.path, tmp_path / "2026-01-02")
    (tmp_path / ".2026-01-03.work").mkdir()
    job(
        "nightly", "--root", tmp_path, "--night", "2026-01-04", "--keep", 2, "--input", sample_path, "--id-column", "id"
    )
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["2026-01-02", "2026-01-04"]
    assert pd.read_parquet(tmp_path / "2026-01-04/changes").empty


@pytest.mark.parametrize("id_column", [None, "id"])
def test_ids_last_when_an_address_turns_from_vague_to_matched_and_back(tmp_path, id_column):
    """A bare village is vague at door level only. A new parser can change a status in the same way."""
    table = pd.DataFrame({"id": [1, 2, 3], "address": ["农安县烧锅镇革新村"] * 2 + [SHOP]})

    def night(level):
        result = dedupe(table, output=tmp_path, level=level, id_column=id_column)
        return result.records.entity_id.tolist(), sorted(result.changes.change), result.aliases

    first, _, _ = night("door")
    second, changes, aliases = night("building")
    assert second[0] == second[1] and changes == ["merged"]
    assert {second[0], *aliases.entity_id} == set(first[:2])
    third, changes, _ = night("door")
    assert third[0] != third[1] and second[0] in third and "retired" not in changes
    assert night("door")[:2] == (third, [])


@pytest.mark.parametrize("id_column", [None, "id"])
def test_ids_last_when_names_and_points_are_first_passed(tmp_path, id_column):
    addresses = [HOME, "南宁市中华路17号", "广西南宁市中华路17号", "灌云县同兴镇", "灌云县同兴镇", "不详"]
    names = ["晨曦书屋", "公路局宿舍", "路桥公司宿舍", "青禾文具", None, None]
    table = pd.DataFrame({"id": range(6), "address": addresses, "name": names, "x": 120.1, "y": 30.2})
    before = dedupe(table, output=tmp_path, id_column=id_column).records.entity_id
    extras = {"name_column": "name", "longitude_column": "x", "latitude_column": "y"}
    after = dedupe(table, output=tmp_path, id_column=id_column, **extras)
    assert after.changes.change.tolist() == ["split"] and set(before) < set(after.records.entity_id)
    assert (after.records.entity_id == before).sum() == 5


def test_stored_work_outlasts_an_edit_to_comments_alone():
    code = b'"""A module."""\ndef f(x):\n    """Adds."""\n    return x + 1  # one\n'
    assert without_comments(code) == without_comments(b'\n\ndef f(x):\n    """Other words."""\n    return (x\n + 1)\n')
    assert without_comments(code) != without_comments(code.replace(b"+ 1", b"+ 2"))
