"""The table that the parser makes."""

from typing import Literal

import pyarrow as pa

# Raise it when the parser's output changes. A model folder names its version, and tests/parsing/test_version.py checks.
PARSER_VERSION = 3
MAX_LENGTH = 300

MatchLevel = Literal["door", "building", "site"]
LEVELS: tuple[MatchLevel, ...] = ("door", "building", "site")
STATUSES = ("ok", "vague", "empty", "too_long")
OK, VAGUE, EMPTY_TEXT, TOO_LONG = range(len(STATUSES))

# The parts that results show. A part that an address lacks is the empty text.
PARTS = (
    "province", "city", "county", "township", "area", "village", "road", "crossing", "number", "place", "phase",
    "building", "unit", "floor", "room", "tenant", "bearing", "division_code",
)  # fmt: skip
FINEST_FIRST = (
    "room", "floor", "unit", "tenant", "building", "phase", "place", "number", "crossing", "road", "village", "area",
    "township", "county", "city", "province",
)  # fmt: skip
GRANULARITIES = (*FINEST_FIRST, "none")

PARSED = pa.schema(
    [
        ("address", pa.string()),  # folded, and without recipients, contact details and notes
        ("standard_address", pa.string()),
        *((name, pa.string()) for name in PARTS),
        ("unplaced", pa.string()),  # words like divisions that the gazetteer cannot place; `area` starts with them
        ("remainder", pa.string()),  # words that fit no part, such as the 厂房 of 1号厂房
        ("province_code", pa.int32()),
        ("county_code", pa.int32()),  # 0 unless the gazetteer knows one county that it is
        ("cities", pa.string()),  # the codes of all cities that it may lie in, with spaces between
        ("issues", pa.uint8()),  # the flags of issues.Issue
        ("status", pa.int8()),  # an index of STATUSES
        ("granularity", pa.int8()),  # an index of GRANULARITIES
    ],
    metadata={"parser_version": str(PARSER_VERSION)},
)
