"""`align run`: a whole table, an append or an upsert."""

from functools import partial
from typing import Any

from address_align.commands.folders import Work, build_result, output_of
from address_align.commands.several_inputs import combined, named_inputs
from address_align.commands.sources import NO_TABLES, Tables, load_model, open_source
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns, ColumnCheck, plain_name
from address_align.inputs.extras import ExtraColumns, single_valued
from address_align.inputs.labels import NO_RULINGS, read_rulings
from address_align.inputs.rows import Given
from address_align.inputs.source import Source
from address_align.location import Location
from address_align.matching.model import Model
from address_align.register.bulk import match_all
from address_align.register.outcome import assignments_schema
from address_align.register.reading import Night
from address_align.register.stored import is_up_to_date
from address_align.register.update import update
from address_align.report.tables import dataset
from address_align.settings import Settings, load_settings
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.write import NESTED_COLUMNS
from address_align.store.records import find_batch
from address_align.store.schemas import FIRST_RECORD_COLUMNS
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import Batch, Previous

# When updates have changed more rows than either of these, all rows are matched again.
MOST_CHANGED_SHARE = 0.1  # Term counts move in coarse steps, so less growth changes few of them.
MOST_CHANGED_ROWS = 300_000  # An update holds them in one process.


def _given(source: Source, settings: Settings) -> Given:
    if settings.upsert and not settings.id_column:
        raise InputError("--upsert finds each row by its id. Name that column with --id-column.")
    added = FIRST_RECORD_COLUMNS + (NESTED_COLUMNS.names if settings.nested else [])
    columns = AddressColumns.find(source.schema, source.rows, settings, added)
    columns = columns.with_source(source.schema, source.rows, settings.source_column)
    extras = ExtraColumns.find(source.schema, source.rows, settings)
    check = ColumnCheck(source.schema, source.rows)
    deleted = settings.deleted_column and single_valued(check, settings.deleted_column, "--deleted-column")
    check.finish()
    return Given(source, columns, extras, deleted)


def _what_must_stay(settings: Settings) -> dict[str, object]:
    extras = ExtraColumns.as_named(settings)
    return {
        "--level": settings.level,
        "--id-column": bool(settings.id_column),
        "--name-column": bool(extras.name),
        "--longitude-column": bool(extras.point),
        "--within-column": list(map(plain_name, extras.within)),
    }


def _check_update(previous: Previous, settings: Settings, model: Model) -> None:
    """The new rows must be counted and compared as the stored ones were."""
    mend = (
        f"and an {str(settings.update_flag).removeprefix('--')} must do the same. "
        f"To change that, run on the whole table without {settings.update_flag}."
    )
    if previous.state.synonyms and not model.synonyms:
        raise InputError(f"{previous.folder} was made with --synonyms, {mend}")
    before = load_settings(**previous.run["settings"])
    if before.nested and not settings.nested:
        raise InputError(f"{previous.folder} was made with --nested, {mend}")
    if bool(before.source_column) != bool(settings.source_column):
        raise InputError(
            f"{previous.folder} was made with {'several sources' if before.source_column else 'one input'}, {mend}"
        )
    for flag, value in _what_must_stay(settings).items():
        if value != _what_must_stay(before)[flag]:
            given = getattr(before, flag.removeprefix("--").replace("-", "_"))
            named = ", ".join(given) if isinstance(given, list) else given
            then = f"with {flag} {named}" if given else f"without {flag}"
            raise InputError(f"{previous.folder} was made {then}, {mend}")


def _index_serves(night: Night, previous: Previous, settings: Settings, model: Model) -> bool:
    """Whether an update can leave the rest of the register alone."""
    if not is_up_to_date(previous, model, settings):
        return False
    rows = night.given.source.rows
    changed = previous.state.changed_rows + rows
    # One row is matched as a lookup has said, also with a small register.
    is_small = changed <= MOST_CHANGED_ROWS and (rows <= 1 or changed <= MOST_CHANGED_SHARE * previous.run["all_rows"])
    brings_forgotten_rows = any(batch.forgotten for batch in previous.state.batches[night.batch : night.batch + 1])
    assignments = assignments_schema(night.given, settings, previous)
    has_other_ids = assignments and assignments != dataset(previous.folder, "assignments").schema
    return is_small and not brings_forgotten_rows and not has_other_ids


def run_dedupe(data: Any, settings: Settings, tables: Tables = NO_TABLES) -> Location:
    """Returns the result folder."""
    if (inputs := named_inputs(data, settings)) is None:
        source = open_source(data, settings)
    else:
        source, settings = combined(inputs, settings)
        data = next(iter(inputs.values()))
    given = _given(source, settings)
    output = output_of(data, settings)
    columns = given.as_settings(settings.column_prefix) | {"nested": settings.nested}
    model = load_model(settings, tables)
    ruled = settings.overrides if tables.overrides is None else tables.overrides
    rulings = NO_RULINGS
    if ruled is not None:
        rulings = read_rulings(open_source(ruled, Settings()), bool(given.extras.name), settings.level)
    for level in settings.levels:  # Contradictions are found before any work.
        Overrides.of(rulings, model.parser, level, where=settings.overrides or "")

    def choose(may_use_index: bool) -> Work:
        previous = Previous.find(output, settings)
        if not (previous and settings.update_flag):
            whole = Night(given, rulings, 0, [Batch(given.source.rows, None, columns)])
            return Work(lambda job, fresh: match_all(job, whole, previous, fresh))
        _check_update(previous, settings, model)
        night = Night(given, rulings, *find_batch(given.source, previous, columns))
        if may_use_index and _index_serves(night, previous, settings, model):
            return Work(lambda job, fresh: update(job, night, previous, fresh))
        stored_rows = previous.run.get("all_rows", previous.run["rows"])
        return Work(lambda job, fresh: match_all(job, night, previous, fresh), stored_rows)

    try:
        build_result("run", output, settings, model, [given], partial(choose, may_use_index=True))
    except DamagedFile:  # Matching all rows makes that file again, or else says that it cannot.
        build_result("run", output, settings, model, [given], partial(choose, may_use_index=False))
    return output
