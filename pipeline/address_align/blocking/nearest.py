"""Candidates by exact nearest-neighbour search in FAISS."""

import os
from functools import cache
from typing import Any

import numpy as np

from address_align.arrays import pairs_in_runs
from address_align.errors import InputError

_WORTH_A_GPU = 200  # rows; each search there pays for two copies and a launch


def has_avx2() -> bool:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return not {"AVX2", "X86_V3"}.isdisjoint([*extensions.get("baseline", []), *extensions.get("found", [])])


@cache
def _faiss() -> Any:
    """Loading it takes a second, which workers without a large shard are spared."""
    if has_avx2():  # On a CPU newer than itself, the wheel's OpenBLAS takes SSE3 kernels, which are four times slower.
        os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")
    import faiss

    return faiss


def gpu_resources() -> Any:
    faiss = _faiss()
    if not faiss.get_num_gpus():
        raise InputError("FAISS sees no GPU. Check the CUDA 12 driver and the faiss-gpu package, or pass --device cpu.")
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(256 << 20)
    return resources


def _search(queries: np.ndarray, vectors: np.ndarray, count: int, gpu: Any) -> np.ndarray:
    faiss = _faiss()
    if gpu is not None and len(vectors) >= _WORTH_A_GPU:
        return faiss.knn_gpu(gpu, queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)[1]
    return faiss.knn(queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)[1]


def try_gpu() -> None:
    """On a GPU that it was not built for, FAISS aborts the process at its first search."""
    vectors = np.eye(_WORTH_A_GPU, dtype=np.float32)
    _search(vectors, vectors, 1, gpu_resources())


def nearest_pairs(
    vectors: np.ndarray,
    starts: np.ndarray,
    asks: np.ndarray,
    answers: np.ndarray,
    neighbours: int,
    shard_rows: int,
    gpu: Any,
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
                found = _search(vectors[queries], vectors[rows], min(neighbours + 1, len(rows)), gpu)
                left.append(np.repeat(queries, found.shape[1]))
                right.append(rows[found.ravel()])
    return np.concatenate(left), np.concatenate(right)
