"""The middle steps of `align run` and `align link`: counting terms, finding candidate pairs, and scoring them."""

from functools import partial

from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.flows.job import Job
from address_align.flows.tables import Shared, Table, view
from address_align.matching.model import Model
from address_align.parsing.schema import MatchLevel
from address_align.stages.block import block
from address_align.stages.blocking.candidates import Search
from address_align.stages.route import count_homes, crowded_homes, route, shard_filter, shards_of_strays
from address_align.stages.score import score
from address_align.stages.terms import count_terms, list_terms


def count_widespread(job: Job, counted: Table, texts: Table) -> Table:
    """The WIDESPREAD_TERMS among the `counted` texts. Both inputs are by text."""
    with job.stage("terms", steps=1) as counts:
        widespread, totals = job.run(count_terms, view(list_terms, counted, texts).by("term"))
        counts |= totals.totals()
    return widespread


def find_pairs(
    job: Job, searchers: Table, texts: Table, widespread: Shared, by_tails: bool = False, all_search: bool = True
) -> Table:
    """The CANDIDATES. `searchers` and `texts` are by text. In an append, not all places search."""
    with job.stage("block", steps=3) as counts:
        crowded = job.run(crowded_homes, view(count_homes, searchers, texts).by("home"))
        all_crowded = job.share(crowded.collect())
        shards, totals = job.run(shards_of_strays, searchers, texts, all_crowded)
        with_strays = job.share(shard_filter(shards.each(), totals["stray_shards"]))
        routing = partial(route, by_tails=by_tails, all_search=all_search)
        routed = view(routing, searchers, texts, all_crowded, with_strays, widespread)

        search = partial(block, search=Search(job.settings.blocker, job.settings.neighbours), screen=job.screen)
        candidates, totals = job.run(search, routed.by("shard"), tool=job.faiss_gpu())
        counts |= totals.totals()
    return candidates


def score_pairs(job: Job, candidates: Table, earlier_scores: Table | Shared) -> tuple[Table, Table]:
    """The SCORED pairs, and the model's answers for the next run."""
    with job.stage("score", steps=1) as counts:
        tool = job.scorer(for_few_pairs=isinstance(earlier_scores, Table))
        scored, scores, totals = job.run(score, candidates.by("input_hash"), earlier_scores, tool=tool)
        counts |= totals.totals()
    return scored, scores


def score_key(model: Model, level: MatchLevel) -> str:
    """Scores can be reused while this stays the same."""
    return fingerprint(code_fingerprint(), model.fingerprint, level)
