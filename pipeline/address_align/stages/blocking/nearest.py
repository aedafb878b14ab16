"""Candidates by exact nearest-neighbour search in FAISS."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from address_align.arrays import pairs_in_runs
from address_align.errors import InputError
from address_align.onnx_runtime import RunBatches

# Queries times references. A core does a smaller search in about the time that its vectors need to reach a GPU actor.
_WORTH_A_GPU = 1_000_000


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


class Knn(NamedTuple):
    """One call of FAISS: the nearest references of each query."""

    queries: np.ndarray
    references: np.ndarray
    neighbours: int


def search_on_cpu(knn: Knn) -> np.ndarray:
    """On one thread, as in a Ray worker. More threads round differently, and would break ties in another way."""
    faiss = _faiss()
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return faiss.knn(*knn, metric=faiss.METRIC_INNER_PRODUCT)[1]
    finally:
        faiss.omp_set_num_threads(threads)


def start_gpu_search() -> Callable[[Knn], np.ndarray]:
    faiss = _faiss()
    if not faiss.get_num_gpus():
        raise InputError("FAISS sees no GPU. Check the CUDA 12 driver and the faiss-gpu package, or pass --device cpu.")
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(256 << 20)
    return lambda knn: faiss.knn_gpu(resources, *knn, metric=faiss.METRIC_INNER_PRODUCT)[1]


def try_gpu() -> None:
    """On a GPU that it was not built for, FAISS aborts the process at its first search."""
    vectors = np.eye(256, dtype=np.float32)
    start_gpu_search()(Knn(vectors, vectors, 1))


def _search(knn: Knn, gpu: RunBatches | None) -> np.ndarray:
    if gpu and len(knn.queries) * len(knn.references) >= _WORTH_A_GPU:
        return next(gpu([knn]))
    return search_on_cpu(knn)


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
    gpu: RunBatches | None,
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
            found = _search(Knn(vectors[queries], vectors[references], count), gpu)
            left.append(np.repeat(queries, count))
            right.append(references[found.ravel()])
    return np.concatenate(left), np.concatenate(right)
