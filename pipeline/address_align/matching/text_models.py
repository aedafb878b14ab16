"""More rules, for a model that reads only the two texts: an exported one, or one from a folder of format 1.

Such a model was never shown that two townships or two roads part a pair, so it may not call such a pair `same`.
"""

import numpy as np
from rapidfuzz.distance import LCSseq

from address_align.matching.pairs import Pairs
from address_align.matching.rules import Rule


def _other_locality(pairs: Pairs) -> np.ndarray:
    """三堂镇李庄村 and 双浮镇李庄村."""
    two_towns = pairs.both("is_rural") & ~(pairs.same_house & pairs.share_a_name)
    other_township = pairs.differ("township_key") & (two_towns | pairs.both("village_key"))
    untied = pairs.both("is_village") | ~(pairs.share_a_road | pairs.share_a_name)
    return other_township | (pairs.both("village_key") & ~pairs.same_village & untied)


def _other_street(pairs: Pairs) -> np.ndarray:
    """经四路8号 and 经十路8号."""
    other = (pairs.both("road_key") & ~pairs.share_a_road) | pairs.differ("number_key")
    return other & ~(pairs.share_a_name & ~pairs.either("is_chain"))


def _other_part_of_site(pairs: Pairs) -> np.ndarray:
    """国贸大厦 and 国贸大厦A座."""
    one_tenant = pairs.agree("tenant_key") & (pairs.level != "door")
    return (~pairs.same_codes | ~pairs.equal("zones")) & ~one_tenant


def _other_names(pairs: Pairs) -> np.ndarray:
    """远帆公司 and 晴川超市, in no room."""
    unlike_places = pairs.both("place_key") & (pairs.measure(LCSseq.similarity, *pairs.sides("name_key")) < 2)
    unlike_tenants = pairs.both("tenant_key") & (pairs.measure(LCSseq.similarity, *pairs.sides("tenant_key")) < 2)
    names_a_quarter = pairs.same_house & ~pairs.either("named_after_number")
    return (unlike_places & ~names_a_quarter) | (unlike_tenants & ~pairs.agree("room_key"))


def _nothing_shared(pairs: Pairs) -> np.ndarray:
    """文三路9号 and 文三路翠柏花园."""
    same_spot = pairs.same_village & pairs.same_codes & ~pairs.either("name_key") & pairs.equal("number_key")
    return ~(pairs.same_house | pairs.share_a_name | pairs.equal("identity") | same_spot)


def with_stricter_rules(pairs: Pairs, rules: np.ndarray) -> np.ndarray:
    other_place = _other_locality(pairs) | _other_street(pairs) | _other_part_of_site(pairs) | _other_names(pairs)
    stricter = np.select([other_place, _nothing_shared(pairs)], [Rule.OTHER_PLACE, Rule.NOTHING_SHARED], Rule.MODEL)
    return np.where(rules == Rule.MODEL, stricter, rules).astype(np.uint8)
