"""The input of a `characters` model, which a folder of format 1 or 2 holds. Those folders depend on every detail."""

import numpy as np
import pyarrow as pa

from address_align.arrays import as_matrix
from address_align.matching.evidence import ENCODER_PARTS, unpacked
from address_align.matching.lexicon import GRADES, Lexicon
from address_align.matching.model_texts import MAX_MODEL_TEXT
from address_align.matching.tokens import (
    LONGEST_MATCH,
    distinct_texts,
    match_lengths,
    numbering,
    padded,
    shorter_first,
    whole_numbers,
)
from address_align.parsing.sounds import sound_table

_KINDS = "ctavrnphbufosdxm"
# How many values each channel of a token takes, after the character itself.
CHANNELS = {
    "kind": len(_KINDS) + 1,
    "match": LONGEST_MATCH + 1,
    "sound": LONGEST_MATCH + 1,
    "with_last": GRADES,
    "with_next": GRADES,
    "position": MAX_MODEL_TEXT + 1,
    "side": 3,
}


class Encoded:
    """Distinct addresses, each encoded once, and the pairs among them."""

    def __init__(self, pairs: pa.Table, lexicon: Lexicon) -> None:
        points, letters, index = distinct_texts(pairs)
        self.ids, self.kinds = numbering(lexicon.characters, 2)[points], numbering(_KINDS, 1)[letters]
        self.points, self.commonness = whole_numbers(points), lexicon.commonness(points)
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
            np.ascontiguousarray(self.points[side, : max(self.sizes[side].max(), LONGEST_MATCH)].T) for side in sides
        ]
        # As written and by sound, side by side in one call.
        found = match_lengths(*(np.concatenate([side, sound_table()[side]], axis=1) for side in points))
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
