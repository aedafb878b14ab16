"""What a stretch of an address can be."""

from enum import IntEnum
from functools import cache

import numpy as np


class Kind(IntEnum):
    """A tagger's file lists its labels by name, so these numbers are stored nowhere."""

    REMARK = 0  # punctuation, 院内
    DIVISION = 1  # a province, city or county
    TOWNSHIP = 2
    AREA = 3  # a development zone or an industrial estate
    VILLAGE = 4
    ROAD = 5
    NUMBER = 6
    PLACE = 7
    PHASE = 8  # a phase or quarter of an estate, or a village's group
    BUILDING = 9
    UNIT = 10
    FLOOR = 11
    ROOM = 12
    TENANT = 13
    BEARING = 14  # 东侧, 对面, 向北200米
    PERSON = 15  # a recipient or a contact detail
    NOTE = 16  # 请放快递柜
    # The tagger gives neither of these.
    LANDMARK = 17  # (人民医院附近), 三环以内, (原12号)
    REMAINDER = 18  # words that fit no part, but may tell two addresses apart: the 厂房 of 1号厂房


DOORS = (Kind.UNIT, Kind.FLOOR, Kind.ROOM)
INDOORS = (Kind.BUILDING, *DOORS)
CODES = (Kind.NUMBER, *INDOORS)
NAMES = (Kind.PLACE, Kind.TENANT)
SITES = (Kind.AREA, Kind.VILLAGE, Kind.ROAD, *NAMES)
NO_KIND = len(Kind)  # before an address's first span, and after its last


@cache
def _is_one_of(wanted: tuple[int, ...]) -> np.ndarray:
    """A flag for each kind, and for NO_KIND."""
    return np.isin(np.arange(NO_KIND + 1), wanted)


def among(kinds: np.ndarray, *wanted: int) -> np.ndarray:
    return _is_one_of(wanted).take(kinds)
