"""The steps that only a run with names, points or scopes needs."""

from functools import partial

from address_align.flows.job import Job
from address_align.flows.tables import Table, view
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.clustering.ruled_rows import for_rows, ruled_texts
from address_align.stages.extras import list_sightings, settle_extras, widespread_values


def count_values(job: Job, counted: Table, texts: Table) -> tuple[Table, list[str]]:
    """The table's chains and default points, and a warning about those points."""
    with job.stage("extras", steps=1) as counts:
        widespread, totals = job.run(widespread_values, view(list_sightings, counted, texts).by("value"))
        counts |= totals.totals()
    if not totals["default_points"]:
        return widespread, []
    return widespread, [
        f"{totals['default_points']:,} of the points stand beside many unlike addresses, as a geocoder's default does. "
        "They count as unknown."
    ]


def settled(job: Job, texts: Table, widespread: Table) -> Table:
    """The TEXTS once those values are known."""
    return job.run(settle_extras, texts, job.share(widespread.collect()))


def overrides_for_rows(job: Job, overrides: Overrides, raw_texts: Table, texts: Table) -> Overrides:
    if not len(overrides.pairs):
        return overrides
    with job.stage("overrides", steps=1) as counts:
        ruled = job.run(partial(ruled_texts, overrides=overrides), raw_texts, texts).collect()
        counts["texts_ruled_on"] = len(ruled)
    return for_rows(overrides, ruled)
