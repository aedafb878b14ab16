"""The one place where a screened pair gets its score and relation."""

import numpy as np
import pyarrow as pa

from address_align.address.rules import Rule, forbids_same, says_same
from address_align.scoring.model import Model, Predictor

RELATIONS = ("same", "related", "different")
SAME, RELATED, DIFFERENT = range(3)
_FAR_APART = (Rule.OTHER_CITY, Rule.OTHER_COUNTY)
_MODEL_INPUTS = ["text_a", "text_b", "kinds_a", "kinds_b", "agreement"]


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
        score = np.where(forbids_same(rules), 0, probabilities[:, SAME])
        relation = np.select([score >= self.threshold, probabilities[:, DIFFERENT] > 0.5], [SAME, DIFFERENT], RELATED)
        decided = pairs.drop_columns(_MODEL_INPUTS).append_column("score", [score])
        return decided.append_column("relation", [relation.astype(np.uint8)])
