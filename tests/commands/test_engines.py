"""Both engines give the same results. The tests share one real Ray, which the first that needs it starts.

`make test` runs the main job on Ray. The other features have their own tests, and are slow only here, on Ray.
"""

import os
import signal

import pandas as pd
import pyarrow as pa
import pytest

from address_align import AlignError, InputError, dedupe, link, parse
from address_align.commands.single_rows import run_score
from address_align.engine.runtime import ensure_ray, is_running
from address_align.engine.start import MOST_LOCAL_ROWS, needs_ray, start_job
from address_align.engine.steps import Parcel, Plan, Sender, Task, Tool
from address_align.engine.tables import read_by
from address_align.inputs.source import from_table
from address_align.location import Location
from address_align.settings import Settings
from address_align.stages.stage import stage, unchanged
from address_align.store.workspace import workspace

TABLES = ("records", "entities", "pairs", "changes", "aliases")
NUMBERS = pa.schema({"number": pa.int64()})


def test_auto_starts_ray_only_where_it_must(sample, monkeypatch):
    assert dedupe(sample).run["engine"] == "local" and not is_running()
    assert not needs_ray(Settings(), MOST_LOCAL_ROWS)
    assert needs_ray(Settings(), MOST_LOCAL_ROWS + 1)
    assert needs_ray(Settings(device="cuda"), 1) and needs_ray(Settings(ray_address="auto"), 1)
    with monkeypatch.context() as patch:
        patch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
        assert needs_ray(Settings(), 1) and not needs_ray(Settings(engine="local"), 10**9)
    ensure_ray(None, None)
    assert needs_ray(Settings(), 1)


def test_the_local_engine_has_no_gpu(sample):
    with pytest.raises(InputError, match="CPU alone"):
        dedupe(sample, engine="local", device="cuda")


def test_cuda_is_refused_where_ray_has_no_gpu(align, sample_path, tmp_path):
    done = align("run", "--input", sample_path, "--output", "out", "--device", "cuda")
    assert done.returncode == 2 and done.stdout == "" and not list(tmp_path.iterdir())
    (line,) = done.stderr.splitlines()
    assert "Ray sees no GPU" in line


def test_calls_share_one_ray_and_leave_it_running(sample):
    dedupe(sample[:1], engine="ray")
    import ray

    before = ray.get_runtime_context().get_node_id()
    assert dedupe(sample[:1]).run["engine"] == "ray"
    assert ray.get_runtime_context().get_node_id() == before


def test_two_nights_with_overrides_are_identical(sample, tmp_path, in_order):
    ruled = sample.address.dropna()[:8].tolist()
    overrides = pd.DataFrame({"a": ruled[:4], "b": ruled[4:], "relation": "same"})
    nights = {}
    for engine, partition_rows in (("local", 50_000), ("ray", 500)):
        settings = {"output": tmp_path / engine, "engine": engine, "partition_rows": partition_rows}
        dedupe(sample[:1400], overrides=overrides, **settings)
        nights[engine] = dedupe(sample[300:], level="building", **settings)
    assert nights["ray"].run["engine"] == "ray"
    assert all(nights["ray"].run["changes"][change] for change in ("new", "merged", "retired"))
    for name in TABLES:
        pd.testing.assert_frame_equal(*(in_order(getattr(night, name)) for night in nights.values()))


@pytest.mark.slow
def test_nested_runs_are_identical(sample, in_order):
    local = dedupe(sample[:900], engine="local", nested=True, id_column="id")
    on_ray = dedupe(sample[:900], engine="ray", nested=True, id_column="id", partition_rows=500)
    for name in (*TABLES, "buildings", "sites", "assignments"):
        pd.testing.assert_frame_equal(in_order(getattr(local, name)), in_order(getattr(on_ray, name)))


@pytest.mark.slow
def test_appends_are_identical(sample, usual, tmp_path, in_order):
    rows = sample[:400].assign(id=sample.id[:400] + 5000, address=sample.address[:400].str.replace("室", "户"))
    settings = {"previous": usual.path, "append": True, "id_column": "id"}
    local = dedupe(rows, engine="local", **settings)
    on_ray = dedupe(rows, engine="ray", partition_rows=1500, **settings)
    assert on_ray.run["engine"] == "ray" and on_ray.run["all_rows"] == 2400
    for name in TABLES:
        pd.testing.assert_frame_equal(in_order(getattr(local, name)), in_order(getattr(on_ray, name)))


