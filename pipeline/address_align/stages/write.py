"""The rows of a result's tables, as users see them. docs/reference.md describes their columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.parsing.issues import ISSUE_NAMES, Issue, in_words
from address_align.parsing.schema import GRANULARITIES, PARTS, STATUSES
from address_align.stages.ids.changes import CHANGES
from address_align.stages.ids.ledger import is_merged_away
from address_align.stages.relational import is_in, with_columns
from address_align.stages.stage import COUNTS, counts, stage
from address_align.strings import Column, whole


def _texts(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.string())


RECORD_COLUMNS = pa.schema(
    {
        "entity_id": pa.string(),
        "entity_size": pa.int64(),
        "is_canonical": pa.bool_(),
        **_texts("address_status", "address_granularity", "address_issues"),
    }
)
NESTED_COLUMNS = pa.schema(_texts("building_id", "site_id"))  # Only a nested run's tables have them.
ENTITY_ROWS = pa.schema(
    {
        "entity_id": pa.string(),
        "size": pa.int64(),
        **_texts("canonical_address", *PARTS, "granularity"),
        "weakest_score": pa.float64(),
        "standard_address": pa.string(),
        **_texts("canonical_name", "inferred"),
        "longitude": pa.float64(),
        "latitude": pa.float64(),
        **_texts(*NESTED_COLUMNS.names, "sources"),
    }
)
CHANGE_ROWS = pa.schema(_texts("entity_id", "change", "other_entity_id"))
ALIAS_ROWS = pa.schema(_texts("entity_id", "current_entity_id"))
PARSE_COLUMNS = pa.schema(_texts(*PARTS, "granularity", "address_status", "standard_address", "address_issues"))

ASSIGNMENTS = pa.schema({"row_id": pa.large_string(), **_texts("entity_id", *NESTED_COLUMNS.names, "source")})
DELETED = "deleted"  # the `address_status` of a row that an upsert removes

_LETTERS = {"id": "E", "building_id": "B", "site_id": "S"}
_RECORDED = ["row", "row_key", "text_hash", *_LETTERS, "entity_size", "is_canonical", "status", "granularity", "issues"]


def entity_ids(ids: Column, column: str = "id") -> pa.Array:
    """A letter for the level, and 16 hexadecimal digits. The letter keeps a spreadsheet from reading a number."""
    digits = np.asarray(ids.fill_null(0)).astype(">i8").tobytes().hex().encode()
    letters = np.full((len(ids), 17), ord(_LETTERS[column]), np.uint8)
    letters[:, 1:] = np.frombuffer(digits, np.uint8).reshape(-1, 16)
    texts = pa.Array.from_buffers(pa.binary(17), len(ids), [None, pa.py_buffer(letters)]).cast(pa.string())
    return pc.if_else(ids.is_valid(), texts, None)


def id_numbers(ids: Column) -> pa.Array:
    """The reverse of `entity_ids`, for ids that are not null."""
    digits = "".join(pc.utf8_slice_codeunits(ids, 1).to_pylist())
    return pa.array(np.frombuffer(bytes.fromhex(digits), ">i8").astype(np.int64))


def ids_in_words(rows: pa.Table) -> dict[str, pa.Array]:
    """The `entity_id` and the NESTED_COLUMNS of some ROW_IDS."""
    return {
        "entity_id": entity_ids(rows["id"]),
        **{name: entity_ids(rows[name], name) for name in NESTED_COLUMNS.names},
    }


def shown_address(texts: pa.Table) -> pa.ChunkedArray:
    """A building's or a site's address names nobody's flat."""
    return pc.if_else(texts["is_cut"], texts["standard_address"], texts["address"])


def or_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(text, ""), None, text)


def shown_parts(parsed: pa.Table) -> pa.Table:
    """With the PARSE_COLUMNS: a missing part is null, and codes become words."""
    return with_columns(
        parsed,
        **{name: or_null(parsed[name]) for name in (*PARTS, "standard_address")},
        granularity=pa.array(GRANULARITIES).take(parsed["granularity"]),
        address_status=pa.array(STATUSES).take(parsed["status"]),
        address_issues=in_words(parsed["issues"]),
    )


@stage(reads=[_RECORDED, ["row"], ["text_hash"]], writes=[pa.unify_schemas([RECORD_COLUMNS, NESTED_COLUMNS]), COUNTS])
def records(counted: pa.Table, given: pa.Table, roomless: pa.Table) -> tuple[pa.Table, ...]:
    """By chunk. The columns to add to the rows that were `given`, in their order."""
    lacks_room = is_in(counted["text_hash"], roomless["text_hash"])
    issues = counted["issues"].to_numpy() | (lacks_room * Issue.NO_ROOM.value)
    counted = with_columns(counted, issues=issues)
    rows = counted.take(pc.index_in(given["row"], value_set=whole(counted["row"])))
    added = {
        **ids_in_words(rows),
        "entity_size": rows["entity_size"].fill_null(0),
        "is_canonical": rows["is_canonical"].fill_null(False),
        "address_status": pa.array(STATUSES).take(rows["status"]).fill_null(DELETED),
        "address_granularity": pa.array(GRANULARITIES).take(rows["granularity"]),
        "address_issues": in_words(rows["issues"]),
    }
    by_issue = {name: np.count_nonzero(issues & issue.value) for name, issue in ISSUE_NAMES.items()}
    by_status = {name: (counted["status"].to_numpy() == code).sum() for code, name in enumerate(STATUSES)}
    # For the input's fingerprint, which the order of rows does not change.
    input_sum = mix(counted["row_key"].to_numpy(), counted["text_hash"].to_numpy()).sum()
    return pa.table(added), counts(input_sum=input_sum, **by_status, **by_issue)


@stage(reads=[["row_id", "source", *_LETTERS]], writes=[ASSIGNMENTS])
def assignments(rows: pa.Table) -> pa.Table:
    rows = rows.filter(rows["row_id"].is_valid())
    return with_columns(rows, **ids_in_words(rows))


@stage(reads=[CHANGES, ["id", "current_id"]], writes=[CHANGE_ROWS, ALIAS_ROWS])
def changes_and_aliases(changes: pa.Table, ids: pa.Table, *, id_column: str) -> tuple[pa.Table, ...]:
    changed = [entity_ids(changes["id"], id_column), changes["change"], entity_ids(changes["other_id"], id_column)]
    merged = ids.filter(is_merged_away(ids))
    aliases = [entity_ids(merged[name], id_column) for name in ("id", "current_id")]
    return pa.table(changed, schema=CHANGE_ROWS), pa.table(aliases, schema=ALIAS_ROWS)
