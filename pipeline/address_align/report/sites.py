"""The sites of a nested result as the page shows them: each with its buildings, and those with their doors."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow.compute as pc

from address_align.location import Location
from address_align.report.tables import Least, Row, batches, is_among

MOST_DOORS_OF_ONE = 300
_MOST_DOORS = 20_000
_MOST_SITES = 5_000
_COLUMNS = ["entity_id", "building_id", "site_id", "size", "canonical_address", "canonical_name"]


def _shown(row: Row) -> dict[str, Any]:
    return {
        "id": row["entity_id"],
        "size": row["size"],
        "address": row["canonical_address"],
        "name": row["canonical_name"],
    }


def _first_doors(folder: Location, site_ids: list[str]) -> list[Row]:
    counts: dict[str, int] = defaultdict(int)
    doors = []
    for some in batches(folder, "entities", _COLUMNS, is_among("site_id", site_ids)):
        for door in some.to_pylist():
            counts[door["site_id"]] += 1
            if counts[door["site_id"]] <= MOST_DOORS_OF_ONE:
                doors.append(door)
    return doors


def _largest_first(folder: Location, table: str, ids: list[str]) -> list[Row]:
    rows = [row for some in batches(folder, table, _COLUMNS, is_among("entity_id", ids)) for row in some.to_pylist()]
    return sorted(rows, key=lambda row: (-row["size"], row["entity_id"]))


def describe_sites(folder: Location, ids: list[str]) -> list[dict[str, Any]]:
    """The largest first. An id that no site has is left out."""
    doors_in: dict[str, list[Row]] = defaultdict(list)
    for door in sorted(_first_doors(folder, ids), key=lambda row: row["canonical_address"]):
        doors_in[door["building_id"]].append(_shown(door))
    buildings_in: dict[str, list[Row]] = defaultdict(list)
    for building in _largest_first(folder, "buildings", list(doors_in)):
        buildings_in[building["site_id"]].append(_shown(building) | {"doors": doors_in[building["entity_id"]]})
    sites = _largest_first(folder, "sites", ids)
    return [_shown(site) | {"buildings": buildings_in[site["entity_id"]]} for site in sites]


def sites_around(folder: Location, building_ids: list[str]) -> list[str]:
    return [building["site_id"] for building in _largest_first(folder, "buildings", building_ids)]


def largest_sites(folder: Location) -> list[dict[str, Any]]:
    """As many of those with several rows as the page has room for."""
    largest = Least(_MOST_SITES, lambda table: -table["size"].to_numpy())
    for some in batches(folder, "sites", ["entity_id", "size"], pc.field("size") > 1):
        largest.add(some)
    sites = largest.rows()
    doors = np.cumsum([min(site["size"], MOST_DOORS_OF_ONE) for site in sites])
    fitting = sites[: np.searchsorted(doors, _MOST_DOORS, side="right")]
    return describe_sites(folder, [site["entity_id"] for site in fitting])