@pytest.mark.slow
def test_runs_with_names_points_scopes_and_synonyms_are_identical(sample, in_order):
    rows = sample[:900].assign(
        name=[
            f"{'远华天黄'[door % 4]}{'帆星堂龙'[door % 3]}贸易" if door % 5 else None for door in sample.true_door[:900]
        ],
        lon=120 + sample.true_building[:900] / 500,
        lat=30 + sample.index[:900] % 7 / 5000,
        customer=sample.true_door[:900] % 2,
    )
    settings = {"name_column": "name", "longitude_column": "lon", "latitude_column": "lat", "within_column": "customer"}
    settings["synonyms"] = pd.DataFrame({"name": ["远帆贸易"], "same_as": ["华帆贸易"]})
    local = dedupe(rows, engine="local", **settings)
    on_ray = dedupe(rows, engine="ray", partition_rows=300, **settings)
    assert {"name", "distance"} <= set(local.pairs.decided_by)
    for name in (*TABLES, "suggested_synonyms"):
        pd.testing.assert_frame_equal(in_order(getattr(on_ray, name)), in_order(getattr(local, name)))


@pytest.mark.slow
def test_links_are_identical(sample):
    settings = {"id_column": "id", "accept": "related"}
    local = link(sample[:900], sample[900:], engine="local", **settings).links
    on_ray = link(sample[:900], sample[900:], engine="ray", partition_rows=700, **settings).links
    pd.testing.assert_frame_equal(on_ray, local)
    assert set(local.link_relation.dropna()) == {"same", "related"}


@pytest.mark.slow
def test_parses_and_scores_are_identical(sample, tmp_path):
    rows = pd.concat([sample] * 6, ignore_index=True)  # more than one batch
    pd.testing.assert_frame_equal(parse(rows, engine="ray"), parse(rows, engine="local"))
    pd.DataFrame({"a": rows.address, "b": rows.address.shift()}).to_parquet(tmp_path / "pairs.parquet")
    for engine in ("local", "ray"):
        run_score(Settings(input=str(tmp_path / "pairs.parquet"), output=str(tmp_path / engine), engine=engine))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "ray"), pd.read_parquet(tmp_path / "local"))


def test_a_table_without_rows_runs_on_ray():
    found = dedupe(pa.table({"address": pa.array([], pa.string())}), engine="ray")
    assert [len(getattr(found, name)) for name in TABLES] == [0] * 5


def test_a_ray_dataset_is_read_and_the_callers_settings_stay(usual, sample):
    ensure_ray(None, None)
    import ray.data

    context = ray.data.DataContext.get_current().copy()
    records = dedupe(ray.data.from_pandas([sample[:700], sample[700:]]), id_column="id", workers=1).records
    assert records.sort_values("id").entity_id.tolist() == usual.records.entity_id.tolist()
    assert ray.data.DataContext.get_current().target_max_block_size == context.target_max_block_size


def test_bad_input_that_a_worker_finds_keeps_its_message():
    with pytest.raises(InputError, match="null in row 2"):
        dedupe(pa.table({"id": [1, None], "address": ["文三路9号"] * 2}), id_column="id", engine="ray")


@pytest.mark.parametrize("where", ["task", "shuffle", "actor"])
@pytest.mark.slow
def test_a_batch_that_always_crashes_ends_the_run(where, model, tmp_path):
    @stage(reads=[NUMBERS], writes=[NUMBERS])
    def crash(numbers, **_):
        os.kill(os.getpid(), signal.SIGKILL)

    numbers = pa.table([[1]], schema=NUMBERS)
    table = read_by(NUMBERS, [lambda: numbers])
    with (
        pytest.raises(AlignError, match="score stage killed its worker"),
        workspace(Location.of(tmp_path / "out")) as work,
        start_job(work, model, Settings(engine="ray"), [from_table(numbers)]) as job,
        job.stage("score", 1),
    ):
        tool = Tool("tool", dict) if where == "actor" else None
        job.run(crash, table.by("number") if where == "shuffle" else table, tool=tool)


def test_a_partition_that_arrives_in_part_is_refused():
    """That happens when one node hashes with Polars and another with pandas."""
    ensure_ray(None, None)
    from address_align.engine.ray_engine import _packed, _Runner, _send_nothing

    numbers = pa.table({"number": [1]})
    senders = [Sender([], ["number"], None, 0, {0: 0})] * 2
    task = Task(unchanged(NUMBERS), 0, [None], lambda _, tables, __: len(tables[0]))
    runner = _Runner(Plan(senders, [task], None, writes_result=False))
    parcels = [_send_nothing([0]), *(_packed([Parcel(0, 0, numbers)], [0], sender) for sender in range(2))]
    assert list(runner.receipts(pa.concat_tables(parcels), {})) == [(0, 2)]
    with pytest.raises(InputError, match="polars on all of them or on none"):
        list(runner.receipts(pa.concat_tables(parcels[:2]), {}))
