"""What all rewritings draw on: the words of the given addresses, and small changes to one address."""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from address_align.parsing.kinds import INDOORS, NAMES, Kind
from address_align.parsing.names import is_tenant
from address_align.training.rewriting.name_changes import WORDS, NameChanges
from address_align.training.written import Word, Written

Pair = tuple[Written, Written | None] | None  # None where the rewriting does not apply
STREET = (Kind.ROAD, Kind.NUMBER)
REGION = (Kind.DIVISION, Kind.TOWNSHIP)
DISTANT = (*REGION, Kind.AREA, Kind.VILLAGE, Kind.BEARING)


class Rewriting(NamedTuple):
    weight: float
    finest: str  # the level that its two addresses share, or several with | between them
    rewrite: Callable[[Written], Pair]


class Rewriter:
    def __init__(self, addresses: list[Written], rng: random.Random) -> None:
        self.random = rng
        self.addresses = addresses
        self.pool: dict[Kind, list[str]] = defaultdict(list)
        self.districts: dict[str, list[str]] = defaultdict(list)  # by city
        self.counties: dict[str, list[str]] = defaultdict(list)  # by city, with the districts
        self.townships: dict[str, list[str]] = defaultdict(list)  # by city
        for address in self.addresses:
            for kind, text in address.words:
                self.pool[Kind.TENANT if kind == Kind.PLACE and is_tenant(text) else kind].append(text)
            self.districts[address.city] += [name for name in address.texts(Kind.DIVISION) if name.endswith("区")]
            self.counties[address.city] += address.texts(Kind.DIVISION)
            self.townships[address.city] += address.texts(Kind.TOWNSHIP)
        self.names = NameChanges(self.pool[Kind.PLACE], self.random)

    def restyled(self, address: Written, kept: set[Kind]) -> str:
        """With changes that people make without thinking. The `kept` kinds are what the pair is about."""
        chance = self.random.random
        if not address.has(Kind.ROAD):
            kept = kept | {Kind.VILLAGE, Kind.AREA}
        if not address.has_house:
            kept = kept | {Kind.BEARING}
        address = address.without(*(kind for kind in DISTANT if kind not in kept and chance() < 0.3))
        if chance() < 0.25:
            address = self._changed(address, (*NAMES, Kind.ROAD, Kind.VILLAGE), self.names.reworded) or address
        if chance() < 0.05:
            address = address.plus(self._listed(Kind.REMARK, "remarks"))
        return str(address if chance() < 0.9 else replace(address, city=""))

    def _any(self, kind: Kind) -> str:
        return self.random.choice(self.pool[kind] or [""])

    def _listed(self, kind: Kind, words: str) -> Word:
        return kind, self.random.choice(WORDS[words])

    def _changed(self, address: Written, kinds: tuple[Kind, ...], change: Callable[[str], str]) -> Written | None:
        """With one word of these kinds changed, or None where that does nothing."""
        indices = [i for i, (kind, text) in enumerate(address.words) if kind in kinds and text]
        if not indices:
            return None
        words, at = list(address.words), self.random.choice(indices)
        words[at] = words[at][0], change(words[at][1])
        return None if words[at] == address.words[at] else address.with_words(words)

    def _up_to_name(self, address: Written) -> Written:
        last = max(i for i, (kind, _) in enumerate(address.words) if kind == Kind.PLACE)
        return address.with_words(address.words[: last + 1])

    def _door(self, unit: bool = False) -> list[Word]:
        between = self.random.randint
        building = (Kind.BUILDING, f"{between(1, 12)}{self.random.choice(('栋', '号楼'))}")
        return [
            building,
            *[(Kind.UNIT, f"{between(1, 4)}单元")] * unit,
            (Kind.ROOM, f"{between(1, 18)}0{between(1, 4)}室"),
        ]

    def _flat(self, address: Written) -> Written:
        """A room in the estate that the address names."""
        return self._up_to_name(address).without(*INDOORS).plus(*self._door(unit=self.random.random() < 0.4))

    def _tenant(self) -> Word:
        made = self.names.invented(self.random.choice((2, 2, 3))) + self.random.choice(WORDS["trades"])
        return Kind.TENANT, self.random.choice((made, self._any(Kind.TENANT) or made))

    def _moved(self, address: Written) -> Written:
        street = (Kind.ROAD, self._any(Kind.ROAD)), (Kind.NUMBER, self._any(Kind.NUMBER))
        return address.only(Kind.DIVISION).plus(*street, *address.without(*STREET, *DISTANT).words)

    def _sometimes_without_street(self, address: Written) -> Written:
        return address.without(*self.random.choice(((), (Kind.NUMBER,), (*STREET, Kind.BEARING))))

    def _in_other_district(self, address: Written) -> Written | None:
        districts = self.districts[address.city]
        if not set(address.texts(Kind.DIVISION)) <= set(districts):
            return None
        return self._changed(address, (Kind.DIVISION,), lambda _: self.random.choice(districts))

    def _house(self, address: Written) -> Written:
        """The address down to its house number, or else with a street made up."""
        if not address.has_house:
            return self._moved(address).only(Kind.DIVISION, *STREET)
        return address.without(*NAMES, *INDOORS, Kind.PHASE, Kind.BEARING, Kind.REMAINDER)

    def _premises(self, address: Written) -> Written:
        """A house number, an estate, or both, with nothing inside."""
        if address.has_name:
            return self._up_to_name(address).without(*INDOORS, Kind.REMAINDER)
        return self._house(address)

    def _floor(self) -> Word:
        return Kind.FLOOR, f"{self.random.randint(1, 9)}{self.random.choice('楼层')}"

    def _generic_place(self, words: str) -> list[Word]:
        """A name of the kind that many places have, often with a door."""
        return [self._listed(Kind.PLACE, words), *self.random.choice((self._door(), [self._floor()], []))]
