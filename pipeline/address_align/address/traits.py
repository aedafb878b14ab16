"""The compared columns of a places table as integer arrays, and how two rows agree on each."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import code_points

_NAME_WIDTH = 20
_ROAD_WIDTH = 10
_MOST_CITIES = 4  # 鼓楼区 is in four.


class State(IntEnum):
    NEITHER = 0
    ONE_SIDE = 1
    AGREE = 2
    DIFFER = 3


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
    return np.where(has_a & has_b, np.uint8(State.DIFFER) - agree, has_a | has_b).astype(np.uint8)


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    """Equal texts get equal numbers, and the empty text 0."""
    with_blank = pa.concat_arrays([pa.array([""]), *column.cast(pa.string()).chunks])
    return with_blank.dictionary_encode().indices.to_numpy()[1:]


def _letters(column: pa.ChunkedArray, width: int) -> np.ndarray:
    points = code_points(column, width)
    return np.where(points == ord(" "), 0, points).astype(np.uint16)


def _cities(column: pa.ChunkedArray) -> np.ndarray:
    encoded = column.combine_chunks().dictionary_encode()
    lists = [text.split() for text in encoded.dictionary.to_pylist()]
    padded = [
        (codes + ["0"] * _MOST_CITIES)[:_MOST_CITIES] if len(codes) <= _MOST_CITIES else ["0"] * _MOST_CITIES
        for codes in lists
    ]
    return np.array(padded, np.int32).reshape(-1, _MOST_CITIES)[encoded.indices.to_numpy()]


def _same_name(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Keys run backwards, so an unread district before a road's name is a longer key with the same start.

    One more character is another road: 东中山路 is not 中山路.
    """
    size_a, size_b = (a > 0).sum(1), (b > 0).sum(1)
    shorter = np.minimum(size_a, size_b)
    fits = (size_a == size_b) | ((shorter >= 2) & (abs(size_a - size_b) >= 2))
    return fits & (shorter > 0) & ((a == b) | (a == 0) | (b == 0)).all(1)


def overlap(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether two names share two characters in a row, and how many characters of the shorter the other has."""
    tied, shared = np.zeros(len(a), bool), np.zeros(len(a), np.int64)
    rows = np.flatnonzero(a.any(1) & b.any(1))
    a, b = a[rows], b[rows]
    equal = (a[:, :, None] == b[:, None, :]) & (a > 0)[:, :, None]
    tied[rows] = (equal[:, 1:, 1:] & equal[:, :-1, :-1]).any((1, 2))
    shared[rows] = np.minimum(equal.any(1).sum(1), equal.any(2).sum(1))
    return tied, shared


class Traits:
    def __init__(self, places: pa.Table) -> None:
        def flag(letter: str) -> np.ndarray:
            return pc.match_substring(places["flags"], letter).to_numpy()

        self.key = places["key"].to_numpy()
        self.ok = pc.equal(places["status"], "ok").to_numpy()
        self.province = _codes(pc.utf8_slice_codeunits(places["division_code"], 0, 2))
        self.cities = _cities(places["cities"])
        self.county = _codes(places["district"])
        self.township = _codes(places["township_key"])
        self.village = _letters(places["village_key"], _ROAD_WIDTH)
        self.has_village = self.village[:, 0] > 0
        self.road = _letters(places["road_key"], _ROAD_WIDTH)
        self.crossing = _letters(places["crossing_key"], _ROAD_WIDTH)
        self.road_type, self.number = _codes(places["road_type"]), _codes(places["number_key"])
        self.through_road = pc.is_in(places["road_type"], pa.array(list("路街道"))).to_numpy()
        self.phase, self.building = _codes(places["phase_key"]), _codes(places["building_key"])
        self.door = _codes(places["door_key"])
        self.has_room = pc.match_substring_regex(places["door_key"], r"/[^/]*/.").to_numpy()
        self.locator, self.identity, self.spot = (_codes(places[name]) for name in ("locator", "identity", "spot"))
        self.ending = _codes(places["ending"])
        names = pc.binary_join_element_wise(places["place_name"], places["tenant_name"], " ")
        self.names = _letters(pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(names), -_NAME_WIDTH), _NAME_WIDTH)
        self.tenant = _letters(places["tenant_name"], _NAME_WIDTH)
        self.place = _codes(places["place_name"])
        self.has_place = self.place > 0
        self.has_name, self.has_tenant = self.names.max(1) > 0, self.tenant.max(1) > 0
        self.name_numbers = _codes(places["name_numbers"])
        self.urban, self.rural_township, self.rural_village, self.named_last, self.named_aside = map(flag, "URVNB")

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

    def agreement(self, a: np.ndarray, b: np.ndarray) -> Agreement:
        def of(codes: np.ndarray) -> np.ndarray:
            return _state(codes[a] > 0, codes[b] > 0, codes[a] == codes[b])

        cities_a, cities_b = self.cities[a], self.cities[b]
        share_city = ((cities_a[:, :, None] == cities_b[:, None, :]) & (cities_a > 0)[:, :, None]).any((1, 2))
        city = _state(cities_a[:, 0] > 0, cities_b[:, 0] > 0, share_city)
        city[of(self.province) == State.DIFFER] = State.DIFFER
        road_a, road_b, crossing_a, crossing_b = self.road[a], self.road[b], self.crossing[a], self.crossing[b]
        share_road = _same_name(road_a, road_b) | _same_name(road_a, crossing_b)
        share_road |= _same_name(crossing_a, road_b) | _same_name(crossing_a, crossing_b)
        # The parser may take one side's tenant for a place, so a tenant is sought among all the other's names.
        share_tenant = overlap(self.tenant[a], self.names[b])[0] & overlap(self.names[a], self.tenant[b])[0]
        return Agreement(
            city=city,
            county=of(self.county),
            township=of(self.township),
            village=_state(self.has_village[a], self.has_village[b], _same_name(self.village[a], self.village[b])),
            road=_state(road_a[:, 0] > 0, road_b[:, 0] > 0, share_road),
            number=of(self.number),
            phase=of(self.phase),
            building=of(self.building),
            name=_state(self.has_name[a], self.has_name[b], overlap(self.names[a], self.names[b])[0]),
            tenant=_state(self.has_tenant[a], self.has_tenant[b], share_tenant),
            name_numbers=of(self.name_numbers),
        )
