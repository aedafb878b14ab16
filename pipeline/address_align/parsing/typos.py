"""Mending a misspelt city or county, where that is sure: 宿迁市沐阳县 is 宿迁市沭阳县."""

from collections import defaultdict
from functools import cache

from address_align.parsing.gazetteer import CITY, COUNTY, Division, readings
from address_align.parsing.names import stem
from address_align.parsing.sounds import by_sound
from address_align.parsing.words import listed

_BY_LOOK = {ord(character): group[0] for group in listed("look_alikes") for character in group}


def _keys(name: str) -> tuple[str, str]:
    return "sound " + by_sound(name), "look " + name.translate(_BY_LOOK)


@cache
def _divisions_by_key() -> dict[str, list[tuple[str, Division]]]:
    found = defaultdict(list)
    for name, divisions in readings().items():
        for division in divisions:
            if division.level in (CITY, COUNTY):
                for key in _keys(stem(name)):
                    found[key].append((name, division))
    return dict(found)


def mended(name: str, parents: tuple[Division, ...]) -> list[str]:
    """The right name, if one division in `parents` differs from it only in a character that sounds or looks alike."""
    written = stem(name)
    fitting = {
        division.code: known
        for key in _keys(written)
        for known, division in _divisions_by_key().get(key, ())
        if sum(map(str.__ne__, written, known)) == 1
        and any(parent.level < division.level and parent.holds(division) for parent in parents)
    }
    return list(fitting.values()) if len(fitting) == 1 else []
