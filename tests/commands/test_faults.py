"""Real signals, real processes and a real full disk."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def scratch():
    """A short TMPDIR, which also marks the processes of these runs."""
    folder = Path(tempfile.gettempdir(), uuid.uuid4().hex[:8])
    folder.mkdir()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def command(align_command, sample_path, tmp_path):
    (tmp_path / "c.toml").write_text('id_column = "id"\npartition_rows = 200')  # Many tasks make each stage last.
    return [
        align_command,
        "run",
        "--input",
        sample_path,
        "--config",
        tmp_path / "c.toml",
        "--engine",
        "ray",
        "--output",
    ]


def start(command, scratch, until):
    """A run that has just finished the stage `until`."""
    environment = os.environ | {"TMPDIR": str(scratch)}
    run = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True
    )
    assert any(line.startswith(f"{until}:") for line in run.stderr)
    return run


def processes(scratch):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (process.environ().get("TMPDIR") == str(scratch))
    return found


def test_every_stop_keeps_the_earlier_result_and_the_same_command_resumes(
    command, scratch, tmp_path, usual, assert_usual
):
    shutil.copytree(usual.path, tmp_path / "out")
    command += [tmp_path / "out", "--fresh"]
    stops = {
        "read": signal.SIGINT,
        "collapse": signal.SIGKILL,
        "block": signal.SIGTERM,
        "score": signal.SIGKILL,
        "ids": signal.SIGKILL,
    }
    for stage, stop in stops.items():
        run, before = start(command, scratch, stage), set(scratch.iterdir())
        family = psutil.Process(run.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)  # A terminal signals the whole group.
        said = run.communicate(timeout=120)[1]
        if stop == signal.SIGKILL:
            for orphan in family:  # Ray's agents would take minutes to notice.
                with suppress(psutil.Error):
                    orphan.kill()
        else:
            assert processes(scratch) == []
            assert (run.returncode, said.count("\n")) == (1, 1) and "Stopped by a signal" in said
            assert len(set(scratch.iterdir())) == len(before) - 1
        assert json.loads((tmp_path / "out/run.json").read_text(encoding="utf-8")) == usual.run
    run = start(command, scratch, "read")
    run.send_signal(signal.SIGSTOP)
    second = subprocess.run(command, capture_output=True, text=True, timeout=60)
    run.send_signal(signal.SIGCONT)
    assert (run.stderr.read().count("resumed"), run.wait()) == (8, 0)  # from parse to ids
    assert second.returncode == 1 and "Another run is writing" in second.stderr
    assert_usual(tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.toml", "out"]
    assert processes(scratch) == []


def test_killed_workers_are_replaced(command, scratch, tmp_path, assert_usual):
    run, killed = start([*command, tmp_path / "out"], scratch, "read"), set()
    names = {"terms": "HashShuffleReduce", "block": "MapWorker"}  # of the workers of the next stage
    for line in run.stderr:
        stage = line.partition(":")[0]
        while stage in names and stage not in killed and run.poll() is None:
            for worker in psutil.Process(run.pid).children(recursive=True):
                with suppress(psutil.Error):
                    if names[stage] in " ".join(worker.cmdline()[:1]):
                        worker.kill()
                        killed.add(stage)
    assert (run.wait(), killed) == (0, set(names))
    assert_usual(tmp_path / "out")


def test_a_full_disk(command, tmp_path, assert_usual):
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=2m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "sh", "-c", mount], cwd=tmp_path).returncode:
        pytest.skip("needs a private mount namespace")
    script = f'{mount}; "$@" 2> full; echo $? >> full; mount -o remount,size=50m disk; "$@" 2> roomy; cp -r disk copy'
    subprocess.run(["unshare", "-rm", "sh", "-c", script, "sh", *command, "disk/out"], cwd=tmp_path, timeout=300)
    assert (tmp_path / "full").read_text().endswith("the same command goes on from finished stages.\n1\n")
    assert "disk is full" in (tmp_path / "full").read_text() and "resumed" in (tmp_path / "roomy").read_text()
    assert_usual(tmp_path / "copy/out")
