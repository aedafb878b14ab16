"""The rows of a result's tables."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.clustering import ledger
from address_align.clustering.merging import Outcome
from address_align.matching.evidence import in_words_for_table
from address_align.matching.rules import RULE_NAMES, Rule
from address_align.parsing.schema import GRANULARITIES, PARTS, STATUSES
from address_align.scoring.decision import RELATIONS, SAME

FIRST_RECORD_COLUMNS = {  # those of format 1
    "entity_id": pa.string(),
    "entity_size": pa.int64(),
    "is_canonical": pa.bool_(),
    "address_status": pa.string(),
}
RECORD_COLUMNS = FIRST_RECORD_COLUMNS | {"address_granularity": pa.string()}
SCORE_COLUMNS = {"score": pa.float64(), "relation": pa.string()}
LINK_COLUMNS = ("reference_id", "link_score", "link_relation")
PARSE_COLUMNS = dict.fromkeys((*PARTS, "granularity", "address_status", "standard_address"), pa.string())
ENTITY_TEXT = ["address", *PARTS, "granularity", "standard_address"]
ENTITIES = pa.schema(
    [
        ("entity_id", pa.string()),
        ("size", pa.int64()),
        ("canonical_address", pa.string()),
        *((name, pa.string()) for name in (*PARTS, "granularity")),
        ("weakest_score", pa.float64()),
        ("standard_address", pa.string()),
    ]
)
PAIRS = pa.schema(
    [
        *((name, pa.string()) for name in ("a", "b", "entity_id_a", "entity_id_b")),
        ("score", pa.float64()),
        *((name, pa.string()) for name in ("relation", "decided_by", "kept_apart", "evidence")),
    ]
)
CHANGES = pa.schema([(name, pa.string()) for name in ("entity_id", "change", "other_entity_id")])
ALIASES = pa.schema([(name, pa.string()) for name in ("entity_id", "current_entity_id")])
NEAR_MISS = 0.1
_ROWS_AT_ONCE = 1_000_000


def entity_ids(ids: np.ndarray) -> pa.Array:
    """E and 16 hexadecimal digits. The letter keeps a spreadsheet from reading one as a number."""
    letters = np.full((len(ids), 17), ord("E"), np.uint8)
    letters[:, 1:] = np.frombuffer(ids.astype(">i8").tobytes().hex().encode(), np.uint8).reshape(-1, 16)
    return pa.Array.from_buffers(pa.binary(17), len(ids), [None, pa.py_buffer(letters)]).cast(pa.string())


def _described(schema: pa.Schema, **changes: list) -> pa.Schema:
    """With `changes` to what it tells pandas."""
    pandas = schema.pandas_metadata or {"index_columns": [], "column_indexes": [], "columns": []}
    return schema.with_metadata((schema.metadata or {}) | {b"pandas": json.dumps(pandas | changes).encode()})


def with_added(schema: pa.Schema, columns: dict[str, pa.DataType], prefix: str) -> pa.Schema:
    added = pa.schema([*schema, *(pa.field(prefix + name, kind) for name, kind in columns.items())], schema.metadata)
    # pandas would turn the added names into integers or tuples, if the input's labels were such.
    return _described(added, column_indexes=[]) if schema.pandas_metadata else added


def added_to_records(source: pa.Schema, prefix: str) -> dict[str, pa.DataType]:
    """An input that ran before `address_granularity` was added may have a column of that name, which it keeps."""
    return {name: kind for name, kind in RECORD_COLUMNS.items() if prefix + name not in source.names}


def record_columns(
    ids: np.ndarray, size: np.ndarray, canonical: np.ndarray, status: np.ndarray, granularity: np.ndarray
) -> pa.Table:
    words = [pa.array(STATUSES).take(status), pa.array(GRANULARITIES).take(granularity)]
    return pa.table([entity_ids(ids), size, canonical, *words], list(RECORD_COLUMNS))


def _or_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(text, ""), None, text)


def _shown_parts(parsed: pa.Table) -> dict[str, pa.ChunkedArray]:
    parts = {name: _or_null(parsed[name]) for name in (*PARTS, "standard_address")}
    return parts | {"granularity": pa.array(GRANULARITIES).take(parsed["granularity"])}


def parse_columns(parsed: pa.Table) -> pa.Table:
    columns = _shown_parts(parsed) | {"address_status": pa.array(STATUSES).take(parsed["status"])}
    return pa.table(columns).select(list(PARSE_COLUMNS))


def entity_rows(parsed: pa.Table, ids: np.ndarray, size: np.ndarray, weakest: np.ndarray) -> pa.Table:
    columns = _shown_parts(parsed) | {
        "entity_id": entity_ids(ids),
        "size": size,
        "canonical_address": _or_null(parsed["address"]),
        "weakest_score": pa.array(weakest, mask=size == 1),
    }
    return pa.table(columns, schema=ENTITIES)


def scored_pairs(scored: pa.Table, ids_a: np.ndarray, ids_b: np.ndarray, outcomes: np.ndarray) -> pa.Table:
    """The merges and near misses among scored pairs."""
    reasons = pa.array([None if outcome == Outcome.JOINED else outcome.name.lower() for outcome in Outcome])
    columns = [
        scored["address_a"],
        scored["address_b"],
        entity_ids(ids_a),
        entity_ids(ids_b),
        scored["score"],
        pa.array(RELATIONS).take(scored["relation"]),
        pa.array(RULE_NAMES).take(scored["rule"]),
        reasons.take(outcomes),
        pa.array(map(in_words_for_table, scored["parts"].to_pylist(), scored["name_spread"].to_pylist()), pa.string()),
    ]
    score, rule, relation = (scored[name].to_numpy() for name in ("score", "rule", "relation"))
    return pa.table(columns, schema=PAIRS).filter((score >= NEAR_MISS) | (rule != Rule.MODEL) | (relation == SAME))


def ruled_pairs(
    a: pa.Array, b: pa.Array, ids_a: np.ndarray, ids_b: np.ndarray, relation: pa.Array, by: str = "override"
) -> pa.Table:
    score = pc.equal(relation, "same").cast(pa.float64())
    nothing = pa.nulls(len(a), pa.string())
    verdict = [score, relation, pa.repeat(by, len(a)), nothing, nothing]
    return pa.table([a, b, entity_ids(ids_a), entity_ids(ids_b), *verdict], schema=PAIRS)


def equal_pairs(sides: pa.Table) -> pa.Table:
    """`sides` has the `address` and entity `id` of each pair's first side, and then of each second."""
    count = len(sides) // 2
    ids = sides["id"].to_numpy()[:count]
    a, b = sides["address"][:count], sides["address"][count:]
    return ruled_pairs(a, b, ids, ids, pa.repeat("same", count), RULE_NAMES[Rule.EQUAL])


