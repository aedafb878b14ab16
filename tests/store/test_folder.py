from pathlib import Path

import pyarrow as pa
import pytest

from address_align import AlignError, InputError
from address_align.location import Location
from address_align.store import swap
from address_align.store.checkpoints import Checkpoint
from address_align.store.folder import building_result, default_output, read_run, write_run


@pytest.fixture
def output(tmp_path):
    return Location.of(tmp_path / "out")


def publish(output, rows, command="run", inputs=()):
    with building_result(output, command, inputs) as (_, fresh):
        write_run(fresh, {"rows": rows})


@pytest.mark.parametrize(
    ("given", "expected"), [("in/a.parquet", "in/a.aligned"), ("in/", "in.aligned"), ("in/*.parquet", "in.aligned")]
)
def test_default_output(tmp_path, given, expected):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.parquet").touch()
    assert str(default_output(f"{tmp_path}/{given}")) == str(tmp_path / expected)


def test_a_failed_run_leaves_the_earlier_result_and_nothing_else(tmp_path, output):
    publish(output, 1)
    with pytest.raises(RuntimeError), building_result(output, "run", []) as (_, fresh):
        write_run(fresh, {"rows": 2})
        raise RuntimeError
    assert (read_run(output)["rows"], list(tmp_path.iterdir())) == (1, [tmp_path / "out"])


@pytest.mark.parametrize("exchange", [True, False])
def test_a_users_file_in_an_earlier_result_is_kept(tmp_path, output, monkeypatch, exchange):
    if not exchange:
        monkeypatch.setattr(swap, "_exchanged", lambda *_: False)
    publish(output, 1)
    (tmp_path / "out/records.csv").write_text("mine")
    (tmp_path / "out").chmod(0o700)
    publish(output, 2)
    assert (read_run(output)["rows"], (tmp_path / "out/records.csv").read_text()) == (2, "mine")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_a_swap_that_was_killed_between_its_two_renames_is_undone(tmp_path, output):
    publish(output, 1)
    (tmp_path / "out").rename(tmp_path / ".out.earlier")
    with building_result(output, "run", []) as (_, fresh):
        assert read_run(output)["rows"] == 1
        write_run(fresh, {"rows": 2})


def test_a_second_run_is_refused_and_harms_nothing(output):
    with building_result(output, "run", []) as (_, fresh):
        with pytest.raises(AlignError, match="Another run"):
            publish(output, 2)
        write_run(fresh, {"rows": 1})
    assert read_run(output)["rows"] == 1


def test_a_finished_partition_is_offered_only_whole_and_under_its_key(output):
    def checkpoint(work, key):
        return Checkpoint((work.steps_folder(key) / "parse").make_folder())

    with pytest.raises(KeyboardInterrupt), building_result(output, "run", []) as (work, _):
        receipts = [checkpoint(work, "key").save(n, [pa.table({"text": ["文三路9号"]})], {"texts": 1}) for n in (0, 1)]
        raise KeyboardInterrupt
    with building_result(output, "run", []) as (work, _):
        assert checkpoint(work, "key").finished() == dict(enumerate(receipts))
        receipts[0].parts[0].file.write_text("cut")
        assert checkpoint(work, "key").finished() == {1: receipts[1]}
        assert checkpoint(work, "other").finished() == {}


def test_outputs_that_are_refused(output):
    write_run(output.make_folder(), {})
    with pytest.raises(InputError, match="inside the output"):
        publish(output, 1, inputs=[output / "records/part.parquet"])
    with pytest.raises(InputError, match="another command"):
        publish(output, 1, command="link")
    write_run(output, {"format_version": 99})
    with pytest.raises(InputError, match="newer"):
        publish(output, 1)
    (output / "run.json").write_text("{}")
    with pytest.raises(InputError, match="not an earlier result"):
        publish(output, 1)


def modes(folder):
    return {str(path.relative_to(folder)): path.stat().st_mode & 0o777 for path in (folder, *folder.rglob("*"))}


def test_work_is_for_the_owner_alone_and_a_result_keeps_its_modes(tmp_path, output):
    def publish_files(output, names, last=None):
        with building_result(output, "run", [], last) as (work, fresh):
            assert Path(work.folder.path).stat().st_mode & 0o777 == 0o700
            for name in names:
                (fresh / name).parent.make_folder()
                (fresh / name).write_text("")
            write_run(fresh, {})

    publish_files(output, ["records/0", "report.html"])
    given = {".": 0o750, "records": 0o710, "records/0": 0o640, "report.html": 0o600, "run.json": 0o644}
    for name, mode in given.items():
        (tmp_path / "out" / name).chmod(mode)
    more = ["records/0", "records/1", "earlier_records/0", "report.html"]
    publish_files(output, more)
    publish_files(output.parent / "next", more, last=output)
    new = {"records/1": 0o640, "earlier_records": 0o710, "earlier_records/0": 0o640}
    assert modes(tmp_path / "out") == modes(tmp_path / "next") == given | new
