"""Rewritings that take an address to another site, or to what lies around its own."""

import cn2an

from address_align.parsing.kinds import NAMES, Kind
from address_align.training.rewriting.name_changes import WORDS
from address_align.training.rewriting.rewriter import REGION, STREET, Pair, Rewriter, Rewriting
from address_align.training.written import Written


class OtherSite(Rewriter):
    def rewritings(self) -> list[Rewriting]:
        return [
            Rewriting(2.5, "around", self.beside),
            Rewriting(1.5, "around", self.beside_a_landmark),
            Rewriting(1.5, "around|none", self.estate_opposite),
            Rewriting(1, "around", self.road_alone),
            Rewriting(1, "around", self.village_alone),
            Rewriting(1.5, "around|none", self.street_or_name),
            Rewriting(5, "none", self.look_alike),
            Rewriting(3, "none", self.look_alike_elsewhere),
            Rewriting(3, "none", self.other_estate_same_door),
            Rewriting(2, "none", self.other_branch),
            Rewriting(2.5, "none", self.generic_name_elsewhere),
            Rewriting(1, "none", self.same_ending),
            Rewriting(1, "none", self.other_house),
            Rewriting(4, "none", self.other_road),
            Rewriting(1, "none", self.other_road_in_a_park),
            Rewriting(1, "none", self.generic_name_in_other_township),
            Rewriting(1, "around|none", self.other_corner),
            Rewriting(2, "none", self.namesake_in_other_district),
            Rewriting(2, "none", self.namesake_in_other_township),
            Rewriting(1.5, "none", self.namesake_in_county),
            Rewriting(1, "none", self.namesake_in_other_zone),
            Rewriting(1, "none", self.namesake_without_city),
            Rewriting(2, "none", self.institution_of_other_division),
            Rewriting(1, "none", self.other_school),
            Rewriting(2, "none", self.other_village),
            Rewriting(0.5, "none", self.second_address),
            Rewriting(1, "none", self.any_other),
        ]

    def beside(self, address: Written) -> Pair:
        if not address.has_name:
            return None
        site = self._up_to_name(address)
        near = self._sometimes_without_street(site.without(Kind.NUMBER)).plus(self._listed(Kind.BEARING, "bearings"))
        return self._sometimes_without_street(site), near

    def beside_a_landmark(self, address: Written) -> Pair:
        """邮局对面 is not the post office."""
        name = self.names.invented(self.random.choice((0, 2, 2))) + self.random.choice(WORDS["landmarks"])
        site = address.only(*REGION, Kind.ROAD).plus((Kind.PLACE, name))
        near = site.plus(self._listed(Kind.BEARING, "bearings"))
        return self._sometimes_without_street(site), near

    def road_alone(self, address: Written) -> Pair:
        return (address, address.only(*REGION, Kind.AREA, Kind.VILLAGE, Kind.ROAD)) if address.is_full else None

    def street_or_name(self, address: Written) -> Pair:
        """Nothing shows that 文三路9号 is 翠柏花园, though it may be."""
        if not address.is_full:
            return None
        return address.without(*NAMES), self._sometimes_without_street(address.without(Kind.NUMBER))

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
        shop = address.only(Kind.DIVISION, *STREET).plus(self._listed(Kind.TENANT, "chains"))
        return shop, self._moved(shop)

    def other_house(self, address: Written) -> Pair:
        other = self._changed(address.without(*NAMES), (Kind.NUMBER,), self.names.renumbered)
        return (address, other) if address.has_house else None

    def other_road(self, address: Written) -> Pair:
        change = self.random.choice((self.names.sibling, self.names.same_start, lambda _: self._any(Kind.ROAD)))
        return (address, self._changed(address.without(*NAMES), (Kind.ROAD,), change)) if address.has_house else None

    def other_road_in_a_park(self, address: Written) -> Pair:
        """An industrial park has many roads, each with its own number 12."""
        if not (address.has(Kind.AREA) and address.has(Kind.ROAD)) or address.has_name:
            return None
        return address, self._changed(address, (Kind.ROAD,), self.names.look_alike)

    def generic_name_in_other_township(self, address: Written) -> Pair:
        """Each town has its 农贸市场."""
        place = address.only(*REGION).plus(*self._generic_place("generic_places"))
        return place, self._changed(place, (Kind.TOWNSHIP,), lambda _: self.random.choice(self.townships[address.city]))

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

    def any_other(self, address: Written) -> Pair:
        return address, self.random.choice(self.addresses)

    def estate_opposite(self, address: Written) -> Pair:
        """丽景花园对面天山小区6栋302 is not in 丽景花园."""
        if not address.has_name:
            return None
        landmark, door = self._premises(address).without(Kind.NUMBER), self._door()
        estate = Kind.PLACE, self.names.invented(2) + self.random.choice(("小区", "花园", "大厦"))
        return landmark.plus(self._listed(Kind.BEARING, "beside"), estate, *door), landmark.plus(*door)

    def village_alone(self, address: Written) -> Pair:
        if not (address.has(Kind.VILLAGE, Kind.AREA) and (address.has_house or address.has_name)):
            return None
        return address, address.only(*REGION, Kind.AREA, Kind.VILLAGE)

    def generic_name_elsewhere(self, address: Written) -> Pair:
        """Many streets have a 职工宿舍3栋302."""
        place = self._house(address).only(Kind.DIVISION, *STREET).plus(*self._generic_place("generic_places"))
        moved = self._moved(place)
        crossing = (Kind.ROAD, self._any(Kind.ROAD)), (Kind.ROAD, self._any(Kind.ROAD)), (Kind.BEARING, "交叉口")
        at_a_crossing = place.only(Kind.DIVISION).plus(*crossing, *place.without(Kind.DIVISION, *STREET).words)
        others = moved, moved.without(Kind.DIVISION), self._in_other_district(moved), at_a_crossing
        return place, self.random.choice(others)

    def same_ending(self, address: Written) -> Pair:
        place = self._house(address).only(Kind.DIVISION, *STREET).plus(self._listed(Kind.REMARK, "endings"))
        return place, self._moved(place)

    def other_corner(self, address: Written) -> Pair:
        """建设路南文化街东 and 建设路北文化街东."""
        region, roads = address.only(Kind.DIVISION), (self._any(Kind.ROAD), self._any(Kind.ROAD))
        sides = self.random.sample([(one, other) for one in "南北" for other in "东西"], 2)
        way = self.random.choice(("{}{}{}{}", "{}以{}{}以{}", "{}{}侧{}{}侧", "{0}与{2}交叉口{3}{1}角"))
        one, other = (region.plus((Kind.BEARING, way.format(roads[0], x, roads[1], y))) for x, y in sides)
        return one, other

    def namesake_in_county(self, address: Written) -> Pair:
        """A bare city means its urban districts, and each of its counties has a 建设路 too."""
        house = [self._listed(Kind.ROAD, "common_roads"), (Kind.NUMBER, f"{self.random.randint(1, 200)}号")]
        in_county = any(name.endswith("县") for name in address.texts(Kind.DIVISION))
        return (address.only(*REGION).plus(*house), address.with_words(house)) if in_county else None

    def namesake_in_other_zone(self, address: Written) -> Pair:
        house, kind = self._house(address).only(*STREET).words, self.random.choice(WORDS["zones"])
        one, other = (Written("", ((Kind.AREA, self.names.invented(2) + kind), *house)) for _ in range(2))
        return one, other

    def institution_of_other_division(self, address: Written) -> Pair:
        """A province, its city and each county have their own 人民医院."""
        if not address.city or not address.has(Kind.DIVISION):
            return None
        name, province = self.random.choice(WORDS["institutions"]), self.random.choice(WORDS["provinces"])
        of_city = address.with_words([(Kind.PLACE, name)])
        of_county = address.only(Kind.DIVISION).plus((Kind.PLACE, name))
        of_province = address.with_words([(Kind.PLACE, province + name)])
        return of_city, self.random.choice((of_county, of_county, of_province, Written("", ((Kind.PLACE, name),))))

    def other_school(self, address: Written) -> Pair:
        numbers = self.random.sample(range(1, 25), 2)
        ways = self.random.choices(("第{}中学", "{}中"), k=2)
        names = (way.format(cn2an.an2cn(number)) for way, number in zip(ways, numbers, strict=True))
        one, other = (address.only(Kind.DIVISION).plus((Kind.PLACE, name)) for name in names)
        return one, other

    def second_address(self, address: Written) -> Pair:
        """A cell with two addresses is not the second one's street in the first one's city."""
        first, second = self._house(address), self._house(self.random.choice(self.addresses))
        both = first.plus((Kind.REMARK, f";{second}"))
        return both, first.only(*REGION).plus(*second.only(*STREET).words)
