"""Pairs that a person has ruled on, as groups of places that must or must not share an entity."""

from collections import defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.cluster.hierarchy import DisjointSet

from address_align.arrays import find, mix
from address_align.errors import InputError
from address_align.matching.extras import name_salts, read_names
from address_align.matching.places import parse_places
from address_align.parsing.parser import Parser
from address_align.parsing.schema import LEVELS, OK, MatchLevel
from address_align.stages.relational import best_of_each, look_up, with_columns
from address_align.stages.stage import HASH
from address_align.strings import is_given

NO_GROUP = -1
_MOST_REPORTED = 10

# Each address that a ruling names, in the order of their spellings.
RULED_ADDRESSES = pa.schema({"spelling": HASH, "place_hash": HASH, "group": pa.int64(), "is_ruled_same": pa.bool_()})
RULED_PAIRS = pa.schema(
    {
        "a": pa.string(),
        "b": pa.string(),
        "name_a": pa.string(),
        "name_b": pa.string(),
        "spelling_a": HASH,
        "spelling_b": HASH,
        "place_a": HASH,
        "place_b": HASH,
        "group_a": pa.int64(),
        "group_b": pa.int64(),
        "relation": pa.string(),
    }
)
APART = pa.schema({"group_a": pa.int64(), "group_b": pa.int64()})  # groups that may not share an entity


class _Ruling(NamedTuple):
    row: int  # in the user's file, from 1
    a: int  # the numbers of its two addresses
    b: int
    is_same: bool


