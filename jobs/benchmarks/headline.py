"""A whole run beside Splink and an earlier commit. They take turns, since a machine's speed drifts."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow as pa

from address_align.settings import Settings
from benchmarks.runs import Timed, timed, timed_run, write_input

_SPLINK = Path(__file__).parents[1] / "splink_peer.py"


def measure(
    addresses: pa.ChunkedArray, settings: Settings, packages: dict[str, Path], rounds: int, scratch: Path
) -> None:
    """`packages` has this code first, and perhaps an earlier commit."""
    file = write_input(addresses, scratch / "headline.parquet")
    output = scratch / "headline"
    commands: dict[str, Callable[[], Timed]] = {
        name: partial(timed_run, file, output, settings, package=package) for name, package in packages.items()
    }
    commands["Splink"] = partial(timed, [sys.executable, str(_SPLINK), "--input", str(file), "--output", str(output)])

    runs: dict[str, list[Timed]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(command())
            shutil.rmtree(output)  # The next run would build on it.

    seconds = {name: median(run.seconds for run in own) for name, own in runs.items()}
    ours = next(iter(seconds.values()))
    print(f"\n{len(addresses):,} rows, the median of {rounds}")
    print("             seconds    GiB   this code's share of that time   each run's seconds")
    for name, own in runs.items():
        gib = median(run.gib for run in own)
        each = " ".join(f"{run.seconds:.1f}" for run in own)
        print(f"{name:<12}{seconds[name]:8.1f} {gib:6.2f} {ours / seconds[name]:32.2f}   {each}", flush=True)
