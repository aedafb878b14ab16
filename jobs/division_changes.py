"""What has become of each county-level code since 1981, from the table of yescallop/areacodes."""

import csv
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

# 伊犁 governs two prefectures, and people write it before them.
GOVERNED_BY = {654200: 654000, 654300: 654000}
RECENT = 1995  # A county that became a district before this has long been part of its city.


class Period(NamedTuple):
    """The years in which one code had one name."""

    code: int
    name: str
    city: str
    start: int
    end: int | None
    heirs: list[int]  # took its land at its end
    takers: list[int]  # took some of its land before


def _period(row: dict[str, str]) -> Period:
    codes = [code for code in row["新代码"].split(";") if code]
    heirs = [int(code) for code in codes if "[" not in code]
    takers = [int(code[:6]) for code in codes if "[" in code and int(code[7:11]) >= RECENT]
    end = int(row["变更/弃用时间"]) if row["变更/弃用时间"] else None
    return Period(int(row["代码"]), row["名称"], row["二级行政区"], int(row["启用时间"]), end, heirs, takers)


class Changes:
    def __init__(self, path: Path) -> None:
        with path.open(encoding="utf-8-sig") as file:
            self.periods = [_period(row) for row in csv.DictReader(file) if row["级别"] == "县级"]
        self.by_code = defaultdict(list)
        for period in self.periods:
            self.by_code[period.code].append(period)

    def today(self, period: Period) -> set[int]:
        """The codes that now hold the land which a period had at its end."""
        if period.end is None:
            return {period.code}
        heirs = (self.by_code[code] for code in period.heirs or [period.code])
        following = [p for periods in heirs for p in periods if p.start <= period.end < (p.end or 9999)]
        return {code for heir in following for code in self.today(heir)}

    def successor(self, name: str, city: int) -> int:
        """The one county that took over a retired name in this city, or 0."""
        prefix = 10000 if city // 10000 in (11, 12, 31, 50) else 100
        named = [p for p in self.periods if p.name == name and p.code // prefix == city // prefix]
        codes = self.today(max(named, key=lambda period: period.start)) if named else set()
        return codes.pop() if len(codes) == 1 else 0

    def histories(self, city_code: Callable[[int, str], int | None]) -> pa.Table:
        """The fields of `gazetteer.History`. `city_code` finds a city by a county's code and the city's name."""
        kin: dict[int, set[int]] = defaultdict(set)
        former_cities: dict[int, set[int | None]] = defaultdict(set)
        outlying: set[int] = set()
        for period in self.periods:
            codes = self.today(period)
            recent = (period.end or 9999) >= RECENT
            relatives = (codes | set(period.takers)) if recent else set()
            for code in relatives:
                kin[code] |= relatives - {code}
            for code in codes:
                former_cities[code].add(city_code(period.code, period.city))
            if recent and period.name.endswith(("县", "市")):
                outlying |= codes
        for code, city in GOVERNED_BY.items():
            former_cities[code].add(city)
        rows = [
            {
                "code": code,
                "kin": sorted(kin[code]),
                "former_cities": sorted(filter(None, former_cities[code])),
                "outlying": code in outlying,
            }
            for code in sorted(former_cities)
        ]
        return pa.Table.from_pylist(rows)
