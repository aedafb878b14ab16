"""Labelled pairs made from unlabelled addresses, by rewriting each in a way whose effect is known."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from address_align.address.parser import parse
from address_align.address.parts import DOOR_KINDS, Kind, Parts
from address_align.address.sounds import by_sound
from address_align.address.words import distinctive, is_tenant

Segments = list[tuple[Kind, str]]
Rewrite = Callable[[Segments], Segments | None]

_SYNONYMS = (
    ("小区", ""), ("花园", "花园小区"), ("大厦", "大楼"), ("大厦", "写字楼"), ("家属院", "宿舍"), ("家属楼", "家属院"),
    ("有限责任公司", "公司"), ("有限公司", "公司"), ("有限公司", ""), ("花园", "花苑"), ("商务", ""), ("国际", ""),
    ("大道", ""), ("大街", "街"), ("路", ""), ("村委会", "村"), ("社区", "村"), ("批发市场", "市场"), ("苑", "园"),
)  # fmt: skip
_REMARKS = ("院内", "内", "门面房", "商铺", "办公楼", "厂房", "门市")
_BEARINGS = ("对面", "斜对面", "旁", "隔壁", "东侧", "西侧", "南侧", "北侧", "东100米", "向南200米")
_ANNEXES = (
    "东门", "南门", "停车场", "幼儿园", "售楼处", "物业", "北苑", "南苑", "西园", "商业街", "会所", "食堂", "家属院",
    "仓库",
)  # fmt: skip
_TRADES = (
    "贸易有限公司", "科技有限公司", "餐饮店", "便利店", "商行", "建材经营部", "律师事务所", "超市", "网络科技公司",
)  # fmt: skip
_SIBLINGS = ("东西南北中", "一二三四五六", "春夏秋冬", "梅兰竹菊荷桂", "新老", "上下", "前后", "大小")
_STREET = (Kind.ROAD, Kind.NUMBER)
_DISTANT = (Kind.COUNTY, Kind.TOWNSHIP, Kind.AREA, Kind.VILLAGE, Kind.BEARING)


def _kinds(segments: Segments) -> set[Kind]:
    return {kind for kind, _ in segments}


def _without(segments: Segments, *kinds: Kind) -> Segments:
    return [segment for segment in segments if segment[0] not in kinds]


def _has_house(segments: Segments) -> bool:
    return Kind.NUMBER in _kinds(segments) and bool(_kinds(segments) & {Kind.ROAD, Kind.VILLAGE})


def _has_name(segments: Segments) -> bool:
    return any(kind == Kind.PLACE and len(distinctive(name)) > 1 and len(name) > 2 for kind, name in segments)


def _segments(parts: Parts) -> Segments:
    head = [(Kind.COUNTY, parts.region.county), (Kind.TOWNSHIP, parts.region.township)]
    return [(kind, value) for kind, value in head + parts.segments if value]


def thinned(addresses: Iterable[str], rng: random.Random) -> list[str]:
    """Each address with some of its parts left out. What that does to a pair is for a teacher to say."""

    @cache
    def read(address: str) -> Segments:
        parts = parse(address)
        return [(Kind.REMARK, parts.region.city), *_segments(parts)]

    return ["".join(value for _, value in read(address) if rng.random() > 0.15) or address for address in addresses]


class Variations:
    def __init__(self, addresses: Iterable[str], seed: int) -> None:
        self.random = random.Random(seed)
        parsed = [parts for parts in map(parse, addresses) if parts.segments]
        self.addresses = [(parts.region.city, _segments(parts)) for parts in parsed]
        self.pool: dict[Kind, list[str]] = defaultdict(list)
        by_city: dict[str, list[str]] = defaultdict(list)
        self.districts: dict[str, list[str]] = {}  # for an urban district, all those of its city
        for city, segments in self.addresses:
            for kind, value in segments:
                self.pool[Kind.TENANT if kind == Kind.PLACE and is_tenant(value) else kind].append(value)
                if kind == Kind.COUNTY and value.endswith("区"):
                    by_city[city].append(value)
                    self.districts[value] = by_city[city]
        self.characters = "".join(map(distinctive, self.pool[Kind.PLACE])).replace(" ", "") or "安"
        self.homophones: dict[str, list[str]] = defaultdict(list)
        for character in self.characters:
            self.homophones[by_sound(character)].append(character)

    def _any(self, kind: Kind) -> str:
        return self.random.choice(self.pool[kind] or [""])

    def _change(self, segments: Segments, kinds: tuple[Kind, ...], change: Callable[[str], str]) -> Segments | None:
        """The segments with one of these kinds changed, or None where that does nothing."""
        places = [i for i, (kind, _) in enumerate(segments) if kind in kinds]
        if not places:
            return None
        i = self.random.choice(places)
        kind, value = segments[i]
        changed = change(value)
        return None if changed == value else [*segments[:i], (kind, changed), *segments[i + 1 :]]

    def _after_name(self, segments: Segments, extra: str) -> Segments | None:
        last = max((i for i, (kind, _) in enumerate(segments) if kind == Kind.PLACE), default=None)
        return None if last is None else [*segments[: last + 1], (Kind.PLACE, extra)]

    def _mistype(self, name: str) -> str:
        i = self.random.randrange(len(name))
        return name[:i] + self.random.choice(self.homophones.get(by_sound(name[i])) or name[i]) + name[i + 1 :]

    def _drop_character(self, name: str) -> str:
        i = self.random.randrange(len(name))
        return name[:i] + name[i + 1 :] if len(name) > 4 and not name[i].isdigit() else name

    def _reword(self, name: str) -> str:
        options = [(old, new) for old, new in _SYNONYMS if old in name and len(name) > len(old) + 1]
        return name.replace(*self.random.choice(options)) if options else name

    def _look_alike(self, name: str) -> str:
        """Another name that keeps some of this one."""
        core = max(distinctive(name).split() or [name], key=len)
        size = min(len(core), self.random.choice((1, 2, 2, 3)))
        start = self.random.choice((0, len(core) - size))
        fresh = self.random.randrange(max(len(self.characters) - size, 1))
        return name.replace(core, core[:start] + self.characters[fresh : fresh + size] + core[start + size :])

    def _sibling(self, name: str) -> str:
        options = [(c, series) for series in _SIBLINGS for c in name[1:] if c in series]
        if not options:
            return name
        character, series = self.random.choice(options)
        return name[0] + name[1:].replace(character, self.random.choice(series), 1)

    def _renumber(self, value: str) -> str:
        return str(self.random.randint(1, 12)) + value[1:] if value[0].isdigit() else value

    def _tenant(self) -> tuple[Kind, str]:
        made = distinctive(self._any(Kind.PLACE)).replace(" ", "")[:3] + self.random.choice(_TRADES)
        return Kind.TENANT, self.random.choice((made, self._any(Kind.TENANT) or made))

    def _restyle(self, segments: Segments) -> Segments:
        """Changes that people make without thinking."""
        chance = self.random.random
        for kind in _DISTANT:
            needed = kind in (Kind.VILLAGE, Kind.AREA) and Kind.ROAD not in _kinds(segments)
            if chance() < 0.3 and not needed and (kind != Kind.BEARING or _has_house(segments)):
                segments = _without(segments, kind)
        if chance() < 0.25:
            segments = (
                self._change(segments, (Kind.PLACE, Kind.TENANT, Kind.ROAD, Kind.VILLAGE), self._reword) or segments
            )
        if chance() < 0.1:
            segments = [*segments, (Kind.REMARK, self.random.choice(_REMARKS))]
        return segments

    def _rewrites(self) -> list[tuple[float, str, Rewrite]]:
        """How often, the relation of the result to the original, and the rewriting."""
        choice, change, names = self.random.choice, self._change, (Kind.PLACE, Kind.TENANT)

        def when(test: Callable[[Segments], bool], rewrite: Rewrite) -> Rewrite:
            return lambda s: rewrite(s) if test(s) else None

        def full(s: Segments) -> bool:
            return _has_house(s) and _has_name(s)

        def name_first(s: Segments) -> Segments:
            return sorted(s, key=lambda x: 0 if x[0] in _DISTANT[:2] else 1 if x[0] == Kind.PLACE else 2)

        def moved(s: Segments) -> Segments:
            street = [(Kind.ROAD, self._any(Kind.ROAD)), (Kind.NUMBER, self._any(Kind.NUMBER))]
            return [x for x in s if x[0] == Kind.COUNTY] + street + _without(s, *_STREET, *_DISTANT)

        def other_name(s: Segments) -> Segments | None:
            return change(s, (Kind.PLACE,), lambda _: self._any(Kind.PLACE))

        def other_district(s: Segments) -> Segments | None:
            return change(_without(s, Kind.TOWNSHIP), (Kind.COUNTY,), lambda c: choice(self.districts.get(c, [c])))

        def long_name(s: Segments) -> bool:
            return any(len(distinctive(value)) > 3 for kind, value in s if kind in names)

        def in_room(s: Segments) -> bool:
            return s[-1][0] == Kind.ROOM and Kind.TENANT not in _kinds(s)

        return [
            (3, "same", lambda s: s),
            (4, "same", when(_has_name, lambda s: _without(s, *_STREET, Kind.BEARING))),
            (2, "same", when(full, lambda s: _without(s, Kind.NUMBER))),
            (5, "same", when(full, lambda s: _without(s, Kind.PLACE))),
            (2, "same", when(full, name_first)),
            (3, "same", lambda s: change(s, (*names, Kind.ROAD), self._mistype)),
            (3, "same", when(_has_house, lambda s: change(s, names, self._drop_character))),
            (1, "same", when(lambda s: full(s) and long_name(s), moved)),
            (1.5, "same", when(_has_house, other_district)),
            (2, "same", when(in_room, lambda s: [*s, self._tenant()])),
            (1.5, "related", lambda s: change(s, (Kind.BUILDING, Kind.PHASE), self._renumber)),
            (1, "related", when(lambda s: Kind.BUILDING in _kinds(s), lambda s: _without(s, Kind.BUILDING))),
            (2, "related", when(_has_name, lambda s: [*_without(s, *DOOR_KINDS), self._tenant()])),
            (3, "related", when(_has_name, lambda s: self._after_name(_without(s, Kind.NUMBER), choice(_BEARINGS)))),
            (3, "related", when(_has_name, lambda s: self._after_name(s, choice(_ANNEXES)))),
            (4, "related", lambda s: change(s, names, self._sibling)),
            (2, "related", when(full, other_name)),
            (1, "related", when(full, lambda s: [x for x in s if x[0] in (*_DISTANT[:4], Kind.ROAD)])),
            (6, "different", when(_has_name, lambda s: change(_without(s, Kind.NUMBER), names, self._look_alike))),
            (3, "different", when(_has_name, lambda s: change(moved(s), names, self._look_alike))),
            (2, "different", when(full, lambda s: change(other_name(s) or [], (Kind.NUMBER,), self._renumber))),
            (1, "different", when(_has_house, lambda s: change(_without(s, *names), (Kind.NUMBER,), self._renumber))),
            (1, "different", when(_has_house, lambda s: change(_without(s, *names), (Kind.ROAD,), self._sibling))),
            (1, "different", lambda _: choice(self.addresses)[1]),
        ]  # fmt: skip

    def pairs(self, count: int) -> Iterator[tuple[str, str, str]]:
        """Up to `count` of (a, b, relation), fewer where the addresses lend themselves to few rewritings."""
        rewrites = self._rewrites()
        weights = [weight for weight, _, _ in rewrites]
        for _, relation, rewrite in self.random.choices(rewrites, weights, k=count if self.addresses else 0):
            for _ in range(30):
                city, segments = self.random.choice(self.addresses)
                if rewritten := rewrite(segments):
                    yield self._write(city, segments), self._write(city, rewritten), relation
                    break

    def _write(self, city: str, segments: Segments) -> str:
        return city * (self.random.random() < 0.9) + "".join(value for _, value in self._restyle(segments))


_STREETS = ("Oak", "Elm", "Main", "Maple", "Lincoln", "Park", "Lake", "Hill", "Church", "Market", "Union", "Franklin",
            "Madison", "Cedar", "River", "Spring", "High")  # fmt: skip
_TOWNS = ("Chicago IL", "Austin TX", "Portland OR", "Denver CO", "Boston MA", "Leeds", "Sydney NSW", "Toronto ON",
          "Dublin", "Fresno CA", "Albany NY")  # fmt: skip


def latin_pairs(count: int, seed: int) -> Iterator[tuple[str, str, str]]:
    """Invented English addresses, so that text outside Chinese is not new to the model."""
    rng = random.Random(seed)
    for _ in range(count):
        name, town = rng.choice(_STREETS), rng.choice(_TOWNS)
        street = f"{rng.randint(1, 9999)} {rng.choice(('', 'N ', 'W '))}{name} {rng.choice(('St', 'Ave', 'Rd'))}"
        place = f"{name} {rng.choice(_STREETS)} {rng.choice(('House', 'Plaza', 'Centre', 'Hotel'))}"
        first = rng.choice((street, street, place))
        cut = rng.randrange(len(first) - 4, len(first))
        second, relation = rng.choice((
            (f"{first}, {town} {rng.randint(10000, 99999)}", "same"),
            (f"{first}, {town.split()[0]}", "same"),
            (first, "same"),
            (f"{first[:cut]}{first[cut + 1 :]}, {town}" if first is place else f"{place}, {street}, {town}", "same"),
            (f"{first}, {rng.choice([t for t in _TOWNS if t != town])}", "different"),
            (f"{first.replace(name, rng.choice([s for s in _STREETS if s != name]))}, {town}", "different"),
        ))  # fmt: skip
        yield f"{first}, {town}", second, relation
