"""What run.json says of a run's rows and ids."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.job import Counts, LargeJob
from address_align.errors import Notice
from address_align.inputs.columns import as_text, plain_type
from address_align.inputs.rows import Given
from address_align.location import Location, files_in
from address_align.parsing.issues import ISSUE_NAMES
from address_align.parsing.schema import GRANULARITIES, STATUSES
from address_align.register.checks import (
    append_warnings,
    column_warnings,
    input_warnings,
    override_warnings,
    source_warnings,
)
from address_align.register.reading import Night
from address_align.report.tables import batches, dataset
from address_align.settings import Settings
from address_align.stages.write import NESTED_COLUMNS
from address_align.store.folder import SUGGESTED
from address_align.store.records import as_given
from address_align.store.schemas import added_to_records
from address_align.store.state import Previous


def _all_fit(given: Given, kind: pa.DataType) -> bool:
    """Whether that type holds each of its ids unchanged. 007 is no integer."""
    for chunk in given.source.chunks:
        for table in chunk.read([str(given.columns.id)]):
            try:
                if not as_text(as_text(table[0]).cast(kind)).equals(as_text(table[0])):
                    return False
            except pa.ArrowException:
                return False
    return True


def assignments_schema(given: Given, settings: Settings, previous: Previous | None) -> pa.Schema | None:
    """An update keeps the type that the ids had, unless it brings one that only text can hold."""
    if given.columns.id is None:
        return None
    kind = plain_type(given.source.schema.field(given.columns.id).type)
    if previous and settings.update_flag:
        stored = dataset(previous.folder, "assignments" if previous.state.tables else "records").schema
        kind = plain_type(stored.field(previous.run["settings"]["id_column"]).type)
        is_alike = previous.state.tables or len(previous.state.batches) == 1
        kind = kind if (is_alike or _earlier_fit(previous, kind)) and _all_fit(given, kind) else pa.string()
    kind = pa.string() if pa.types.is_null(kind) or pa.types.is_floating(kind) else kind  # as in a table without rows
    added = ["entity_id", *(NESTED_COLUMNS.names if settings.nested else [])]
    names = [*(settings.column_prefix + name for name in added), *filter(None, [given.columns.source])]
    return pa.schema({given.columns.id: kind} | dict.fromkeys(names, pa.string()))


def _earlier_fit(previous: Previous, kind: pa.DataType) -> bool:
    return all(_all_fit(as_given(previous, batch), kind) for batch in range(len(previous.state.batches)))


def distinct_values(result: Location, table: str, column: str, only: pc.Expression | None = None) -> Counter[str]:
    """With how often each occurs. Nulls are left out."""
    found = Counter[str]()
    for some in batches(result, table, [column], only):
        counts = pc.value_counts(as_text(some[column]).drop_null())
        found.update({each["values"]: each["counts"] for each in counts.to_pylist()})
    return found


def count_values(
    result: Location, table: str, column: str, names: tuple[str, ...], only: pc.Expression | None = None
) -> dict[str, int]:
    found = distinct_values(result, table, column, only)
    return {name: found[name] for name in names}


def count_issues(result: Location, column: str) -> dict[str, int]:
    found = distinct_values(result, "records", column)
    return {name: sum(count for issues, count in found.items() if name in issues.split()) for name in ISSUE_NAMES}


def entity_facts(result: Location) -> dict[str, Any]:
    """What run.json says of the tables about all entities, which are written by now."""
    sizes = [(pc.sum(some[0]).as_py(), pc.max(some[0]).as_py()) for some in batches(result, "entities", ["size"])]
    granularities = count_values(result, "entities", "granularity", GRANULARITIES)
    return {
        "all_rows": sum(total or 0 for total, _ in sizes),
        "entities": sum(granularities.values()),
        "largest_entity": max((largest or 0 for _, largest in sizes), default=0),
        "granularities": granularities,
        **{name: dataset(result, name).count_rows() for name in ("buildings", "sites") if files_in(result / name)},
        SUGGESTED: dataset(result, SUGGESTED).count_rows(),
    }


def lineage(previous: Previous | None, facts: dict[str, Any]) -> str:
    """One name for the results of one table. A run that retires most ids is of another table."""
    if previous is None or facts["changes"]["retired"] > previous.run["entities"] / 2:
        return facts["input_fingerprint"]
    return previous.run.get("lineage", previous.run["input_fingerprint"])


def run_facts(
    job: LargeJob,
    night: Night,
    previous: Previous | None,
    result: Location,
    records: Counts,
    pairs: Counts,
    warnings: list[Notice],
) -> dict[str, Any]:
    source = night.given.source
    prefix = job.settings.column_prefix
    entities = entity_facts(result)
    statuses = {name: records[name] for name in STATUSES}
    warnings = [*warnings, *column_warnings(source, prefix), *input_warnings(source.rows, statuses, previous)]
    if previous and job.settings.append:
        repeated = previous.run.get("all_rows", previous.run["rows"]) + source.rows - entities["all_rows"]
        warnings += append_warnings(min(repeated, source.rows), pairs["overrides_not_met"])
    else:
        warnings += override_warnings(len(night.rulings), pairs["overrides_in_input"])
    is_update = bool(job.settings.update_flag)
    column = job.settings.source_column
    before = set(previous.run.get("sources", []) if previous else [])
    tonight = set(distinct_values(result, "records", column) if column else [])
    warnings += source_warnings(tonight, before, is_update)
    sources = {"sources": sorted(tonight | before if is_update else tonight)} if column else {}
    return {
        "rows": source.rows,
        **sources,
        "statuses": statuses,
        "issues": {name: records[name] for name in ISSUE_NAMES},
        "deleted_rows": source.rows - sum(records[name] for name in STATUSES),
        "input_fingerprint": f"{records['input_sum'] % 2**64:016x}",
        "added_columns": added_to_records(source.schema, prefix, job.settings.nested).names,
        **entities,
        "warnings": warnings,
        "overrides": {"read": len(night.rulings), "in_input": pairs["overrides_in_input"]},
        "previous": previous and {"folder": str(previous.folder), "finished_at": previous.run["finished_at"]},
    }
