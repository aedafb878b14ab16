"""Pairs of addresses as the cross-encoder's input: one token a character, each marked by what the other side has."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from address_align.arrays import as_matrix, code_points, rank_in_run, starts_of_runs
from address_align.matching.evidence import ENCODER_PARTS, unpacked
from address_align.matching.lexicon import GRADES, Lexicon
from address_align.matching.places import MAX_MODEL_TEXT, MODEL_COLUMNS
from address_align.parsing.sounds import sound_table

PADDING, UNKNOWN = 0, 1
_KINDS = "ctavrnphbufosdxm"  # Every model folder depends on this order of the letters in matching/places.py.
_LONGEST_MATCH = 4
_LENGTH_STEP = 4
_NUMBER_CODES = 6373
_POWERS = np.array([pow(11, place, _NUMBER_CODES) for place in range(MAX_MODEL_TEXT)])
# How many values each channel of a token takes, after the character itself.
CHANNELS = {
    "kind": len(_KINDS) + 1,
    "match": _LONGEST_MATCH + 1,
    "sound": _LONGEST_MATCH + 1,
    "with_last": GRADES,
    "with_next": GRADES,
    "position": MAX_MODEL_TEXT + 1,
    "side": 3,
}


def _match_lengths(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each character, the longest run around it that the other text has too.

    Arrays are (characters, pairs): with the pairs last, each step is one long vector operation.
    """
    equal = (a[:, None] == b[None]) & (a > 0)[:, None]
    lengths = np.zeros(a.shape, np.uint8), np.zeros(b.shape, np.uint8)
    for size in range(1, _LONGEST_MATCH + 1):
        for length, begins in zip(lengths, (equal.any(1), equal.any(0)), strict=True):
            for offset in range(size):
                length[offset : offset + len(begins)][begins] = size
        equal = equal[:-1, :-1] & equal[1:, 1:]
    return lengths


def _whole_numbers(points: np.ndarray) -> np.ndarray:
    """Each digit replaced by a code for its whole number, so that 12 does not half match 120."""
    digit = (points >= ord("0")) & (points <= ord("9"))
    digits, coded = np.flatnonzero(digit), points.astype(np.uint16)
    starts = (np.diff(digits, prepend=-2) > 1) | (digits % points.shape[1] == 0)
    number, place = starts.cumsum() - 1, rank_in_run(starts)
    worth = _POWERS[np.bincount(number)[number] - 1 - place] * (points.ravel()[digits] - ord("0") + 1)
    coded.ravel()[digits] = 0xE000 + np.bincount(number, worth)[number] % _NUMBER_CODES  # Unicode's private use area
    return coded


@lru_cache(maxsize=4)
def _lookups(characters: str) -> tuple[np.ndarray, np.ndarray]:
    """The number of each character, and of each kind."""
    ids, kinds = np.full(0x10000, UNKNOWN, np.int16), np.zeros(128, np.int16)
    ids[[0, *map(ord, characters)]] = [PADDING, *range(2, len(characters) + 2)]
    kinds[list(map(ord, _KINDS))] = range(1, len(_KINDS) + 1)
    return ids, kinds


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


class Encoded:
    """Distinct addresses, each encoded once, and the pairs among them."""

    def __init__(self, pairs: pa.Table, lexicon: Lexicon) -> None:
        texts, labels = (
            np.concatenate([pairs[f"{name}_{side}"].to_numpy() for side in "ab"]) for name in MODEL_COLUMNS
        )
        _, first, index = np.unique(texts + "\n" + labels, return_index=True, return_inverse=True)
        points, (ids, kinds) = (
            np.minimum(code_points(texts[first], MAX_MODEL_TEXT), 0xFFFF),
            _lookups(lexicon.characters),
        )
        self.ids, self.kinds = ids[points], kinds[code_points(labels[first], MAX_MODEL_TEXT)]
        self.points, self.commonness = _whole_numbers(points), lexicon.commonness(points)
        self.sizes = (points > 0).sum(1)
        self.a, self.b = shorter_first(index, self.sizes)
        self.lengths = padded(self.sizes[self.a] + 1 + self.sizes[self.b])
        self.agreement = unpacked(pairs["agreement"].to_numpy(), ENCODER_PARTS).astype(np.int32)
        self.evidence = as_matrix(pairs["evidence"])

    def feed(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        tokens = self.tokens(rows).astype(np.int32)
        return {"tokens": tokens, "agreement": self.agreement[rows], "evidence": self.evidence[rows].astype(np.int32)}

    def tokens(self, rows: np.ndarray) -> np.ndarray:
        """(pairs, tokens, 1 + channels): the first text, a gap, the second text, padding."""
        sides = self.a[rows], self.b[rows]
        points = [
            np.ascontiguousarray(self.points[side, : max(self.sizes[side].max(), _LONGEST_MATCH)].T) for side in sides
        ]
        # As written and by sound, side by side in one call.
        found = _match_lengths(*(np.concatenate([side, sound_table()[side]], axis=1) for side in points))
        tokens = np.zeros((len(rows), self.lengths[rows].max(), 1 + len(CHANNELS)), np.int16)
        for number, side in enumerate(sides):
            place, pair = np.nonzero(points[number])
            address = side[pair]
            channels = (
                self.ids[address, place],
                self.kinds[address, place],
                found[number][place, pair],
                found[number][place, pair + len(rows)],
                *self.commonness[:, address, place],
                self.sizes[address] - place,
                np.full(len(pair), number + 1),
            )
            tokens[pair, place + number * (self.sizes[sides[0]][pair] + 1)] = np.stack(channels, axis=1)
        return tokens
