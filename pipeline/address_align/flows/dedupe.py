"""The whole of `align run`: read, parse, collapse, block, score, cluster, write."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.address.places import RULE_COLUMNS
from address_align.address.rules import Rule
from address_align.arrays import mix
from address_align.blocking.collapse import collapse, counted, equal_pairs, parse_rows
from address_align.blocking.pairs import distinct_pairs, screened_pairs, with_text_hash
from address_align.blocking.shards import Shards
from address_align.clustering.entities import PLACE_FACTS, ROW_FACTS, STATUSES, Entities, place_facts, row_facts
from address_align.clustering.graph import EDGES, OUTCOMES, Graph
from address_align.flows.devices import Devices, choose_devices, score_pairs
from address_align.flows.engine import Blocks, Engine
from address_align.scoring.model import Model
from address_align.scoring.screen import CARRIED
from address_align.settings import Settings
from address_align.tables import results
from address_align.tables.columns import AddressColumns
from address_align.tables.folder import write_part
from address_align.tables.rows import ROWS, read_rows, row_keys
from address_align.tables.source import Source

_SHARDS = pa.schema([("shard", pa.int64())])


@dataclass(frozen=True)
class _Rows:
    """What the driver holds of the input rows, in their order."""

    keys: np.ndarray
    fingerprint: str


def dedupe(
    engine: Engine, source: Source, columns: AddressColumns, model: Model, settings: Settings, folder: Path
) -> dict[str, Any]:
    """Write the three tables into `folder`, and return what run.json says of the run."""
    devices = choose_devices(settings.device, model)
    texts, rows = _read(engine, source, columns)
    parsed, facts = _parse(engine, texts, rows, settings)
    del texts
    spellings, places = _collapse(engine, parsed)
    del parsed
    scored, edges = _score(engine, _block(engine, spellings, devices, settings), model, devices, settings)
    graph = Graph.of(edges, settings.threshold)
    with engine.progress.stage("cluster", len(spellings.refs) * 2) as counts:
        outcomes = _resolve(engine, spellings, graph, settings)
        entities = Entities.of(facts, rows.keys, places, graph, outcomes, settings.threshold)
        counts |= {"entities": len(entities.id), "pairs_kept_apart": len(entities.refused)}
    _write(engine, source, spellings, scored, entities, settings, folder)
    statuses = np.bincount(entities.row_status, minlength=len(STATUSES)).tolist()
    return {
        "rows": source.rows,
        "entities": len(entities.id),
        "largest_entity": int(entities.size.max(initial=0)),
        "statuses": dict(zip(STATUSES, statuses, strict=True)),
        "input_fingerprint": rows.fingerprint,
        "model_fingerprint": model.fingerprint,
        "device": asdict(devices),
    }


def _read(engine: Engine, source: Source, columns: AddressColumns) -> tuple[Blocks, _Rows]:
    with engine.progress.stage("read", len(source.pieces) * 2) as counts:
        texts = engine.each(len(source.pieces), partial(read_rows, source, columns))
        hashes = engine.gather(texts, ROWS.remove(ROWS.get_field_index("text"))).sort_by("row")
        text_hashes = hashes["text_hash"].to_numpy()
        keys = row_keys(source, columns, text_hashes, hashes["id_hash"].to_numpy())
        counts["rows"] = texts.rows
    return texts, _Rows(keys, f"{int(mix(keys, text_hashes).sum()) % 2**64:016x}")


def _parse(engine: Engine, texts: Blocks, rows: _Rows, settings: Settings) -> tuple[Blocks, pa.Table]:
    # Small blocks keep every core busy to the end, and the parser's Python objects few.
    count = engine.partitions(texts.rows * 2)
    with engine.progress.stage("parse", count) as counts:
        parsed = engine.map(engine.even(texts, count), partial(parse_rows, row_keys=rows.keys, settings=settings))
        facts = engine.gather(parsed, ROW_FACTS, row_facts).sort_by("row")
        counts["usable_rows"] = int((facts["status"].to_numpy() == STATUSES.index("ok")).sum())
    return parsed, facts


def _collapse(engine: Engine, parsed: Blocks) -> tuple[Blocks, pa.Table]:
    with engine.progress.stage("collapse", len(parsed.refs) * 2) as counts:
        spellings = engine.shuffle(parsed, counted, "key", collapse)
        places = engine.gather(spellings, PLACE_FACTS, place_facts)
        counts["distinct_places"] = len(places)
    return spellings, places


def _block(engine: Engine, spellings: Blocks, devices: Devices, settings: Settings) -> Blocks:
    def shards(table: pa.Table) -> tuple[pa.Table, Shards]:
        places = table.select(["terms", *CARRIED, *RULE_COLUMNS]).filter(table["leads"])
        return places, Shards.of(places, settings.level)

    def gather_shards(pick: Any) -> np.ndarray:
        return engine.gather(spellings, _SHARDS, lambda table: pa.table([pick(shards(table)[1])], _SHARDS.names))[
            "shard"
        ].to_numpy()

    def route(table: pa.Table) -> pa.Table:
        places, found = shards(table)
        return found.route(places, crowded, stray_terms).drop_columns("terms")

    on_gpu = devices.faiss == "cuda" and settings.blocker != "simhash"
    with engine.progress.stage("block", len(spellings.refs) * 5) as counts:
        homes, sizes = np.unique(gather_shards(lambda found: found.homes), return_counts=True)
        crowded = homes[sizes > settings.shard_rows]
        stray_terms = np.unique(gather_shards(lambda found: found.stray_terms(crowded)))
        search = partial(screened_pairs, settings=settings, on_gpu=on_gpu)
        found = engine.shuffle(spellings, route, "shard", search, gpus=0.25 * on_gpu)
        pairs = engine.shuffle(found, with_text_hash, "text_hash", distinct_pairs)
        counts["candidate_pairs"] = pairs.rows
    return pairs


def _score(
    engine: Engine, pairs: Blocks, model: Model, devices: Devices, settings: Settings
) -> tuple[Blocks, pa.Table]:
    with engine.progress.stage("score", len(pairs.refs)) as counts:
        scored = score_pairs(engine, pairs, model, devices, settings)
        edges = engine.gather(scored, EDGES)
        by_model = int((edges["rule"].to_numpy() == Rule.MODEL).sum())
        counts |= {"pairs_by_rule": len(edges) - by_model, "pairs_by_model": by_model}
    return scored, edges


def _resolve(engine: Engine, spellings: Blocks, graph: Graph, settings: Settings) -> np.ndarray:
    resolved = engine.shuffle(spellings, graph.members, "component", partial(graph.resolve, settings=settings))
    return engine.gather(resolved, OUTCOMES).sort_by("edge")["outcome"].to_numpy()


def _write(
    engine: Engine,
    source: Source,
    spellings: Blocks,
    scored: Blocks,
    entities: Entities,
    settings: Settings,
    folder: Path,
) -> None:
    schema = results.records_schema(source, settings.column_prefix)

    def write(name: str, part: str, table: pa.Table) -> None:
        if len(table):
            write_part(folder / name, part, [table], table.schema)

    def write_records(piece: int) -> None:
        write_part(
            folder / "records", f"{piece:06}", results.records(source, piece, entities, settings.column_prefix), schema
        )

    # A part is named after its first row, so that a task which Ray runs again writes over its own file.
    def write_places(table: pa.Table) -> None:
        part = f"{table['key'][0].as_py() % 2**64:016x}"
        write("entities", part, results.entity_rows(table, entities))
        write("pairs", part, results.pair_rows(equal_pairs(table), entities))

    def write_pairs(table: pa.Table) -> None:
        part = "".join(f"{table[name][0].as_py() % 2**64:016x}" for name in ("key_a", "key_b"))
        write("pairs", part, results.pair_rows(table, entities))

    with engine.progress.stage("write", len(source.pieces) + len(spellings.refs) + len(scored.refs)) as counts:
        engine.each(len(source.pieces), write_records)
        engine.map(spellings, write_places)
        engine.map(scored, write_pairs)
        for name, empty in (("records", schema), ("entities", results.ENTITIES), ("pairs", results.PAIRS)):
            if not any((folder / name).iterdir()):
                write_part(folder / name, "empty", [], empty)
        counts["rows"] = source.rows
