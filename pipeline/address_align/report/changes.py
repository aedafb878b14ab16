"""What happened to ids, with an address for each side."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from address_align.errors import InputError
from address_align.location import Location
from address_align.report.tables import OF_FIRST_LEVEL, Row, batches, first_rows, is_among
from address_align.stages.relational import join
from address_align.stages.write import entity_ids, id_numbers
from address_align.store.folder import FORMAT_VERSION
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import State

_KINDS = ("merged", "split", "revived", "retired", "new")
_MOST_OF_A_KIND = 500


def _last_addresses(state: State, ids: set[str]) -> dict[str, str]:
    """Of ids that no entity has any more."""
    texts = state.tables["ids"].fetch("id", id_numbers(pa.array(ids, pa.string())), ["id", "text_hash"])
    found = join(texts, state.tables["addresses"].fetch("text_hash", texts["text_hash"]), "text_hash")
    return dict(zip(entity_ids(found["id"]).to_pylist(), found["address"].to_pylist(), strict=True))


def canonical_addresses(folder: Location, ids: set[str]) -> dict[str, str]:
    found = batches(folder, "entities", ["entity_id", "canonical_address"], is_among("entity_id", ids))
    return {row["entity_id"]: row["canonical_address"] for some in found for row in some.to_pylist()}


def change_facts(folder: Location, run: dict[str, Any]) -> list[Row]:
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
    run = {"format_version": FORMAT_VERSION} | run  # A run that is being written does not state it yet.
    if ids - addresses.keys() and run["format_version"] == FORMAT_VERSION:
        with suppress(InputError, DamagedFile):  # A result that was copied without its state still gets a report.
            addresses |= _last_addresses(State.read(folder, run), ids - addresses.keys())
    return [
        change | {"address": addresses.get(change["entity_id"]), "other": addresses.get(change["other_entity_id"])}
        for change in changes
    ]
