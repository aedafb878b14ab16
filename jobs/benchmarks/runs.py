"""Timing a whole command from start to exit, and watching its memory."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from address_align import AlignError
from address_align.settings import Settings

ALIGN = str(Path(sys.executable).with_name("align"))
_SECONDS_BETWEEN_LOOKS = 0.1


class Timed(NamedTuple):
    seconds: float
    gib: float  # how far the machine's free memory fell
    gib_by_stage: dict[str, float]
    driver_bytes: int  # the most memory that the command's own process shared with no other


def timed(command: list[str], environment: dict[str, str] | None = None) -> Timed:
    free = psutil.virtual_memory().available
    started = time.perf_counter()
    run = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment)
    lines: list[str] = []
    listener = threading.Thread(target=lines.extend, args=(run.stderr,))
    listener.start()

    gib_before_line: dict[int, float] = {}
    driver_bytes = 0
    while run.poll() is None:
        gib = (free - psutil.virtual_memory().available) / 2**30
        gib_before_line[len(lines)] = max(gib_before_line.get(len(lines), 0), gib)
        memory = run.memory_info()
        driver_bytes = max(driver_bytes, memory.rss - memory.shared)
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    seconds = time.perf_counter() - started
    listener.join()
    if run.returncode:
        raise AlignError(f"{shlex.join(command)} failed: {''.join(lines[-3:])}")

    # A stage prints its line as it ends.
    by_stage = {line.partition(":")[0]: gib_before_line.get(number, np.nan) for number, line in enumerate(lines)}
    return Timed(seconds, max(gib_before_line.values()), by_stage, driver_bytes)


def write_input(addresses: pa.ChunkedArray, file: Path, only: np.ndarray | None = None) -> Path:
    """A row's id is its position, also if `only` some are written."""
    table = pa.table({"id": np.arange(len(addresses)), "address": addresses})
    pq.write_table(table if only is None else table.filter(only), file, row_group_size=100_000)
    return file


def environment_with(package: Path | None) -> dict[str, str] | None:
    """In it, `align` runs the package in that folder."""
    return os.environ | {"PYTHONPATH": str(package)} if package else None


def timed_run(file: Path, output: Path, settings: Settings, *flags: str, package: Path | None = None) -> Timed:
    """`align run`, of this code or of the `package` in that folder."""
    command = [ALIGN, "run", "--input", str(file), "--output", str(output), "--id-column", "id"]
    command += ["--level", settings.level, "--device", settings.device, *flags]
    return timed(command, environment_with(package))


class TwoRuns(NamedTuple):
    """Several sections start from these. The result `full` has all the rows, and `eve` lacks one in a hundred."""

    full: Timed
    all_rows: Path
    is_new: np.ndarray  # for each row, whether `eve` lacks it


def two_runs(addresses: pa.ChunkedArray, settings: Settings, scratch: Path) -> TwoRuns:
    is_new = np.random.default_rng(0).permutation(len(addresses)) < len(addresses) // 100
    all_rows = write_input(addresses, scratch / "all.parquet")
    full = timed_run(all_rows, scratch / "full", settings)
    timed_run(write_input(addresses, scratch / "most.parquet", ~is_new), scratch / "eve", settings)
    return TwoRuns(full, all_rows, is_new)


def stages_of(result: Path) -> dict[str, Any]:
    return json.loads((result / "run.json").read_text(encoding="utf-8"))["stages"]
