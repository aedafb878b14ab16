"""The places that contain an address: the address without its room, without its building, and so on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.kinds import NAMES, Kind
from address_align.parsing.parser import Parsed
from address_align.parsing.standard import with_suffixes

_MOST = 8
_DIVISIONS = ["province", "city", "county", "township"]
_SITES = (*NAMES, Kind.BUILDING)
# The last numbers and the two characters before them, or else the last five characters. # stands for 号 and 栋.
_NUMBERS = r"(?:[0-9A-Z][0-9A-Z#、-]*[^0-9A-Z#]{0,2})*[0-9A-Z]#"
_TAIL = rf"(?P<tail>[^0-9A-Z#]{{2}}{_NUMBERS}|[^0-9A-Z#]{{5}})$"


class Wider(NamedTuple):
    address: str
    drops_site: bool  # a name or a building


def _prefixes(kinds: list[int], words: list[str], joint: str) -> list[Wider]:
    found = []
    for end in reversed(range(1, len(words))):
        # What stands opposite a place is not in it.
        if kinds[end] == Kind.BEARING and kinds[end - 1] in (*NAMES, Kind.NUMBER):
            continue
        found.append(Wider(joint.join(words[:end]), any(kind in _SITES for kind in kinds[end:])))
    return found[:_MOST]


def wider_places(parsed: Parsed) -> Iterator[list[Wider]]:
    """For each address, the finest first."""
    spans = parsed.spans.filter(~parsed.spans.are(Kind.DIVISION, Kind.TOWNSHIP, Kind.LANDMARK))
    bounds = np.searchsorted(spans.row, np.arange(spans.count + 1))
    kinds, values, words = spans.kind.tolist(), spans.text.to_pylist(), with_suffixes(spans).to_pylist()
    for row, parts in enumerate(parsed.table.select(["address", *_DIVISIONS]).to_pylist()):
        own = slice(bounds[row], bounds[row + 1])
        divisions = list(dict.fromkeys(filter(None, (parts[name] for name in _DIVISIONS))))
        if parts["address"].isascii():
            yield _prefixes(kinds[own], values[own], " ")
        else:
            yield _prefixes([Kind.DIVISION] * len(divisions) + kinds[own], divisions + words[own], "")


def tails(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """How each of the model's texts ends."""
    marked = pc.replace_substring_regex(texts, "[号栋]", "#")
    return pc.struct_field(pc.extract_regex(marked, _TAIL), 0).fill_null("")
