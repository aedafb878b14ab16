"""What all ways to turn a pair of texts into a network's tokens have in common."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from address_align.arrays import code_points, rank_in_run, starts_of_runs
from address_align.matching.model_texts import MAX_MODEL_TEXT

PADDING, UNKNOWN = 0, 1
LONGEST_MATCH = 4
_LENGTH_STEP = 4
_NUMBER_CODES = 6373
_POWERS = np.array([pow(11, place, _NUMBER_CODES) for place in range(MAX_MODEL_TEXT)])


@lru_cache(maxsize=8)
def numbering(characters: str, first: int) -> np.ndarray:
    """For each code point, its number: from `first` on for these characters, and UNKNOWN for all others."""
    numbers = np.full(0x10000, UNKNOWN, np.int16)
    numbers[[0, *map(ord, characters)]] = [PADDING, *range(first, len(characters) + first)]
    return numbers


def distinct_texts(pairs: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The code points of each distinct text and of its kinds, and the row of each first side and then each second."""
    texts, kinds = (np.concatenate([pairs[f"{name}_{side}"].to_numpy() for side in "ab"]) for name in ("text", "kinds"))
    _, first, index = np.unique(texts + "\n" + kinds, return_index=True, return_inverse=True)
    points = np.minimum(code_points(texts[first], MAX_MODEL_TEXT), 0xFFFF)
    return points, code_points(kinds[first], MAX_MODEL_TEXT), index


def match_lengths(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each character, the longest run around it that the other text has too.

    Arrays are (characters, pairs): with the pairs last, each step is one long vector operation.
    """
    equal = (a[:, None] == b[None]) & (a > 0)[:, None]
    lengths = np.zeros(a.shape, np.uint8), np.zeros(b.shape, np.uint8)
    for size in range(1, LONGEST_MATCH + 1):
        for length, begins in zip(lengths, (equal.any(1), equal.any(0)), strict=True):
            for offset in range(size):
                length[offset : offset + len(begins)][begins] = size
        equal = equal[:-1, :-1] & equal[1:, 1:]
    return lengths


def whole_numbers(points: np.ndarray) -> np.ndarray:
    """Each digit replaced by a code for its whole number, so that 12 does not half match 120."""
    digit = (points >= ord("0")) & (points <= ord("9"))
    digits, coded = np.flatnonzero(digit), points.astype(np.uint16)
    starts = (np.diff(digits, prepend=-2) > 1) | (digits % points.shape[1] == 0)
    number, place = starts.cumsum() - 1, rank_in_run(starts)
    worth = _POWERS[np.bincount(number)[number] - 1 - place] * (points.ravel()[digits] - ord("0") + 1)
    coded.ravel()[digits] = 0xE000 + np.bincount(number, worth)[number] % _NUMBER_CODES  # Unicode's private use area
    return coded


def without_values(points: np.ndarray) -> np.ndarray:
    """All digits look alike, and so do all Latin letters. What counts is whether the other side has them."""
    is_digit = (points >= ord("0")) & (points <= ord("9"))
    is_letter = (points >= ord("A")) & (points <= ord("Z"))
    return np.where(is_digit, ord("0"), np.where(is_letter, ord("A"), points))


def shorter_first(index: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides of the pairs in `index`, in an order that makes (a, b) and (b, a) one input."""
    a, b = np.split(index, 2)
    swap = (sizes[a] > sizes[b]) | ((sizes[a] == sizes[b]) & (a > b))
    return np.where(swap, b, a), np.where(swap, a, b)


def padded(lengths: np.ndarray) -> np.ndarray:
    """Padding follows from the pair alone, so its batch mates cannot change its score."""
    return -(-lengths // _LENGTH_STEP) * _LENGTH_STEP


def batches_by_length(lengths: np.ndarray, rows: np.ndarray, size: int, spread: int = 1) -> Iterator[np.ndarray]:
    """The shortest first. The lengths in one batch differ by less than `spread`."""
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    for run in np.split(rows, np.flatnonzero(starts_of_runs(lengths[rows] // spread))[1:]):
        yield from (run[start : start + size] for start in range(0, len(run), size))
