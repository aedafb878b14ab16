"""The whole of `align link`: read both tables, parse, block one against the other, score, choose, write."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.arrays import digests, distinct, find, first_of_each, rows_by_group
from address_align.blocking.collapse import LINK_FACTS, TEXT_FACTS
from address_align.blocking.shards import Route, route, route_by_tails
from address_align.clustering.conflicts import nodes_of
from address_align.flows.job import Counts, Job
from address_align.flows.pairs import block, score
from address_align.flows.texts import Rows, Texts, parse, parser_for, read, scatter_texts
from address_align.flows.writing import write_rows
from address_align.linking.choice import Matches, Register, Steps, best_and_rivals, choose, is_ambiguous
from address_align.matching.places import COMPARED
from address_align.matching.wider import wider_places
from address_align.parsing.parser import Parser
from address_align.parsing.schema import OK
from address_align.scoring.decision import RELATED, SAME, Scorer
from address_align.scoring.screen import Screen
from address_align.settings import Settings
from address_align.tables import results
from address_align.tables.columns import AddressColumns, plain_type
from address_align.tables.location import Location
from address_align.tables.shuffle import Files
from address_align.tables.source import Chunk, Source

Table = tuple[Source, AddressColumns]
_STEPS = pa.schema([("text", pa.int64()), ("wider", pa.int64()), ("depth", pa.int8()), ("drops_site", pa.bool_())])


def link(job: Job, table: Table, reference: Table, result: Location) -> dict[str, Any]:
    """Write `links` into `result`, and return what run.json says of it."""
    rows, known = read(job, table, reference)
    parser, warnings = parser_for(job, rows, known)
    steps, raw = _widen(job, parser, rows)
    texts = parse(job, parser, [rows.raw, known.raw, *raw], TEXT_FACTS + LINK_FACTS)
    steps = steps._replace(text=texts.numbers(steps.text), wider=texts.numbers(steps.wider))
    register = Register.of(texts.facts, texts.numbers(known.text_hashes))
    asking = distinct(steps.wider)
    equal = register.equal(asking)
    plan = partial(_plan, texts, np.setdiff1d(asking, equal.text, assume_unique=True), register.places, job.settings)
    spread = texts.count_terms(texts.numbers(np.concatenate([rows.text_hashes, known.text_hashes])))
    scored, _ = score(job, block(job, texts, spread, plan, by_tails=job.settings.accept == "related"))
    with job.engine.progress.stage("choose", 2 * job.partitions) as counts:
        links = choose(register, steps, [equal, _unrivalled(job, texts, spread, scored)], job.settings)
        counts["texts_linked"] = len(links.text)
    at = find(links.text, texts.numbers(rows.text_hashes))
    row, link_score, relation = (np.append(column, -1)[at] for column in links[1:])  # -1 for a row without a link
    linked = _write(job, table[0], reference, row, link_score, relation, result / "links")
    return {"rows": table[0].rows, "reference_rows": reference[0].rows, "links": linked, "warnings": warnings}


def _widen_part(number: int, raw: Files, parser: Parser, steps: Files, wider: Files) -> int:
    texts = raw.collect(number)
    texts = texts.take(first_of_each(texts["text_hash"].to_numpy()))
    containing = wider_places(parser(texts["text"].to_pylist()))
    found = [
        {"text": text_hash, "address": place.address, "depth": depth, "drops_site": place.drops_site}
        for text_hash, places in zip(texts["text_hash"].to_pylist(), containing, strict=True)
        for depth, place in enumerate(places, 1)
    ]
    addresses = pa.array([step["address"] for step in found], pa.large_string())
    hashes = digests(addresses.to_pylist())
    steps.write(number, pa.Table.from_pylist(found, _STEPS).set_column(1, "wider", [hashes]))
    scatter_texts(wider, number, pa.table({"text_hash": hashes, "text": addresses}), wider.count)
    return len(found)


def _widen(job: Job, parser: Parser, rows: Rows) -> tuple[Steps, list[Files]]:
    """By their hashes: steps from each text to itself and, if those are accepted, to the places that contain it."""
    own = distinct(rows.text_hashes)
    itself = Steps(own, own, np.zeros(len(own), np.int8), np.zeros(len(own), bool))
    if job.settings.accept == "same":
        return itself, []

    def build(folder: Location) -> Counts:
        files = (job.files(folder, "steps"), job.files(folder, "wider"))
        tasks = (partial(_widen_part, number, rows.raw, parser, *files) for number in range(job.partitions))
        return {"wider_places": job.engine.run(tasks)}

    folder = job.stage("widen", 1, build)
    wider = job.files(folder, "steps").collect().columns
    return Steps(*map(np.concatenate, zip(itself, wider, strict=True))), [job.files(folder, "wider")]


def _plan(texts: Texts, asking: np.ndarray, answering: np.ndarray, settings: Settings, keys: pa.Table) -> list[Route]:
    own, other = (side[texts["status"][side] == OK] for side in (asking, answering))
    routes = [route(keys, own, other)]
    return [*routes, route_by_tails(keys, own, other)] if settings.accept == "related" else routes


def _weigh_rivals(number: int, trios: Files, screen: Screen, doubtful: Files, scorer: Scorer) -> None:
    places = trios.collect(number).sort_by("order")
    ambiguous = is_ambiguous(nodes_of(places, screen, scorer))
    doubtful.write(number, pa.table({"text": places["text_number"].to_numpy()[::3][ambiguous]}))


def _unrivalled(job: Job, texts: Texts, spread: np.ndarray, scored: Files) -> Matches:
    """Each text's best match, unless a place that conflicts with it fits about as well."""
    pairs = scored.collect(columns=["a", "b", "score", "similarity", "relation"])
    *same, similarity, _ = (column.to_numpy() for column in pairs.filter(pairs["relation"].to_numpy() == SAME).columns)
    best, rivals = best_and_rivals(Matches(*same), similarity)
    trios, doubtful, sent = job.scratch("trios"), job.scratch("doubtful"), rivals.ravel()
    partition = rivals[:, 0].repeat(3) % job.partitions
    extra = {"order": np.arange(len(sent)), "text_number": sent, "spread": spread[sent]}
    job.engine.run(texts.send(trios, sent, partition, list(COMPARED), **extra))
    job.run_with_scorer(partial(_weigh_rivals, n, trios, job.screen, doubtful) for n in range(job.partitions))
    return best.only(~np.isin(best.text, doubtful.collect()["text"].to_numpy()))


