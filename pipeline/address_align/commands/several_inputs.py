"""Several inputs as one table, in which a column names each row's source.

Where the inputs hold a thing such as the address in different columns, the table also gets one column for it. All
later steps, and later nights, then read it as any other table.
"""

from collections.abc import Mapping
from functools import partial
from operator import itemgetter
from pathlib import Path, PurePosixPath
from typing import Any

from address_align.commands.folders import output_of
from address_align.commands.sources import is_path, open_source
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns, ColumnCheck, plain_name
from address_align.inputs.source import Source
from address_align.inputs.stacking import Made, repeated, stacked
from address_align.location import Location
from address_align.settings import Settings, SourceSettings
from address_align.store.folder import read_run

# For each setting that names a column: the column that is added if the inputs differ in it.
_ADDED = {
    "id_column": "source_id",
    "name_column": "source_name",
    "longitude_column": "source_longitude",
    "latitude_column": "source_latitude",
}


def _names_of(inputs: list[Any], settings: Settings) -> list[str]:
    """Its name in the config, or else its file's name, or else its position."""
    configured = {own.input: name for name, own in settings.sources.items() if own.input}
    paths = [str(data) if isinstance(data, str | Path) else None for data in inputs]
    if repeated_paths := [path for path in paths if path and paths.count(path) > 1]:
        raise InputError(f"The input {repeated_paths[0]} was given twice. Give it once.")
    names = [configured.get(path) or PurePosixPath(path).name if path else None for path in paths]
    if any(name and names.count(name) > 1 for name in names):
        names = paths
    return [name or str(number) for number, name in enumerate(names, 1)]


def _updated_run(inputs: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """run.json of the result that an update is for. Empty if there is none."""
    if not settings.update_flag:
        return {}
    first = next(iter(inputs.values()), None)
    return read_run(Location.of(settings.previous) if settings.previous else output_of(first, settings)) or {}


def _refuse_renamed_files(inputs: dict[str, Any], before: list[str], settings: Settings) -> None:
    """If an unknown file comes and a known source does not, it may be that source. Its rows would count twice."""
    unknown = [name for name in inputs if name not in before and name not in settings.sources]
    unknown_files = [name for name in unknown if isinstance(inputs[name], str | Path)]
    if unknown_files and set(before) - set(inputs):
        raise InputError(
            f"The previous result has the sources {', '.join(before)}, and {unknown_files[0]} is none of them. "
            "Say which it is: in the config, set its path as `input` under [sources.NAME]."
        )


def named_inputs(data: Any, settings: Settings) -> dict[str, Any] | None:
    """Each input by the name of its source. None for an input that is no one of several."""
    if isinstance(data, Mapping):
        return {str(name): own for name, own in data.items()}
    if data is None and settings.sources:
        return {name: own.input or name for name, own in settings.sources.items()}
    is_list = isinstance(data, list | tuple)
    if not is_list and (not isinstance(data, str | Path) or settings.source_column):
        return None
    tables = list(data) if is_list else [data]
    inputs = dict(zip(_names_of(tables, settings), tables, strict=True))
    before = _updated_run(inputs, settings).get("sources", [])
    _refuse_renamed_files(inputs, before, settings)
    return inputs if is_list or before or inputs.keys() & settings.sources.keys() else None


def are_inputs(items: Any) -> bool:
    """Whether a list holds tables or their paths, and not addresses."""
    return len(items) > 0 and all(hasattr(item, "columns") or is_path(item) for item in items)


def _opened(name: str, data: Any, settings: Settings) -> tuple[Source, AddressColumns, dict[str, str | None]]:
    """With its columns as it spells them. It may lack names and points, which the others have."""
    own = settings.sources.get(name, SourceSettings()).model_dump(exclude_defaults=True, exclude={"input"})
    settings = settings.model_copy(update=own)
    source = open_source(data, settings)
    try:
        columns = AddressColumns.find(source.schema, source.rows, settings, added=[])
        source.require(columns.address[-1], columns.id)
        check = ColumnCheck(source.schema, source.rows)
        found = {}
        for key in _ADDED:
            wanted = getattr(settings, key)
            is_there = wanted and (key in own or check.named({plain_name(wanted)}))
            found[key] = check.present(wanted, key) if is_there else None
        for wanted in settings.within_column:
            check.present(wanted, "--within-column")
        check.finish()
    except InputError as error:
        advice = f'Its own columns are named under [sources."{name}"] in the config.'
        raise InputError(f"In {name}: {error} {advice}") from None
    return source, columns, found


def combined(inputs: dict[str, Any], settings: Settings) -> tuple[Source, Settings]:
    """The one table, and the settings that name its columns."""
    if not inputs:
        raise InputError("No input was given. Pass at least one table.")
    names = ["_".join(name.split()) for name in inputs]  # `entities.sources` has spaces between them.
    sources, columns, others = zip(*(_opened(name, data, settings) for name, data in inputs.items()), strict=True)
    prefix = settings.column_prefix
    changed: dict[str, Any] = {"source_column": prefix + "source", "address_column": columns[0].address}
    made = [{prefix + "source": Made((), partial(repeated, name))} for name in names]
    # An update that brings only one source keeps the columns that all of them needed.
    before = _updated_run(inputs, settings).get("settings", {})

    addresses_differ = len({tuple(map(plain_name, own.address)) for own in columns}) > 1
    if addresses_differ or before.get("address_column") == [prefix + "source_address"]:
        changed["address_column"] = [prefix + "source_address"]
        for added, own in zip(made, columns, strict=True):
            added[prefix + "source_address"] = Made(own.address, own.addresses)
    for key, column in _ADDED.items():
        found = [own[key] for own in others]
        if key == "id_column" and any(found) and not all(found):
            raise InputError(f"{names[found.index(None)]} has no id_column, as the other sources do. Name it too.")
        changed[key] = next(filter(None, found), getattr(settings, key))
        spellings = set(map(plain_name, filter(None, found)))
        if len(spellings) > 1 or (spellings and before.get(key) == prefix + column):
            changed[key] = prefix + column
            for added, own_name in zip(made, found, strict=True):
                added |= {prefix + column: Made([own_name], itemgetter(own_name))} if own_name else {}

    for source, added in zip(sources, made, strict=True):
        check = ColumnCheck(source.schema, source.rows)
        check.free(list(added))
        check.finish()
    whole = stacked(", ".join(source.name for source in sources), sources, made)
    return whole, settings.model_copy(update=changed)
