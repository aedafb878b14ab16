"""The last stage of `align run`. Each task gets the integers of its own rows, and joins them to their text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from address_align.arrays import find
from address_align.blocking.collapse import Places
from address_align.clustering.entities import Entities
from address_align.clustering.ledger import Changes, Ledger
from address_align.clustering.overrides import Overrides
from address_align.flows.job import Job
from address_align.flows.pairs import Edges
from address_align.flows.texts import Texts
from address_align.tables import results
from address_align.tables.folder import STATE, write_part
from address_align.tables.location import Location
from address_align.tables.shuffle import Files
from address_align.tables.source import Chunk, Source
from address_align.tables.state import write_ledger

Tasks = Iterator[Callable[[], None]]


@dataclass(frozen=True)
class Found:
    texts: Texts
    places: Places
    edges: Edges
    entities: Entities
    overrides: Overrides
    ids: np.ndarray  # by entity
    ledger: Ledger
    changes: Changes

    def ids_of(self, places: np.ndarray) -> np.ndarray:
        return self.ids[self.entities.of_place[places]]


def write_rows(chunk: Chunk, added: pa.Table, schema: pa.Schema, folder: Location) -> None:
    write_part(folder, chunk.number, chunk.with_columns(added, schema), schema)


def _write_records(
    chunk: Chunk, facts: tuple[np.ndarray, ...], added: list[str], schema: pa.Schema, folder: Location
) -> None:
    write_rows(chunk, results.record_columns(*facts).select(added), schema, folder)


def _records(found: Found, source: Source, prefix: str, folder: Location) -> Tasks:
    added = results.added_to_records(source.schema, prefix)
    schema = results.with_added(source.schema, added, prefix)
    entities, places = found.entities, found.places
    for chunk in source.chunks:
        rows = np.arange(chunk.first_row, chunk.first_row + chunk.rows)
        entity = entities.of_row[rows]
        is_canonical = entities.canonical_row[entity] == rows
        granularity = found.texts["granularity"][places.mark_text[places.row_mark[rows]]]
        facts = (found.ids[entity], entities.size[entity], is_canonical, places.row_status[rows], granularity)
        yield partial(_write_records, chunk, facts, list(added), schema, folder)


def _write_entities(texts: Files, file: int, rows: np.ndarray, facts: tuple[np.ndarray, ...], result: Location) -> None:
    parsed = texts.read(file, results.ENTITY_TEXT).take(rows)
    write_part(result / "entities", file, [results.entity_rows(parsed, *facts)], results.ENTITIES)
    texts.copy(file, result / STATE)


def _entities(found: Found, result: Location) -> Tasks:
    entities = found.entities
    for file, own, rows in found.texts.by_file(found.places.text[entities.canonical_place]):
        facts = (found.ids[own], entities.size[own], entities.weakest[own])
        yield partial(_write_entities, found.texts.files, file, rows, facts, result)


def _write_pairs(
    number: int, scored: Files, tonight: np.ndarray, facts: tuple[np.ndarray, ...], equal: Files, result: Location
) -> None:
    leaders_then_others = equal.collect(number).sort_by("order")
    tables = [
        results.scored_pairs(scored.read(number).filter(tonight), *facts),
        results.equal_pairs(leaders_then_others),
    ]
    write_part(result / "pairs", number, tables, results.PAIRS)


def _pairs(found: Found, equal: Files, result: Location) -> Tasks:
    edges = found.edges
    for number, rows in enumerate(np.split(np.arange(len(edges.a)), np.cumsum(edges.file_sizes)[:-1])):
        tonight = edges.b[rows] >= 0
        a, b = edges.a[rows[tonight]], edges.b[rows[tonight]]
        facts = (found.ids_of(a), found.ids_of(b), found.entities.outcome(a, b))
        yield partial(_write_pairs, number, edges.files, tonight, facts, equal, result)


def _send_equal(found: Found, equal: Files) -> Tasks:
    """The evidence for a collapse: each other spelling, beside the one that stands for its place."""
    places = found.places
    place = np.tile(places.other_place, 2)
    texts = np.concatenate([places.text[places.other_place], places.other_text])
    extra = {"order": np.arange(len(texts)), "id": found.ids_of(place)}
    return found.texts.send(equal, texts, place % equal.count, ["address"], **extra)


def _ruled_pairs(found: Found) -> pa.Table:
    """The overrides whose two addresses are both in the input."""
    ruled, place = found.overrides, find(found.places.key, found.overrides.key)
    here = ruled.within(found.places.key)
    a, b = ruled.a[here], ruled.b[here]
    sides = (ruled.address.take(a), ruled.address.take(b), found.ids_of(place[a]), found.ids_of(place[b]))
    return results.ruled_pairs(*sides, ruled.relation.filter(here))


def write(job: Job, source: Source, found: Found, scores: Files, result: Location) -> None:
    with job.engine.progress.stage("write", len(source.chunks) + 4 * job.partitions) as counts:
        for name in ("records", "entities", "pairs", "changes", "aliases", STATE):
            (result / name).make_folder()
        equal = job.scratch("equal")
        records = _records(found, source, job.settings.column_prefix, result / "records")
        job.engine.run([*records, *_entities(found, result), *_send_equal(found, equal)])
        copies = (partial(scores.copy, number, result / STATE) for number in range(scores.count))
        job.engine.run([*_pairs(found, equal, result), *copies])
        write_part(result / "pairs", job.partitions, [_ruled_pairs(found)], results.PAIRS)
        write_part(result / "changes", 0, results.change_rows(found.changes), results.CHANGES)
        write_part(result / "aliases", 0, [results.alias_rows(found.ledger)], results.ALIASES)
        write_ledger(result, found.ledger)
        counts["rows"] = source.rows
