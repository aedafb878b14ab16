"""Finding and scoring the candidate pairs of a whole table. match.py finds those of a few rows, in the index."""

from functools import partial
from typing import NamedTuple

from address_align.engine.job import LargeJob
from address_align.engine.steps import Step
from address_align.engine.tables import Shared, Table, view
from address_align.errors import Notice
from address_align.stages.block import block
from address_align.stages.blocking.candidates import Search
from address_align.stages.extras import list_sightings, settle_extras, widespread_values
from address_align.stages.route import count_city_shards, needed_shards, route, shard_filter, sum_city_shards
from address_align.stages.score import score
from address_align.stages.terms import count_terms, list_terms


class Settled(NamedTuple):
    texts: Table
    values: Table  # the table's chains and default points
    warnings: list[Notice]


class Found(NamedTuple):
    scored: Table
    scores: Table  # the model's answers, for the next run
    terms: Table  # WIDESPREAD_TERMS
    widespread: Shared  # the same, whole


def settle(job: LargeJob, counted: Table, texts: Table) -> Settled:
    """For a table with names or points. Its chains and default points are found among the `counted` texts."""
    with job.stage("extras", plans=2) as counts:
        values, totals = job.run(widespread_values, view(list_sightings, counted, texts).by("value"))
        texts = job.run(settle_extras, texts, job.share(values.collect()))
        counts |= totals.totals()
    warning = Notice(
        "default_points",
        f"{totals['default_points']:,} of the points stand beside many unlike addresses, as a geocoder's default does. "
        "They count as unknown.",
    )
    return Settled(texts, values, [warning] if totals["default_points"] else [])


def search_all(
    job: LargeJob,
    searchers: Table,
    counted: Table,
    texts: Table,
    earlier_scores: Table | Shared,
    by_tails: bool = False,
) -> Found:
    """Terms are counted among the `counted` texts. The first three tables are by text."""
    with job.stage("terms", plans=1) as counts:
        sums = job.run_together(
            {
                "terms": Step(count_terms, [view(list_terms, counted, texts).by("term")]),
                "shards": Step(sum_city_shards, [view(count_city_shards, searchers, texts).by("city_shard")]),
            }
        )
        terms, totals = sums["terms"]
        widespread = job.share(terms.collect())
        crowded, not_lone = sums["shards"]
        crowded = job.share(crowded.collect())
        counts |= totals.totals()

    with job.stage("block", plans=2) as counts:
        shards, totals = job.run(needed_shards, searchers, texts, crowded, not_lone)
        needed = job.share(shard_filter(shards.each(), totals["needed_shards"]))
        routed = view(partial(route, by_tails=by_tails), searchers, texts, crowded, needed, widespread)
        search = partial(block, search=Search(job.settings.blocker, job.settings.neighbours), screen=job.screen)
        candidates, totals = job.run(search, routed.by("shard"), tool=job.faiss_gpu())
        counts |= totals.totals()

    with job.stage("score", plans=1) as counts:
        tool = job.scorer(for_few_pairs=isinstance(earlier_scores, Table))
        scored, scores, totals = job.run(score, candidates.by("input_hash"), earlier_scores, tool=tool)
        counts |= totals.totals()
    return Found(scored, scores, terms, widespread)
