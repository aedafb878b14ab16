"""What the words of a name say about it."""

import re
from functools import lru_cache

from address_align.parsing.gazetteer import readings
from address_align.parsing.words import any_of, listed

_TITLE = re.compile(rf"(?<=..)(?:(?:.{{1,3}}?族)+[镇乡]|{any_of('titles')})$")
_FILLER = re.compile(rf"(?:{any_of('fillers', 'uses')}|[\W_])*+")
_PLACEHOLDER = re.compile(rf"{any_of('placeholders')}*+")
_PUNCTUATION = re.compile(r"[\W_]+")
_GENERIC = re.compile(any_of("generic", "places", "tenants", "chains", "areas"))
_PARK_THEME = re.compile(rf"{any_of('park_themes', 'generic')}|\d")
_COURT = re.compile(
    rf"{any_of('places')} ?(?!.?{any_of('places', 'areas')}|.?[公校儿]园)(\w\w?){any_of('courts')}(?!\w)"
)
EVERYDAY_CITIES = frozenset(listed("everyday_cities"))
_TENANTS = listed("tenants", "chains")
_CHAINS = listed("chains")
_AREAS = listed("areas")
_PARKS = listed("parks")


@lru_cache(maxsize=1 << 16)
def stem(name: str) -> str:
    """A division's or village's name without its title: 乐成街道 is 乐成."""
    return _TITLE.sub("", name)


def without_punctuation(text: str) -> str:
    return text if text.isalnum() else _PUNCTUATION.sub("", text)


def is_filler(text: str) -> bool:
    return bool(_FILLER.fullmatch(text))


def is_placeholder(text: str) -> bool:
    """不详, N/A and 门店自提 stand where an address should."""
    return bool(_PLACEHOLDER.fullmatch(without_punctuation(text).upper()))


def is_tenant(name: str) -> bool:
    return name.endswith(_TENANTS)


def is_chain(name: str) -> bool:
    return name.endswith(_CHAINS)


def is_area(name: str) -> bool:
    return name.endswith(_AREAS)


def is_own_park(name: str) -> bool:
    """奋达科技园 is one firm's site. 青岛环保产业园 is named for a division and a trade, and holds many."""
    if not name.endswith(_PARKS):
        return False
    owner = _PARK_THEME.sub("", name[:-3])
    return len(owner) > 1 and owner not in readings()


def courts(names: str) -> list[str]:
    """The named parts of a site: 沁 in 理工大学沁苑."""
    return _COURT.findall(names)


def distinctive(name: str) -> str:
    """A name without the words that any such name has: 阳光花园小区 is 阳光."""
    core = _GENERIC.sub(" ", name).strip()
    return name if len(core) == 1 and core not in "市县区镇乡村原老旧新" else core
