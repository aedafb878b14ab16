"""The few rules that settle a pair for certain. All else is evidence for the model. docs/matching.md lists them."""

import re
from collections.abc import Callable
from enum import IntEnum

import numpy as np

from address_align.matching.codes import may_run_together
from address_align.matching.pairs import Pairs
from address_align.parsing.schema import OK

_LATIN_WORD = re.compile("[A-Z]{3,}")


class Rule(IntEnum):
    """What decided a pair."""

    MODEL = 0
    # These make a pair `same`.
    EQUAL = 1
    SAME_PARTS = 2
    SAME_HOUSE = 3
    LEARNT = 4  # See stages/learning.py.
    # The rows' extras were weighed with their addresses. See weighing.py.
    NAME = 5
    DISTANCE = 6
    # This keeps a pair from being `same`, though a fuller address may still join the two. See text_models.py.
    NOTHING_SHARED = 7
    # These are conflicts: the two never share an entity.
    VAGUE = 8
    OTHER_CITY = 9
    OTHER_COUNTY = 10
    OTHER_SECTION = 11
    OTHER_NUMBER = 12
    OTHER_PHASE = 13
    OTHER_BUILDING = 14
    OTHER_DOOR = 15
    OTHER_NAME = 16
    OTHER_PLACE = 17  # See text_models.py.
    OTHER_THING = 18
    OTHER_SCOPE = 19


RULE_NAMES = [rule.name.lower() for rule in Rule]  # as results show them
REASONS = {
    Rule.MODEL: "no rule settles the pair, so the model weighed the evidence",
    Rule.EQUAL: "they differ only in spelling, or in what this level ignores",
    Rule.SAME_PARTS: "they are equal but for a division that one leaves out",
    Rule.SAME_HOUSE: "they have one house number on one road, and so are one site",
    Rule.LEARNT: "one gives the name and the other the house number, and other rows show that these belong together",
    Rule.NAME: "the rows' names were weighed with their addresses and their distance",
    Rule.DISTANCE: "their distance was weighed with their addresses",
    Rule.NOTHING_SHARED: "they share neither a house number nor a name",
    Rule.VAGUE: "one of them is vague, empty or too long",
    Rule.OTHER_CITY: "their cities or provinces conflict",
    Rule.OTHER_COUNTY: "their counties conflict",
    Rule.OTHER_SECTION: "they lie on different sections of one road",
    Rule.OTHER_NUMBER: "they have different house numbers on one road",
    Rule.OTHER_PHASE: "they name different phases or parts of a site",
    Rule.OTHER_BUILDING: "they name different buildings",
    Rule.OTHER_DOOR: "they do not name the same building, unit, floor and room",
    Rule.OTHER_NAME: "their names hold different numbers",
    Rule.OTHER_PLACE: "their townships, villages, roads, buildings or names disagree, which this model cannot weigh",
    Rule.OTHER_THING: "the rows' names are those of two things",
    Rule.OTHER_SCOPE: "they differ in a column that rows must share to be merged",
}
WEIGHED_BY = [RULE_NAMES[rule] for rule in (Rule.MODEL, Rule.NAME, Rule.DISTANCE)]  # Their scores are not 0 or 1.


def says_same(rules: np.ndarray) -> np.ndarray:
    return (rules >= Rule.EQUAL) & (rules <= Rule.LEARNT)


def forbids_same(rules: np.ndarray) -> np.ndarray:
    return rules >= Rule.NOTHING_SHARED


def is_conflict(rules: np.ndarray) -> np.ndarray:
    return rules >= Rule.VAGUE


def _vague(pairs: Pairs) -> np.ndarray:
    """灌云县同兴镇 and anything."""
    status_a, status_b = pairs.sides("status")
    return (status_a != OK) | (status_b != OK)


def _equal(pairs: Pairs) -> np.ndarray:
    """国贸大厦12层1205 and 国贸大厦1205室."""
    return pairs.equal("key")


