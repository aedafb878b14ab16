"""What may be wrong with an address. An issue is a note for the user, and changes no match."""

import re
from enum import IntFlag, auto
from itertools import pairwise

import numpy as np
import pyarrow as pa

from address_align.parsing.kinds import CODES, Kind
from address_align.parsing.spans import Spans
from address_align.parsing.words import HAN, any_of
from address_align.strings import contains, is_given, matches, spaced


class Issue(IntFlag):
    DIVISION_CONFLICT = auto()
    UNKNOWN_DIVISION = auto()
    CORRECTED_DIVISION = auto()
    SEVERAL_ADDRESSES = auto()
    NO_CITY = auto()
    NO_ROOM = auto()
    UNREADABLE = auto()


ISSUE_NAMES = {str(issue.name).lower(): issue for issue in Issue}
_IN_WORDS = pa.array(
    " ".join(name for name, issue in ISSUE_NAMES.items() if issue & flags) or None for flags in range(2 ** len(Issue))
)
_HOUSE = r"(?:路|街|道|巷|村|胡同)[^\d;|]{0,6}\d[\d-]*[号弄]"
_HOUSE_WITH_ITS_ROAD = re.compile(rf"\w{_HOUSE}(?!楼)")
# What stands between the two houses of two addresses. 原 and 现 bring in another name for one house.
_BREAK = re.compile(r"[;|/、,]|\w\w[市县](?!场)")
_OTHER_NAME = re.compile(r"[(\s,](?:原|现|即)")
_NAMES_A_PLACE = "|".join(map(any_of, ("places", "tenants", "chains", "site_endings", "generic")))


def in_words(issues: np.ndarray | pa.ChunkedArray) -> pa.Array:
    """Their names with spaces between, or null."""
    return _IN_WORDS.take(issues)


def _has_two_houses(address: str) -> bool:
    for first, second in pairwise(_HOUSE_WITH_ITS_ROAD.finditer(address)):
        between = address[first.end() : second.start()]
        if first[0] != second[0] and _BREAK.search(between) and not _OTHER_NAME.search(between):
            return True
    return False


def _are_several(addresses: pa.Array) -> np.ndarray:
    several = np.zeros(len(addresses), bool)
    rows = np.flatnonzero(matches(addresses, f"{_HOUSE}.*{_HOUSE}"))
    several[rows] = list(map(_has_two_houses, addresses.take(rows).to_pylist()))
    return several


def _are_unreadable(parts: dict[str, pa.Array], spans: Spans, is_chinese: np.ndarray) -> np.ndarray:
    """The parser keeps any words as a name. Alone, those are an address only if they hold a word such as 花园."""
    has_more = spans.rows_with(~spans.are(Kind.PLACE, Kind.TENANT, Kind.NUMBER, Kind.REMARK))
    has_more |= spans.rows_with(spans.are(*CODES)) & is_chinese
    return ~has_more & ~matches(spaced(parts["place"], parts["tenant"]), _NAMES_A_PLACE)


def find_issues(parts: dict[str, pa.Array], spans: Spans, has_text: np.ndarray) -> np.ndarray:
    """`parts` have the issues of their divisions already."""
    is_chinese = matches(parts["address"], f"[{HAN}]")
    is_unreadable = has_text & _are_unreadable(parts, spans, is_chinese)
    has_one_city = is_given(parts["cities"]) & ~contains(parts["cities"], " ")
    are_several = _are_several(parts["address"])
    of_divisions = parts["issues"].to_numpy()
    found = {
        Issue.SEVERAL_ADDRESSES: are_several,
        Issue.NO_CITY: is_chinese & ~is_unreadable & ~has_one_city,
        Issue.NO_ROOM: is_given(parts["unit"]) & ~is_given(parts["room"]) & ~is_given(parts["floor"]),
        Issue.UNREADABLE: is_unreadable,
    }
    # Two addresses may well lie in two cities.
    issues = np.where(are_several, of_divisions & ~Issue.DIVISION_CONFLICT.value, of_divisions)
    issues += sum(applies * issue.value for issue, applies in found.items())
    return issues.astype(np.uint8)
