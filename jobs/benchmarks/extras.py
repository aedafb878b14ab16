"""A run with invented names and coordinates, beside the same rows without."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from address_align.settings import Settings
from benchmarks.runs import timed_run, write_input

_TRADES = np.array(["贸易有限公司", "科技有限公司", "物流有限公司", "超市", "餐厅", "五金店", "药房", "服饰"], object)
_CHAINS = np.array(["瑞幸咖啡", "肯德基", "中国邮政"], object)
_CHARACTERS = np.array([chr(point) for point in range(0x4E00, 0x9FA5, 25)], object)
_OTHER_SHOPS = 0.3  # of the rows: these have a name of their own, and the others that of their address
_CHAIN_SHOPS = 0.05
_NOISE = 0.0003  # degrees
_FLAGS = ("--name-column", "name", "--longitude-column", "lon", "--latitude-column", "lat")


def _picked(values: np.ndarray, texts: "pd.Series[str]", turn: str) -> np.ndarray:
    """The same value for equal texts."""
    return values[pd.util.hash_array((texts + turn).to_numpy(object)) % np.uint64(len(values))]


def _names(addresses: "pd.Series[str]", rng: np.random.Generator) -> np.ndarray:
    shops = addresses.where(rng.random(len(addresses)) > _OTHER_SHOPS, addresses.index.astype(str))
    names = _picked(_CHARACTERS, shops, "a") + _picked(_CHARACTERS, shops, "b") + _picked(_TRADES, shops, "c")
    return np.where(rng.random(len(names)) < _CHAIN_SHOPS, rng.choice(_CHAINS, len(names)), names)


def _degrees(addresses: "pd.Series[str]", least: int, rng: np.random.Generator) -> np.ndarray:
    """Addresses that start alike lie near each other."""
    town = _picked(np.linspace(least, least + 17, 2000), addresses.str[:6], str(least))
    street = _picked(np.linspace(0, 0.2, 2000), addresses.str[:14], str(least))
    return town + street + rng.normal(0, _NOISE, len(addresses))


def measure(addresses: pa.ChunkedArray, settings: Settings, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    texts = addresses.to_pandas()
    file = write_input(addresses, scratch / "named.parquet")
    table = pq.read_table(file).append_column("name", [_names(texts, rng)])
    table = table.append_column("lon", [_degrees(texts, 102, rng)]).append_column("lat", [_degrees(texts, 23, rng)])
    pq.write_table(table, file, row_group_size=100_000)

    without = timed_run(file, scratch / "without", settings)
    named = timed_run(file, scratch / "named", settings, *_FLAGS)
    print(
        f"\nWith names and coordinates: {named.seconds:.1f} s and {named.gib:.2f} GiB, "
        f"which is {named.seconds / without.seconds:.2f} times the {without.seconds:.1f} s without."
    )
