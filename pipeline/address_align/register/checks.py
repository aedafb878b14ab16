"""What a run warns of, and the night that it refuses because it would do harm."""

import sys

from address_align.engine.job import LargeJob
from address_align.errors import InputError, Notice
from address_align.inputs.source import Source
from address_align.stages.write import RECORD_COLUMNS
from address_align.store.schemas import added_to_records
from address_align.store.state import Previous

_RETIRED_WITHOUT_WARNING = 0.5
_JUMP = 0.1  # of the rows
_FEWEST_IN_A_JUMP = 10  # rows


def column_warnings(source: Source, prefix: str) -> list[Notice]:
    added = added_to_records(source.schema, prefix).names
    mend = "Pass --column-prefix align_ to get ours too."
    kept = [name for name in RECORD_COLUMNS.names if name not in added]
    return [Notice("own_column", f"The input has its own {name}, which was kept. {mend}") for name in kept]


def _unmatched_share(statuses: dict[str, int]) -> float:
    rows = sum(statuses.values())
    return (rows - statuses["ok"]) / max(rows, 1)


def input_warnings(rows: int, statuses: dict[str, int], previous: Previous | None) -> list[Notice]:
    if not rows:
        return [Notice("empty_input", "The input has no rows. Check the job that writes it.")]
    if previous is None or not any(previous.run["statuses"].values()):
        return []
    now, before = _unmatched_share(statuses), _unmatched_share(previous.run["statuses"])
    if now - before < _JUMP or (now - before) * sum(statuses.values()) < _FEWEST_IN_A_JUMP:
        return []
    text = (
        f"{now:.0%} of the rows are vague, empty or too long, against {before:.0%} in the previous run. "
        "Check that the address columns are still filled as they were."
    )
    return [Notice("unmatched_jump", text)]


def source_warnings(tonight: set[str], before: set[str], is_update: bool) -> list[Notice]:
    """An update need not bring every source, and a whole table may bring a new one."""
    had = f"The result had the sources {', '.join(sorted(before))}"
    renamed = "If a file was just renamed, give it a lasting name in the config."
    if is_update and before and (new := sorted(tonight - before)):
        text = f"{had}, and now also has {', '.join(new)}. A row replaces only one of its own source. {renamed}"
        return [Notice("new_source", text)]
    if not is_update and (missing := sorted(before - tonight)):
        text = f"{had}, and now lacks {', '.join(missing)}. To change only some sources, pass --upsert. {renamed}"
        return [Notice("missing_source", text)]
    return []


def override_warnings(read: int, in_input: int) -> list[Notice]:
    if in_input or not read:
        return []
    text = (
        f"None of the {read:,} overrides has both its addresses in the input. "
        "Copy the addresses from the report or from `pairs`, where joined columns have a space between them."
    )
    return [Notice("overrides_unused", text)]


def append_warnings(repeated_rows: int, overrides_not_met: int) -> list[Notice]:
    warnings = []
    if repeated_rows > 0:
        text = f"{repeated_rows:,} of the rows were in the result before, and are counted once."
        warnings.append(Notice("repeated_rows", text))
    if overrides_not_met:
        text = (
            f"{overrides_not_met:,} overrides part addresses of one stored entity. An append splits nothing, "
            "so they take effect in the next upsert or run on the whole table."
        )
        warnings.append(Notice("overrides_waiting", text))
    return warnings


def _retirement_warnings(job: LargeJob, previous: Previous, retired: int) -> list[Notice]:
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
    warning = Notice("many_retired", f"This run retires {amount}. {advice}")
    return [warning] if share > _RETIRED_WITHOUT_WARNING else []


def _setting_warnings(job: LargeJob, previous: Previous) -> list[Notice]:
    effect = "Many entities may merge or split; see `changes`."
    warnings = []
    level = previous.run["settings"]["level"]
    if level != job.settings.level:
        warnings.append(
            Notice("other_level", f"The previous result is at {level} level, and this run is not. {effect}")
        )
    if previous.run["settings"].get("nested") and not job.settings.nested:
        text = "The previous result is nested, and this run is not. Pass --nested for buildings and sites."
        warnings.append(Notice("not_nested", text))
    if previous.run["model_fingerprint"] != job.model.fingerprint:
        warnings.append(Notice("other_model", f"The previous result was made with another model. {effect}"))
    return warnings


def check_night(job: LargeJob, previous: Previous | None, changes: dict[str, int]) -> list[Notice]:
    """Refuse a run that retires more than --max-retired allows. Its warnings are also printed at once."""
    if previous is None:
        return []
    warnings = _retirement_warnings(job, previous, changes["retired"]) + _setting_warnings(job, previous)
    for warning in warnings:
        print(f"WARNING: {warning.text}", file=sys.stderr, flush=True)
    return warnings
