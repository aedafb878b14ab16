"""The whole of `align run`: read, parse, collapse, block, score, cluster, carry ids, write."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.address.places import RULE_COLUMNS
from address_align.address.rules import Rule, forbids_same
from address_align.arrays import find, mix
from address_align.blocking.collapse import OK, STATUSES, TEXT_FACTS, VAGUE, Places
from address_align.blocking.shards import Route, Seats, route
from address_align.clustering.entities import Entities
from address_align.clustering.graph import Graph
from address_align.clustering.ledger import CHANGES, NO_TEXT, Changes, Ledger, Likeness, Tonight, carry_ids
from address_align.clustering.overrides import Overrides
from address_align.flows.job import Counts, Job
from address_align.flows.pairs import SCORES, Edges, block, score, score_key
from address_align.flows.texts import TEXTS, Rows, Texts, parse, parse_key, read
from address_align.flows.writing import Found, write
from address_align.settings import Settings
from address_align.tables.columns import AddressColumns
from address_align.tables.location import Location
from address_align.tables.shuffle import Files
from address_align.tables.source import Source
from address_align.tables.state import Previous, describe_state


def dedupe(
    job: Job, source: Source, columns: AddressColumns, overrides: Overrides, previous: Previous | None, result: Location
) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them."""
    ledger = previous.ledger() if previous else Ledger.empty()
    job.depend_on(overrides.fingerprint, previous and previous.run)
    (rows,) = read(job, (source, columns))
    vacant = ledger.vacant_texts(rows.text_hashes)
    texts = parse(job, [rows.raw], TEXT_FACTS, previous, vacant)
    places = _collapse(job, texts, rows, overrides)
    candidates = block(job, texts, partial(_plan, texts, places, ledger, vacant, job.settings))
    scored, scores = score(job, candidates, previous)
    edges = Edges.of(scored, texts, places)
    entities = _cluster(job, texts, places, rows, edges, overrides)
    ids, ledger, changes = _identify(job, texts, places, edges, entities, ledger)
    write(job, source, Found(texts, places, edges, entities, overrides, ids, ledger, changes), scores, result)
    statuses = np.bincount(places.row_status, minlength=len(STATUSES))
    keys = {TEXTS: parse_key(job.settings.level), SCORES: score_key(job.model)}
    return {
        "rows": source.rows,
        "entities": len(ids),
        "largest_entity": int(entities.size.max(initial=0)),
        "statuses": dict(zip(STATUSES, statuses.tolist(), strict=True)),
        "overrides": {"read": len(overrides.a), "in_input": int(overrides.within(places.key).sum())},
        "previous": previous and {"folder": str(previous.folder), "finished_at": previous.run["finished_at"]},
        "changes": dict(zip(CHANGES, np.bincount(changes.change, minlength=len(CHANGES)).tolist(), strict=True)),
        "input_fingerprint": f"{int(mix(rows.keys, rows.text_hashes).sum()) % 2**64:016x}",
        "state": describe_state(result, job.partitions, keys),
    }


def _collapse(job: Job, texts: Texts, rows: Rows, overrides: Overrides) -> Places:
    with job.engine.progress.stage("collapse", 1) as counts:
        merges = np.isin(texts["status_code"], [OK, VAGUE] if job.settings.merge_equal_vague else [OK])
        keys, merges = overrides.applied(texts["spelling"], texts["key"], merges)
        places = Places.of(texts.facts, keys, merges, texts.numbers(rows.text_hashes), rows.keys)
        counts["distinct_places"] = len(places.key)
    return places


def _plan(
    texts: Texts, places: Places, ledger: Ledger, vacant: np.ndarray, settings: Settings, keys: pa.Table
) -> list[Route]:
    """Places search among themselves. Those that no earlier run saw also search the addresses of vacant ids."""

    def seats(numbers: np.ndarray) -> Seats:
        return Seats.of(keys, numbers[texts["status_code"][numbers] == OK], settings.level)

    routes = [route(keys, seats(places.text))]
    if len(vacant):
        unseen = np.delete(places.text, places.mark_place[find(ledger.mark, places.mark) >= 0])
        kept = texts.numbers(vacant)
        routes.append(route(keys, seats(unseen), reference=seats(kept[kept >= 0])))
    return routes


def _resolve(number: int, members: Files, graph: Graph, edges: np.ndarray, settings: Settings, to: Files) -> None:
    outcomes = graph.resolve(members.collect(number).sort_by("place_number"), settings)
    to.write(number, pa.table({"edge": edges, "outcome": outcomes}))


def _cluster(job: Job, texts: Texts, places: Places, rows: Rows, edges: Edges, overrides: Overrides) -> Entities:
    allowed, threshold = ~forbids_same(edges.rule) & (edges.b >= 0), job.settings.threshold
    groups = overrides.groups_of(places.key)
    graph = Graph.of(edges.a[allowed], edges.b[allowed], edges.score[allowed], threshold, groups, overrides.apart)

    def build(folder: Location) -> Counts:
        members, partition = job.scratch("members"), graph.component % job.partitions
        job.engine.run(
            texts.send(members, places.text[graph.place], partition, ["key", *RULE_COLUMNS], place_number=graph.place)
        )
        outcomes = job.files(folder, "outcomes")
        job.engine.run(
            partial(_resolve, number, members, part, own, job.settings, outcomes)
            for number, (own, part) in enumerate(graph.split(job.partitions))
        )
        refused = outcomes.collect(columns=["outcome"])["outcome"].to_numpy() > 0
        return {"linked_places": len(graph.place), "pairs_kept_apart": int(refused.sum())}

    outcomes = job.files(job.stage("cluster", 2, build), "outcomes").collect().sort_by("edge")["outcome"].to_numpy()
    return Entities.of(texts.facts, places, rows.keys, graph, outcomes, threshold)


def _identify(
    job: Job, texts: Texts, places: Places, edges: Edges, entities: Entities, ledger: Ledger
) -> tuple[np.ndarray, Ledger, Changes]:
    with job.engine.progress.stage("ids", 1) as counts:
        canonical = places.text[entities.canonical_place]
        text_hashes = np.where(places.merges[entities.canonical_place], texts["text_hash"][canonical], NO_TEXT)
        # Vague rows that were allowed to merge are not searched for, and are known again only by their very words.
        vague = np.flatnonzero((texts["status_code"][canonical] != OK) & (text_hashes != NO_TEXT))
        marks = (places.mark, entities.of_place[places.mark_place], np.bincount(places.row_mark))
        entity = entities.of_place[edges.a]
        alike = (edges.b < 0) & ~forbids_same(edges.rule) & (edges.score >= job.settings.threshold)
        alike &= entities.canonical_place[entity] == edges.a  # A shorter member may also fit another place.
        strength = edges.score + (edges.rule == Rule.EQUAL)
        likeness = Likeness(
            np.append(entity[alike], vague),
            np.append(texts["text_hash"][edges.text_b[alike]], text_hashes[vague]),
            np.append(strength[alike], np.ones(len(vague))),
        )
        carried = carry_ids(ledger, Tonight(*marks, entities.least_key, text_hashes), likeness)
        counts["entities"] = len(entities.size)
    return carried
