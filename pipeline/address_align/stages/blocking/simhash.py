"""Candidates by SimHash signatures in banded LSH tables."""

import numpy as np

from address_align.arrays import mix, pairs_in_runs, starts_of_runs
from address_align.stages.blocking.sketches import DIMENSIONS

# Addresses are short, so twins agree on few bits in a row: many narrow bands.
_BANDS = 24
_BAND_BITS = 8
_REACH = 2


def simhash_pairs(vectors: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of one shard that agree on a whole band. In a full bucket a row meets only those beside it."""
    slots = np.arange(DIMENSIONS * _BANDS * _BAND_BITS)
    planes = ((mix(slots) & 1) * 2 - 1).reshape(DIMENSIONS, -1).astype(np.float32)
    # Whole numbers add up exactly, so a bit never depends on how the product is computed.
    bands = np.packbits(np.rint(vectors * 256) @ planes > 0, axis=1)
    shard = starts.cumsum()
    left, right = [], []
    for band in range(_BANDS):
        # The next bands order a bucket, which puts its most alike rows side by side.
        order = np.lexsort((bands[:, band - 2], bands[:, band - 1], bands[:, band], shard))
        a, b = pairs_in_runs(starts_of_runs(shard[order], bands[order, band]), _REACH)
        left.append(order[a])
        right.append(order[b])
    return np.concatenate(left), np.concatenate(right)
