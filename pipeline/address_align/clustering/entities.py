"""Entities as integer arrays: their rows, ids, sizes and canonical members."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

from address_align.address.parts import Status
from address_align.arrays import mix, starts_of_runs
from address_align.clustering.graph import Graph
from address_align.clustering.merging import components

STATUSES = get_args(Status)
ROW_FACTS = pa.schema([("row", pa.int64()), ("key", pa.int64()), ("spelling", pa.int64()), ("status", pa.int8())])
PLACE_FACTS = pa.schema([(name, pa.int64()) for name in ("key", "spelling", "detail", "count")])


def row_facts(parsed: pa.Table) -> pa.Table:
    parent = pc.list_parent_indices(parsed["rows"])
    status = pc.index_in(parsed["status"], pa.array(STATUSES))
    columns = [column.take(parent) for column in (parsed["key"], parsed["spelling"], status)]
    return pa.table([pc.list_flatten(parsed["rows"]), *columns], schema=ROW_FACTS)


def place_facts(spellings: pa.Table) -> pa.Table:
    return spellings.select(PLACE_FACTS.names).filter(spellings["leads"]).cast(PLACE_FACTS)


def entity_ids(ids: np.ndarray) -> pa.Array:
    """E and 16 hexadecimal digits. The letter keeps a spreadsheet from reading one as a number."""
    digits = np.frombuffer(ids.astype(">i8").tobytes().hex().encode(), "S16")
    return pa.array(np.char.add(b"E", digits), pa.binary()).cast(pa.string())


def _first_of_each(groups: np.ndarray, *preferences: np.ndarray) -> np.ndarray:
    order = np.lexsort((*preferences[::-1], groups))
    return order[starts_of_runs(groups[order])]


@dataclass(frozen=True)
class Entities:
    # by place, in the order of their keys
    keys: np.ndarray
    of_place: np.ndarray
    # by input row
    of_row: np.ndarray
    row_status: np.ndarray
    # by entity
    id: np.ndarray
    size: np.ndarray
    canonical_key: np.ndarray
    canonical_row: np.ndarray
    weakest: np.ndarray
    # by `same` pair that was kept apart, in the order of their hashes
    refused: np.ndarray
    reasons: np.ndarray

    @classmethod
    def of(
        cls,
        rows: pa.Table,
        row_keys: np.ndarray,
        places: pa.Table,
        graph: Graph,
        outcomes: np.ndarray,
        threshold: float,
    ) -> "Entities":
        """`rows` is ROW_FACTS in input order. An entity's id is the least of its places' keys."""
        places = places.sort_by("key")
        keys, spelling, detail, count = (places[name].to_numpy() for name in PLACE_FACTS.names)
        a, b = np.searchsorted(keys, graph.keys)[np.stack([graph.a, graph.b])]
        joined = (outcomes == 0) & (graph.score >= threshold)
        of_place = components(len(keys), a[joined], b[joined])
        row_place = np.searchsorted(keys, rows["key"].to_numpy())
        of_row = of_place[row_place]
        canonical = _first_of_each(of_place, -detail, -count)
        other_text = (row_place != canonical[of_row]) | (rows["spelling"].to_numpy() != spelling[row_place])
        refused = mix(keys[a], keys[b])[outcomes > 0]
        order = np.argsort(refused)
        return cls(
            keys=keys,
            of_place=of_place,
            of_row=of_row,
            row_status=rows["status"].to_numpy(),
            id=keys[_first_of_each(of_place)],
            size=np.bincount(of_row),
            canonical_key=keys[canonical],
            canonical_row=_first_of_each(of_row, other_text, row_keys),
            weakest=_weakest(of_place, a[joined], b[joined], graph.score[joined]),
            refused=refused[order],
            reasons=outcomes[outcomes > 0][order],
        )

    def of_key(self, keys: np.ndarray) -> np.ndarray:
        return self.of_place[np.searchsorted(self.keys, keys)]

    def outcome(self, key_a: np.ndarray, key_b: np.ndarray) -> np.ndarray:
        pairs = mix(np.minimum(key_a, key_b), np.maximum(key_a, key_b))
        outcomes, found = np.zeros(len(pairs), np.uint8), np.isin(pairs, self.refused)
        outcomes[found] = self.reasons[np.searchsorted(self.refused, pairs[found])]
        return outcomes


def _weakest(of_place: np.ndarray, a: np.ndarray, b: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each entity, the lowest score on the strongest tree that spans it."""
    tree = minimum_spanning_tree(coo_matrix((2 - score, (a, b)), (len(of_place),) * 2)).tocoo()
    weakest = np.ones(of_place.max(initial=-1) + 1)
    np.minimum.at(weakest, of_place[tree.row], (2 - tree.data).round(4))
    return weakest
