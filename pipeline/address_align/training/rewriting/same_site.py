"""Rewritings that move an address within its building or its site."""

from address_align.parsing.kinds import DOORS, INDOORS, NAMES, Kind
from address_align.training.rewriting.name_changes import WORDS
from address_align.training.rewriting.rewriter import STREET, Pair, Rewriter, Rewriting
from address_align.training.written import Written


class SameSite(Rewriter):
    def rewritings(self) -> list[Rewriting]:
        return [
            Rewriting(3, "building", self.other_door),
            Rewriting(2, "building", self.door_left_out),
            Rewriting(2, "building", self.other_door_in_other_words),
            Rewriting(1, "building", self.other_half_of_room),
            Rewriting(1.5, "site", self.other_building),
            Rewriting(2, "site", self.part_of_site),
            Rewriting(1, "building|site", self.tenant_of_site),
            Rewriting(2, "building|site", self.other_tenant),
            Rewriting(2, "building|site", self.alike_tenant),
            Rewriting(2, "site", self.annex),
            Rewriting(3, "site|around|none", self.sibling_name),
            Rewriting(1.5, "site|around|none", self.name_with_a_side),
            Rewriting(2.5, "site", self.other_court),
            Rewriting(1, "building|site", self.other_name_at_house),
            Rewriting(2, "site", self.other_use),
            Rewriting(1, "site", self.other_wing),
            Rewriting(1, "site", self.other_quarter),
        ]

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

    def alike_tenant(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        site, name = self._premises(address), self.names.invented(3) + self.random.choice(WORDS["trades"])
        other = self.random.choice((self.names.shifted, self.names.look_alike))(name)
        return (site.plus((Kind.TENANT, name)), site.plus((Kind.TENANT, other))) if other != name else None

    def annex(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        site = self._up_to_name(address)
        return site, site.plus(self._listed(Kind.PLACE, "annexes"))

    def sibling_name(self, address: Written) -> Pair:
        return address, self._changed(address, NAMES, self.names.sibling)

    def name_with_a_side(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        address = self.random.choice((address, self._flat(address))).without(Kind.NUMBER)
        return address, self._changed(address, (Kind.PLACE,), self.names.with_side)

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
            if address.is_full
            else None
        )

    def other_door(self, address: Written) -> Pair:
        return address, self._changed(address, DOORS, self.names.renumbered)

    def door_left_out(self, address: Written) -> Pair:
        """Without all of its door, or without its last part."""
        if not address.has(*DOORS) or not (address.has_house or address.has_name):
            return None
        last = max(i for i, (kind, _) in enumerate(address.words) if kind in DOORS)
        without_last = address.with_words(address.words[:last])
        return address, self.random.choice((without_last, without_last.without(*DOORS)))

    def other_door_in_other_words(self, address: Written) -> Pair:
        if not address.is_full or not address.has(*DOORS):
            return None
        other = address.without(*self.random.choice((STREET, (Kind.NUMBER,), (Kind.PLACE,))))
        return address, self._changed(other, DOORS, self.names.renumbered)

    def other_half_of_room(self, address: Written) -> Pair:
        """1805自编C房 and 1805自编F房; 南208号 and 北208号."""
        site, (building, (_, room)) = self._premises(address), self._door()
        one, other = (way.format(room[:-1]) for way in self.random.sample(self.random.choice(WORDS["halves"]), 2))
        return site.plus(building, (Kind.ROOM, one)), site.plus(building, (Kind.ROOM, other))

    def other_use(self, address: Written) -> Pair:
        """1号厂房 and 1号办公楼."""
        site, floor = self._premises(address), self.random.choice(([], [self._floor()]))
        code = self.random.choice((f"{self.random.randint(1, 9)}号", self.random.choice("ABC") + "栋", ""))
        one, other = self.random.sample(WORDS["uses"], 2)
        return site.plus((Kind.BUILDING, code + one), *floor), site.plus((Kind.BUILDING, code + other), *floor)

    def other_wing(self, address: Written) -> Pair:
        site, floor = self._premises(address), self.random.choice(([], [self._floor()]))
        one, other = self.random.sample(WORDS["wings"], 2)
        return site.plus((Kind.BUILDING, one), *floor), site.plus((Kind.BUILDING, other), *floor)

    def other_quarter(self, address: Written) -> Pair:
        """中区4栋116 and 西4栋116."""
        site, door = self._premises(address).without(Kind.PHASE), self._door()
        one, other = (side + self.random.choice(("区", "区", "")) for side in self.random.sample("东西南北中", 2))
        return site.plus((Kind.PHASE, one), *door), site.plus((Kind.PHASE, other), *door)
