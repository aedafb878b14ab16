"""CPU time to parse, beside the first release's. Each measure is a process of its own, which starts with no cache."""

import gc
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_PARTITION, _BATCH = 50_000, 2_000  # as in `align run`
_STEPS = {"parts": "the parts alone", "stage": "the parts and the keys for matching"}


def _first_step(step: str) -> Callable[[list[str]], object]:
    if step == "parts":
        parse = importlib.import_module("address_align.address.parser").parse
        return lambda texts: list(map(parse, texts))
    parse_texts = importlib.import_module("address_align.blocking.collapse").parse_texts
    return lambda texts: parse_texts(np.arange(len(texts)), pa.array(texts), "door")


def _current_step(step: str) -> Callable[[list[str]], object]:
    from address_align.matching.model import Model
    from address_align.stages.parse import parse_batch

    parser = Model.load().parser
    return parser if step == "parts" else lambda texts: parse_batch(np.arange(len(texts)), texts, parser, "door")


def _cpu_seconds(path: str, release: str, step: str) -> float:
    texts = pq.read_table(path)["address"].to_pylist()
    parse = _first_step(step) if release == "first" else _current_step(step)
    partitions = [sorted(texts[start : start + _PARTITION]) for start in range(0, len(texts), _PARTITION)]
    gc.disable()
    started = time.process_time()
    for partition in partitions:
        for start in range(0, len(partition), _BATCH):
            parse(partition[start : start + _BATCH])
    return time.process_time() - started


def measure(addresses: pa.ChunkedArray, first_release: Path) -> None:
    distinct = addresses.unique()
    shuffled = distinct.take(np.random.default_rng(0).permutation(len(distinct)))
    print(f"\nCPU seconds for {len(distinct):,} distinct addresses   first release     now   ratio")
    with tempfile.TemporaryDirectory() as scratch:
        pq.write_table(pa.table({"address": shuffled}), path := f"{scratch}/addresses.parquet")
        for step, name in _STEPS.items():
            first, now = (
                float(
                    subprocess.check_output([sys.executable, "-P", __file__, path, release, step], env=os.environ | own)
                )
                for release, own in (("first", {"PYTHONPATH": str(first_release)}), ("now", {}))
            )
            print(f"{name:<45}{first:13.1f} {now:7.1f} {now / first:7.2f}", flush=True)


if __name__ == "__main__":
    print(_cpu_seconds(*sys.argv[1:]))
