"""Reading an address that is not Chinese: a house number, a street, a door, and words."""

import re

from address_align.address.parts import Kind, Parts

_STREET_TYPES = {
    "STREET": "ST", "AVENUE": "AVE", "AV": "AVE", "ROAD": "RD", "BOULEVARD": "BLVD", "DRIVE": "DR", "LANE": "LN",
    "COURT": "CT", "PLACE": "PL", "PARKWAY": "PKWY", "HIGHWAY": "HWY", "SQUARE": "SQ", "TERRACE": "TER", "WAY": "WAY",
}  # fmt: skip
_SHORT = _STREET_TYPES | {
    "NORTH": "N", "SOUTH": "S", "EAST": "E", "WEST": "W", "NORTHEAST": "NE", "NORTHWEST": "NW", "SOUTHEAST": "SE",
    "SOUTHWEST": "SW", "FIRST": "1ST", "SECOND": "2ND", "THIRD": "3RD", "FOURTH": "4TH", "FIFTH": "5TH", "SIXTH": "6TH",
}  # fmt: skip
_CODE = r"(\w*\d[\w-]*|[A-Z]\b)"
_LABELLED = (
    (Kind.FLOOR, re.compile(r"\b(\d+)(?:ST|ND|RD|TH)? (?:FLOOR|FL|F)\b")),
    (Kind.FLOOR, re.compile(r"\b(?:FLOOR|LEVEL) (\d+)\b")),
    (Kind.ROOM, re.compile(rf"(?:\b(?:SUITE|STE|APARTMENT|APT|UNIT|ROOM|RM|FLAT) (?:# ?)?|# ?){_CODE}")),
    (Kind.BUILDING, re.compile(rf"\b(?:BUILDING|BLDG|BLOCK|TOWER) {_CODE}")),
)
_TYPE = "|".join(sorted(set(_STREET_TYPES.values())))
_STREET = re.compile(rf"(?:\bNO )?\b(\d[\w/-]*) ((?:\S+ ){{1,4}}?(?:{_TYPE})\b(?: [NS]?[EW]?\b(?<! ))?)")
_NUMBER = re.compile(r"(?<!\S)\d[\w/-]*")


def read_generic(parts: Parts, text: str) -> None:
    text = " ".join(_SHORT.get(word, word) for word in text.split())
    for kind, pattern in _LABELLED:
        if not getattr(parts, kind.name.lower()) and (found := pattern.search(text)):
            setattr(parts, kind.name.lower(), found[1])
            parts.segments.append((kind, found[1]))
            text = f"{text[: found.start()]} {text[found.end() :]}"
    if street := _STREET.search(text):
        parts.number, parts.road = street[1], street[2]
        parts.segments[:0] = [(Kind.ROAD, parts.road), (Kind.NUMBER, parts.number)]
        # What is left is mostly a town and a postcode, which must not tie two house numbers together.
        parts.area = " ".join(f"{text[street.end() :]} {text[: street.start()]}".split())
        parts.segments += [(Kind.AREA, parts.area)] * bool(parts.area)
        return
    parts.number = "-".join(_NUMBER.findall(text))
    parts.place = " ".join(_NUMBER.sub("", text).split())
    parts.segments[:0] = [(k, v) for k, v in ((Kind.PLACE, parts.place), (Kind.NUMBER, parts.number)) if v]
