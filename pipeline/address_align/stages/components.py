"""Keys that are linked, directly or along a chain, and must therefore meet in one partition."""

import numpy as np
import pyarrow as pa

from address_align.arrays import distinct, find
from address_align.stages.clustering.merging import components
from address_align.stages.relational import look_up_sorted
from address_align.stages.stage import HASH

LINKS = pa.schema({"a": HASH, "b": HASH})
# Sorted by key. A component is named by its least key. A key that has no link is left out.
COMPONENTS = pa.schema({"key": HASH, "component": HASH})


def connected(links: pa.Table) -> pa.Table:
    """From LINKS to COMPONENTS."""
    a = links["a"].to_numpy()
    b = links["b"].to_numpy()
    keys = distinct(np.append(a, b))
    numbers = components(len(keys), find(keys, a), find(keys, b))
    _, first_rows = np.unique(numbers, return_index=True)
    return pa.table([keys, keys[first_rows[numbers]]], schema=COMPONENTS)


def component_of(keys: pa.ChunkedArray, table: pa.Table) -> np.ndarray:
    """A key without links is a component by itself."""
    return look_up_sorted(keys, table, "key", "component").fill_null(keys).to_numpy()
