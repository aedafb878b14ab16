"""Small operations on whole arrays that several stages need."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def digests(texts: Iterable[str] | pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A 64-bit hash of each text, the same in every process and release. Entity ids are made of these."""
    arrow = isinstance(texts, pa.Array | pa.ChunkedArray)
    encoded = pc.cast(texts, pa.large_binary()).to_numpy(zero_copy_only=False) if arrow else map(str.encode, texts)
    return np.frombuffer(b"".join([blake2b(text, digest_size=8).digest() for text in encoded]), "<i8")


def mix(*columns: np.ndarray) -> np.ndarray:
    """One 64-bit hash of several integer columns."""
    mixed = np.array([0x9E3779B97F4A7C15], np.uint64)
    for column in columns:
        mixed = (mixed ^ column.astype(np.uint64)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0x94D049BB133111EB)
        mixed = mixed ^ mixed >> np.uint64(29)
    return mixed.view(np.int64)


def code_points(column: pa.ChunkedArray | pa.Array | np.ndarray, width: int) -> np.ndarray:
    """One row of characters for each text, cut or filled with zeros to `width`."""
    if isinstance(column, np.ndarray):
        return column.astype(f"<U{width}").view("<u4").reshape(-1, width)
    encoded = (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).dictionary_encode()
    return code_points(encoded.dictionary.to_numpy(zero_copy_only=False), width)[encoded.indices.to_numpy()]


def starts_of_runs(*columns: np.ndarray) -> np.ndarray:
    """True where a row of sorted columns differs from the row before."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def distinct(values: np.ndarray) -> np.ndarray:
    """Ascending. np.unique hashes instead, which takes ten times as long on 64-bit keys."""
    values = np.sort(values)
    return values[starts_of_runs(values)]


def rank_in_run(starts: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... from each start that `starts_of_runs` marks."""
    index = np.arange(len(starts))
    return index - np.maximum.accumulate(np.where(starts, index, 0))


def pairs_in_runs(starts: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row with the `reach` rows before it in its run."""
    rank = rank_in_run(starts)
    later = [np.flatnonzero(rank >= step) for step in range(1, reach + 1)]
    return np.concatenate([rows - step for step, rows in enumerate(later, 1)]), np.concatenate(later)


def pair_codes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """One integer for each pair of row numbers, whichever comes first."""
    return np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)


def first_of_each(groups: np.ndarray, *preferences: np.ndarray) -> np.ndarray:
    """For each group in ascending order, its row with the least preferences."""
    order = np.lexsort((*preferences[::-1], groups))
    return order[starts_of_runs(groups[order])]


def find(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value is, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    order = np.argsort(wanted)  # Searching in order keeps to the cache, and is several times as fast.
    places = np.empty(len(wanted), np.int64)
    places[order] = np.minimum(np.searchsorted(ascending, wanted[order]), len(ascending) - 1)
    return np.where(ascending[places] == wanted, places, -1)


def spans(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index of the ranges that start at `starts`, after the number of its range."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts - sizes.cumsum() + sizes)[owner]


def as_column(values: np.ndarray) -> pa.Array:
    """An Arrow column. Each row of a matrix becomes a list of fixed size."""
    return pa.array(values) if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def as_matrix(column: pa.ChunkedArray) -> np.ndarray:
    """From a column of lists that all have one size."""
    values = column.combine_chunks().flatten().to_numpy()
    if pa.types.is_fixed_size_list(column.type):
        return values.reshape(len(column), column.type.list_size)
    return values.reshape(len(column), len(values) // max(len(column), 1))
