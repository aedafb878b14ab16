"""The rows of the result's three tables."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.places import SHOWN_COLUMNS
from address_align.address.rules import Rule
from address_align.clustering.entities import STATUSES, Entities, entity_ids
from address_align.clustering.merging import Outcome
from address_align.scoring.decision import RELATIONS
from address_align.tables.source import Source

RECORD_COLUMNS = {
    "entity_id": pa.string(),
    "entity_size": pa.int64(),
    "is_canonical": pa.bool_(),
    "address_status": pa.string(),
}
ENTITIES = pa.schema(
    [
        ("entity_id", pa.string()),
        ("size", pa.int64()),
        ("canonical_address", pa.string()),
        *((name, pa.string()) for name in SHOWN_COLUMNS),
        ("granularity", pa.string()),
        ("weakest_score", pa.float64()),
    ]
)
PAIRS = pa.schema(
    [
        *((name, pa.string()) for name in ("a", "b", "entity_id_a", "entity_id_b")),
        ("score", pa.float64()),
        *((name, pa.string()) for name in ("relation", "decided_by", "kept_apart")),
    ]
)
NEAR_MISS = 0.1


def records_schema(source: Source, prefix: str) -> pa.Schema:
    added = [pa.field(prefix + name, kind) for name, kind in RECORD_COLUMNS.items()]
    return pa.schema([*source.schema, *added], source.schema.metadata)


def records(source: Source, piece: int, entities: Entities, prefix: str) -> Iterator[pa.Table]:
    first, schema = source.first_row(piece), records_schema(source, prefix)
    for table in source.pieces[piece].read():
        rows = np.arange(first, first + len(table))
        entity = entities.of_row[rows]
        added = (
            entity_ids(entities.id[entity]),
            entities.size[entity],
            entities.canonical_row[entity] == rows,
            pa.array(STATUSES).take(entities.row_status[rows]),
        )
        yield pa.table([*table.columns, *added], schema=schema)
        first += len(table)


def entity_rows(spellings: pa.Table, entities: Entities) -> pa.Table:
    """The entities whose canonical address is among these."""
    keys = spellings["key"].to_numpy()
    entity = entities.of_key(keys)
    canonical = (entities.canonical_key[entity] == keys) & spellings["leads"].to_numpy()
    chosen, entity = spellings.filter(canonical), entity[canonical]
    texts = [chosen[name] for name in ("address", *SHOWN_COLUMNS)]
    texts = [pc.if_else(pc.equal(text, ""), None, text) for text in texts]
    weakest = pa.array(entities.weakest[entity], mask=entities.size[entity] == 1)
    columns = [entity_ids(entities.id[entity]), entities.size[entity], *texts, chosen["granularity"], weakest]
    return pa.table(columns, schema=ENTITIES)


def pair_rows(scored: pa.Table, entities: Entities) -> pa.Table:
    """The merges and near misses among scored pairs."""
    pairs = scored.filter(
        (pc.field("score") >= NEAR_MISS) | (pc.field("rule") != Rule.MODEL.value) | (pc.field("relation") == 0)
    )
    a, b = (pairs[name].to_numpy() for name in ("key_a", "key_b"))
    reasons = pa.array([None if outcome == Outcome.JOINED else outcome.name.lower() for outcome in Outcome])
    columns = [
        pairs["address_a"],
        pairs["address_b"],
        *(entity_ids(entities.id[entities.of_key(keys)]) for keys in (a, b)),
        pairs["score"],
        pa.array(RELATIONS).take(pairs["relation"]),
        pa.array([rule.name.lower() for rule in Rule]).take(pairs["rule"]),
        reasons.take(entities.outcome(a, b)),
    ]
    return pa.table(columns, schema=PAIRS)
