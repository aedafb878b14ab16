"""From rows to places, and from their scored pairs to entities with ids.

A full run, an update and a lookup all come here. They differ only in which rows they bring, and in how their pairs
were found.
"""

from functools import partial
from typing import NamedTuple

import pyarrow as pa

from address_align.engine.job import Job
from address_align.engine.tables import Shared, Table, view
from address_align.parsing.parser import Parser
from address_align.register.stored import NO_LEDGER, Ledger
from address_align.stages.cluster import (
    edges_in_components,
    held_links,
    held_places,
    members_of_components,
    same_pairs,
)
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.collapse import PLACES, collapse, place_rows
from address_align.stages.components import LINKS, connected
from address_align.stages.entities import form_entities
from address_align.stages.ids.carry import carry_ids
from address_align.stages.ids.changes import CHANGE_NAMES
from address_align.stages.ids.recall import LOOKALIKES, find_lookalikes, matches_of_absent_texts, recall
from address_align.stages.learning import halves, learnt_pairs
from address_align.stages.relational import with_columns
from address_align.stages.stage import unchanged


class Places(NamedTuple):
    table: Table  # by place
    rows: Table  # by place
    spellings: Table  # by place
    leaders: Table  # the same as `table`, by text
    absent_marks: Table | Shared
    # What they were made from.
    texts: Table
    overrides: Overrides
    ledger: Ledger


class Resolved(NamedTuple):
    places: Places
    scored: Table  # with the pairs that were learnt
    rows: Table  # ROW_IDS
    ids: Table
    marks: Table
    changes: Table
    refused: Table
    change_counts: dict[str, int]
    next_born: int


def overrides_at(job: Job, rulings: pa.Table, parser: Parser) -> Overrides:
    """Above the door, a ruling is about the addresses alone."""
    if job.is_above:
        rulings = with_columns(rulings, name_a="", name_b="")
    return Overrides.of(rulings, parser, job.settings.level)


def places_of(job: Job, rows: Table, texts: Table, overrides: Overrides, ledger: Ledger) -> Places:
    """`rows` and `texts` are by text."""
    with job.stage("collapse", plans=3) as counts:
        rows = view(partial(place_rows, overrides=overrides, merge_vague=job.settings.merge_equal_vague), rows, texts)
        absent_marks = ledger.marks
        if ledger is not NO_LEDGER:
            rows, absent_marks = job.run(recall, rows.by("former_mark"), rows.by("mark"), ledger.marks)
        places, rows, spellings, totals = job.run(collapse, rows.by("place_hash"))
        leaders = job.run(unchanged(PLACES), places.by("text_hash"))
        counts |= totals.totals()
    return Places(places, rows, spellings, leaders, absent_marks, texts, overrides, ledger)


def resolve(
    job: Job, places: Places, scored: Table, widespread: Shared, id_texts: Table, lessons: Table | None
) -> Resolved:
    """`id_texts` and `lessons` are by text."""
    ledger = places.ledger
    threshold = job.settings.threshold
    is_append = job.settings.append and ledger is not NO_LEDGER
    with job.stage("cluster", plans=1) as counts:
        if lessons:
            scored += job.run(learnt_pairs, view(halves, places.leaders, places.texts, lessons).by("tied_door"))
        # These links between duplicates are the largest thing that the driver holds.
        links = [view(partial(same_pairs, threshold=threshold), scored).collect(), places.overrides.links()]
        kept: Table | Shared = Shared.empty(LINKS)
        lookalikes: Table | Shared = Shared.empty(LOOKALIKES)
        if is_append:
            kept = held = job.run(held_links, view(held_places, places.rows).by("current_id"))
            links.append(held.collect())
        if ledger is not NO_LEDGER:
            matches = view(partial(matches_of_absent_texts, threshold=threshold), scored)
            lookalikes = job.run(find_lookalikes, matches.by("text_hash"), places.leaders, id_texts)

        components = job.share(connected(pa.concat_tables(links)))
        linked_places = partial(members_of_components, is_append=is_append)
        entities, rows, lookalikes, id_links, refused, totals = job.run(
            partial(form_entities, overrides=places.overrides, screen=job.screen),
            view(linked_places, places.leaders, places.texts, components, widespread).by("place_hash", components),
            view(edges_in_components, scored, components).by("place_a", components),
            kept.by("a", components),
            places.table.by("place_hash", components),
            places.rows.by("place_hash", components),
            lookalikes.by("place_hash", components),
            ledger.taken.by("id", components),  # An id that equals an entity's hash then meets that entity.
            components,
            tool=job.scorer(for_few_pairs=True),
        )
        counts |= totals.totals()

    with job.stage("ids", plans=1) as counts:
        linked_ids = job.share(connected(id_links.collect()))
        rows, ids, marks, changes, totals = job.run(
            partial(carry_ids, born=ledger.next_born),
            entities.by("least_id", linked_ids),
            rows.by("least_id", linked_ids),
            lookalikes.by("least_id", linked_ids),
            ledger.ids.by("current_id", linked_ids),
            places.absent_marks.by("current_id", linked_ids),
        )
        counts["entities"] = totals["entities"]
    change_counts = {name: totals[name] for name in CHANGE_NAMES}
    return Resolved(
        places, scored, rows, ids, marks, changes, refused, change_counts, ledger.next_born + (totals["ids_made"] > 0)
    )
