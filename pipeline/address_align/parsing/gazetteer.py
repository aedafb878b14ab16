"""The names of administrative divisions, and where they stand in a batch of texts."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from address_align.parsing.characters import Characters
from address_align.parsing.words import DATA

PROVINCE, CITY, COUNTY, TOWNSHIP = 1, 2, 3, 4  # levels
LONGEST_NAME = 16
# How sure a name is to be a division. 0 is for no name.
_SHORT_TOWNSHIP, _SHORT_NAME, _FULL_TOWNSHIP, _FULL_NAME = 1, 2, 3, 4
_GRADES = 5
MARKS = _GRADES**3
_HASH_STEP = np.int64(1_000_003)


class Division(NamedTuple):
    """One reading of a name. A township has its county's code, and a county without a successor its city's."""

    official: str
    level: int
    city: int
    code: int
    short: bool

    def holds(self, other: "Division") -> bool:
        if self.level == PROVINCE:
            return self.code // 10000 == other.code // 10000
        return self.city == other.city and self.code in (self.city, other.code)


class History(NamedTuple):
    """What has happened to a county since 1981."""

    kin: frozenset[int] = frozenset()  # the counties that it has given land to, or taken land from
    former_cities: frozenset[int] = frozenset()
    outlying: bool = False  # a district that was a county, and has a town centre of its own


@cache
def _divisions() -> pa.Table:
    return pq.ParquetFile(DATA / "divisions.parquet").read()


@cache
def readings() -> dict[str, tuple[Division, ...]]:
    columns = _divisions().to_pydict()
    divisions = map(Division._make, zip(*(columns[field] for field in Division._fields), strict=True))
    found = defaultdict(list)
    for name, division in zip(columns["name"], divisions, strict=True):
        found[name].append(division)
    return {name: tuple(divisions) for name, divisions in found.items()}


@cache
def names_by_code() -> dict[int, str]:
    divisions = (division for found in readings().values() for division in found)
    return {d.code: d.official for d in divisions if d.level < COUNTY or (d.level == COUNTY and d.code != d.city)}


@cache
def _histories() -> dict[int, History]:
    rows = pq.ParquetFile(DATA / "histories.parquet").read().to_pylist()
    return {r["code"]: History(frozenset(r["kin"]), frozenset(r["former_cities"]), r["outlying"]) for r in rows}


def history(code: int) -> History:
    return _histories().get(code, History())


@cache
def _beginnings() -> tuple[pd.Index, np.ndarray]:
    """The hash of every beginning of a name, and its grade where it is a whole name."""
    table = _divisions()
    names = Characters(table["name"].to_pylist())
    hashes = names.points.astype(np.int64)
    for position in range(1, names.lengths.max()):
        at = np.flatnonzero(names.before == position)
        hashes[at] += hashes[at - 1] * _HASH_STEP
    township = table["level"].to_numpy() == TOWNSHIP
    grade_if_short = np.where(township, _SHORT_TOWNSHIP, _SHORT_NAME)
    grade_if_full = np.where(township, _FULL_TOWNSHIP, _FULL_NAME)
    grades = np.zeros(len(names), np.int8)
    grades[names.after == 0] = np.where(table["short"].to_numpy(), grade_if_short, grade_if_full)
    best = pd.Series(grades).groupby(hashes).max()
    return best.index, best.to_numpy()


def marks(characters: Characters) -> np.ndarray:
    """For each character, the grades of the names that start at it, end at it and cover it, as one number."""
    beginnings, grades = _beginnings()
    starting, ending, covering = np.zeros((3, len(characters)), np.int8)
    starts = np.arange(len(characters))
    hashes = characters.points.astype(np.int64)
    for last in range(1, LONGEST_NAME):
        has_room = characters.after[starts] >= last
        starts = starts[has_room]
        hashes = hashes[has_room] * _HASH_STEP + characters.points[starts + last]
        found = beginnings.get_indexer(pd.Index(hashes, copy=False))
        known = found >= 0
        if not known.any():
            break
        starts, hashes, grade = starts[known], hashes[known], grades[found[known]]
        first, grade = starts[grade > 0], grade[grade > 0]
        starting[first] = np.maximum(starting[first], grade)
        ending[first + last] = np.maximum(ending[first + last], grade)
        covered = first[:, None] + np.arange(last + 1)
        np.maximum.at(covering, covered.ravel(), grade.repeat(last + 1))
    return (starting.astype(np.int32) * _GRADES + ending) * _GRADES + covering
