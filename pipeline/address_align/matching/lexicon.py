"""What a model knows of the text it was trained on: its characters, and how common each two in a row are."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from address_align.arrays import code_points
from address_align.matching.model_texts import MAX_MODEL_TEXT
from address_align.matching.tokens import without_values

GRADES = 12
_SLOTS = 1_048_573
_LOWEST_GRADES = {"rare": 0, "usual": 4, "common": 7}  # 15 and 127 times in 100,000 addresses


def _slots(points: np.ndarray) -> np.ndarray:
    wide = points.astype(np.int64)
    return (wide[:, :-1] * 40_503 + wide[:, 1:] * 9_973) % _SLOTS


@dataclass(frozen=True)
class Lexicon:
    characters: str  # the commonest first
    grades: bytes  # for each hashed bigram, from 0 (all but unseen) upward in doublings

    @classmethod
    def of(cls, texts: pa.Array, characters: int) -> "Lexicon":
        points = without_values(np.minimum(code_points(texts, MAX_MODEL_TEXT), 0xFFFF))
        counts = np.bincount(points[points > 0])
        commonest = np.argsort(-counts, kind="stable")[: min(characters, (counts > 0).sum())]
        bigrams = np.bincount(_slots(points)[points[:, 1:] > 0], minlength=_SLOTS)
        per_100_000 = bigrams * 100_000 / max(len(points), 100_000)
        grades = np.minimum(np.log2(per_100_000 + 1), GRADES - 1).astype(np.uint8)
        return cls("".join(map(chr, commonest)), grades.tobytes())

    def how_common(self, a: str, b: str) -> str:
        """A word for the rarest two characters in a row that both texts have. Homophones share none, and are rare."""
        shared = [a[i : i + 2] for i in range(len(a) - 1) if a[i : i + 2] in b and " " not in a[i : i + 2]]
        grade = self.commonness(code_points(np.array(shared), 2))[1, :, 0].min() if shared else 0
        return [word for word, lowest in _LOWEST_GRADES.items() if grade >= lowest][-1]

    def commonness(self, points: np.ndarray) -> np.ndarray:
        """For each character, the grade of the bigram that it ends and of the one that it starts."""
        grades = np.zeros((2, *points.shape), np.uint8)
        known = np.frombuffer(self.grades, np.uint8)[_slots(points)]
        grades[0, :, 1:] = grades[1, :, :-1] = known * (points[:, 1:] > 0)
        return grades