def _other_latin_town(a: str, b: str) -> bool:
    """A town comes before its province, so one side's first word must be somewhere in the other."""
    words_a, words_b = _LATIN_WORD.findall(a), _LATIN_WORD.findall(b)
    if not ((a + b).isascii() and words_a and words_b):
        return False
    return words_a[0] not in words_b and words_b[0] not in words_a


def _other_city(pairs: Pairs) -> np.ndarray:
    """徐州市鼓楼区中山北路29号 and 南京市鼓楼区中山北路29号; or Oak St, Leeds and Oak St, Dublin."""
    return pairs.other_city | pairs.where_unequal("area_key", _other_latin_town)


def _other_county(pairs: Pairs) -> np.ndarray:
    """唐县光明路14号 and 易县光明路14号.

    People mix up the districts of a city, so those are left to the model. But a district that was a county has its
    own 人民路58号, and only a name can tie it to another. A development zone may reach into two counties.
    """
    own_town = pairs.either("is_outlying") & ~pairs.share_a_name
    may_be_mixed_up = pairs.counties_are_kin | pairs.agree("area_key") | (pairs.both("is_district") & ~own_town)
    return pairs.differ("county_code") & ~may_be_mixed_up


def _may_be_two_gates(pairs: Pairs) -> np.ndarray:
    """An estate has several street addresses. A chain's name is no sign of that."""
    is_one_place_inside = pairs.agree("door_codes") | (pairs.level != "door")
    return pairs.share_a_name & ~pairs.either("is_chain") & is_one_place_inside


def _other_section(pairs: Pairs) -> np.ndarray:
    """二环路东三段36号 and 二环路北三段36号."""
    elsewhere = pairs.where_unequal("road_section", lambda a, b: a not in b and b not in a)
    same_site = _may_be_two_gates(pairs) & ~pairs.both("building_key")
    return pairs.same_road & elsewhere & ~same_site


def _numbers_differ(a: str, b: str) -> bool:
    """A side of the road that only one names may belong to the road: 西大街南166号."""
    return a.lstrip("东西南北 ") != b and b.lstrip("东西南北 ") != a


def _other_number(pairs: Pairs) -> np.ndarray:
    """珠江路688号 and 珠江路188号."""
    other = pairs.same_road & pairs.where_unequal("number_key", _numbers_differ) & ~pairs.equal("all_codes")
    return other & ~_may_be_two_gates(pairs)


def _other_phase(pairs: Pairs) -> np.ndarray:
    """阳光花园一期 and 阳光花园二期; 芍药居2号院 and 芍药居4号院."""
    return pairs.zones_conflict


def _neither_holds_the_other(a: str, b: str) -> bool:
    """3号楼C座 may be written 3号楼 or C座."""
    short, long = sorted((a.split(), b.split()), key=len)
    return short not in (long[: len(short)], long[-len(short) :])


def _other_building(pairs: Pairs) -> np.ndarray:
    """协信中心A座 and 协信中心B座; 4号楼 and 4号楼东侧.

    In 612号2-5-1 the 2 may be a building or a unit, so equal doors excuse it.
    """
    other = pairs.where_unequal("building_key", _neither_holds_the_other) | pairs.one_side("is_beside")
    return other & ~pairs.same_codes & ~pairs.equal("door_codes")


def _other_floor(pairs: Pairs) -> np.ndarray:
    """2楼200号 and 3楼200号."""
    return pairs.differ("written_floor") & pairs.agree("room_key")


