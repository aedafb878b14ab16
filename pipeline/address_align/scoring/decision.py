"""The one place where a screened pair gets its score and relation."""

import numpy as np
import pyarrow as pa

from address_align.address.rules import Rule, forbids_same, says_same
from address_align.scoring.model import RELATIONS, Model
from address_align.scoring.session import Predictor

SAME, RELATED, DIFFERENT = range(3)
_FAR_APART = (Rule.OTHER_CITY, Rule.OTHER_COUNTY)
# These rules rest on the reading of names, and people often overrule them. Their pairs are never merged, but keep a
# share of the model's score, so that the doubtful ones sort above the certain.
_OPEN_TO_DOUBT = (
    Rule.OTHER_PHASE, Rule.OTHER_BUILDING, Rule.OTHER_TENANT, Rule.OTHER_NAME, Rule.WIDER_PLACE, Rule.NOTHING_SHARED,
)  # fmt: skip
_DOUBT = 0.45
_MODEL_INPUTS = ["text_a", "text_b", "kinds_a", "kinds_b", "agreement"]


def mergeable(rules: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The score that a threshold is held against: none where a rule forbids `same`."""
    return np.where(forbids_same(rules), 0, score)


class Scorer:
    """Adds `score` and `relation` to screened pairs. Where a rule forbids `same`, the model picks another."""

    def __init__(self, model: Model, threshold: float, device: str = "cpu", batch_size: int | None = None) -> None:
        self.predict, self.threshold = Predictor(model, device, batch_size), threshold

    def __call__(self, pairs: pa.Table) -> pa.Table:
        rules = pairs["rule"].to_numpy()
        blank = (pairs["text_a"].to_numpy() == "") | (pairs["text_b"].to_numpy() == "")
        probabilities = np.zeros((len(pairs), len(RELATIONS)))
        probabilities[:, DIFFERENT] = 1
        probabilities[says_same(rules)] = np.eye(3)[SAME]
        asked = ~says_same(rules) & ~np.isin(rules, _FAR_APART) & ~blank
        if asked.any():
            probabilities[asked] = self.predict(pairs.filter(asked)).round(4)
        trust = np.select([np.isin(rules, _OPEN_TO_DOUBT), forbids_same(rules)], [_DOUBT, 0], 1)
        score = (probabilities[:, SAME] * trust).round(4)
        relation = np.select(
            [mergeable(rules, score) >= self.threshold, probabilities[:, DIFFERENT] > 0.5], [SAME, DIFFERENT], RELATED
        )
        decided = pairs.drop_columns(_MODEL_INPUTS).append_column("score", [score])
        return decided.append_column("relation", [relation.astype(np.uint8)])
