"""Rewritings that leave an address at the same door."""

import cn2an

from address_align.parsing.kinds import INDOORS, NAMES, Kind
from address_align.parsing.names import stem
from address_align.training.rewriting.name_changes import WORDS
from address_align.training.rewriting.rewriter import REGION, STREET, Pair, Rewriter, Rewriting
from address_align.training.written import Written


class SameDoor(Rewriter):
    def rewritings(self) -> list[Rewriting]:
        return [
            Rewriting(2, "door", self.unchanged),
            Rewriting(4, "door", self.street_left_out),
            Rewriting(2, "door", self.number_left_out),
            Rewriting(5, "door", self.name_left_out),
            Rewriting(2, "door", self.name_first),
            Rewriting(4, "door", self.homophone),
            Rewriting(2, "door", self.character_left_out),
            Rewriting(1, "door", self.other_gate),
            Rewriting(1.5, "door", self.wrong_district),
            Rewriting(1.5, "door", self.tenant_in_room),
            Rewriting(2, "door", self.developer_added),
            Rewriting(1, "door", self.gate_added),
            Rewriting(1.5, "door", self.phase_left_out),
            Rewriting(1, "door", self.digits_run_together),
            Rewriting(0.5, "door", self.lane_in_figures),
            Rewriting(1, "door", self.unit_left_out),
            Rewriting(1, "door", self.floor_left_out),
            Rewriting(1, "door", self.aisle_left_out),
            Rewriting(1, "door", self.generic_name_left_out),
            Rewriting(1, "door", self.institution_in_district),
            Rewriting(0.5, "door", self.school_in_short),
            Rewriting(1, "door", self.zone_in_two_counties),
            Rewriting(0.7, "door", self.use_first),
            Rewriting(1, "door", self.landmark_added),
        ]

    def street_left_out(self, address: Written) -> Pair:
        return (address, address.without(*STREET, Kind.BEARING)) if address.has_name else None

    def number_left_out(self, address: Written) -> Pair:
        return (address, address.without(Kind.NUMBER)) if address.is_full else None

    def name_left_out(self, address: Written) -> Pair:
        return (address, address.without(Kind.PLACE)) if address.is_full else None

    def name_first(self, address: Written) -> Pair:
        first = address.only(*REGION, Kind.PLACE)
        return (address, first.plus(*address.without(*REGION, Kind.PLACE).words)) if address.is_full else None

    def homophone(self, address: Written) -> Pair:
        if address.has_name and self.random.random() < 0.5:
            address = self._sometimes_without_street(self._flat(address))
        return address, self._changed(address, (*NAMES, Kind.ROAD), self.names.mistyped)

    def character_left_out(self, address: Written) -> Pair:
        return (address, self._changed(address, NAMES, self.names.shortened)) if address.has_house else None

    def other_gate(self, address: Written) -> Pair:
        """An estate lies on two roads. Its name must be long, or the room the same."""
        if not address.is_full or not address.has_long_name(3):
            return None
        address = address if address.has_long_name(4) and self.random.random() < 0.5 else self._flat(address)
        return address, self._moved(address)

    def wrong_district(self, address: Written) -> Pair:
        if not address.is_full and not address.has_long_name(4):
            return None
        address = (address if address.is_full else self._flat(address)).without(Kind.TOWNSHIP)
        return address, self._in_other_district(address)

    def tenant_in_room(self, address: Written) -> Pair:
        in_room = address.words[-1][0] == Kind.ROOM and not address.has(Kind.TENANT)
        return (address, address.plus(self._tenant())) if in_room else None

    def developer_added(self, address: Written) -> Pair:
        if not address.has_long_name(3):
            return None
        address = self._sometimes_without_street(self._flat(address))
        return address, self._changed(address, (Kind.PLACE,), self.names.with_developer)

    def gate_added(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        estate, door = self._sometimes_without_street(self._up_to_name(address).without(*INDOORS)), self._door()
        other = self._changed(estate, (Kind.PLACE,), self.names.with_developer) if estate.has_long_name(3) else None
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

    def lane_in_figures(self, address: Written) -> Pair:
        """119弄6号402室 and 119/6/402."""
        between, road = self.random.randint, self._house(address).without(Kind.NUMBER)
        codes = between(10, 999), between(1, 40), between(1, 9) * 100 + between(1, 4)
        ways = "{}弄{}号{}室", self.random.choice(("{}/{}/{}", "{}-{}-{}"))
        one, other = (road.plus((Kind.NUMBER, way.format(*codes))) for way in ways)
        return one, other

    def unit_left_out(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        flat = self._up_to_name(address).without(*INDOORS).plus(*self._door(unit=True))
        return flat, flat.without(Kind.UNIT)

    def unchanged(self, address: Written) -> Pair:
        return address, address

    def floor_left_out(self, address: Written) -> Pair:
        site, (building, room) = self._premises(address), self._door()
        inside = site.plus(*self.random.choice(([building], [])))
        return inside.plus(self._floor(), room), inside.plus(room)

    def aisle_left_out(self, address: Written) -> Pair:
        """A market's stall has a number of its own."""
        between = self.random.randint
        market = address.only(Kind.DIVISION, Kind.ROAD).plus((Kind.PLACE, self.names.invented(2) + "市场"))
        floor, stall = self._floor(), (Kind.ROOM, f"{between(1000, 4999)}号")
        zone = self.random.choice(([], [(Kind.PHASE, self.random.choice("ABCD") + "区")]))
        short = market.plus(*self.random.choice(([floor], [])), *zone, stall)
        return market.plus(floor, *zone, (Kind.PHASE, f"{between(1, 20)}街"), stall), short

    def generic_name_left_out(self, address: Written) -> Pair:
        house, door = self._house(address), self._door()
        return house.plus(self._listed(Kind.PLACE, "generic_places"), *door), house.plus(*door)

    def institution_in_district(self, address: Written) -> Pair:
        """The province's hospital is the same one, with or without the district that it stands in."""
        if not self.districts[address.city]:
            return None
        name = Kind.PLACE, self.random.choice(WORDS["provinces"]) + self.random.choice(WORDS["institutions"])
        district = Kind.DIVISION, self.random.choice(self.districts[address.city])
        return address.with_words([district, name]), address.with_words([name])

    def school_in_short(self, address: Written) -> Pair:
        number = cn2an.an2cn(self.random.randint(1, 40))
        region = address.only(*self.random.choice(((Kind.DIVISION,), ())))
        return region.plus((Kind.PLACE, f"第{number}中学")), region.plus((Kind.PLACE, f"{number}中"))

    def zone_in_two_counties(self, address: Written) -> Pair:
        """A city's development zone reaches into several, and has its own streets."""
        owner = self.random.choice((stem(address.city), self.names.invented(2)))
        zone = Kind.AREA, owner + self.random.choice(WORDS["zones"])
        house = address.only(Kind.DIVISION).plus(zone, *self._house(address).only(*STREET).words)
        return house, self._changed(house, (Kind.DIVISION,), lambda _: self.random.choice(self.counties[address.city]))

    def use_first(self, address: Written) -> Pair:
        site, use, number = self._premises(address), self.random.choice(WORDS["uses"]), self.random.randint(1, 9)
        return site.plus((Kind.BUILDING, f"{number}号{use}")), site.plus((Kind.BUILDING, f"{use}{number}栋"))

    def landmark_added(self, address: Written) -> Pair:
        if not address.has_house:
            return None
        landmark = self._any(Kind.PLACE) + self.random.choice(WORDS["bearings"])
        return address, address.plus((Kind.LANDMARK, f"({landmark})"))
