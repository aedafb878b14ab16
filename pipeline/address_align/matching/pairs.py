"""Pairs of places, and how the two sides of each compare, part by part."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import Postfix
from rapidfuzz.process import cpdist

from address_align.arrays import as_matrix
from address_align.matching.places import OTHER_KEYS, TEXT_KEYS
from address_align.matching.term_counts import SPREAD, TERMS, name_bigrams
from address_align.parsing.gazetteer import history
from address_align.parsing.schema import MatchLevel

_BLANK = pa.array([""])
_NO_TERM = 255
# The parts that an address may leave open.
_OPTIONAL = (
    "province_code", "county_code", "township_key", "village_key", "road_key", "road_type", "road_section",
    "number_key", "zones", "building_key", "unit_key", "place_key", "tenant_key", "name_numbers",
)  # fmt: skip


class State(IntEnum):
    NEITHER = 0
    ONE_SIDE = 1
    AGREE = 2
    DIFFER = 3


class Traits:
    """The compared columns of a places table as arrays. A text is a number, and the empty text is 0."""

    def __init__(self, places: pa.Table, level: MatchLevel) -> None:
        self.places, self.level = places, level
        # One call for all columns, since each call of Arrow costs a small batch more than its rows do.
        encoded = pa.concat_arrays(
            [_BLANK, *(c for name in TEXT_KEYS for c in places[name].chunks)]
        ).dictionary_encode()
        numbers = encoded.indices.to_numpy()[1:].reshape(len(TEXT_KEYS), -1)
        self.texts = encoded.dictionary.to_numpy(zero_copy_only=False)
        self.lengths = np.fromiter(map(len, self.texts), np.int32, len(self.texts))
        self.columns = dict(zip(TEXT_KEYS, numbers, strict=True))
        self.columns |= {name: places[name].to_numpy() for name in OTHER_KEYS}

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @cached_property
    def name_bigrams(self) -> np.ndarray:
        return name_bigrams(self.places["name_key"])

    @cached_property
    def spread(self) -> np.ndarray:
        """Without a table that was counted, every term has the lowest step."""
        if SPREAD in self.places.column_names:
            return as_matrix(self.places[SPREAD])
        return np.zeros((len(self.places), TERMS), np.uint8)

    def given(self) -> np.ndarray:
        """For each place, how much it says of each part."""
        one_city = self.lengths[self["cities"]] == len("330100")
        amounts = [*(self[name] != 0 for name in _OPTIONAL), one_city, self.lengths[self["name_key"]]]
        return np.stack(amounts, axis=1).astype(np.int8)


def _no_city_in_common(a: str, b: str) -> bool:
    return set(a.split()).isdisjoint(b.split())


def _zones_conflict(a: str, b: str) -> bool:
    """期:1 conflicts with 期:2, but not with 区:东, and not with both 期:1 and 期:2."""
    only_a, only_b = set(a.split()) - set(b.split()), set(b.split()) - set(a.split())
    return not {zone.partition(":")[0] for zone in only_a}.isdisjoint(zone.partition(":")[0] for zone in only_b)


class Pairs:
    """Each method gives an array with a value for each pair (a[i], b[i]), and the same value for (b[i], a[i])."""

    def __init__(self, traits: Traits, a: np.ndarray, b: np.ndarray) -> None:
        self.traits, self.a, self.b = traits, a, b
        self.level = traits.level
        self._sides: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self.a)

    def only(self, kept: np.ndarray | slice) -> "Pairs":
        return Pairs(self.traits, self.a[kept], self.b[kept])

    def sides(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        if name not in self._sides:
            self._sides[name] = self.traits[name][self.a], self.traits[name][self.b]
        return self._sides[name]

    def both(self, name: str) -> np.ndarray:
        return np.logical_and(*self.sides(name))

    def either(self, name: str) -> np.ndarray:
        return np.logical_or(*self.sides(name))

    def one_side(self, name: str) -> np.ndarray:
        return np.logical_xor(*self.sides(name))

    def equal(self, name: str) -> np.ndarray:
        """Also where neither side has the part."""
        return np.equal(*self.sides(name))

    def agree(self, name: str) -> np.ndarray:
        return self.both(name) & self.equal(name)

    def differ(self, name: str) -> np.ndarray:
        return self.both(name) & ~self.equal(name)

    def state(self, name: str, agree: np.ndarray | None = None) -> np.ndarray:
        agree = self.equal(name) if agree is None else agree
        return np.where(self.both(name), State.DIFFER.value - agree, self.either(name)).astype(np.uint8)

    def lengths(self, name: str) -> np.ndarray:
        """A row for each side."""
        return self.traits.lengths[np.array(self.sides(name))]

    def measure(self, measure: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """One of RapidFuzz's measures on two arrays of numbered texts. It is 0 where a text is empty."""
        values = np.zeros(len(self), np.float32)
        rows = np.logical_and(left, right).nonzero()[0]
        if len(rows):
            texts = self.traits.texts
            values[rows] = cpdist(texts[left[rows]], texts[right[rows]], scorer=measure, dtype=np.float32)
        return values

    def where_unequal(self, name: str, test: Callable[[str, str], bool]) -> np.ndarray:
        """Where both have the part, it is unequal, and `test` holds. It is asked once for each two texts."""
        holds = self.differ(name)
        if holds.any():
            left, right = (side[holds].astype(np.int64) for side in self.sides(name))
            couples, index = np.unique(left << 32 | right, return_inverse=True)
            texts = self.traits.texts
            holds[holds] = np.array(list(map(test, texts[couples >> 32], texts[couples & 0xFFFFFFFF])), bool)[index]
        return holds

    def _one_name(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Equal, or equal but for an unread name in front. One more character is another road: 东中山路."""
        shorter, longer = np.sort([self.traits.lengths[left], self.traits.lengths[right]], axis=0)
        may_end_alike = (shorter >= 2) & (longer - shorter >= 2)
        ends_alike = may_end_alike & (self.measure(Postfix.similarity, left * may_end_alike, right) == shorter)
        return ends_alike | ((left == right) & (left != 0))

    @cached_property
    def other_city(self) -> np.ndarray:
        return self.differ("province_code") | self.where_unequal("cities", _no_city_in_common)

    @cached_property
    def counties_are_kin(self) -> np.ndarray:
        """One has taken land from the other, so an old address may name either."""
        kin = self.differ("county_code") & ~self.other_city
        left, right = (side[kin].tolist() for side in self.sides("county_code"))
        kin[kin] = [other in history(code).kin for code, other in zip(left, right, strict=True)]
        return kin

    @cached_property
    def same_village(self) -> np.ndarray:
        return self._one_name(*self.sides("village_key"))

    @cached_property
    def same_road_name(self) -> np.ndarray:
        return self._one_name(*self.sides("road_key"))

    @cached_property
    def same_road(self) -> np.ndarray:
        return self.same_road_name & ~self.differ("road_type")

    @cached_property
    def share_a_road(self) -> np.ndarray:
        """Of all that they name, as at a crossing."""
        (road_a, road_b), (crossing_a, crossing_b) = self.sides("road_key"), self.sides("crossing_key")
        crosses = ((crossing_a == road_b) & (crossing_a != 0)) | ((crossing_b == road_a) & (crossing_b != 0))
        return self.same_road_name | crosses | self.agree("crossing_key")

    @cached_property
    def same_house(self) -> np.ndarray:
        return self.same_road & self.agree("number_key")

    @cached_property
    def can_disagree(self) -> np.ndarray:
        """文三路9号 and 翠柏花园 say nothing against each other, so 文三路9号翠柏花园 may join them.

        A road without a number is only a name, so 云景南大街1栋101室 can disagree with 云景里1栋101室.
        """
        first_has_road = self.sides("road_key")[0] != 0
        first_has_name = self.sides("name_key")[0] != 0
        on_opposite_sides = self.one_side("road_key") & self.one_side("name_key") & (first_has_road != first_has_name)
        road_against_name = on_opposite_sides & ~self.either("number_key")
        streets = self.both("road_key") & (self.both("number_key") | ~self.share_a_road)
        localities = self.differ("village_key") | self.differ("township_key") | self.differ("county_code")
        return self.both("name_key") | streets | localities | road_against_name

    @cached_property
    def zones_conflict(self) -> np.ndarray:
        return self.where_unequal("zones", _zones_conflict)

    @cached_property
    def same_codes(self) -> np.ndarray:
        """Also where one side's house number is read as a code, as in 体育东45号 and 体育东路45号."""
        return self.equal("codes") | self.equal("all_codes")

    @cached_property
    def _shared_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The step of the rarest term that their names share, and how many they share."""
        rarest, count = np.full(len(self), _NO_TERM, np.uint8), np.zeros(len(self), np.uint8)
        rows = np.flatnonzero(self.both("name_key"))
        if len(rows):
            a, b, spread = self.a[rows], self.b[rows], self.traits.spread
            left, right = self.traits.name_bigrams[a], self.traits.name_bigrams[b]
            equal = (left[:, :, None] == right[:, None, :]) & (left > 0)[:, :, None]
            in_a, in_b = equal.any(2), equal.any(1)
            steps = np.where(np.hstack([in_a, in_b]), np.hstack([spread[a], spread[b]]), _NO_TERM)
            rarest[rows], count[rows] = steps.min(1), np.minimum(in_a.sum(1), in_b.sum(1))
        return rarest, count

    @property
    def shared_terms(self) -> np.ndarray:
        return self._shared_terms[1]

    @property
    def share_a_name(self) -> np.ndarray:
        """Their names have two characters in a row in common."""
        return self.shared_terms > 0

    @property
    def name_spread(self) -> np.ndarray:
        """The step of the rarest term that they share, or 0."""
        return self._shared_terms[0] * self.share_a_name
