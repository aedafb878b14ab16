"""The whole of `align run`: read, parse, collapse, block, score, cluster, carry ids, write."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.arrays import find, mix
from address_align.blocking.collapse import TEXT_FACTS, Places
from address_align.blocking.shards import Route, route
from address_align.clustering.conflicts import nodes_of
from address_align.clustering.entities import Entities
from address_align.clustering.graph import Graph
from address_align.clustering.ledger import CHANGES, NO_TEXT, Changes, Ledger, Likeness, Tonight, carry_ids
from address_align.clustering.overrides import Overrides
from address_align.flows.job import Counts, Job
from address_align.flows.pairs import SCORES, Edges, block, score, score_key
from address_align.flows.texts import TEXTS, Rows, Texts, parse, parse_key, parser_for, read
from address_align.flows.writing import Found, write
from address_align.matching.places import COMPARED
from address_align.matching.rules import Rule, forbids_same
from address_align.parsing.schema import GRANULARITIES, OK, STATUSES, VAGUE
from address_align.scoring.decision import Scorer
from address_align.scoring.screen import Screen
from address_align.tables.columns import AddressColumns
from address_align.tables.location import Location
from address_align.tables.results import RECORD_COLUMNS, added_to_records
from address_align.tables.shuffle import Files
from address_align.tables.source import Source
from address_align.tables.state import Previous, describe_state


def dedupe(
    job: Job, source: Source, columns: AddressColumns, rulings: pa.Table, previous: Previous | None, result: Location
) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them."""
    ledger = previous.ledger() if previous else Ledger.empty()
    (rows,) = read(job, (source, columns))
    parser, warnings = parser_for(job, rows)
    overrides = Overrides.of(rulings, parser, job.settings.level)
    job.depend_on(overrides.fingerprint, previous and previous.run)
    vacant = ledger.vacant_texts(rows.text_hashes)
    texts = parse(job, parser, [rows.raw], TEXT_FACTS, previous, vacant)
    places = _collapse(job, texts, rows, overrides)
    spread = texts.count_terms(places.text)
    candidates = block(job, texts, spread, partial(_plan, texts, places, ledger, vacant))
    scored, scores = score(job, candidates, previous)
    edges = Edges.of(scored, texts, places)
    entities = _cluster(job, texts, spread, places, rows, edges, overrides)
    ids, ledger, changes = _identify(job, texts, places, edges, entities, ledger)
    write(job, source, Found(texts, places, edges, entities, overrides, ids, ledger, changes), scores, result)
    statuses = np.bincount(places.row_status, minlength=len(STATUSES))
    finest = np.bincount(texts["granularity"][places.text[entities.canonical_place]], minlength=len(GRANULARITIES))
    added = added_to_records(source.schema, job.settings.column_prefix)
    for name in RECORD_COLUMNS.keys() - added:
        warnings.append(f"The input has its own {name}, which was kept. Pass --column-prefix align_ to get ours too.")
    keys = {TEXTS: parse_key(parser, job.settings.level), SCORES: score_key(job.model)}
    return {
        "rows": source.rows,
        "entities": len(ids),
        "largest_entity": int(entities.size.max(initial=0)),
        "statuses": dict(zip(STATUSES, statuses.tolist(), strict=True)),
        "granularities": dict(zip(GRANULARITIES, finest.tolist(), strict=True)),
        "added_columns": list(added),
        "boilerplate": list(parser.boilerplate),
        "warnings": warnings,
        "overrides": {"read": len(overrides.a), "in_input": int(overrides.within(places.key).sum())},
        "previous": previous and {"folder": str(previous.folder), "finished_at": previous.run["finished_at"]},
        "changes": dict(zip(CHANGES, np.bincount(changes.change, minlength=len(CHANGES)).tolist(), strict=True)),
        "input_fingerprint": f"{int(mix(rows.keys, rows.text_hashes).sum()) % 2**64:016x}",
        "state": describe_state(result, job.partitions, keys),
    }


def _collapse(job: Job, texts: Texts, rows: Rows, overrides: Overrides) -> Places:
    with job.engine.progress.stage("collapse", 1) as counts:
        merges = np.isin(texts["status"], [OK, VAGUE] if job.settings.merge_equal_vague else [OK])
        keys, merges = overrides.applied(texts["spelling"], texts["key"], merges)
        places = Places.of(texts.facts, keys, merges, texts.numbers(rows.text_hashes), rows.keys)
        counts["distinct_places"] = len(places.key)
    return places


def _plan(texts: Texts, places: Places, ledger: Ledger, vacant: np.ndarray, keys: pa.Table) -> list[Route]:
    """Places search among themselves. Those that no earlier run saw also search the addresses of vacant ids."""

    def usable(numbers: np.ndarray) -> np.ndarray:
        return numbers[texts["status"][numbers] == OK]

    routes = [route(keys, usable(places.text))]
    if len(vacant):
        unseen = np.delete(places.text, places.mark_place[find(ledger.mark, places.mark) >= 0])
        kept = texts.numbers(vacant)
        routes.append(route(keys, usable(unseen), reference=usable(kept[kept >= 0])))
    return routes


def _resolve(
    number: int, members: Files, graph: Graph, edges: np.ndarray, screen: Screen, to: Files, scorer: Scorer
) -> None:
    nodes = nodes_of(members.collect(number).sort_by("place_number"), screen, scorer)
    to.write(number, pa.table({"edge": edges, "outcome": graph.resolve(nodes, scorer.threshold)}))


def _cluster(
    job: Job, texts: Texts, spread: np.ndarray, places: Places, rows: Rows, edges: Edges, overrides: Overrides
) -> Entities:
    allowed, threshold = ~forbids_same(edges.rule) & (edges.b >= 0), job.settings.threshold
    groups = overrides.groups_of(places.key)
    graph = Graph.of(edges.a[allowed], edges.b[allowed], edges.score[allowed], threshold, groups, overrides.apart)

    def build(folder: Location) -> Counts:
        members = job.scratch("members")
        sent = places.text[graph.place]
        extra = {"place_number": graph.place, "spread": spread[sent]}
        job.engine.run(texts.send(members, sent, graph.component % job.partitions, list(COMPARED), **extra))
        outcomes = job.files(folder, "outcomes")
        job.run_with_scorer(
            partial(_resolve, number, members, part, own, job.screen, outcomes)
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
        vague = np.flatnonzero((texts["status"][canonical] != OK) & (text_hashes != NO_TEXT))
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
