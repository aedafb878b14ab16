"""What the parser makes of an address."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from operator import attrgetter
from typing import Literal

from address_align.address.gazetteer import Region

MatchLevel = Literal["door", "building"]
Status = Literal["ok", "vague", "empty", "too_long"]


class Kind(StrEnum):
    """What a stretch of an address is. The values are one letter each, so a string can label every character."""

    COUNTY = "c"
    TOWNSHIP = "t"
    AREA = "a"  # a development zone or an industrial estate
    VILLAGE = "v"
    ROAD = "r"
    NUMBER = "n"
    PLACE = "p"
    PHASE = "h"  # a phase or quarter of an estate, or a village's group
    BUILDING = "b"
    UNIT = "u"
    FLOOR = "f"
    ROOM = "o"
    TENANT = "s"
    BEARING = "d"  # 东侧, 对面, 向北200米
    REMARK = "x"  # 院内, 门面房


# For the parser: in Python 3.11, looking up a member costs six times as much as reading a name.
COUNTY, TOWNSHIP, AREA, VILLAGE, ROAD, NUMBER, PLACE, PHASE, BUILDING, UNIT, FLOOR, ROOM, TENANT, BEARING, REMARK = Kind

_INDUSTRIAL_ESTATE = re.compile(r"\w\w(?:工业|产业|科技|物流)(?:园区?|区)$")
DOOR_KINDS = frozenset({Kind.UNIT, Kind.FLOOR, Kind.ROOM})
NAME_KINDS = frozenset({Kind.PLACE, Kind.TENANT})


@dataclass(slots=True)
class Parts:
    """`segments` is everything below the region, in the order written; the other fields sort it."""

    address: str
    region: Region = Region()
    segments: list[tuple[Kind, str]] = field(default_factory=list)
    township: str = ""
    area: str = ""
    village: str = ""
    road: str = ""
    crossing: str = ""
    number: str = ""
    place: str = ""
    phase: str = ""
    building: str = ""
    unit: str = ""
    floor: str = ""
    room: str = ""
    tenant: str = ""
    bearing: str = ""

    def landmarks(self) -> set[str]:
        """Names with a bearing after them (医院对面): the address is near them, not in them."""
        return {
            name for (kind, name), (then, _) in pairwise(self.segments) if then == Kind.BEARING and kind in NAME_KINDS
        }

    def granularity(self, level: MatchLevel) -> str:
        """The finest thing named that counts at this level."""
        for name in _FINEST_FIRST if level == "door" else _FINEST_FIRST[3:]:
            if getattr(self, name):
                return name
        return next((name for name in ("county", "city", "province") if getattr(self.region, name)), "none")

    def is_vague(self, level: MatchLevel) -> bool:
        if self.number or self.place or self.tenant or self.crossing:
            return False
        located = self.road or self.village or self.area
        if self.building or (level == "door" and self.room):
            return not (located or self.township)
        if level == "door":
            return not (located and (self.unit or self.floor))
        return not (self.road or self.village or (self.area and self.phase) or _INDUSTRIAL_ESTATE.search(self.area))

    def shown(self) -> dict[str, str]:
        """The parts that results and `align compare` show."""
        values = (*self.region[:3], *below_county(self), str(self.region.code or ""))
        return dict(zip((*SHOWN, "division_code"), values, strict=True))


_FINEST_FIRST = (
    "room", "floor", "unit", "tenant", "building", "phase", "place", "number", "crossing", "road", "village", "area",
    "township",
)  # fmt: skip
SHOWN = (
    "province", "city", "county", "township", "area", "village", "road", "crossing", "number", "place", "phase",
    "building", "unit", "floor", "room", "tenant", "bearing",
)  # fmt: skip
below_county = attrgetter(*SHOWN[3:])
