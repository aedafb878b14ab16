"""The scorer's input: two whole addresses, one token a character, with their differences marked.

The two texts are aligned, and what does not align is a gap. In 文三路9号1栋厂房 and 文三路9号翠柏园1栋办公楼, the gap
翠柏园 has nothing opposite it, and the gap 厂房 has 办公楼. Each character also says how long a run around it stands
anywhere in the other text, since people write parts in other orders.
"""

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import Indel

from address_align.arrays import as_matrix, spans
from address_align.matching.lexicon import GRADES, Lexicon
from address_align.matching.model_texts import LETTERS, MAX_MODEL_TEXT
from address_align.matching.tokens import (
    LONGEST_MATCH,
    distinct_texts,
    match_lengths,
    numbering,
    padded,
    shorter_first,
    whole_numbers,
    without_values,
)
from address_align.parsing.sounds import sound_table

KINDS = len(LETTERS) + 1
_GAP_SIZES = 7  # A longer gap counts as the longest.
_RUNS = LONGEST_MATCH + 1
_PAIRS_AT_ONCE = 2_000  # so that comparing each character with each stays in the cache
# How many values each channel of a token takes, after the character itself. Model folders depend on these.
CHANNELS = {
    "side_and_kind": 2 * KINDS,
    "gap": _GAP_SIZES**2,  # its own size and that of the gap opposite, or 0 for a character that aligns
    "run": _RUNS**2,  # as written and by sound
    "commonness": GRADES**2,  # of the bigrams that it ends and starts
    "from_the_end": MAX_MODEL_TEXT + 1,
}


def _gaps(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The `gap` channel as (side, pair, character), from the texts of the pairs and their (side, pair) sizes."""
    blocks = [Indel.editops(a, b).as_matching_blocks() for a, b in zip(first.tolist(), second.tolist(), strict=True)]
    counts = np.fromiter(map(len, blocks), np.int64, len(blocks))
    numbers = (number for own in blocks for block in own for number in (block.a, block.b, block.size))
    aligned = np.fromiter(numbers, np.int64).reshape(-1, 3)
    pair = np.repeat(np.arange(len(blocks)), counts)
    # A gap ends where a block starts. Each pair's last block is empty, and stands at the end of both texts.
    gap_ends = aligned[:, :2].T
    gap_starts = np.roll(gap_ends + aligned[:, 2], 1, axis=1)
    gap_starts[:, counts.cumsum() - counts] = 0
    lengths = gap_ends - gap_starts
    shown = np.minimum(lengths, _GAP_SIZES - 1)
    gaps = np.zeros((2, len(blocks), sizes.max(initial=0)), np.int16)
    for side in (0, 1):
        gap, place = spans(gap_starts[side], lengths[side])
        gaps[side, pair[gap], place] = shown[side, gap] * _GAP_SIZES + shown[1 - side, gap]
    return gaps


class Marked:
    """Distinct addresses, each encoded once, and the pairs among them."""

    def __init__(self, pairs: pa.Table, lexicon: Lexicon) -> None:
        points, letters, index = distinct_texts(pairs)
        self.sizes = (points > 0).sum(1)
        self.a, self.b = shorter_first(index, self.sizes)
        self.lengths = padded(self.sizes[self.a] + 1 + self.sizes[self.b])
        self.evidence = as_matrix(pairs["evidence"])
        plain = without_values(points)
        self._ids = numbering(lexicon.characters, 2)[plain]
        self._kinds = numbering(LETTERS, 1)[letters]
        ending, starting = lexicon.commonness(plain)
        self._commonness = ending * GRADES + starting
        self._points = whole_numbers(points)
        self._texts = self._points.astype("<u4").view(f"<U{MAX_MODEL_TEXT}").ravel()
        # Both as (side, pair, character).
        self._gaps = np.zeros((2, len(self.a), MAX_MODEL_TEXT), np.uint8)
        self._runs = np.zeros_like(self._gaps)
        by_length = np.argsort(self.lengths)
        for start in range(0, len(by_length), _PAIRS_AT_ONCE):
            self._mark(by_length[start : start + _PAIRS_AT_ONCE])

    def _mark(self, rows: np.ndarray) -> None:
        sides = np.stack([self.a[rows], self.b[rows]])
        first, second = self._texts[sides]
        gaps = _gaps(first, second, self.sizes[sides])
        self._gaps[:, rows, : gaps.shape[2]] = gaps
        points = [self._points[side, : max(self.sizes[side].max(), LONGEST_MATCH)].T.copy() for side in sides]
        written = match_lengths(*points)
        heard = match_lengths(*(sound_table()[side] for side in points))
        for side in (0, 1):
            self._runs[side, rows, : len(points[side])] = (written[side] * _RUNS + heard[side]).T

    def feed(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"tokens": self.tokens(rows), "evidence": self.evidence[rows].astype(np.int32)}

    def tokens(self, rows: np.ndarray) -> np.ndarray:
        """(pairs, tokens, 1 + channels): the shorter text, an empty token, the longer text, padding."""
        tokens = np.zeros((len(rows), self.lengths[rows].max(), 1 + len(CHANNELS)), np.int32)
        first_sizes = self.sizes[self.a[rows]]
        for side, addresses in enumerate((self.a[rows], self.b[rows])):
            pair, place = spans(np.zeros(len(rows), np.int64), self.sizes[addresses])
            address = addresses[pair]
            channels = (
                self._ids[address, place],
                self._kinds[address, place] + side * KINDS,
                self._gaps[side, rows[pair], place],
                self._runs[side, rows[pair], place],
                self._commonness[address, place],
                self.sizes[address] - place,
            )
            tokens[pair, place + side * (first_sizes[pair] + 1)] = np.stack(channels, axis=1)
        return tokens
