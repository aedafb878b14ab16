"""Entities as the page shows them: each with all its spellings, and the pair through which each of them joined."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from address_align.location import Location
from address_align.report.tables import Least, Row, batches, first_rows, is_among

MOST_LINES = 40_000  # Each entity is a line, and so is each pair that ties it.
MOST_PAIRS_OF_ONE = 5_000
_LARGEST = 2_000
_WEAKEST = 100
_COLUMNS = ["entity_id", "size", "canonical_address", "canonical_name", "weakest_score", "site_id"]
_TIES = (pc.field("entity_id_a") == pc.field("entity_id_b")) & (pc.field("relation") == "same")


class Member(NamedTuple):
    """The page reads it as a list."""

    address: str
    name: str
    through: int | None = None  # the number of an earlier member
    score: float | None = None
    decided_by: str | None = None
    evidence: str | None = None


def _members(entity: Row, pairs: list[Row]) -> list[Member]:
    """The canonical spelling comes first. Then, again and again, the one with the strongest pair to those so far."""
    neighbours = defaultdict(list)
    for number, pair in enumerate(pairs):
        a, b = ((pair[side], pair.get(f"name_{side}") or "") for side in "ab")
        neighbours[a].append((-pair["score"], number, b))
        neighbours[b].append((-pair["score"], number, a))

    members: dict[tuple[str, str], Member] = {}
    canonical = (entity["canonical_address"] or "", entity.get("canonical_name") or "")
    for start in (canonical, *neighbours):  # After appends or `forget`, some may have no pair that leads to it.
        waiting: list[tuple[float, int, tuple[str, str], int | None]] = [(0, -1, start, None)]
        while waiting:
            _, number, spelling, through = heappop(waiting)
            if spelling in members:
                continue
            pair = {} if through is None else pairs[number]
            for tie in neighbours.get(spelling, ()):
                heappush(waiting, (*tie, len(members)))
            members[spelling] = Member(*spelling, through, *map(pair.get, ("score", "decided_by", "evidence")))
    return list(members.values())


def _twins(pairs: list[Row]) -> list[Member]:
    """For each spelling whose rows lie at several points, the weakest pair among them."""
    alike = [pair for pair in pairs if pair["a"] == pair["b"] and pair.get("name_a") == pair.get("name_b")]
    twins = {}
    for pair in sorted(alike, key=lambda pair: -pair["score"]):
        spelling = (pair["a"], pair.get("name_a") or "")
        twins[spelling] = Member(*spelling, None, pair["score"], pair["decided_by"], pair["evidence"])
    return list(twins.values())


def describe_entities(folder: Location, ids: list[str]) -> list[dict[str, Any]]:
    """In the order of `ids`. An id that no entity has is left out."""
    wanted = is_among("entity_id", ids)
    entities = {
        row["entity_id"]: row for some in batches(folder, "entities", _COLUMNS, wanted) for row in some.to_pylist()
    }
    pairs: dict[str, list[Row]] = defaultdict(list)
    cut = set()
    for some in batches(folder, "pairs", only=_TIES & is_among("entity_id_a", ids)):
        for pair in some.to_pylist():
            if len(pairs[pair["entity_id_a"]]) < MOST_PAIRS_OF_ONE:
                pairs[pair["entity_id_a"]].append(pair)
            else:
                cut.add(pair["entity_id_a"])
    return [
        {
            "id": own,
            "size": entities[own]["size"],
            "weakest": entities[own]["weakest_score"],
            "site": entities[own].get("site_id"),
            "members": _members(entities[own], pairs[own]),
            "twins": _twins(pairs[own]),
            "cut": own in cut,
        }
        for own in ids
        if own in entities
    ]


def _weakest_and_largest(folder: Location) -> list[list[str]]:
    largest = Least(_LARGEST, lambda table: -table["size"].to_numpy())
    weakest = Least(_WEAKEST, lambda table: table["weakest_score"].to_numpy())
    for some in batches(folder, "entities", ["entity_id", "size", "weakest_score"], pc.field("size") > 1):
        largest.add(some)
        weakest.add(some.filter(pc.field("weakest_score") < 1))
    return [[row["entity_id"] for row in own.rows()] for own in (weakest, largest)]


def _count_ties(folder: Location) -> Counter[str]:
    ties = Counter[str]()
    for some in batches(folder, "pairs", ["entity_id_a"], _TIES):
        ties.update(some["entity_id_a"].to_pylist())
    return ties


def _as_many_as_fit(ids: Iterable[str], ties: Counter[str]) -> list[str]:
    distinct = list(dict.fromkeys(ids))
    lines = np.cumsum([1 + min(ties[own], MOST_PAIRS_OF_ONE) for own in distinct])
    return distinct[: np.searchsorted(lines, MOST_LINES, side="right")]


def entity_facts(folder: Location) -> dict[str, Any]:
    """Those with several spellings come before the others."""
    ties = _count_ties(folder)
    weakest, largest = _weakest_and_largest(folder)
    chosen = _as_many_as_fit([*weakest, *largest, *(own for own, _ in ties.most_common(MOST_LINES))], ties)
    if ties.keys() <= set(chosen):
        others = first_rows(batches(folder, "entities", ["entity_id"]), MOST_LINES)
        chosen = _as_many_as_fit([*chosen, *(row["entity_id"] for row in others)], ties)
    return {
        "entities": describe_entities(folder, chosen),
        "largest": list(takewhile(set(chosen).__contains__, largest)),  # so that the list skips none
        "with_spellings": len(ties),
        "with_spellings_held": len(ties.keys() & chosen),
    }
