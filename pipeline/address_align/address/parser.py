"""From an address as typed to its parts."""

import re

from address_align.address.chinese import read_chinese, tidy
from address_align.address.gazetteer import find_region
from address_align.address.generic import read_generic
from address_align.address.normalise import HAN, clean
from address_align.address.parts import MatchLevel, Parts, Status
from address_align.address.words import PLACEHOLDER

MAX_LENGTH = 300

_CHINESE = re.compile(f"[{HAN}]")
_FREE_TRADE_ZONE = re.compile(r"^(?:中国)? ?(\S{2,3}?) ?(?:自由贸易试验区|自贸试验区|自贸区) ?")


def parse(text: str | None) -> Parts:
    """Never fails: what is not understood is kept as a name."""
    if not text or len(text) > MAX_LENGTH:
        return Parts("")
    parts = Parts(clean(text))
    body = tidy(parts.address)
    if PLACEHOLDER.fullmatch(body):
        return parts
    if not _CHINESE.search(body):
        read_generic(parts, body)
        return parts
    parts.region, body = find_region(_FREE_TRADE_ZONE.sub(r"\1 ", body) if "贸" in body else body)
    parts.township = parts.region.township
    read_chinese(parts, body)
    return parts


def status(text: str | None, parts: Parts, level: MatchLevel) -> Status:
    if not text or (not parts.address and not re.search(r"\w", text)):
        return "empty"
    if len(text) > MAX_LENGTH:
        return "too_long"
    return "vague" if parts.is_vague(level) else "ok"
