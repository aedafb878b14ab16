"""The compared columns of a places table as integer arrays, and how two rows agree on each."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import code_points

_NAME_WIDTH = 20
_ROAD_WIDTH = 10
_MOST_CITIES = 4  # 鼓楼区 is in four.
_CODED = (
    "district", "township_key", "number_key", "phase_key", "building_key", "door_key", "locator", "identity", "spot",
    "road_type", "ending", "place_name", "name_numbers",
)  # fmt: skip
_SPELT = ("village_key", "road_key", "crossing_key", "flags", "status", "road_type", "division_code")
_THROUGH_ROADS, _FLAGS = (np.array(list(map(ord, letters))) for letters in ("路街道", "URVNB"))
_BLANK, _SPACE = pa.array([""]), pa.scalar(" ")


class State(IntEnum):
    NEITHER = 0
    ONE_SIDE = 1
    AGREE = 2
    DIFFER = 3


_DIFFER = np.uint8(State.DIFFER)


class Agreement(NamedTuple):
    """A State for each pair and part."""

    city: np.ndarray
    county: np.ndarray
    township: np.ndarray
    village: np.ndarray
    road: np.ndarray
    number: np.ndarray
    phase: np.ndarray
    building: np.ndarray
    name: np.ndarray
    tenant: np.ndarray
    name_numbers: np.ndarray


def _state(has_a: np.ndarray, has_b: np.ndarray, agree: np.ndarray) -> np.ndarray:
    return np.where(has_a & has_b, _DIFFER - agree, has_a | has_b)


def _after_blank(columns: Iterable[pa.ChunkedArray]) -> pa.Array:
    """Several columns as one, since each call of Arrow costs a small batch more than its rows do."""
    return pa.concat_arrays([_BLANK, *(chunk for column in columns for chunk in column.chunks)])


def _codes(*columns: pa.ChunkedArray) -> np.ndarray:
    """A row for each column. Equal texts get equal numbers, and the empty text 0."""
    return _after_blank(columns).dictionary_encode().indices.to_numpy()[1:].reshape(len(columns), -1)


def _letters(width: int, *columns: pa.ChunkedArray) -> np.ndarray:
    points = code_points(_after_blank(columns), width)[1:]
    return np.where(points == ord(" "), 0, points).astype(np.uint16).reshape(len(columns), -1, width)


@lru_cache(maxsize=4096)
def _cities(text: str) -> list[int]:
    codes = list(map(int, text.split()))
    return (codes + [0] * _MOST_CITIES)[:_MOST_CITIES] if len(codes) <= _MOST_CITIES else [0] * _MOST_CITIES


def _same_name(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Keys run backwards, so an unread district before a road's name is a longer key with the same start.

    One more character is another road: 东中山路 is not 中山路.
    """
    size_a, size_b = (a > 0).sum(-1), (b > 0).sum(-1)
    shorter = np.minimum(size_a, size_b)
    fits = (size_a == size_b) | ((shorter >= 2) & (abs(size_a - size_b) >= 2))
    return fits & (shorter > 0) & ((a == b) | (a == 0) | (b == 0)).all(-1)


class Overlap(NamedTuple):
    tied: np.ndarray  # Two names share two characters in a row.
    shared: np.ndarray  # how many characters of the shorter the other has


class Overlaps(NamedTuple):
    """Of both sides' names, and of each side's tenant with the other's names."""

    both: Overlap
    tenant_a: Overlap
    tenant_b: Overlap


def _overlap(a: np.ndarray, b: np.ndarray) -> Overlap:
    tied, shared = np.zeros(len(a), bool), np.zeros(len(a), np.int64)
    rows = np.flatnonzero(a.any(1) & b.any(1))
    if not len(rows):
        return Overlap(tied, shared)
    a, b = a[rows], b[rows]
    equal = (a[:, :, None] == b[:, None, :]) & (a > 0)[:, :, None]
    tied[rows] = (equal[:, 1:, 1:] & equal[:, :-1, :-1]).any((1, 2))
    shared[rows] = np.minimum(equal.any(1).sum(1), equal.any(2).sum(1))
    return Overlap(tied, shared)