def change_rows(changes: ledger.Changes) -> Iterator[pa.Table]:
    for start in range(0, len(changes.id), _ROWS_AT_ONCE):
        ids, change, other, has_other = (column[start : start + _ROWS_AT_ONCE] for column in changes)
        others = pc.if_else(has_other, entity_ids(other), None)
        yield pa.table([entity_ids(ids), pa.array(ledger.CHANGES).take(change), others], schema=CHANGES)


def alias_rows(book: ledger.Ledger) -> pa.Table:
    merged = book.merged_away
    return pa.table([entity_ids(book.id[merged]), entity_ids(book.id[book.current[merged]])], schema=ALIASES)


def links_schema(source: pa.Schema, ids: pa.DataType, prefix: str) -> pa.Schema:
    schema = with_added(source, dict(zip(LINK_COLUMNS, (ids, pa.float64(), pa.string()), strict=True)), prefix)
    if not pa.types.is_integer(ids):
        return schema
    # Untold, pandas reads integers beside nulls as floats, which hold 15 digits.
    name, nullable = prefix + LINK_COLUMNS[0], str(ids).replace("uint", "UInt").replace("int", "Int")
    column = {"name": name, "field_name": name, "pandas_type": str(ids), "numpy_type": nullable, "metadata": None}
    return _described(schema, columns=[*(schema.pandas_metadata or {}).get("columns", []), column])


def link_columns(ids: pa.Array, linked: np.ndarray, score: np.ndarray, relation: np.ndarray) -> pa.Table:
    """`ids` has a value for each `linked` row."""
    reference = ids.take(pa.array(linked.cumsum() - 1, mask=~linked))
    relations = pa.array(RELATIONS).take(pa.array(relation, mask=~linked))
    return pa.table([reference, pa.array(score, mask=~linked), relations], list(LINK_COLUMNS))