@dataclass(frozen=True)
class Overrides:
    addresses: pa.Table  # RULED_ADDRESSES
    pairs: pa.Table  # RULED_PAIRS
    apart: pa.Table  # APART

    @classmethod
    def none(cls) -> "Overrides":
        return cls(RULED_ADDRESSES.empty_table(), RULED_PAIRS.empty_table(), APART.empty_table())

    @classmethod
    def of(cls, table: pa.Table, parser: Parser, level: MatchLevel, where: str = "") -> "Overrides":
        """`table` has the columns a, b, name_a, name_b, relation and level. `where` is its file, for a message.

        What is the same door is the same building too, and two sites have no building in common.
        """
        above = pc.index_in(table["level"], pa.array(LEVELS)).to_numpy() - LEVELS.index(level)
        holds = np.where(pc.equal(table["relation"], "same").to_numpy(), above <= 0, above >= 0)
        as_given = table
        table = with_columns(table, row=np.arange(1, len(table) + 1)).filter(holds)
        if not len(table):  # The parser then need not be loaded.
            return cls.none()
        parsed, rulings = _parsed(table, parser, level)
        groups = DisjointSet(range(len(parsed)))
        for ruling in rulings:
            if ruling.is_same:
                groups.merge(ruling.a, ruling.b)
        _refuse_contradictions(rulings, groups, as_given, where)

        spellings = parsed["spelling"].to_numpy()
        # A ruling on a vague address is about those very words, not about all that is equally vague.
        keys = np.where(parsed["status"].to_numpy() == OK, parsed["key"].to_numpy(), mix(spellings))
        _join_equal_places(keys.tolist(), rulings, groups)
        group = np.array([groups[address] for address in range(len(parsed))])
        places = _places(keys, spellings, group)

        a = [ruling.a for ruling in rulings]
        b = [ruling.b for ruling in rulings]
        ruled_same = [address for ruling in rulings if ruling.is_same for address in (ruling.a, ruling.b)]
        is_ruled_same = np.isin(np.arange(len(parsed)), ruled_same)
        addresses = pa.table([spellings, places, group, is_ruled_same], schema=RULED_ADDRESSES)
        of_addresses = [parsed["address"], parsed["row_name"], *addresses.columns[:3]]
        sides = [column.take(rows) for column in of_addresses for rows in (a, b)]
        pairs = pa.table([*sides, table["relation"]], schema=RULED_PAIRS)
        return cls(addresses, pairs, pairs.filter(pc.field("relation") != "same").select(APART.names))

    def applied(self, spellings: np.ndarray, keys: np.ndarray, may_merge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Texts' place keys, and whether they may merge. A vague text may, once it is ruled the same as another."""
        rows = find(self.addresses["spelling"].to_numpy(), spellings)
        is_ruled = rows >= 0
        ruled = self.addresses.take(rows[is_ruled])
        keys = keys.copy()
        keys[is_ruled] = ruled["place_hash"].to_numpy()
        may_merge = may_merge.copy()
        may_merge[is_ruled] |= ruled["is_ruled_same"].to_numpy()
        return keys, may_merge

    def groups_of(self, places: pa.ChunkedArray) -> np.ndarray:
        return look_up(places, self.addresses, "place_hash", "group").fill_null(NO_GROUP).to_numpy()

    def links(self) -> pa.Table:
        """Pairs of places, `a` and `b`, that tie each group together."""
        firsts = best_of_each(self.addresses, ["group"], ["place_hash"])
        first = look_up(self.addresses["group"], firsts, "group", "place_hash")
        return pa.table({"a": first, "b": self.addresses["place_hash"]})


def _parsed(table: pa.Table, parser: Parser, level: MatchLevel) -> tuple[pa.Table, list[_Ruling]]:
    """The distinct addresses, and the rulings between them."""
    parsed = parse_places(table["a"].to_pylist() + table["b"].to_pylist(), parser, level)
    typed_names = pa.chunked_array([*table["name_a"].chunks, *table["name_b"].chunks])
    names = read_names(typed_names, parsed["city"], parser.synonyms)
    salts = name_salts(names)
    parsed = with_columns(
        parsed, row_name=names, key=parsed["key"].to_numpy() + salts, spelling=parsed["spelling"].to_numpy() + salts
    )
    is_blank = ~(is_given(parsed["address"]) | is_given(names)).reshape(2, -1).all(axis=0)
    for row in table["row"].filter(is_blank)[:1].to_pylist():
        raise InputError(f"Row {row} of the overrides has an empty or too long address. Remove it.")
    _, first_rows, numbers = np.unique(parsed["spelling"].to_numpy(), return_index=True, return_inverse=True)
    sides = numbers.reshape(2, -1).tolist()
    rows = zip(table["row"].to_pylist(), *sides, table["relation"].to_pylist(), strict=True)
    return parsed.take(first_rows), [_Ruling(row, a, b, relation == "same") for row, a, b, relation in rows]


def _rows_that_join(rulings: list[_Ruling], start: int, end: int) -> list[int]:
    """The fewest `same` rulings that lead from one address to another."""
    neighbours = defaultdict(list)
    for ruling in rulings:
        if ruling.is_same:
            neighbours[ruling.a].append((ruling.b, ruling.row))
            neighbours[ruling.b].append((ruling.a, ruling.row))
    reached_by: dict[int, tuple[int, int]] = {}
    waiting = deque([start])
    while waiting:
        address = waiting.popleft()
        for other, row in neighbours[address]:
            if other not in reached_by:
                reached_by[other] = (address, row)
                waiting.append(other)
    rows = []
    while end != start:
        end, row = reached_by[end]
        rows.append(row)
    return sorted(rows)


def _contradiction(ruling: _Ruling, rulings: list[_Ruling], table: pa.Table) -> str:
    rows = _rows_that_join(rulings, ruling.a, ruling.b)
    if not rows:
        cause = "are equal"
    elif len(rows) == 1:
        cause = f"row {rows[0]} rules the same"
    else:
        cause = f"rows {', '.join(map(str, rows))} rule the same"
    a, b = (table[side][ruling.row - 1] for side in "ab")
    return f"row {ruling.row} parts addresses that {cause} ({a} and {b})"


def _refuse_contradictions(rulings: list[_Ruling], groups: DisjointSet, table: pa.Table, where: str) -> None:
    wrong = [ruling for ruling in rulings if not ruling.is_same and groups.connected(ruling.a, ruling.b)]
    problems = [_contradiction(ruling, rulings, table) for ruling in wrong[:_MOST_REPORTED]]
    if len(wrong) > _MOST_REPORTED:
        problems.append(f"and {len(wrong) - _MOST_REPORTED:,} more")
    if problems:
        overrides = f"The overrides in {where}" if where else "The overrides"
        raise InputError(f"{overrides} contradict each other: {'; '.join(problems)}. Remove or correct a row.")


def _join_equal_places(keys: list[int], rulings: list[_Ruling], groups: DisjointSet) -> None:
    """Groups that hold two spellings of one place become one group, unless a ruling parts them."""
    ruled_out = defaultdict(set)  # for each group, the addresses that may not join it
    for ruling in rulings:
        if not ruling.is_same:
            ruled_out[groups[ruling.a]].add(ruling.b)
            ruled_out[groups[ruling.b]].add(ruling.a)
    first_with_key: dict[int, int] = {}
    for address, key in enumerate(keys):
        first = first_with_key.setdefault(key, address)
        # Going through the shorter list keeps this quick when one place has very many rulings.
        fewer, more = sorted((groups[first], groups[address]), key=lambda group: len(ruled_out[group]))
        if fewer == more or any(groups[other] == more for other in ruled_out[fewer]):
            continue
        joint = ruled_out.pop(more)
        joint |= ruled_out.pop(fewer)
        groups.merge(fewer, more)
        ruled_out[groups[address]] = joint


def _places(keys: np.ndarray, spellings: np.ndarray, group: np.ndarray) -> np.ndarray:
    """A spelling that was ruled out of its place becomes a place of its own."""
    _, first_with_key, key_number = np.unique(keys, return_index=True, return_inverse=True)
    stays = group == group[first_with_key[key_number]]
    return np.where(stays, keys, mix(keys, spellings))
