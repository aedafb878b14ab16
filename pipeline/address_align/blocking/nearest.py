"""Candidates by exact nearest-neighbour search in FAISS."""

from functools import cache
from typing import Any

import numpy as np

from address_align.arrays import pairs_in_runs
from address_align.errors import InputError

_WORTH_A_GPU = 200  # rows; each search there pays for two copies and a launch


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

    if on_gpu and len(vectors) >= _WORTH_A_GPU:
        return faiss.knn_gpu(_gpu(), queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)[1]
    return faiss.knn(queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)[1]


def nearest_pairs(
    vectors: np.ndarray,
    starts: np.ndarray,
    asks: np.ndarray,
    answers: np.ndarray,
    neighbours: int,
    shard_rows: int,
    on_gpu: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each asking row with its nearest answering rows. Past `shard_rows`, these are searched in overlapping windows."""
    firsts = np.flatnonzero(starts)
    sizes = np.diff(firsts, append=len(starts))
    # In a shard this small, every row is among every other's nearest.
    small = np.flatnonzero(np.repeat(sizes <= neighbours + 1, sizes))
    left, right = ([small[side]] for side in pairs_in_runs(starts[small], neighbours))
    margin = shard_rows // 8
    for first, size in zip(firsts[sizes > neighbours + 1], sizes[sizes > neighbours + 1], strict=True):
        asking, answering = (first + np.flatnonzero(role[first : first + size]) for role in (asks, answers))
        step = shard_rows if len(answering) <= shard_rows else shard_rows - 2 * margin
        for window, queries in enumerate(np.split(asking, np.searchsorted(asking, answering[step::step]))):
            if len(queries):
                rows = answering[max(window * step - margin, 0) : (window + 1) * step + margin]
                found = _search(vectors[queries], vectors[rows], min(neighbours + 1, len(rows)), on_gpu)
                left.append(np.repeat(queries, found.shape[1]))
                right.append(rows[found.ravel()])
    return np.concatenate(left), np.concatenate(right)
