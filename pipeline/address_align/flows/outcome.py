"""What run.json says of a run's rows and ids, and the checks on a night that would do harm."""

import sys
from typing import Any

from address_align.errors import InputError
from address_align.flows.job import Counts, Job
from address_align.inputs.source import Source
from address_align.parsing.schema import STATUSES
from address_align.stages.write import RECORD_COLUMNS
from address_align.store.schemas import added_to_records
from address_align.store.state import Previous

_RETIRED_WITHOUT_WARNING = 0.5


def row_facts(source: Source, row_counts: Counts, prefix: str) -> dict[str, Any]:
    return {
        "rows": source.rows,
        "statuses": {name: row_counts[f"status_{name}"] for name in STATUSES},
        "input_fingerprint": f"{row_counts['input_sum'] % 2**64:016x}",
        "added_columns": added_to_records(source.schema, prefix).names,
    }


def previous_facts(previous: Previous | None) -> dict[str, str] | None:
    return {"folder": str(previous.folder), "finished_at": previous.run["finished_at"]} if previous else None


def column_warnings(source: Source, prefix: str) -> list[str]:
    added = added_to_records(source.schema, prefix).names
    return [
        f"The input has its own {name}, which was kept. Pass --column-prefix align_ to get ours too."
        for name in RECORD_COLUMNS.names
        if name not in added
    ]


def override_warnings(read: int, in_input: int) -> list[str]:
    if in_input or not read:
        return []
    return [
        f"None of the {read:,} overrides has both its addresses in the input. "
        "Copy the addresses from the report or from `pairs`, where joined columns have a space between them."
    ]


def _retirement_warnings(job: Job, previous: Previous, retired: int) -> list[str]:
    ids = previous.run["entities"]
    share = retired / max(ids, 1)
    amount = f"{retired:,} of the {ids:,} ids of the previous result ({share:.0%})"
    advice = "Check that the input is whole. If it has only the new rows, pass --append."
    limit = job.settings.max_retired
    if limit is not None and share > limit:
        job.work.is_spent = True
        raise InputError(
            f"This run would retire {amount}, and --max-retired is {limit:g}. Nothing was changed. {advice} "
            "If those places are really gone, pass --max-retired 1."
        )
    return [f"This run retires {amount}. {advice}"] if share > _RETIRED_WITHOUT_WARNING else []


def _setting_warnings(job: Job, previous: Previous) -> list[str]:
    effect = "Many entities may merge or split; see `changes`."
    warnings = []
    level = previous.run["settings"]["level"]
    if level != job.settings.level:
        warnings.append(f"The previous result is at {level} level, and this run is not. {effect}")
    if previous.run["model_fingerprint"] != job.model.fingerprint:
        warnings.append(f"The previous result was made with another model. {effect}")
    return warnings


def check_night(job: Job, previous: Previous | None, changes: dict[str, int]) -> list[str]:
    """Refuse a run that retires more than --max-retired allows. Its warnings are also printed at once."""
    if previous is None:
        return []
    warnings = _retirement_warnings(job, previous, changes["retired"]) + _setting_warnings(job, previous)
    for warning in warnings:
        print(f"WARNING: {warning}", file=sys.stderr, flush=True)
    return warnings
