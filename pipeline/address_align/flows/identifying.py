"""The steps of `align run` that give entities their ids."""

from functools import partial
from typing import NamedTuple

from address_align.flows.earlier import Ledger
from address_align.flows.job import Counts, Job
from address_align.flows.tables import Input, Shared, Table, view
from address_align.stages.components import connected
from address_align.stages.ids.anchors import ANCHORED_LOOKALIKES, anchor_entities, anchor_marks, without_ledger
from address_align.stages.ids.carry import carry_ids
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS, sort_ledger
from address_align.stages.ids.recall import (
    claimed_families,
    find_lookalikes,
    matches_of_vacant_texts,
    texts_of_ids,
    vacant_texts,
)


class Recalled(NamedTuple):
    """The previous ledger, and what it says before tonight's texts are parsed."""

    ledger: Ledger
    id_texts: Table  # by text
    vacant_texts: Table  # by text
    any_vacant: bool


class Entities(NamedTuple):
    """Tonight's entities, before they have ids."""

    table: Table  # by component
    marks: Table  # by component
    components: Shared
    counts: Counts


class Identified(NamedTuple):
    row_ids: Table
    changes: Table
    change_counts: dict[str, int]
    # The ledger for the next run.
    ids: Table  # by id
    marks: Table  # by mark
    next_born: int


def recall(job: Job, ledger: Ledger, raw_texts: Table) -> Recalled:
    """Find the vacant ids. This comes before parsing, since their addresses must be parsed and searched too."""
    claimed = view(claimed_families, raw_texts, ledger.marks)
    id_texts = job.run(texts_of_ids, claimed.by("family"), ledger.ids)
    id_texts, vacant, counts = job.run(vacant_texts, id_texts.by("text_hash"))
    return Recalled(ledger, id_texts, vacant, counts["vacant"] > 0)


def lookalikes_of(job: Job, recalled: Recalled, scored: Table, leaders: Table) -> Table:
    matches = view(partial(matches_of_vacant_texts, threshold=job.settings.threshold), scored)
    return job.run(find_lookalikes, matches.by("text_hash"), leaders, recalled.id_texts)


def first_ids(job: Job, entities: Entities) -> Identified:
    """Without a ledger, no row needs to move."""
    nothing = [Shared.empty(schema) for schema in (ANCHORED_LOOKALIKES, IDS, KNOWN_MARKS)]
    inputs: list[Input] = [view(without_ledger, entities.table), entities.marks, *nothing]
    return _carry(job, inputs, born=0)


def carried_ids(
    job: Job, entities: Entities, ledger: Ledger, lookalikes: Table, absent_marks: Table, all_ids: Table | None = None
) -> Identified:
    """Bring each entity together with the families whose ids it could take, and then let it choose.

    An append's `ledger` has only some families. `all_ids` then says which ids are taken.
    """
    components = entities.components
    anchored, lookalikes, links = job.run(
        anchor_entities,
        entities.table,
        entities.marks,
        lookalikes.by("place_hash", components),
        (all_ids or ledger.ids).by("id", components),  # An id that equals an entity's hash then meets that entity.
    )
    linked_families = job.share(connected(links.collect()))
    inputs: list[Input] = [
        anchored.by("anchor", linked_families),
        view(anchor_marks, entities.marks, anchored).by("anchor", linked_families),
        lookalikes.by("anchor", linked_families),
        ledger.ids.by("family", linked_families),
        absent_marks.by("family", linked_families),
    ]
    return _carry(job, inputs, born=ledger.next_born)


def _carry(job: Job, inputs: list[Input], born: int) -> Identified:
    row_ids, ids, marks, changes, change_counts = job.run(partial(carry_ids, born=born), *inputs)
    ids, marks, counts = job.run(sort_ledger, ids.by("id"), marks.by("mark"))
    return Identified(row_ids, changes, change_counts.totals(), ids, marks, counts.highest("next_born"))