def other_door(pairs: Pairs) -> np.ndarray:
    """3栋301室 and 3栋401室; 4栋1102 and 4栋; 3栋2层 and 3栋2单元."""
    if pairs.level != "door":
        return np.zeros(len(pairs), bool)
    # On one floor, stall 4 is not stall 204. But in a block of flats, 1幢11楼7号 may be 1幢11层1107号.
    has_short_room = (pairs.lengths("room_key").min(0) == 1) & pairs.both("building_key")
    run_together = pairs.where_unequal("codes", may_run_together) & (~pairs.both("written_floor") | has_short_room)
    some_left_out = pairs.agree("fewest_codes") & pairs.both("room_key") & ~pairs.differ("unit_key")
    some_left_out &= pairs.both("building_key") | pairs.equal("unit_key")
    may_be_one = (pairs.same_codes | run_together | some_left_out) & ~_other_floor(pairs)
    floor_or_unit = ~pairs.either("room_key") & pairs.one_side("floor_key") & pairs.one_side("unit_key")
    return ~may_be_one | floor_or_unit | pairs.differ("indoor_zones")


def _other_name(pairs: Pairs) -> np.ndarray:
    """曹杨一村 and 曹杨五村; 第一幼儿园 and 第二幼儿园."""
    other = pairs.where_unequal("name_numbers", lambda a, b: set(a.split()).isdisjoint(b.split()))
    return other & ~pairs.same_house


def _county_is_a_plain_district(pairs: Pairs) -> np.ndarray:
    """On the side that has one. A bare city means its urban districts, and a county that is not known may be any."""
    return pairs.either("county_code") & pairs.either("is_district") & ~pairs.either("is_outlying")


def _same_parts(pairs: Pairs) -> np.ndarray:
    """南京市建邺区黄山路76号 and 南京市黄山路76号.

    Only a house number makes up for a division that is left out. The city and its district each have a 人民医院.
    """
    county_left_out = pairs.one_side("county_key") & _county_is_a_plain_district(pairs)
    county_fits = pairs.equal("county_key") | (county_left_out & pairs.both("number_key"))
    # Without a title, it may be the start of the road's name: 昆山花园路.
    township_left_out = pairs.one_side("township_key") & pairs.either("township_has_title")
    township_fits = pairs.equal("township_key") | (township_left_out & pairs.both("number_key"))
    return pairs.equal("identity") & pairs.both("cities") & county_fits & township_fits


def _same_site_by_house(pairs: Pairs) -> np.ndarray:
    """南宁市公园路5号银都大厦 and 南宁市公园路5号公园宿舍. A lane such as 119弄 is a house number too."""
    if pairs.level != "site":
        return np.zeros(len(pairs), bool)
    same_street = pairs.same_house & pairs.agree("road_key") & pairs.equal("road_section") & pairs.equal("is_beside")
    county_fits = pairs.agree("county_key") | (pairs.one_side("county_key") & _county_is_a_plain_district(pairs))
    county_fits |= ~pairs.either("county_key")
    # Each town of a county has its own 人民路1号.
    same_town = ~pairs.either("is_rural") | pairs.equal("township_key")
    return same_street & pairs.both("cities") & county_fits & same_town & ~pairs.differ("village_key")


# The first that applies decides.
_TESTS: dict[Rule, Callable[[Pairs], np.ndarray]] = {
    Rule.VAGUE: _vague,
    Rule.EQUAL: _equal,
    Rule.OTHER_CITY: _other_city,
    Rule.OTHER_COUNTY: _other_county,
    Rule.SAME_HOUSE: _same_site_by_house,
    Rule.OTHER_SECTION: _other_section,
    Rule.OTHER_NUMBER: _other_number,
    Rule.OTHER_PHASE: _other_phase,
    Rule.OTHER_BUILDING: _other_building,
    Rule.OTHER_DOOR: other_door,
    Rule.OTHER_NAME: _other_name,
    Rule.SAME_PARTS: _same_parts,
}


def judge(pairs: Pairs) -> np.ndarray:
    """The Rule that decides each pair."""
    applies = [test(pairs) for test in _TESTS.values()]
    return np.select(applies, list(_TESTS), Rule.MODEL).astype(np.uint8)
