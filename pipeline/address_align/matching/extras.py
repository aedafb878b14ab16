"""A row's extras: the name, point and scope that it may have beside its address.

Rows that differ in their extras are different texts and places. So each extra has a salt, a hash that is added to
the row's other hashes. A missing extra has the salt 0, and changes nothing.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa

from address_align.arrays import digests, mix
from address_align.parsing.row_names import NameKeys, cleaned_name, name_keys
from address_align.parsing.schema import OK
from address_align.parsing.synonyms import Synonyms
from address_align.strings import Column, flags, is_given, map_distinct, map_to_columns

EARTH_RADIUS = 6_371_000  # metres
# A missing name is empty, a missing point is NaN, and a missing scope is 0.
EXTRAS = pa.schema({"row_name": pa.string(), "longitude": pa.float64(), "latitude": pa.float64(), "scope": pa.int64()})
_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}
NAME_KEYS = pa.schema({name: _TYPES[kind] for name, kind in NameKeys.__annotations__.items()})
COMPARED_EXTRAS = ("row_name", "longitude", "latitude", *NAME_KEYS.names)


class PointFault(IntEnum):
    NONE = 0
    MISSING = 1
    SWAPPED = 2
    IMPOSSIBLE = 3


def no_extras(rows: int) -> pa.Table:
    nowhere = np.full(rows, np.nan)
    return pa.table([pa.repeat("", rows), nowhere, nowhere, np.zeros(rows, np.int64)], schema=EXTRAS)


def has_point(table: pa.Table) -> np.ndarray:
    return ~np.isnan(table["longitude"].to_numpy())


def positions(table: pa.Table) -> np.ndarray:
    """Each point as x, y and z in metres. Between near points, the straight line is the distance."""
    longitude = np.radians(table["longitude"].to_numpy())
    latitude = np.radians(table["latitude"].to_numpy())
    axes = [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    return EARTH_RADIUS * np.stack(axes, axis=1)


def name_salts(names: Column) -> np.ndarray:
    salts = np.zeros(len(names), np.int64)
    is_named = is_given(names)
    if is_named.any():
        salts[is_named] = mix(digests(names.filter(is_named)))
    return salts


def point_salts(table: pa.Table) -> np.ndarray:
    bits = (table[name].to_numpy().view(np.int64) for name in ("longitude", "latitude"))
    return np.where(has_point(table), mix(*bits), 0)


def hashes_of_texts(addresses: Column, extras: pa.Table) -> np.ndarray:
    """Of addresses as typed, with their EXTRAS."""
    return digests(addresses) + name_salts(extras["row_name"]) + point_salts(extras) + extras["scope"].to_numpy()


def read_names(typed: Column, cities: Column, synonyms: Synonyms) -> pa.Array:
    """Each name as results show it."""
    names = map_distinct(cleaned_name, typed)
    if not synonyms:
        return names
    rows = zip(names.to_pylist(), cities.to_pylist(), strict=True)
    return pa.array([synonyms.replaced(name, list(synonyms.find(name)), city) for name, city in rows], pa.string())


def with_extras(places: pa.Table, extras: pa.Table, synonyms: Synonyms) -> pa.Table:
    """Parsed addresses with their EXTRAS and NAME_KEYS. Their hashes are not yet salted."""
    names = read_names(extras["row_name"], places["city"], synonyms)
    columns = dict(zip(places.column_names, places.columns, strict=True))
    columns |= {name: extras[name] for name in EXTRAS.names}
    columns |= map_to_columns(name_keys, names, NameKeys, pa.int64())
    return pa.table(columns | {"row_name": names})


def can_match(places: pa.Table) -> np.ndarray:
    """A row with a vague address can still match by its name, if something says which place of that name it is."""
    is_one_place = is_given(places["name_branch"]) | ~flags(places["name_is_common"])
    is_found = has_point(places) | (is_one_place & is_given(places["cities"]))
    return (places["status"].to_numpy() == OK) | (is_given(places["name_core"]) & is_found)
