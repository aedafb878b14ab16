"""An address without what is finer than a level.

文三路369号翠柏花园3栋501室 is 文三路369号翠柏花园3栋 at building level, and 文三路369号翠柏花园 at site level.
"""

import re

import numpy as np

from address_align.parsing.kinds import DOORS, INDOORS, Kind
from address_align.parsing.parts import house_numbers
from address_align.parsing.schema import MatchLevel
from address_align.parsing.spans import Spans

_QUALIFIERS = (Kind.BEARING, Kind.LANDMARK, Kind.REMAINDER)
_SITE_BY_ITSELF = "(?:地块|[队连社组])$"  # a plot of a park, or a settlement of a farm
_SUB_NUMBER = re.compile(r"(?<=\d)(?:-|附).*")


def _inside_a_building(spans: Spans) -> np.ndarray:
    """A firm that is all that an address names stays, since it then stands for its building."""
    is_housed = spans.anywhere_after(spans.are(Kind.NUMBER, Kind.PLACE, Kind.BUILDING))
    return spans.are(*DOORS) | (spans.are(Kind.TENANT) & is_housed)


def _inside_a_site(spans: Spans) -> np.ndarray:
    """The first number or name gives the site. Without one, as in 李庄村3栋, the building is a site by itself."""
    on_road = house_numbers(spans)
    in_site = spans.anywhere_after(spans.are(Kind.NUMBER, Kind.PLACE, Kind.TENANT, Kind.BUILDING))
    parts = spans.are(Kind.NUMBER, Kind.PHASE, Kind.BUILDING, Kind.TENANT, Kind.REMAINDER) & in_site & ~on_road
    parts &= ~spans.matching(parts & spans.are(Kind.PHASE, Kind.NUMBER), _SITE_BY_ITSELF)
    named_indoors = spans.are(Kind.PLACE) & spans.anywhere_after(spans.are(*INDOORS) & in_site)
    return parts | spans.are(*DOORS) | (named_indoors & spans.anywhere_after(spans.are(Kind.PLACE)))


def down_to(spans: Spans, level: MatchLevel) -> Spans:
    """`spans` include the remainders. Words such as 东侧 go with what they follow. 90-2号 lies in the site 90号."""
    if level == "door":
        return spans
    is_finer = _inside_a_building(spans) if level == "building" else _inside_a_site(spans)
    followed = spans.last_before(~spans.are(*_QUALIFIERS))
    spans = spans.filter(~is_finer & ~(spans.are(*_QUALIFIERS) & (followed >= 0) & is_finer[followed]))
    if level == "building":
        return spans
    return spans.rewritten(spans.matching(house_numbers(spans), "[-附]"), lambda number: _SUB_NUMBER.sub("", number))
