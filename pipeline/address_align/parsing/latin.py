"""Reading an address without Chinese, by plain rules: a house number, a street, a door, and other words."""

import re

from address_align.parsing.kinds import Kind
from address_align.parsing.words import any_of, listed, table

_SHORT_FORMS = table("latin_street_types") | table("latin_short_forms")
_FILLERS = frozenset(listed("latin_fillers"))
_STREET_TYPE = "|".join(sorted(set(table("latin_street_types").values())))
_CODE = r"(\w*\d[\w*-]*|[A-Z]\b)"
# These get the Chinese word, so that they are compared as the Chinese ones are.
_COUNTED = (
    (Kind.BEARING, re.compile(r"\bSEC (\d+)\b"), "段"),
    (Kind.PHASE, re.compile(r"\bPHASE (\d+)\b"), "期"),
    (Kind.PHASE, re.compile(r"(?:^|(?<=, ))LN (\d+)\b"), "巷"),
    (Kind.PHASE, re.compile(r"(?:^|(?<=, ))ALLEY (\d+)\b"), "弄"),
)
_LABELLED = (
    (Kind.BUILDING, re.compile(rf"\b{any_of('latin_buildings')} {_CODE}")),
    (Kind.FLOOR, re.compile(r"\b(\d+|L?G(?=/))(?:ST|ND|RD|TH)?(?: FLOOR| FL|[ /]?F)\b")),
    (Kind.FLOOR, re.compile(r"\b(?:FLOOR|LEVEL) (\d+)\b")),
    (Kind.ROOM, re.compile(rf"(?:\b{any_of('latin_rooms')} (?:# ?)?|# ?){_CODE}")),
)
_STREETS = (
    re.compile(rf"\b(\d[\w*/-]*)[ ,]+((?:[^\s,]+ ){{1,4}}?(?:{_STREET_TYPE})\b(?: [NS]?[EW]?\b(?<! ))?)"),
    re.compile(r"^(\d[\w*/-]*) ((?:[NSEW] )?[A-Z]+(?: [A-Z]+)?)(?= ?,|$)"),  # 1814 S Paulina
    re.compile(r"^(\d[\w*/-]*) ([NSEW] [A-Z]+)"),
)
_NUMBER = re.compile(r"(?<!\S)\d[\w*/-]*")
_WORD = re.compile(r"\w(?:[\w*]|[/-](?=\w))*|[#,]")


def _words(text: str) -> str:
    return " ".join(text.replace(",", " ").replace("#", " ").split())


def read_latin(text: str) -> list[tuple[Kind, str]]:
    words = _WORD.findall(text.upper().replace("'", "").replace("’", ""))
    text = " ".join(_SHORT_FORMS.get(word, word) for word in words if word not in _FILLERS)
    labelled = []
    for kind, pattern, word in (*_COUNTED, *((kind, pattern, "") for kind, pattern in _LABELLED)):
        if found := pattern.search(text):
            labelled.append((kind, found[1] + word))
            text = f"{text[: found.start()]},{text[found.end() :]}"
    text = text.strip(" ,")
    street = next(filter(None, (pattern.search(text) for pattern in _STREETS)), None)
    if street:
        # What follows the street is mostly a town and a postcode.
        town, place = _words(text[street.end() :]), _words(text[: street.start()])
        spans = [(Kind.AREA, town), (Kind.ROAD, street[2]), (Kind.NUMBER, street[1]), (Kind.PLACE, place)]
    else:
        spans = [(Kind.PLACE, _words(_NUMBER.sub("", text))), (Kind.NUMBER, "-".join(_NUMBER.findall(text)))]
    return [(kind, value) for kind, value in spans + labelled if value]
