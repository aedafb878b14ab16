"""What happened to ids, with an address for each side."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from address_align.errors import InputError
from address_align.location import Location
from address_align.report.entities import describe_entities
from address_align.report.tables import OF_FIRST_LEVEL, Row, batches, first_rows, is_among
from address_align.stages.relational import join
from address_align.stages.write import entity_ids, id_numbers
from address_align.store.folder import FORMAT_VERSION
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import State

_KINDS = ("merged", "split", "revived", "retired", "new")
_MOST_OF_A_KIND = 500
_MOST_FORMER_IDS = 5_000


def readable_state(folder: Location, run: dict[str, Any]) -> State | None:
    """A result of an earlier format, or one that was copied without its state, still gets a report."""
    run = {"format_version": FORMAT_VERSION} | run  # A run that is being written does not state it yet.
    with suppress(InputError, DamagedFile):
        return State.read(folder, run) if run["format_version"] == FORMAT_VERSION else None
    return None


def _last_addresses(state: State, ids: set[str]) -> dict[str, str]:
    """Of ids that no entity has any more."""
    texts = state.tables["ids"].fetch("id", id_numbers(pa.array(ids, pa.string())), ["id", "text_hash"])
    found = join(texts, state.tables["addresses"].fetch("text_hash", texts["text_hash"]), "text_hash")
    return dict(zip(entity_ids(found["id"]).to_pylist(), found["address"].to_pylist(), strict=True))


def describe_former(state: State, ids: pa.Table) -> list[Row]:
    """Those of these IDS that no entity has, each as the change that ended it."""
    ids = ids.filter(~pc.field("is_live"))[:_MOST_FORMER_IDS]
    own, current = (entity_ids(ids[name]).to_pylist() for name in ("id", "current_id"))
    addresses = _last_addresses(state, {*own, *current})
    return [
        {"entity_id": one, "address": addresses.get(one)}
        | (
            {"change": "retired"}
            if one == other
            else {"change": "merged", "other_entity_id": other, "other": addresses.get(other)}
        )
        for one, other in zip(own, current, strict=True)
    ]


def former_ids(state: State) -> list[Row]:
    with suppress(InputError, DamagedFile):
        return describe_former(state, state.tables["ids"].whole(["id", "current_id", "is_live"]))
    return []


def canonical_addresses(folder: Location, ids: set[str]) -> dict[str, str]:
    found = batches(folder, "entities", ["entity_id", "canonical_address"], is_among("entity_id", ids))
    return {row["entity_id"]: row["canonical_address"] for some in found for row in some.to_pylist()}


def _with_other_spellings(folder: Location, changes: list[Row]) -> list[Row]:
    """The address of an id that was merged away may now be the survivor's canonical one. Then another is shown."""
    alike = [change for change in changes if change["other"] and change["address"] == change["other"]]
    entities = describe_entities(folder, [change["other_entity_id"] for change in alike]) if alike else []
    second_spellings = {own["id"]: own["members"][1].address for own in entities if len(own["members"]) > 1}
    for change in alike:
        change["other"] = second_spellings.get(change["other_entity_id"], change["other"])
    return changes


def change_facts(folder: Location, state: State | None) -> list[Row]:
    """The first of each kind."""
    changes = [
        change
        for kind in _KINDS
        for change in first_rows(
            batches(folder, "changes", only=(pc.field("change") == kind) & OF_FIRST_LEVEL), _MOST_OF_A_KIND
        )
    ]
    ids = {change[side] for change in changes for side in ("entity_id", "other_entity_id")} - {None}
    addresses = canonical_addresses(folder, ids)
    if state and ids - addresses.keys():
        with suppress(InputError, DamagedFile):
            addresses |= _last_addresses(state, ids - addresses.keys())
    changes = [
        change | {"address": addresses.get(change["entity_id"]), "other": addresses.get(change["other_entity_id"])}
        for change in changes
    ]
    return _with_other_spellings(folder, changes)
