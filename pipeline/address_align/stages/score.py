"""Giving each candidate pair its score and relation."""

import pyarrow as pa

from address_align.matching.decision import MEMORY, Scorer
from address_align.matching.weighing import with_final_verdict
from address_align.stages.block import CANDIDATES, PAIRS
from address_align.stages.relational import best_of_each
from address_align.stages.stage import COUNTS, counts, extended, stage

SCORED = extended(PAIRS, score=pa.float64(), relation=pa.uint8())


def distinct_pairs(pairs: pa.Table) -> pa.Table:
    """Two addresses that share several shards are found in each. The highest similarity stays."""
    return best_of_each(pairs, ["text_hash_a", "text_hash_b", "one_way"], ["-similarity"])


@stage(reads=[SCORED], writes=[SCORED])
def between_places(scored: pa.Table) -> pa.Table:
    return scored.filter(~scored["one_way"].to_numpy())


@stage(reads=[CANDIDATES, MEMORY], writes=[SCORED, MEMORY, COUNTS])
def score(candidates: pa.Table, earlier: pa.Table, *, scorer: Scorer) -> tuple[pa.Table, ...]:
    """By input hash. The model is asked once for equal inputs, and not at all for those that an earlier run asked."""
    scored, memory = scorer.with_memory(distinct_pairs(candidates), earlier)
    by_model = scored["by_model"].to_numpy().sum()
    reused = scored["reused"].to_numpy().sum()
    by_rule = len(scored) - by_model - reused
    scored = with_final_verdict(scored, scorer.threshold)
    return scored, memory, counts(pairs_by_rule=by_rule, pairs_by_model=by_model, pairs_reused=reused)
