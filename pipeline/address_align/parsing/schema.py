"""The table that the parser makes."""

from typing import Literal

import pyarrow as pa

# Raise it when a change to the parser changes what a trained model reads. A model folder names its version.
PARSER_VERSION = 2
MAX_LENGTH = 300

MatchLevel = Literal["door", "building"]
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
        ("province_code", pa.int32()),
        ("county_code", pa.int32()),  # 0 unless the gazetteer knows one county that it is
        ("cities", pa.string()),  # the codes of all cities that it may lie in, with spaces between
        ("status", pa.int8()),  # an index of STATUSES
        ("granularity", pa.int8()),  # an index of GRANULARITIES
    ],
    metadata={"parser_version": str(PARSER_VERSION)},
)
