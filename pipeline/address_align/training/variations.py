"""Labelled pairs made from unlabelled addresses, by rewriting each in a way whose effect is known."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from address_align.parsing.kinds import DOORS, INDOORS, NAMES, Kind
from address_align.parsing.names import distinctive, is_tenant
from address_align.parsing.parser import Parser
from address_align.training.name_changes import WORDS, NameChanges
from address_align.training.written import Word, Written, read_addresses

Pair = tuple[Written, Written | None] | None  # None where the rewriting does not apply
_STREET = (Kind.ROAD, Kind.NUMBER)
_REGION = (Kind.DIVISION, Kind.TOWNSHIP)
_DISTANT = (*_REGION, Kind.AREA, Kind.VILLAGE, Kind.BEARING)
_TRIES = 40


class Variations:
    """Each public method is a rewriting. `_rewritings` gives its relation, which holds at both levels."""

    def __init__(self, addresses: Sequence[str], parser: Parser, seed: int) -> None:
        self.random = random.Random(seed)
        self.addresses = [address for address in read_addresses(addresses, parser) if address.without(*_REGION).words]
        self.pool: dict[Kind, list[str]] = defaultdict(list)
        self.districts: dict[str, list[str]] = defaultdict(list)  # by city
        self.townships: dict[str, list[str]] = defaultdict(list)  # by city
        for address in self.addresses:
            for kind, text in address.words:
                self.pool[Kind.TENANT if kind == Kind.PLACE and is_tenant(text) else kind].append(text)
            self.districts[address.city] += [name for name in address.texts(Kind.DIVISION) if name.endswith("区")]
            self.townships[address.city] += address.texts(Kind.TOWNSHIP)
        self.names = NameChanges(self.pool[Kind.PLACE], self.random)

    def _rewritings(self) -> list[tuple[float, str, Callable[[Written], Pair]]]:
        return [
            (2, "same", lambda address: (address, address)),
            (4, "same", self.street_left_out),
            (2, "same", self.number_left_out),
            (5, "same", self.name_left_out),
            (2, "same", self.name_first),
            (4, "same", self.homophone),
            (3, "same", self.character_left_out),
            (2, "same", self.other_gate),
            (2, "same", self.wrong_district),
            (2, "same", self.tenant_in_room),
            (2, "same", self.developer_added),
            (1, "same", self.gate_added),
            (1.5, "same", self.phase_left_out),
            (1, "same", self.digits_run_together),
            (1, "same", self.unit_left_out),
            (1, "related", self.other_building),
            (1.5, "related", self.part_of_site),
            (2, "related", self.tenant_of_site),
            (3, "related", self.other_tenant),
            (3, "related", self.beside),
            (1.5, "related", self.beside_a_landmark),
            (3, "related", self.annex),
            (4, "related", self.sibling_name),
            (2.5, "related", self.other_court),
            (1, "related", self.other_name_at_house),
            (1, "related", self.road_alone),
            (1.5, "related|different", self.street_or_name),
            (6, "different", self.look_alike),
            (3, "different", self.look_alike_elsewhere),
            (3, "different", self.other_estate_same_door),
            (1, "different", self.other_branch),
            (1, "different", self.other_house),
            (2, "different", self.other_road),
            (2, "different", self.namesake_in_other_district),
            (2, "different", self.namesake_in_other_township),
            (1, "different", self.namesake_without_city),
            (2, "different", self.other_village),
            (1, "different", lambda address: (address, self.random.choice(self.addresses))),
        ]

    def pairs(self, count: int) -> Iterator[tuple[str, str, str]]:
        """Up to `count` of (a, b, relation), fewer where the addresses lend themselves to few rewritings."""
        rewritings = self._rewritings()
        weights = [weight for weight, _, _ in rewritings]
        for _, relation, rewrite in self.random.choices(rewritings, weights, k=count if self.addresses else 0):
            for _ in range(_TRIES):
                a, b = rewrite(self.random.choice(self.addresses)) or (None, None)
                if a and b:
                    differ = {kind for kind in _DISTANT if a.texts(kind) != b.texts(kind)}
                    yield self._restyled(a, differ), self._restyled(b, differ), relation
                    break

    def _restyled(self, address: Written, kept: set[Kind]) -> str:
        """With changes that people make without thinking. The `kept` kinds are what the pair is about."""
        chance = self.random.random
        if not address.has(Kind.ROAD):
            kept = kept | {Kind.VILLAGE, Kind.AREA}
        if not address.has_house:
            kept = kept | {Kind.BEARING}
        address = address.without(*(kind for kind in _DISTANT if kind not in kept and chance() < 0.3))
        if chance() < 0.25:
            address = self._changed(address, (*NAMES, Kind.ROAD, Kind.VILLAGE), self.names.reworded) or address
        if chance() < 0.1:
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
        return address.only(Kind.DIVISION).plus(*street, *address.without(*_STREET, *_DISTANT).words)

    def _sometimes_without_street(self, address: Written) -> Written:
        return address.without(*self.random.choice(((), (Kind.NUMBER,), (*_STREET, Kind.BEARING))))

    def _in_other_district(self, address: Written) -> Written | None:
        districts = self.districts[address.city]
        if not set(address.texts(Kind.DIVISION)) <= set(districts):
            return None
        return self._changed(address, (Kind.DIVISION,), lambda _: self.random.choice(districts))

    # --- The same place ---

    def street_left_out(self, address: Written) -> Pair:
        return (address, address.without(*_STREET, Kind.BEARING)) if address.has_name else None

    def number_left_out(self, address: Written) -> Pair:
        return (address, address.without(Kind.NUMBER)) if _is_full(address) else None

    def name_left_out(self, address: Written) -> Pair:
        return (address, address.without(Kind.PLACE)) if _is_full(address) else None

    def name_first(self, address: Written) -> Pair:
        first = address.only(*_REGION, Kind.PLACE)
        return (address, first.plus(*address.without(*_REGION, Kind.PLACE).words)) if _is_full(address) else None

    def homophone(self, address: Written) -> Pair:
        if address.has_name and self.random.random() < 0.5:
            address = self._sometimes_without_street(self._flat(address))
        return address, self._changed(address, (*NAMES, Kind.ROAD), self.names.mistyped)

    def character_left_out(self, address: Written) -> Pair:
        return (address, self._changed(address, NAMES, self.names.shortened)) if address.has_house else None

    def other_gate(self, address: Written) -> Pair:
        """An estate lies on two roads. Its name must be long, or the room the same."""
        if not _is_full(address) or not _has_long_name(address, 3):
            return None
        address = address if _has_long_name(address, 4) and self.random.random() < 0.5 else self._flat(address)
        return address, self._moved(address)

    def wrong_district(self, address: Written) -> Pair:
        if not _is_full(address) and not _has_long_name(address, 4):
            return None
        address = (address if _is_full(address) else self._flat(address)).without(Kind.TOWNSHIP)
        return address, self._in_other_district(address)

    def tenant_in_room(self, address: Written) -> Pair:
        in_room = address.words[-1][0] == Kind.ROOM and not address.has(Kind.TENANT)
        return (address, address.plus(self._tenant())) if in_room else None

    def developer_added(self, address: Written) -> Pair:
        if not _has_long_name(address, 3):
            return None
        address = self._sometimes_without_street(self._flat(address))
        return address, self._changed(address, (Kind.PLACE,), self.names.with_developer)

    def gate_added(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        estate, door = self._sometimes_without_street(self._up_to_name(address).without(*INDOORS)), self._door()
        other = self._changed(estate, (Kind.PLACE,), self.names.with_developer) if _has_long_name(estate, 3) else None
        other = self.random.choice((estate, other or estate))
        return estate.plus(self._listed(Kind.BEARING, "gates"), *door), other.plus(*door)

    def phase_left_out(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        estate, door = self._up_to_name(address).without(Kind.PHASE, *INDOORS), self._door()
        estate = self._sometimes_without_street(estate)
        phase = Kind.PHASE, self.random.choice((f"{self.random.randint(1, 4)}期", "2期", "B区", "东区"))
        return estate.plus(phase, *door), estate.plus(*door)

    def digits_run_together(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        estate, door = self._sometimes_without_street(self._up_to_name(address).without(*INDOORS)), self._door()
        digits = "".join(filter(str.isdigit, "".join(text for _, text in door)))
        return estate.plus(*door), estate.plus((Kind.ROOM, digits))

    def unit_left_out(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        flat = self._up_to_name(address).without(*INDOORS).plus(*self._door(unit=True))
        return flat, flat.without(Kind.UNIT)

    # --- Related places ---

    def other_building(self, address: Written) -> Pair:
        return address, self._changed(address, (Kind.BUILDING, Kind.PHASE), self.names.renumbered)

    def part_of_site(self, address: Written) -> Pair:
        """A building or a phase is not the whole site."""
        part = address.without(*DOORS, Kind.TENANT)
        site = part.without(Kind.BUILDING, Kind.PHASE)
        return (part, site) if part != site and (site.has_name or site.has_house) else None

    def tenant_of_site(self, address: Written) -> Pair:
        site = address.without(*DOORS, Kind.TENANT)
        return (site, site.plus(self._tenant())) if address.has_name else None

    def other_tenant(self, address: Written) -> Pair:
        """Two shops of one market, often with names that look alike."""
        if not address.has_name:
            return None
        site, tenant = address.without(*DOORS, Kind.TENANT), self._tenant()
        other = self.random.choice((self._tenant()[1], self.names.look_alike(tenant[1])))
        return (site.plus(tenant), site.plus((Kind.TENANT, other))) if other != tenant[1] else None

    def beside(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        site = self._up_to_name(address)
        near = self._sometimes_without_street(site.without(Kind.NUMBER)).plus(self._listed(Kind.BEARING, "bearings"))
        return self._sometimes_without_street(site), near

    def beside_a_landmark(self, address: Written) -> Pair:
        """邮局对面 is not the post office."""
        name = self.names.invented(self.random.choice((0, 2, 2))) + self.random.choice(WORDS["landmarks"])
        site = address.only(*_REGION, Kind.ROAD).plus((Kind.PLACE, name))
        near = site.plus(self._listed(Kind.BEARING, "bearings"))
        return self._sometimes_without_street(site), near

    def annex(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        site = self._up_to_name(address)
        return site, site.plus(self._listed(Kind.PLACE, "annexes"))

    def sibling_name(self, address: Written) -> Pair:
        return address, self._changed(address, NAMES, self.names.sibling)

    def other_court(self, address: Written) -> Pair:
        """韵苑12栋 and 沁苑12栋 of one campus."""
        if not address.has_name:
            return None
        site, door = self._up_to_name(address).without(*INDOORS), self._door()
        if self.random.random() < 0.4:
            site = site.without(Kind.PLACE).plus((Kind.PLACE, self.names.invented(4) + "大学"))
        ending = self.random.choice(WORDS["courts"])
        one = self.names.invented(self.random.choice((1, 2))) + ending
        other = self.names.look_alike(one[:-1]) + ending
        return (site.plus((Kind.PLACE, one), *door), site.plus((Kind.PLACE, other), *door)) if one != other else None

    def other_name_at_house(self, address: Written) -> Pair:
        address = address.without(*DOORS)
        return (
            (address, self._changed(address, (Kind.PLACE,), lambda _: self._any(Kind.PLACE)))
            if _is_full(address)
            else None
        )

    def road_alone(self, address: Written) -> Pair:
        return (address, address.only(*_REGION, Kind.AREA, Kind.VILLAGE, Kind.ROAD)) if _is_full(address) else None

    def street_or_name(self, address: Written) -> Pair:
        """Nothing shows that 文三路9号 is 翠柏花园, though it may be."""
        if not _is_full(address):
            return None
        return address.without(*NAMES), self._sometimes_without_street(address.without(Kind.NUMBER))

    # --- Different places ---

    def look_alike(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        return address, self._changed(address.without(Kind.NUMBER), (Kind.PLACE,), self.names.look_alike)

    def look_alike_elsewhere(self, address: Written) -> Pair:
        return (
            (address, self._changed(self._moved(address), NAMES, self.names.look_alike)) if address.has_name else None
        )

    def other_estate_same_door(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        flat = self._flat(address).without(Kind.NUMBER)
        flat = self._sometimes_without_street(flat)
        change = self.random.choice((self.names.look_alike, lambda _: self._any(Kind.PLACE)))
        return flat, self._changed(flat, (Kind.PLACE,), change)

    def other_branch(self, address: Written) -> Pair:
        """A chain has a shop on many streets."""
        if not address.has_house:
            return None
        shop = address.only(Kind.DIVISION, *_STREET).plus(self._listed(Kind.TENANT, "chains"))
        return shop, self._moved(shop)

    def other_house(self, address: Written) -> Pair:
        other = self._changed(address.without(*NAMES), (Kind.NUMBER,), self.names.renumbered)
        return (address, other) if address.has_house else None

    def other_road(self, address: Written) -> Pair:
        change = self.random.choice((self.names.sibling, lambda _: self._any(Kind.ROAD)))
        return (address, self._changed(address.without(*NAMES), (Kind.ROAD,), change)) if address.has_house else None

    def namesake_in_other_district(self, address: Written) -> Pair:
        """人民路58号, or 幸福小区3栋201."""
        house = [self._listed(Kind.ROAD, "common_roads"), (Kind.NUMBER, f"{self.random.randint(1, 200)}号")]
        flat = [self._listed(Kind.PLACE, "common_estates"), *self._door()]
        namesake = address.only(Kind.DIVISION).plus(*self.random.choice((house, flat)))
        return namesake, self._in_other_district(namesake)

    def namesake_without_city(self, address: Written) -> Pair:
        """桥头镇人民路38号 may lie anywhere."""
        house = [self._listed(Kind.ROAD, "common_roads"), (Kind.NUMBER, f"{self.random.randint(1, 200)}号")]
        town = self._any(Kind.TOWNSHIP)
        elsewhere = Written("", ((Kind.TOWNSHIP, town), *house))
        return (address.only(Kind.DIVISION).plus(*house), elsewhere) if town.endswith("镇") else None

    def namesake_in_other_township(self, address: Written) -> Pair:
        """Each town has its own roads and villages."""

        def other_town(name: str) -> str:
            other = self.random.choice(self.townships[address.city])
            return other if name[-1] in "镇乡" and other[-1] in "镇乡" and other[:2] != name[:2] else name

        bare = address.without(*NAMES)
        return (bare, self._changed(bare, (Kind.TOWNSHIP,), other_town)) if address.has_house else None

    def other_village(self, address: Written) -> Pair:
        if address.has(Kind.ROAD) or address.has_name:
            return None
        change = self.random.choice((self.names.look_alike, lambda _: self._any(Kind.VILLAGE)))
        return address, self._changed(address, (Kind.VILLAGE,), change)


def _is_full(address: Written) -> bool:
    return address.has_house and address.has_name


def _has_long_name(address: Written, characters: int) -> bool:
    return any(len(distinctive(name)) >= characters for name in address.texts(Kind.PLACE))
