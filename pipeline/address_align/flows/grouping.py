"""The steps of `align run` that group rows: first into places, and after scoring into entities."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa

from address_align.flows.earlier import Ledger
from address_align.flows.identifying import Entities
from address_align.flows.job import Counts, Job
from address_align.flows.reading import Rows
from address_align.flows.tables import Input, Shared, Table, view
from address_align.stages.cluster import (
    EDGES,
    cluster,
    edges_in_components,
    form_entities,
    members_of_components,
    same_pairs,
)
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.collapse import collapse, one_place_for_each_leader
from address_align.stages.components import connected
from address_align.stages.history import as_links
from address_align.stages.ids.ledger import ADDRESSES, KNOWN_MARKS
from address_align.stages.ids.recall import recall_marks
from address_align.stages.marks import mark_rows, texts_in_chunks


class Marked(NamedTuple):
    rows: Table  # by chunk
    marks: Table  # by chunk
    counts: Counts


class Places(NamedTuple):
    table: Table  # by place
    marks: Table  # by place
    spellings: Table  # by place
    leaders: Table  # by text
    absent_marks: Table | None  # those that only the previous ledger has
    totals: dict[str, int]


def mark(
    job: Job,
    rows: Rows,
    occurrences: Table,
    texts: Table,
    overrides: Overrides,
    ledger: Ledger | None = None,
    batch: int = 0,
) -> Marked:
    known = (ledger.addresses, ledger.marks) if ledger else (Shared.empty(ADDRESSES), Shared.empty(KNOWN_MARKS))
    stage = partial(mark_rows, overrides=overrides, merge_vague=job.settings.merge_equal_vague, batch=batch)
    return Marked(*job.run(stage, rows.by_chunk(view(texts_in_chunks, occurrences, texts, *known)), rows.hashes))


def places_of(job: Job, marks: Table, known_marks: Input | None) -> Places:
    """`known_marks` are the previous ledger's, by mark."""
    absent_marks = None
    if known_marks:
        marks, absent_marks = job.run(recall_marks, marks.by("mark"), known_marks)
    places, place_marks, spellings, totals = job.run(collapse, marks.by("place_hash"))
    # Once before the shuffle, so that the many places of one text do not all meet in one partition.
    leaders = job.run(one_place_for_each_leader, view(one_place_for_each_leader, places).by("text_hash"))
    return Places(places, place_marks, spellings, leaders, absent_marks, totals.totals())


def entities_of(
    job: Job,
    places: Places,
    texts: Table,
    widespread: Shared,
    scored: Table,
    overrides: Overrides,
    settled: Table | None = None,
) -> tuple[Entities, Table]:
    """The entities, and the `same` pairs that were refused. An append's `settled` edges are always followed."""
    with job.stage("cluster", steps=2) as counts:
        # These links between duplicates are the largest thing that the driver holds.
        links = [view(partial(same_pairs, threshold=job.settings.threshold), scored).collect(), overrides.links()]
        if settled:
            links.append(view(as_links, settled).collect())
        components = job.share(connected(pa.concat_tables(links)))
        linked, refused, totals = job.run(
            partial(cluster, overrides=overrides, screen=job.screen),
            view(members_of_components, places.leaders, texts, components, widespread).by("place_hash", components),
            view(edges_in_components, scored, components).by("place_a", components),
            settled.by("place_a", components) if settled else Shared.empty(EDGES),
            tool=job.scorer(for_few_pairs=True),
        )
        entities, marks, entity_counts = job.run(
            form_entities, places.table.by("place_hash", components), places.marks.by("place_hash", components), linked
        )
        counts |= totals.totals()
    return Entities(entities, marks, components, entity_counts), refused
