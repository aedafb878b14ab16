"""Invented addresses with their spans, made from data/templates.toml and the gazetteer."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import cn2an

from address_align.parsing.contacts import CONTACT
from address_align.parsing.gazetteer import CITY, COUNTY, TOWNSHIP, Division, names_by_code, readings
from address_align.parsing.kinds import Kind
from address_align.parsing.names import stem

Row = list[tuple[Kind, str]]

_TEMPLATES = Path(__file__).parent / "data/templates.toml"
_SLOT = re.compile(r"\{(\w+)(\??)\}")
_SPAN = re.compile(r"<([A-Z]+) ([^>]*)>|([^<]+)")
_TAIWAN = 71
# What stands in where no real name of a kind has been seen.
_MADE = {
    Kind.ROAD: "{made_road}",
    Kind.PLACE: "{made_place}",
    Kind.VILLAGE: "{word}村",
    Kind.TENANT: "{word}{trade}",
    Kind.AREA: "{word}工业园",
}


@cache
def _lists() -> dict[str, list[str]]:
    lists = tomllib.loads(_TEMPLATES.read_text(encoding="utf-8"))
    return {name: lines.split() if isinstance(lines, str) else lines for name, lines in lists.items()}


@cache
def _divisions(level: int) -> list[Division]:
    return sorted({d for name, found in readings().items() for d in found if d.level == level and name == d.official})


@cache
def _short_names() -> dict[str, str]:
    """The shortest spelling of each official name."""
    longest_first = sorted(readings(), key=len, reverse=True)
    return {d.official: name for name in longest_first for d in readings()[name] if name[:2] == d.official[:2]}


class RowMaker:
    """`seen` rows lend their names, so that the tagger meets real ones in new surroundings."""

    def __init__(self, seed: int, seen: Iterable[Row] = ()) -> None:
        self.random = random.Random(seed)
        self.lists = dict(_lists())
        names = defaultdict(set)
        for row in seen:
            for kind, text in row:
                if kind in _MADE and len(text) > 2 and text.isalnum():
                    names[kind].add(text)
        for kind, made in _MADE.items():
            self.lists[f"seen_{kind.name.lower()}"] = sorted(names[kind]) or [made]
        self.stems = [stem(township.official) for township in _divisions(TOWNSHIP)]
        self.characters = sorted(set("".join(self.stems)))
        self.taiwan = [county for county in _divisions(COUNTY) if county.code // 10000 == _TAIWAN]
        self.makers = self._makers()
        self.place: dict[str, str] = {}

    def _makers(self) -> dict[str, Callable[[], object]]:
        between, choice = self.random.randint, self.random.choice
        return {
            "n": lambda: between(1, 9),
            "nn": lambda: between(1, 39),
            "nnn": lambda: between(10, choice((300, 300, 1999))),
            "zh": lambda: cn2an.an2cn(between(1, 10)),
            "zhh": lambda: cn2an.an2cn(between(1, choice((20, 99)))),
            "letter": lambda: choice("AAABBBCCDEFGH"),
            "room_digits": lambda: between(1, choice((9, 33))) * 100 + between(1, choice((4, 19))),
            "word": self._word,
            "any_character": lambda: choice(self.characters),
            "far_city": lambda: _short_names()[choice(_divisions(CITY)).official],
            "contact": lambda: CONTACT,
        }

    def _word(self) -> str:
        one, other = self.random.choices(self.stems, k=2)
        return one[:3] if self.random.random() < 0.4 else self.random.choice(one) + self.random.choice(other)

    def _choose_place(self) -> None:
        township, taiwan = self.random.choice(_divisions(TOWNSHIP)), self.random.choice(self.taiwan)
        names = names_by_code()
        city = names[township.city]
        place = {
            "province": names.get(township.code // 10000 * 10000, city),
            "city": city,
            "county": names.get(township.code, city),
            "township": township.official,
        }
        short = {f"short_{level}": _short_names().get(name, name) for level, name in place.items()}
        self.place = place | short | {"city_start": short["short_city"][0], "city_end": short["short_city"][1:]}
        self.place |= {"taiwan_city": names[taiwan.city], "taiwan_district": taiwan.official}
        self.place["taiwan_stem"] = stem(taiwan.official)

    def _fill(self, slot: re.Match[str]) -> str:
        name, optional = slot.groups()
        if optional and self.random.random() < 0.5:
            return ""
        if name in self.lists:
            return _SLOT.sub(self._fill, self.random.choice(self.lists[name]))
        return self.place[name] if name in self.place else str(self.makers[name]())

    def row(self, template: str = "{address}") -> Row:
        while True:
            self._choose_place()
            spans = _SPAN.findall(_SLOT.sub(self._fill, template))
            row = [(Kind[kind], text) if kind else (Kind.REMARK, remark) for kind, text, remark in spans]
            # Nobody writes two numbers with nothing between them.
            if not any(a[-1].isdigit() and b[0].isdigit() for (_, a), (_, b) in zip(row, row[1:], strict=False)):
                return row

    def rows(self, count: int) -> list[Row]:
        return [self.row() for _ in range(count)]
