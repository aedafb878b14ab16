"""What run.json says of a run's rows and ids, and the checks on a night that would do harm."""

import sys
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.job import Counts, LargeJob
from address_align.errors import InputError
from address_align.inputs.columns import as_text, plain_type
from address_align.inputs.rows import Given
from address_align.inputs.source import Source
from address_align.location import Location, files_in
from address_align.parsing.schema import GRANULARITIES, STATUSES
from address_align.register.reading import Night
from address_align.report.tables import batches, dataset
from address_align.settings import Settings
from address_align.stages.write import NESTED_COLUMNS, RECORD_COLUMNS
from address_align.store.folder import SUGGESTED
from address_align.store.records import as_given
from address_align.store.schemas import added_to_records
from address_align.store.state import Previous

_RETIRED_WITHOUT_WARNING = 0.5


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
    return pa.schema({given.columns.id: kind} | {settings.column_prefix + name: pa.string() for name in added})


def _earlier_fit(previous: Previous, kind: pa.DataType) -> bool:
    return all(_all_fit(as_given(previous, batch), kind) for batch in range(len(previous.state.batches)))


def count_values(
    result: Location, table: str, column: str, names: tuple[str, ...], only: pc.Expression | None = None
) -> dict[str, int]:
    found = Counter[str]()
    for some in batches(result, table, [column], only):
        found.update({each["values"]: each["counts"] for each in pc.value_counts(some[column]).to_pylist()})
    return {name: found[name] for name in names}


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


def run_facts(
    job: LargeJob,
    night: Night,
    previous: Previous | None,
    result: Location,
    records: Counts,
    pairs: Counts,
    warnings: list[str],
) -> dict[str, Any]:
    source = night.given.source
    prefix = job.settings.column_prefix
    entities = entity_facts(result)
    warnings = [*warnings, *_column_warnings(source, prefix)]
    if previous and job.settings.append:
        repeated = previous.run.get("all_rows", previous.run["rows"]) + source.rows - entities["all_rows"]
        warnings += _append_warnings(min(repeated, source.rows), pairs["overrides_not_met"])
    else:
        warnings += _override_warnings(len(night.rulings), pairs["overrides_in_input"])
    return {
        "rows": source.rows,
        "statuses": {name: records[name] for name in STATUSES},
        "deleted_rows": source.rows - sum(records[name] for name in STATUSES),
        "input_fingerprint": f"{records['input_sum'] % 2**64:016x}",
        "added_columns": added_to_records(source.schema, prefix, job.settings.nested).names,
        **entities,
        "warnings": warnings,
        "overrides": {"read": len(night.rulings), "in_input": pairs["overrides_in_input"]},
        "previous": previous and {"folder": str(previous.folder), "finished_at": previous.run["finished_at"]},
    }


def _column_warnings(source: Source, prefix: str) -> list[str]:
    added = added_to_records(source.schema, prefix).names
    return [
        f"The input has its own {name}, which was kept. Pass --column-prefix align_ to get ours too."
        for name in RECORD_COLUMNS.names
        if name not in added
    ]


def _override_warnings(read: int, in_input: int) -> list[str]:
    if in_input or not read:
        return []
    return [
        f"None of the {read:,} overrides has both its addresses in the input. "
        "Copy the addresses from the report or from `pairs`, where joined columns have a space between them."
    ]


def _append_warnings(repeated_rows: int, overrides_not_met: int) -> list[str]:
    warnings = []
    if repeated_rows > 0:
        warnings.append(f"{repeated_rows:,} of the rows were in the result before, and are counted once.")
    if overrides_not_met:
        warnings.append(
            f"{overrides_not_met:,} overrides part addresses of one stored entity. An append splits nothing, "
            "so they take effect in the next upsert or run on the whole table."
        )
    return warnings


def _retirement_warnings(job: LargeJob, previous: Previous, retired: int) -> list[str]:
    ids = previous.run["entities"]
    share = retired / max(ids, 1)
    amount = f"{retired:,} of the {ids:,} ids of the previous result ({share:.0%})"
    advice = "Check that the input is whole. If it has only the new rows, pass --append."
    if job.settings.upsert:
        advice = "Check the input's addresses and its --deleted-column."
    limit = job.settings.max_retired
    if limit is not None and share > limit:
        job.work.is_spent = True
        raise InputError(
            f"This run would retire {amount}, and --max-retired is {limit:g}. Nothing was changed. {advice} "
            "If those places are really gone, pass --max-retired 1."
        )
    return [f"This run retires {amount}. {advice}"] if share > _RETIRED_WITHOUT_WARNING else []


def _setting_warnings(job: LargeJob, previous: Previous) -> list[str]:
    effect = "Many entities may merge or split; see `changes`."
    warnings = []
    level = previous.run["settings"]["level"]
    if level != job.settings.level:
        warnings.append(f"The previous result is at {level} level, and this run is not. {effect}")
    if previous.run["settings"].get("nested") and not job.settings.nested:
        warnings.append("The previous result is nested, and this run is not. Pass --nested for buildings and sites.")
    if previous.run["model_fingerprint"] != job.model.fingerprint:
        warnings.append(f"The previous result was made with another model. {effect}")
    return warnings


def check_night(job: LargeJob, previous: Previous | None, changes: dict[str, int]) -> list[str]:
    """Refuse a run that retires more than --max-retired allows. Its warnings are also printed at once."""
    if previous is None:
        return []
    warnings = _retirement_warnings(job, previous, changes["retired"]) + _setting_warnings(job, previous)
    for warning in warnings:
        print(f"WARNING: {warning}", file=sys.stderr, flush=True)
    return warnings
