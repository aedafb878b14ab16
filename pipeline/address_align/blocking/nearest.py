"""Candidates by exact nearest-neighbour search in FAISS."""

from functools import cache
from typing import Any

import numpy as np

from address_align.arrays import pairs_in_runs
from address_align.errors import InputError


@cache
def _gpu() -> Any:
    import faiss

    if not faiss.get_num_gpus():
        raise InputError("FAISS sees no GPU. Check the CUDA 12 driver and the faiss-gpu package, or pass --device cpu.")
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(256 << 20)
    return resources


def _search(queries: np.ndarray, vectors: np.ndarray, count: int, on_gpu: bool) -> np.ndarray:
    import faiss  # Loading it takes a second, which workers without a large shard are spared.

    if on_gpu:
        return faiss.knn_gpu(_gpu(), queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)[1]
    return faiss.knn(queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)[1]


def nearest_pairs(
    vectors: np.ndarray, starts: np.ndarray, asks: np.ndarray, neighbours: int, shard_rows: int, on_gpu: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each asking row with its nearest rows. A shard past `shard_rows` is searched in overlapping windows."""
    firsts = np.flatnonzero(starts)
    sizes = np.diff(firsts, append=len(starts))
    # In a shard this small, every row is among every other's nearest.
    small = np.flatnonzero(np.repeat(sizes <= neighbours + 1, sizes))
    left, right = ([small[side]] for side in pairs_in_runs(starts[small], neighbours))
    margin = shard_rows // 8
    for first, size in zip(firsts[sizes > neighbours + 1], sizes[sizes > neighbours + 1], strict=True):
        end = first + size
        step = size if size <= shard_rows else shard_rows - 2 * margin
        for start in range(first, end, step):
            queries = start + np.flatnonzero(asks[start : min(start + step, end)])
            if len(queries):
                low, high = max(start - margin, first), min(start + step + margin, end)
                found = _search(vectors[queries], vectors[low:high], min(neighbours + 1, high - low), on_gpu)
                left.append(np.repeat(queries, found.shape[1]))
                right.append(found.ravel() + low)
    return np.concatenate(left), np.concatenate(right)