class Traits:
    def __init__(self, places: pa.Table) -> None:
        coded = dict(zip(_CODED, _codes(*map(places.column, _CODED)), strict=True))
        self.county, self.township, self.number = coded["district"], coded["township_key"], coded["number_key"]
        self.phase, self.building, self.door = coded["phase_key"], coded["building_key"], coded["door_key"]
        self.locator, self.identity, self.spot = coded["locator"], coded["identity"], coded["spot"]
        self.road_type, self.ending = coded["road_type"], coded["ending"]
        self.place, self.name_numbers = coded["place_name"], coded["name_numbers"]
        spelt = _letters(_ROAD_WIDTH, *map(places.column, _SPELT))
        self.village, self.road, self.crossing, flags, status, road_type, division = spelt
        names = pc.utf8_trim_whitespace(
            pc.binary_join_element_wise(places["place_name"], places["tenant_name"], _SPACE)
        )
        self.names, self.tenant = _letters(
            _NAME_WIDTH, pc.utf8_slice_codeunits(names, -_NAME_WIDTH), places["tenant_name"]
        )
        cities = places["cities"].combine_chunks().dictionary_encode()
        distinct = np.array(list(map(_cities, cities.dictionary.to_pylist())), np.int32).reshape(-1, _MOST_CITIES)
        self.cities = distinct[cities.indices.to_numpy()]
        self.key, self.ok = places["key"].to_numpy(), status[:, 0] == ord("o")
        self.province = division[:, 0] << 8 | division[:, 1]
        self.through_road = (road_type[:, :1] == _THROUGH_ROADS).any(1)
        self.has_room = (self.door > 0) & ~pc.ends_with(places["door_key"], "/").to_numpy()
        self.has_village, self.has_place = self.village[:, 0] > 0, self.place > 0
        self.has_name, self.has_tenant = self.names.any(1), self.tenant.any(1)
        marks = (flags[:, :, None] == _FLAGS).any(1).T
        self.urban, self.rural_township, self.rural_village, self.named_last, self.named_aside = marks

    def given(self) -> np.ndarray:
        """For each row, how much it says of each part."""
        codes = (self.province, self.county, self.township, self.number, self.phase, self.building, self.name_numbers)
        one_city = (self.cities > 0).sum(1) == 1
        present = (one_city, self.has_village, self.road[:, 0] > 0, self.has_place, self.has_tenant, self.road_type > 0)
        return np.stack([*(code > 0 for code in codes), *present, (self.names > 0).sum(1)], axis=1).astype(np.int8)

    def same_road(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Whether the roads that carry the house numbers are one."""
        type_a, type_b = self.road_type[a], self.road_type[b]
        return _same_name(self.road[a], self.road[b]) & ((type_a == type_b) | (type_a == 0) | (type_b == 0))

    def agreement(self, a: np.ndarray, b: np.ndarray) -> tuple[Agreement, Overlaps]:
        def of(codes: np.ndarray) -> np.ndarray:
            left, right = codes[a], codes[b]
            return _state(left > 0, right > 0, left == right)

        cities_a, cities_b = self.cities[a], self.cities[b]
        share_city = ((cities_a[:, :, None] == cities_b[:, None, :]) & (cities_a > 0)[:, :, None]).any((1, 2))
        city = _state(cities_a[:, 0] > 0, cities_b[:, 0] > 0, share_city)
        city[of(self.province) == State.DIFFER] = State.DIFFER
        road_a, road_b, crossing_a, crossing_b = self.road[a], self.road[b], self.crossing[a], self.crossing[b]
        share_road = _same_name(road_a, road_b)
        if len(cross := np.flatnonzero(crossing_a[:, 0] | crossing_b[:, 0])):
            ones, others = np.array([road_a[cross], crossing_a[cross]]), np.array([road_b[cross], crossing_b[cross]])
            share_road[cross] = _same_name(ones[:, None], others).any((0, 1))
        names_a, names_b = self.names[a], self.names[b]
        # The parser may take one side's tenant for a place, so a tenant is sought among all the other's names.
        names = Overlaps(
            _overlap(names_a, names_b), _overlap(self.tenant[a], names_b), _overlap(names_a, self.tenant[b])
        )
        agreement = Agreement(
            city=city,
            county=of(self.county),
            township=of(self.township),
            village=_state(self.has_village[a], self.has_village[b], _same_name(self.village[a], self.village[b])),
            road=_state(road_a[:, 0] > 0, road_b[:, 0] > 0, share_road),
            number=of(self.number),
            phase=of(self.phase),
            building=of(self.building),
            name=_state(self.has_name[a], self.has_name[b], names.both.tied),
            tenant=_state(self.has_tenant[a], self.has_tenant[b], names.tenant_a.tied & names.tenant_b.tied),
            name_numbers=of(self.name_numbers),
        )
        return agreement, names
