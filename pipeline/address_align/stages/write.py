"""The rows of a result's tables, as users see them. docs/reference.md describes their columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.schema import GRANULARITIES, PARTS, STATUSES
from address_align.stages.ids.carry import ROW_IDS
from address_align.stages.ids.changes import CHANGES
from address_align.stages.ids.ledger import is_merged_away
from address_align.stages.parse import TEXTS
from address_align.stages.relational import distinct_rows, join, with_columns
from address_align.stages.stage import HASH, extended, part_of, stage
from address_align.strings import Column


def _texts(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.string())


RECORD_COLUMNS = pa.schema(
    {
        "entity_id": pa.string(),
        "entity_size": pa.int64(),
        "is_canonical": pa.bool_(),
        **_texts("address_status", "address_granularity"),
    }
)
ENTITY_ROWS = pa.schema(
    {
        "entity_id": pa.string(),
        "size": pa.int64(),
        **_texts("canonical_address", *PARTS, "granularity"),
        "weakest_score": pa.float64(),
        "standard_address": pa.string(),
        "canonical_name": pa.string(),
    }
)
CHANGE_ROWS = pa.schema(_texts("entity_id", "change", "other_entity_id"))
ALIAS_ROWS = pa.schema(_texts("entity_id", "current_entity_id"))
PARSE_COLUMNS = pa.schema(_texts(*PARTS, "granularity", "address_status", "standard_address"))

SHOWN = part_of(TEXTS, ["text_hash", "address", "row_name", *PARTS, "standard_address", "granularity", "status"])
SHOWN_IN_CHUNKS = extended(SHOWN, chunk=pa.int32())
SHOWN_ROWS = extended(SHOWN_IN_CHUNKS, mark=HASH, row_key=HASH)
_ROW_IDS = [name for name in ROW_IDS.names if name != "place_hash"]


def entity_ids(ids: Column) -> pa.Array:
    """E and 16 hexadecimal digits. The letter keeps a spreadsheet from reading one as a number."""
    digits = np.asarray(ids.fill_null(0)).astype(">i8").tobytes().hex().encode()
    letters = np.full((len(ids), 17), ord("E"), np.uint8)
    letters[:, 1:] = np.frombuffer(digits, np.uint8).reshape(-1, 16)
    texts = pa.Array.from_buffers(pa.binary(17), len(ids), [None, pa.py_buffer(letters)]).cast(pa.string())
    return pc.if_else(ids.is_valid(), texts, None)


def id_numbers(ids: Column) -> pa.Array:
    """The reverse of `entity_ids`, for ids that are not null."""
    digits = "".join(pc.utf8_slice_codeunits(ids, 1).to_pylist())
    return pa.array(np.frombuffer(bytes.fromhex(digits), ">i8").astype(np.int64))


def or_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(text, ""), None, text)


def shown_parts(parsed: pa.Table) -> pa.Table:
    """With the PARSE_COLUMNS: a missing part is null, and codes become words."""
    return with_columns(
        parsed,
        **{name: or_null(parsed[name]) for name in (*PARTS, "standard_address")},
        granularity=pa.array(GRANULARITIES).take(parsed["granularity"]),
        address_status=pa.array(STATUSES).take(parsed["status"]),
    )


@stage(reads=[["text_hash", "chunk"], SHOWN], writes=[SHOWN_IN_CHUNKS])
def shown_in_chunks(occurrences: pa.Table, texts: pa.Table) -> pa.Table:
    """By text. The parts of each text, for each chunk that has it."""
    return join(distinct_rows(occurrences, ["text_hash", "chunk"]), texts, "text_hash")


@stage(reads=[_ROW_IDS, SHOWN_IN_CHUNKS, ["row_key", "mark", "text_hash"]], writes=[RECORD_COLUMNS, ENTITY_ROWS])
def records_and_entities(row_ids: pa.Table, texts: pa.Table, rows: pa.Table) -> tuple[pa.Table, ...]:
    """By chunk. The columns to add to its rows, in their order, and the entities whose canonical row is among them."""
    rows = shown_parts(join(join(rows, row_ids, "mark"), texts, "text_hash"))
    records = with_columns(
        rows,
        entity_id=entity_ids(rows["id"]),
        is_canonical=pc.equal(rows["row_key"], rows["canonical_row_key"]),
        address_granularity=rows["granularity"],
    )
    canonical = records.filter(records["is_canonical"])
    entities = with_columns(
        canonical,
        size=canonical["entity_size"],
        canonical_address=or_null(canonical["address"]),
        canonical_name=or_null(canonical["row_name"]),
        weakest_score=pc.if_else(pc.equal(canonical["entity_size"], 1), None, canonical["weakest_score"]),
    )
    return records, entities


@stage(reads=[_ROW_IDS, SHOWN_ROWS], writes=[ENTITY_ROWS])
def entities_of_rows(row_ids: pa.Table, rows: pa.Table) -> pa.Table:
    """By mark. The entities whose canonical row is among these rows, for which no records are written."""
    return records_and_entities(row_ids, rows, rows)[1]


@stage(reads=[CHANGES, ["id", "family"]], writes=[CHANGE_ROWS, ALIAS_ROWS])
def changes_and_aliases(changes: pa.Table, ids: pa.Table) -> tuple[pa.Table, ...]:
    changes = with_columns(
        changes, entity_id=entity_ids(changes["id"]), other_entity_id=entity_ids(changes["other_id"])
    )
    merged = ids.filter(is_merged_away(ids))
    return changes, pa.table([entity_ids(merged["id"]), entity_ids(merged["family"])], schema=ALIAS_ROWS)
