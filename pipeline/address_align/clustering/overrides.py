"""Pairs that a person has ruled on, as groups of places that must or must not share an entity."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import breadth_first_order

from address_align.arrays import find, mix, pair_codes
from address_align.clustering.merging import components
from address_align.errors import InputError
from address_align.matching.places import parse_places
from address_align.parsing.parser import Parser
from address_align.parsing.schema import OK, MatchLevel

NO_GROUP = -1
_MOST_REPORTED = 10


def _chain(a: np.ndarray, b: np.ndarray, same: np.ndarray, start: int, end: int) -> list[int]:
    """The `same` rows that lead from one address to another."""
    size = max(a.max(), b.max()) + 1
    graph = coo_matrix((np.ones(same.sum()), (a[same], b[same])), (size, size))
    before, codes, rows = breadth_first_order(graph, start, directed=False)[1], pair_codes(a, b), []
    while end != start:
        rows.append(int(np.argmax(same & (codes == pair_codes(before[end], np.array(end))))))
        end = before[end]
    return sorted(rows)


def _refuse_contradictions(a: np.ndarray, b: np.ndarray, same: np.ndarray, group: np.ndarray) -> None:
    wrong = np.flatnonzero(~same & (group[a] == group[b]))
    problems = []
    for row in wrong[:_MOST_REPORTED]:
        chain = [str(link + 1) for link in _chain(a, b, same, a[row], b[row])]
        why = f"row{'s' * (len(chain) > 1)} {', '.join(chain)} rule{'s' * (len(chain) == 1)} the same"
        problems.append(f"row {row + 1} parts addresses that {why if chain else 'are equal'}")
    if problems:
        more = f"; and {len(wrong) - len(problems):,} more" * (len(wrong) > len(problems))
        raise InputError(f"The overrides contradict each other: {'; '.join(problems)}{more}. Remove or correct a row.")


def _join_equal_places(keys: np.ndarray, group: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Groups that hold two spellings of one place are one group, unless a ruling parts them."""
    leader, rivals = list(range(len(group))), defaultdict(set)
    first: dict[int, int] = {}
    for x, y in apart.T.tolist():
        rivals[x].add(y)
        rivals[y].add(x)

    def root(x: int) -> int:
        while leader[x] != x:
            leader[x] = leader[leader[x]]
            x = leader[x]
        return x

    for key, own in zip(keys.tolist(), group.tolist(), strict=True):
        x, y = sorted((root(first.setdefault(key, own)), root(own)), key=lambda each: len(rivals[each]))
        if x != y and y not in map(root, rivals[x]):
            leader[x] = y
            rivals[y] |= rivals.pop(x)
    return np.array(list(map(root, group.tolist())), np.int64)


@dataclass(frozen=True)
class Overrides:
    # by spelling, ascending
    spelling: np.ndarray
    address: pa.Array
    key: np.ndarray  # of its place
    group: np.ndarray
    # by ruling
    a: np.ndarray
    b: np.ndarray
    relation: pa.Array

    @classmethod
    def of(cls, rulings: pa.Table, parser: Parser, level: MatchLevel) -> "Overrides":
        """`rulings` has columns a, b and relation."""
        if not len(rulings):  # The driver is then spared loading the parser.
            none, no_text = np.zeros(0, np.int64), pa.array([], pa.string())
            return cls(none, no_text, none, none, none, none, no_text)
        parsed = parse_places(rulings["a"].to_pylist() + rulings["b"].to_pylist(), parser, level)
        if len(blank := np.flatnonzero(pc.equal(parsed["address"], "").to_numpy())):
            raise InputError(
                f"Row {(blank % len(rulings)).min() + 1} of the overrides has an empty or too long address. Remove it."
            )
        spelling, first, index = np.unique(parsed["spelling"].to_numpy(), return_index=True, return_inverse=True)
        parsed, (a, b) = parsed.take(first), np.split(index, 2)
        same = pc.equal(rulings["relation"], "same").to_numpy()
        group = components(len(spelling), a[same], b[same])
        _refuse_contradictions(a, b, same, group)
        # A ruling on a vague address is about those very words, not about all that is equally vague.
        keys = np.where(parsed["status"].to_numpy() == OK, parsed["key"].to_numpy(), mix(spelling))
        group = _join_equal_places(keys, group, np.stack([group[a[~same]], group[b[~same]]]))
        # Spellings that were ruled out of a place become a place of their own.
        _, holder, place = np.unique(keys, return_index=True, return_inverse=True)
        keys = np.where(group == group[holder][place], keys, mix(keys, spelling))
        return cls(
            spelling, parsed["address"].combine_chunks(), keys, group, a, b, rulings["relation"].combine_chunks()
        )

    @property
    def same(self) -> np.ndarray:
        return pc.equal(self.relation, "same").to_numpy(zero_copy_only=False)

    @property
    def apart(self) -> np.ndarray:
        """The `pair_codes` of the groups that may not meet."""
        return np.unique(pair_codes(self.group[self.a], self.group[self.b])[~self.same])

    @property
    def fingerprint(self) -> str:
        return f"{int(mix(self.spelling[self.a], self.spelling[self.b], self.same).sum()) % 2**64:016x}"

    def applied(self, spellings: np.ndarray, keys: np.ndarray, merges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Texts' place keys, and whether they may merge: a vague one may once it is ruled the same as another."""
        at = find(self.spelling, spellings)
        ruled, keys, merges = np.flatnonzero(at >= 0), keys.copy(), merges.copy()
        keys[ruled] = self.key[at[ruled]]
        merges[ruled] |= np.isin(at[ruled], [self.a[self.same], self.b[self.same]])
        return keys, merges

    def within(self, place_keys: np.ndarray) -> np.ndarray:
        """The rulings whose two addresses are both among these places."""
        here = find(place_keys, self.key) >= 0
        return here[self.a] & here[self.b]

    def groups_of(self, place_keys: np.ndarray) -> np.ndarray:
        groups, at = np.full(len(place_keys), NO_GROUP), find(place_keys, self.key)
        groups[at[at >= 0]] = self.group[at >= 0]
        return groups
