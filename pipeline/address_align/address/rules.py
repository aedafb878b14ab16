"""The rules that settle a pair before the model sees it. docs/matching.md states them in words."""

from enum import IntEnum

import numpy as np

from address_align.address.parts import MatchLevel
from address_align.address.traits import Agreement, State, Traits


class Rule(IntEnum):
    """What decided a pair."""

    MODEL = 0
    # These make a pair `same`.
    EQUAL = 1
    SAME_PARTS = 2
    SAME_ROOM = 3
    # These keep a pair from being `same`, though a fuller address may still join the two.
    NOTHING_SHARED = 4
    # These are conflicts: the two never share an entity.
    VAGUE = 5
    OTHER_CITY = 6
    OTHER_COUNTY = 7
    OTHER_TOWNSHIP = 8
    OTHER_VILLAGE = 9
    OTHER_ROAD = 10
    OTHER_NUMBER = 11
    OTHER_PHASE = 12
    OTHER_BUILDING = 13
    OTHER_DOOR = 14
    OTHER_TENANT = 15
    OTHER_NAME = 16
    WIDER_PLACE = 17


RULE_NAMES = [rule.name.lower() for rule in Rule]  # as results show them
REASONS = {
    Rule.MODEL: "no rule settles the pair, so the model decided",
    Rule.EQUAL: "they differ only in spelling, or in what this level ignores",
    Rule.SAME_PARTS: "they are equal but for a division that one leaves out",
    Rule.SAME_ROOM: "they name the same room at the same house number",
    Rule.NOTHING_SHARED: "they share neither a house number nor a name",
    Rule.VAGUE: "one of them is vague, empty or too long",
    Rule.OTHER_CITY: "their cities or provinces conflict",
    Rule.OTHER_COUNTY: "their counties conflict",
    Rule.OTHER_TOWNSHIP: "their townships conflict",
    Rule.OTHER_VILLAGE: "their villages conflict",
    Rule.OTHER_ROAD: "their roads differ, and no name ties them",
    Rule.OTHER_NUMBER: "they do not name the same house number, and no name ties them",
    Rule.OTHER_PHASE: "they do not name the same phase or part of the site",
    Rule.OTHER_BUILDING: "they do not name the same building",
    Rule.OTHER_DOOR: "they do not name the same unit, floor and room",
    Rule.OTHER_TENANT: "they name different tenants, with no room in common",
    Rule.OTHER_NAME: "they name different places",
    Rule.WIDER_PLACE: "one names only a road or village, which is wider than the other or lies elsewhere",
}


def says_same(rules: np.ndarray) -> np.ndarray:
    return (rules >= Rule.EQUAL) & (rules <= Rule.SAME_ROOM)


def forbids_same(rules: np.ndarray) -> np.ndarray:
    return rules >= Rule.NOTHING_SHARED


def is_conflict(rules: np.ndarray) -> np.ndarray:
    return rules >= Rule.VAGUE


def judge(traits: Traits, a: np.ndarray, b: np.ndarray, level: MatchLevel) -> tuple[np.ndarray, Agreement]:
    """The first rule that applies to each pair of rows (a[i], b[i]), and how the pair's parts agree."""
    t, (parts, names) = traits, traits.agreement(a, b)
    agree, differ = (Agreement(*(np.array(parts) == state.value)) for state in (State.AGREE, State.DIFFER))

    def both(trait: np.ndarray) -> np.ndarray:
        return trait[a] & trait[b]

    def either(trait: np.ndarray) -> np.ndarray:
        return trait[a] | trait[b]

    def equal(trait: np.ndarray) -> np.ndarray:
        return trait[a] == trait[b]

    def unequal_part(state: np.ndarray) -> np.ndarray:
        return (state == State.DIFFER) | ((state == State.ONE_SIDE) & ~(one_tenant & (level == "building")))

    one_tenant = agree.tenant | ((parts.tenant == State.ONE_SIDE) & (names.tenant_a.tied | names.tenant_b.tied))
    same_road = t.same_road(a, b)
    same_street = same_road | (equal(t.locator) & (parts.road == State.NEITHER))
    same_house = agree.number & same_street
    # In 向阳新村6巷5号 the number lies within the named place, so the name cannot excuse another number.
    # But 阳光花园 人民路5号 may be the estate's own gate, unless that number is the finest door named.
    named_alike = agree.name & ~both(t.named_aside)
    if level == "building":
        gates = ~same_street | both(t.through_road)
    else:
        gates = ~same_street & both((t.building > 0) | (t.door > 0))
    tied = named_alike & (either(t.named_last) | gates)
    unlike_names = differ.name & (names.both.shared < 2)
    unlike_tenants = np.minimum(names.tenant_a.shared, names.tenant_b.shared) < 2
    one_room = equal(t.door) & both(t.has_room)
    may_be_gate = t.road_type > 0 if level == "building" else t.through_road & ((t.building > 0) | (t.door > 0))
    inner_number = (t.number > 0) & t.has_name & ~t.named_last & ~may_be_gate  # 钢材市场西场2号
    pinpoints = (t.number > 0) | t.has_name
    same_ending = both(t.ending > 0) & equal(t.ending)
    one_village = same_ending & agree.village & ~both(t.number > 0)  # A village lies along several roads.
    quarters = same_house & ~either(t.named_last)  # Names before one street address may be those of its quarter.
    two_towns = both(t.rural_township) & ~(same_house & agree.name)
    same_spot = (both(t.spot > 0) & equal(t.spot)) | (same_ending & ~both(pinpoints))
    same_text = equal(t.identity) & ((parts.road == State.NEITHER) | same_road)

    conditions = {
        Rule.VAGUE: ~both(t.ok),
        Rule.EQUAL: equal(t.key),
        Rule.OTHER_CITY: differ.city,
        Rule.OTHER_COUNTY: differ.county & ~both(t.urban),
        Rule.OTHER_TOWNSHIP: differ.township & (two_towns | both(t.has_village) | ~both(pinpoints)),
        Rule.OTHER_VILLAGE: differ.village & (both(t.rural_village) | ~(agree.road | agree.name)),
        Rule.OTHER_ROAD: (differ.road | ((parts.road > State.ONE_SIDE) & agree.number & ~same_road))
        & ~named_alike
        & ~one_village,
        Rule.OTHER_NUMBER: (differ.number & ~tied) | ((parts.number == State.ONE_SIDE) & either(inner_number)),
        Rule.OTHER_DOOR: ~equal(t.door) & (level == "door"),
        Rule.OTHER_PHASE: unequal_part(parts.phase),
        Rule.OTHER_BUILDING: unequal_part(parts.building),
        Rule.OTHER_TENANT: differ.tenant & unlike_tenants & ~one_room,
        Rule.OTHER_NAME: (unlike_names & both(t.has_place) & ~quarters)
        | (differ.name_numbers & (agree.name | ~same_house)),
        Rule.WIDER_PLACE: ~both(pinpoints) & ~same_text & ~same_spot,
        Rule.NOTHING_SHARED: ~(same_house | agree.name | same_text | same_spot),
        Rule.SAME_PARTS: same_text
        & agree.city
        & ~differ.county
        & ~differ.township
        & (agree.number | (parts.township != State.ONE_SIDE)),
        Rule.SAME_ROOM: same_house & one_room & agree.city & ~differ.county & (~both(t.has_place) | equal(t.place)),
    }
    first = np.array([*conditions.values(), np.ones(len(a), bool)]).argmax(0)
    return np.array([*conditions, Rule.MODEL], np.uint8)[first], parts
