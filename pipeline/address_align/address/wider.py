"""The places that contain an address: the address without its room, without its building, and so on."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.parser import parse
from address_align.address.parts import NAME_KINDS, Kind

_MOST = 8
_TAIL = r"(?P<tail>[^0-9A-Z#]{2}(?:[0-9A-Z][0-9A-Z#、-]*[^0-9A-Z#]{0,2})*[0-9A-Z]#|[^0-9A-Z#]{5})$"


class Wider(NamedTuple):
    address: str
    drops_site: bool  # a name or a building


def wider_places(text: str) -> list[Wider]:
    """The finest first."""
    parts = parse(text)
    region, segments = parts.region, parts.segments
    divisions = list(dict.fromkeys(filter(None, (region.province, region.city, region.county, region.township))))
    words = [*divisions, *(word for _, word in segments)]
    kinds = [*[Kind.COUNTY] * len(divisions), *(kind for kind, _ in segments)]
    found = []
    for end in reversed(range(1, len(words))):
        # What stands opposite a place is not in it.
        if kinds[end] == Kind.BEARING and kinds[end - 1] in (*NAME_KINDS, Kind.NUMBER):
            continue
        joint = " " if text.isascii() else ""
        found.append(Wider(joint.join(words[:end]), any(kind in (*NAME_KINDS, Kind.BUILDING) for kind in kinds[end:])))
    return found[:_MOST]


def tails(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """How each of the model's texts ends: its last numbers and the two characters before them, or else five."""
    marked = pc.replace_substring_regex(texts, "[号栋]", "#")
    return pc.struct_field(pc.extract_regex(marked, _TAIL), 0).fill_null("")