def _send_ids(
    chunk: Chunk, column: str, rows: np.ndarray, asker: np.ndarray, part: np.ndarray, ids: Files, count: int
) -> None:
    values = pa.concat_tables(chunk.read([column]))[column]
    values = values.cast(plain_type(values.type)).take(rows - chunk.first_row)
    ids.scatter(chunk.number, pa.table({"row": asker, "id": values}), part, count)


def _write_links(
    chunk: Chunk, facts: tuple[np.ndarray, ...], ids: Files | None, schema: pa.Schema, to: Location
) -> None:
    reference_row, *rest = facts
    linked = reference_row >= 0
    found = pa.array(reference_row[linked]) if ids is None else ids.collect(chunk.number).sort_by("row")["id"]
    write_rows(chunk, results.link_columns(found, linked, *rest), schema, to)


def _write(
    job: Job, source: Source, reference: Table, row: np.ndarray, score: np.ndarray, relation: np.ndarray, to: Location
) -> dict[str, int]:
    """For each row of `source`: its `row` of the reference, or -1."""
    (known, columns), ids = reference, None
    with job.engine.progress.stage("write", len(source.chunks) + len(known.chunks)) as counts:
        if columns.id is not None:
            ids, linked = job.scratch("ids", len(known.chunks)), np.flatnonzero(row >= 0)
            askers = (linked[own] for own in rows_by_group(known.chunk_of(row[linked]), len(known.chunks)))
            job.engine.run(
                partial(_send_ids, chunk, columns.id, row[own], own, source.chunk_of(own), ids, len(source.chunks))
                for chunk, own in zip(known.chunks, askers, strict=True)
            )
        kind = pa.int64() if columns.id is None else plain_type(known.schema.field(columns.id).type)
        schema = results.links_schema(source.schema, kind, job.settings.column_prefix)
        to.make_folder()
        job.engine.run(
            partial(
                _write_links, chunk, tuple(column[chunk.span] for column in (row, score, relation)), ids, schema, to
            )
            for chunk in source.chunks
        )
        counts["rows"] = source.rows
    return {name: int((relation == code).sum()) for name, code in (("same", SAME), ("related", RELATED), ("none", -1))}
