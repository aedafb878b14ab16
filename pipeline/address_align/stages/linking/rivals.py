"""Each searched text's best match, unless a place that conflicts with it fits about as well.

For example, 成都市人民路10号 fits both 金堂县人民路10号 and 大邑县人民路10号, and gets no link.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import rank_in_run, starts_of_runs
from address_align.matching.decision import Scorer
from address_align.matching.levels import SAME
from address_align.matching.screen import Screen
from address_align.stages.clustering.conflicts import nodes_of
from address_align.stages.clustering.merging import MOST_RIVALS, RIVAL_MARGIN
from address_align.stages.linking.register import MATCHES
from address_align.stages.linking.widen import reply_address
from address_align.stages.parse import ALL_COMPARED, COMPARABLE
from address_align.stages.relational import Groups, is_in, join, with_columns
from address_align.stages.score import SCORED
from address_align.stages.stage import HASH, extended, part_of, stage
from address_align.stages.terms import WIDESPREAD_TERMS, with_spread

SAME_PAIRS = part_of(SCORED, ["text_hash_a", "text_hash_b", "place_b", "sites_b", "score", "similarity", "metres"])
_ROUGH_METRES = 50  # Two good points of one place can lie this far apart.
TRIOS = pa.schema({"query": HASH, "best": HASH, "rival": HASH})  # three texts
QUESTIONS = pa.schema({"text_hash": HASH, "reply_to": HASH})
DESCRIPTIONS = extended(COMPARABLE, text_hash=HASH, reply_to=HASH)


@stage(reads=[[*SAME_PAIRS.names, "relation"]], writes=[SAME_PAIRS])
def same_pairs(scored: pa.Table) -> pa.Table:
    return scored.filter(pc.field("relation") == SAME)


@stage(reads=[SAME_PAIRS], writes=[MATCHES, TRIOS, QUESTIONS])
def best_and_rivals(pairs: pa.Table) -> tuple[pa.Table, ...]:
    """By the query's text. The questions ask for the parses of the texts in the trios."""
    best_first = [("score", "descending"), ("similarity", "descending"), ("text_hash_b", "ascending")]
    pairs = pairs.sort_by([("text_hash_a", "ascending"), *best_first])
    rank = rank_in_run(starts_of_runs(pairs["text_hash_a"].to_numpy()))
    best = pairs.filter(rank == 0)
    matches = pa.table([best["text_hash_a"], best["place_b"], best["sites_b"], best["score"]], schema=MATCHES)

    is_close = pairs["score"].to_numpy() >= Groups(pairs, "text_hash_a").max(pairs["score"]) - RIVAL_MARGIN
    metres = pairs["metres"].to_numpy()
    metres_to_best = metres[np.arange(len(pairs)) - rank]
    is_much_farther = metres > 2 * metres_to_best + _ROUGH_METRES  # false if a distance is unknown
    rivals = pairs.filter(is_close & ~is_much_farther & (rank > 0) & (rank <= MOST_RIVALS))
    trios = pa.table({"query": rivals["text_hash_a"], "rival": rivals["text_hash_b"]})
    trios = join(trios, pa.table({"query": best["text_hash_a"], "best": best["text_hash_b"]}), "query")

    asked = pa.table({"text_hash": np.unique([trios[role].to_numpy() for role in TRIOS.names])})
    return matches, trios, with_columns(asked, reply_to=reply_address(trios["query"]))


@stage(reads=[QUESTIONS, ["text_hash", "name_terms", *ALL_COMPARED], WIDESPREAD_TERMS], writes=[DESCRIPTIONS])
def describe(questions: pa.Table, texts: pa.Table, widespread: pa.Table) -> pa.Table:
    """By text."""
    return with_spread(join(questions, texts, "text_hash"), widespread)


@stage(reads=[DESCRIPTIONS, MATCHES, TRIOS], writes=[MATCHES])
def drop_ambiguous(
    described: pa.Table, matches: pa.Table, trios: pa.Table, *, screen: Screen, scorer: Scorer
) -> pa.Table:
    """By the query's text. It is ambiguous if it leaves open a part in which its best match and a rival conflict."""
    nodes = nodes_of(described, screen, scorer)
    texts = described["text_hash"].combine_chunks()
    query, best, rival = (pc.index_in(trios[role], texts).to_numpy() for role in TRIOS.names)
    given_by_both = np.minimum(nodes.given[best], nodes.given[rival])
    leaves_open = (given_by_both > nodes.given[query]).any(axis=1)
    ambiguous = trios["query"].filter(leaves_open & nodes.conflict(best, rival))
    return matches.filter(~is_in(matches["text_hash"], ambiguous))
