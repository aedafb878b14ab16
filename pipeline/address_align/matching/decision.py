"""The one place where a screened pair gets its score and relation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import find
from address_align.matching.levels import DIFFERENT, RELATED, RELATIONS, SAME, as_relations
from address_align.matching.model import Model
from address_align.matching.predictor import Predictor
from address_align.matching.rules import Rule, forbids_same, says_same
from address_align.matching.screen import MODEL_INPUTS
from address_align.matching.session import ONE_CORE, Runtime
from address_align.onnx_runtime import RunBatches
from address_align.parsing.schema import MatchLevel

MEMORY = pa.schema([("input_hash", pa.int64()), *((name, pa.float64()) for name in RELATIONS)])
_FAR_APART = (Rule.OTHER_CITY, Rule.OTHER_COUNTY, Rule.OTHER_SCOPE)
# These rules rest on the reading of names, and people often overrule them. Their pairs are never merged, but keep a
# share of the model's score, so that the doubtful ones sort above the certain.
_OPEN_TO_DOUBT = (Rule.OTHER_PHASE, Rule.OTHER_BUILDING, Rule.OTHER_NAME, Rule.OTHER_PLACE, Rule.NOTHING_SHARED)
_DOUBT = 0.45
_RULES = np.arange(len(Rule))
_ASKS_MODEL = ~says_same(_RULES) & ~np.isin(_RULES, _FAR_APART)
_TRUST = np.select([np.isin(_RULES, _OPEN_TO_DOUBT), forbids_same(_RULES)], [_DOUBT, 0], 1)


def mergeable(rules: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The score that a threshold is held against: none where a rule forbids `same`."""
    return np.where(forbids_same(rules), 0, score)


def needs_model(pairs: pa.Table) -> np.ndarray:
    rules = pairs["rule"].to_numpy()
    length_a, length_b = (pc.binary_length(pairs[name]).to_numpy() for name in ("text_a", "text_b"))
    return _ASKS_MODEL[rules] & (length_a > 0) & (length_b > 0)


class Scorer:
    """Adds `score` and `relation` to screened pairs. Where a rule forbids `same`, the model picks another."""

    def __init__(
        self,
        model: Model,
        level: MatchLevel,
        threshold: float,
        runtime: Runtime = ONE_CORE,
        run_batches: RunBatches | None = None,
    ) -> None:
        self.model = model
        self.level = level
        self.threshold = threshold
        self.predict = Predictor(model, runtime, run_batches)

    def _ask(self, pairs: pa.Table) -> np.ndarray:
        return as_relations(self.predict(pairs), self.level).round(4)

    def __call__(self, pairs: pa.Table) -> pa.Table:
        probabilities = np.zeros((len(pairs), len(RELATIONS)))
        asked = needs_model(pairs)
        if asked.any():
            probabilities[asked] = self._ask(pairs if asked.all() else pairs.filter(asked))
        return self._decide(pairs, asked, probabilities)

    def with_memory(self, pairs: pa.Table, memory: pa.Table) -> tuple[pa.Table, pa.Table]:
        """For pairs with an `input_hash`: the model is asked only what `memory` lacks, which `by_model` marks.

        Also returns the MEMORY of these pairs. Both memories ascend.
        """
        asked = needs_model(pairs)
        hashes, first, index = np.unique(pairs["input_hash"].to_numpy()[asked], return_index=True, return_inverse=True)
        at = find(memory["input_hash"].to_numpy(), hashes)
        answers = np.zeros((len(hashes), len(RELATIONS)))
        answers[at >= 0] = np.stack([memory[name].to_numpy()[at[at >= 0]] for name in RELATIONS], axis=1)
        if (at < 0).any():
            answers[at < 0] = self._ask(pairs.take(np.flatnonzero(asked)[first[at < 0]]))
        probabilities, by_model = np.zeros((len(pairs), len(RELATIONS))), asked.copy()
        probabilities[asked], by_model[asked] = answers[index], at[index] < 0
        decided = self._decide(pairs.drop_columns("input_hash"), asked, probabilities)
        decided = decided.append_column("by_model", [by_model]).append_column("reused", [asked & ~by_model])
        return decided, pa.table([hashes, *answers.T], schema=MEMORY)

    def _decide(self, pairs: pa.Table, asked: np.ndarray, probabilities: np.ndarray) -> pa.Table:
        rules = pairs["rule"].to_numpy()
        probabilities[~asked, np.where(says_same(rules), SAME, DIFFERENT)[~asked]] = 1
        score = (probabilities[:, SAME] * _TRUST[rules]).round(4)
        other = np.where(probabilities[:, DIFFERENT] > 0.5, DIFFERENT, RELATED)
        relation = np.where(mergeable(rules, score) >= self.threshold, SAME, other).astype(np.uint8)
        return (
            pairs.drop_columns(MODEL_INPUTS)
            .append_column("score", pa.array(score))
            .append_column("relation", pa.array(relation))
        )
