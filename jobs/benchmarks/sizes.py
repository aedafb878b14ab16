"""A small table on both engines, and a large table beside one that is ten times as large."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from address_align.settings import Settings
from benchmarks.runs import stages_of, timed_run, write_input

_SMALL_ROWS = 2_000
_COPIES = 10


def measure_small(addresses: pa.ChunkedArray, settings: Settings, scratch: Path) -> None:
    small = addresses[:_SMALL_ROWS]
    file = write_input(small, scratch / "small.parquet")
    default = timed_run(file, scratch / "default", settings).seconds
    on_ray = timed_run(file, scratch / "on_ray", settings, "--engine", "ray").seconds
    print(
        f"\n{len(small):,} rows: {default:.1f} s by default, which is {default / on_ray:.2f} of {on_ray:.1f} s on Ray"
    )


def _tenfold(addresses: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each copy has another digit before its first number: 文三路9号, 文三路19号, 文三路29号 and so on."""
    chunks = list(addresses.chunks)
    for digit in range(1, _COPIES):
        chunks += pc.replace_substring_regex(addresses, "[0-9]", rf"{digit}\0", max_replacements=1).chunks
    return pa.chunked_array(chunks)


def measure_growth(addresses: pa.ChunkedArray, settings: Settings, scratch: Path) -> None:
    print("\n        rows   distinct texts   seconds     GiB   the driver's MiB")
    runs = []
    for name, rows in (("once", addresses), ("tenfold", _tenfold(addresses))):
        run = timed_run(write_input(rows, scratch / f"{name}.parquet"), scratch / name, settings, "--engine", "ray")
        stages = stages_of(scratch / name)
        texts = stages["parse"]["texts_parsed"]
        print(f"{len(rows):12,} {texts:16,} {run.seconds:9.1f} {run.gib:7.2f} {run.driver_bytes / 2**20:18.0f}")
        print("    " + ", ".join(f"{name} {stage['seconds']:.0f} s" for name, stage in stages.items()), flush=True)
        runs.append(run)
    once, tenfold = runs
    bytes_a_row = (tenfold.driver_bytes - once.driver_bytes) / ((_COPIES - 1) * len(addresses))
    print(f"That is {tenfold.seconds / once.seconds:.1f} times the seconds.")
    print(f"The driver grows by {bytes_a_row:.0f} bytes a row.")
