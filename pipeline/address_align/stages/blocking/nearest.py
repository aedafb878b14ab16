"""Candidates by exact nearest-neighbour search in FAISS."""

import os
from collections.abc import Iterator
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


def _windows(queries: np.ndarray, references: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Cut one shard's sorted rows into searches of about `size` references. Neighbouring searches overlap."""
    margin = size // 8
    step = size if len(references) <= size else size - 2 * margin
    cuts = np.searchsorted(queries, references[step::step])
    for number, own_queries in enumerate(np.split(queries, cuts)):
        start = max(number * step - margin, 0)
        end = (number + 1) * step + margin
        if len(own_queries):
            yield own_queries, references[start:end]


def nearest_pairs(
    vectors: np.ndarray,
    starts: np.ndarray,
    is_query: np.ndarray,
    is_reference: np.ndarray,
    neighbours: int,
    shard_rows: int,
    gpu: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's row with the rows of its nearest references. `starts` marks the first row of each shard."""
    first_rows = np.flatnonzero(starts)
    sizes = np.diff(first_rows, append=len(starts))

    # In a small shard, every row is among every other's nearest, so no search is needed.
    is_small = sizes <= neighbours + 1
    in_small_shard = np.flatnonzero(np.repeat(is_small, sizes))
    earlier, later = pairs_in_runs(starts[in_small_shard], neighbours)
    left = [in_small_shard[earlier]]
    right = [in_small_shard[later]]

    for first, size in zip(first_rows[~is_small], sizes[~is_small], strict=True):
        rows = np.arange(first, first + size)
        for queries, references in _windows(rows[is_query[rows]], rows[is_reference[rows]], shard_rows):
            count = min(neighbours + 1, len(references))  # A query may find itself.
            found = _search(vectors[queries], vectors[references], count, gpu)
            left.append(np.repeat(queries, count))
            right.append(references[found.ravel()])
    return np.concatenate(left), np.concatenate(right)
