"""Whole runs, start-up included."""

import json
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from address_align import AlignError
from address_align.settings import Settings

ALIGN = str(Path(sys.executable).with_name("align"))
_EMPTY_JOB = """
from address_align.flows.runtime import ensure_ray
ensure_ray(None, None)
import ray.data
ray.data.range(1).map_batches(lambda batch: batch).take_all()
"""


class Timed(NamedTuple):
    seconds: float
    gib: float  # how far the machine's free memory fell
    gib_by_stage: dict[str, float]
    driver_gib: float


def timed(command: list[str]) -> Timed:
    free, started = psutil.virtual_memory().available, time.perf_counter()
    run = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    said: list[str] = []
    listener = threading.Thread(target=said.extend, args=(run.stderr,))
    listener.start()
    peaks, driver = dict[int, float](), 0
    while run.poll() is None:
        peaks[len(said)] = max(peaks.get(len(said), 0), (free - psutil.virtual_memory().available) / 2**30)
        driver = max(driver, run.memory_info().rss)
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    listener.join()
    if run.returncode:
        raise AlignError(f"{shlex.join(command)} failed: {''.join(said[-3:])}")
    # A stage prints its line as it ends.
    by_stage = {line.partition(":")[0]: peaks.get(number, np.nan) for number, line in enumerate(said)}
    return Timed(seconds, max(peaks.values()), by_stage, driver / 2**30)


def _members(result: Path) -> pd.DataFrame:
    """For each row, its entity's id and a sum that stands for the set of its rows."""
    records = pd.read_parquet(result / "records", columns=["id", "entity_id"]).set_index("id")
    hashes = pd.Series(pd.util.hash_array(records.index.to_numpy()), records.index)
    return records.assign(members=hashes.groupby(records.entity_id).transform("sum"))


def measure(addresses: pa.ChunkedArray, settings: Settings, peer: str | None, scratch: Path) -> None:
    table = pa.table({"id": np.arange(len(addresses)), "address": addresses})
    for name, rows in (("all", table), ("most", table[: len(table) * 99 // 100])):
        pq.write_table(rows, scratch / f"{name}.parquet", row_group_size=100_000)

    def run(rows: str, output: str, *flags: str) -> tuple[Timed, dict]:
        where = ["--input", str(scratch / f"{rows}.parquet"), "--output", str(scratch / output), "--id-column", "id"]
        taken = timed([ALIGN, "run", *where, "--level", settings.level, "--device", settings.device, *flags])
        return taken, json.loads((scratch / output / "run.json").read_text(encoding="utf-8"))["stages"]

    full, stages = run("all", "full")
    peers = {"an empty Ray Data job": timed([sys.executable, "-c", _EMPTY_JOB])}
    if peer:
        paths = {"input": scratch / "all.parquet", "output": scratch / "peer"}
        peers["the peer"] = timed([word.format(**paths) for word in shlex.split(peer)])
    run("most", "eve")
    night, night_stages = run("all", "night", "--previous", str(scratch / "eve"))
    print(f"\n{len(table):,} rows     seconds    GiB   seconds with 1% new")
    for name, stage in stages.items():
        print(f"{name:<16}{stage['seconds']:8.1f} {full.gib_by_stage[name]:6.2f} {night_stages[name]['seconds']:9.1f}")
    print(f"{'whole':<16}{full.seconds:8.1f} {full.gib:6.2f} {night.seconds:9.1f}")
    print(f"the driver's peak: {full.driver_gib:.2f} GiB, and {night.driver_gib:.2f} with 1% new")
    for name, other in peers.items():
        seconds, memory = full.seconds / other.seconds, full.gib / max(other.gib, 0.01)
        ratios = f"{seconds:.1f} times its seconds and {memory:.1f} times its memory"
        print(f"{name}: {other.seconds:.1f} s and {other.gib:.2f} GiB; the whole run takes {ratios}")
    eve, tonight, afresh = (_members(scratch / name) for name in ("eve", "night", "full"))
    untouched = eve.members == tonight.members[eve.index]
    scored = night_stages["score"]["pairs_by_model"] / max(stages["score"]["pairs_by_model"], 1)
    print(
        f"with 1% new: {night.seconds / full.seconds:.0%} of the seconds, {scored:.1%} of the scored pairs; "
        f"{(tonight.members == afresh.members).mean():.3%} of rows in a full run's entities; "
        f"{(eve.entity_id == tonight.entity_id[eve.index])[untouched].mean():.3%} of untouched ones keep their id"
    )
