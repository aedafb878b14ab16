"""The overrides that a run read. The page saves them again with the new ones, so that the newest file has all."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from address_align.errors import InputError
from address_align.inputs.labels import NO_RULINGS
from address_align.location import Location
from address_align.report.doubts import IS_RULING
from address_align.report.tables import Row, batches
from address_align.stages.relational import with_columns
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import State

MOST_RULINGS = 50_000


def stored_rulings(folder: Location, run: dict[str, Any], state: State | None) -> pa.Table:
    """An earlier format lists them only in `pairs`, and only those whose addresses were in its input."""
    if state and "rulings" in state.tables:
        with suppress(DamagedFile, InputError):
            return state.tables["rulings"].whole(NO_RULINGS.column_names)
    listed = batches(folder, "pairs", NO_RULINGS.column_names, IS_RULING)
    rulings = pa.concat_tables([NO_RULINGS, *listed], promote_options="default")
    names = {side: rulings[side].fill_null("") for side in ("name_a", "name_b")}
    return with_columns(rulings, **names, level=run["settings"]["level"]).select(NO_RULINGS.column_names)


def _sides(ruling: Row) -> frozenset[str]:
    return frozenset((ruling["a"], ruling["b"]))


def ruling_facts(folder: Location, run: dict[str, Any], state: State | None) -> dict[str, Any]:
    """The `outcome` of each is `applied`, `not_met`, or `absent` if the input lacks one of its addresses."""
    are_merged = {
        _sides(pair): pair["entity_id_a"] == pair["entity_id_b"]
        for some in batches(folder, "pairs", only=IS_RULING)
        for pair in some.to_pylist()
    }

    def outcome(ruling: Row) -> str:
        if ruling["level"] != run["settings"]["level"]:
            return "other_level"
        if _sides(ruling) not in are_merged:
            return "absent"
        return "applied" if are_merged[_sides(ruling)] == (ruling["relation"] == "same") else "not_met"

    rulings = stored_rulings(folder, run, state)
    held = [ruling | {"outcome": outcome(ruling)} for ruling in rulings[:MOST_RULINGS].to_pylist()]
    return {"applied": held, "applied_count": len(rulings)}
