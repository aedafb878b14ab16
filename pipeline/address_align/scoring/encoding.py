"""Pairs of addresses as the cross-encoder's input: one token a character, each marked by what the other side has."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.parts import Kind
from address_align.address.places import IN_ROOM, MAX_MODEL_TEXT
from address_align.address.sounds import homophones
from address_align.arrays import code_points, starts_of_runs
from address_align.scoring.lexicon import GRADES, Lexicon
from address_align.scoring.screen import unpack_agreement

PADDING, UNKNOWN = 0, 1
_KINDS = "".join(Kind) + IN_ROOM
_LONGEST_MATCH = 4
_LENGTH_STEP = 4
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


@cache
def _sound_table() -> np.ndarray:
    table = np.arange(0x10000, dtype=np.uint16)
    table[list(homophones())] = list(homophones().values())
    return table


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
    value = np.zeros(points.shape, np.int64)
    for i in range(points.shape[1]):
        value[:, i] = np.where(digit[:, i], (value[:, i - 1] * 11 + points[:, i] - ord("0") + 1) % 6373, 0)
    for i in reversed(range(points.shape[1] - 1)):
        value[:, i] = np.where(digit[:, i] & digit[:, i + 1], value[:, i + 1], value[:, i])
    return np.where(digit, 0xE000 + value, points).astype(np.uint16)  # Unicode's private use area


def shorter_first(index: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides of the pairs in `index`, in an order that makes (a, b) and (b, a) one input."""
    a, b = np.split(index, 2)
    swap = (sizes[a] > sizes[b]) | ((sizes[a] == sizes[b]) & (a > b))
    return np.where(swap, b, a), np.where(swap, a, b)


def padded(lengths: np.ndarray) -> np.ndarray:
    """Padding follows from the pair alone, so its batch mates cannot change its score."""
    return -(-lengths // _LENGTH_STEP) * _LENGTH_STEP


def batches_by_length(lengths: np.ndarray, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    for run in np.split(rows, np.flatnonzero(starts_of_runs(lengths[rows]))[1:]):
        yield from (run[start : start + size] for start in range(0, len(run), size))


class Encoded:
    """Distinct addresses, each encoded once, and the pairs among them."""

    def __init__(self, pairs: pa.Table, lexicon: Lexicon) -> None:
        def both(name: str) -> pa.ChunkedArray:
            return pa.chunked_array(pairs[f"{name}_a"].chunks + pairs[f"{name}_b"].chunks, pa.string())

        labelled = pc.binary_join_element_wise(both("text"), both("kinds"), "\n").to_numpy()
        _, first, index = np.unique(labelled, return_index=True, return_inverse=True)
        points = np.minimum(code_points(both("text").take(first), MAX_MODEL_TEXT), 0xFFFF)
        ids, kinds = np.full(0x10000, UNKNOWN, np.int16), np.zeros(128, np.int16)
        ids[[0, *map(ord, lexicon.characters)]] = [PADDING, *range(2, len(lexicon.characters) + 2)]
        kinds[list(map(ord, _KINDS))] = range(1, len(_KINDS) + 1)
        self.ids, self.kinds = ids[points], kinds[code_points(both("kinds").take(first), MAX_MODEL_TEXT)]
        self.points, self.commonness = _whole_numbers(points), lexicon.commonness(points)
        self.sizes = (points > 0).sum(1)
        self.a, self.b = shorter_first(index, self.sizes)
        self.lengths = padded(self.sizes[self.a] + 1 + self.sizes[self.b])
        self.agreement = unpack_agreement(pairs).astype(np.int32)

    def feed(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"tokens": self.tokens(rows).astype(np.int32), "agreement": self.agreement[rows]}

    def tokens(self, rows: np.ndarray) -> np.ndarray:
        """(pairs, tokens, 1 + channels): the first text, a gap, the second text, padding."""
        sides = self.a[rows], self.b[rows]
        points = [
            np.ascontiguousarray(self.points[side, : max(self.sizes[side].max(), _LONGEST_MATCH)].T) for side in sides
        ]
        matches = _match_lengths(*points)
        sounds = _match_lengths(*(_sound_table()[side] for side in points))
        tokens = np.zeros((len(rows), self.lengths[rows].max(), 1 + len(CHANNELS)), np.int16)
        for number, side in enumerate(sides):
            place, pair = np.nonzero(points[number])
            address = side[pair]
            channels = (
                self.ids[address, place],
                self.kinds[address, place],
                matches[number][place, pair],
                sounds[number][place, pair],
                *self.commonness[:, address, place],
                self.sizes[address] - place,
                np.full(len(pair), number + 1),
            )
            tokens[pair, place + number * (self.sizes[sides[0]][pair] + 1)] = np.stack(channels, axis=1)
        return tokens
