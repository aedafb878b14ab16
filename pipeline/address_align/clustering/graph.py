"""The scored pairs as a graph of integers, cut into components that are resolved apart."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.places import RULE_COLUMNS
from address_align.address.rules import forbids_same, is_conflict
from address_align.address.traits import Traits
from address_align.clustering.merging import Nodes, components, follow_edges
from address_align.scoring.screen import verdicts
from address_align.settings import Settings

EDGES = pa.schema([("key_a", pa.int64()), ("key_b", pa.int64()), ("score", pa.float64()), ("rule", pa.uint8())])
OUTCOMES = pa.schema([("edge", pa.int64()), ("outcome", pa.uint8())])


@dataclass(frozen=True)
class Graph:
    """The places that have a `same` edge, and every scored pair within their components."""

    keys: np.ndarray
    component: np.ndarray
    a: np.ndarray
    b: np.ndarray
    score: np.ndarray

    @classmethod
    def of(cls, edges: pa.Table, threshold: float) -> "Graph":
        key_a, key_b, score, rule = (edges[name].to_numpy() for name in EDGES.names)
        allowed = ~forbids_same(rule)
        same = allowed & (score >= threshold)
        keys = np.unique(np.concatenate([key_a[same], key_b[same]]))
        inside = np.isin(key_a, keys) & np.isin(key_b, keys) & allowed
        a, b = np.sort(np.searchsorted(keys, [key_a[inside], key_b[inside]]), axis=0)
        component = components(len(keys), a[same[inside]], b[same[inside]])
        order = np.lexsort((b, a))
        order = order[(component[a] == component[b])[order]]
        return cls(keys, component, a[order], b[order], score[inside][order])

    def members(self, spellings: pa.Table) -> pa.Table:
        """The places in the graph, with their `component`."""
        linked = np.isin(spellings["key"].to_numpy(), self.keys) & spellings["leads"].to_numpy()
        places = spellings.select(["key", *RULE_COLUMNS]).filter(linked)
        return places.append_column("component", [self.component[np.searchsorted(self.keys, places["key"].to_numpy())]])

    def resolve(self, places: pa.Table, settings: Settings) -> pa.Table:
        """OUTCOMES for the edges of some whole components."""
        places = places.sort_by("key")
        traits, nodes = Traits(places), np.searchsorted(self.keys, places["key"].to_numpy())
        edges = np.flatnonzero(np.isin(self.a, nodes))
        form = pc.binary_join_element_wise(*(places[name] for name in RULE_COLUMNS if name != "door_key"), "\n")
        known = Nodes(
            conflict=lambda a, b: is_conflict(verdicts(traits, a, b, settings.level)[0]),
            given=traits.given(),
            form=form.combine_chunks().dictionary_encode().indices.to_numpy(),
        )
        a, b = np.searchsorted(nodes, [self.a[edges], self.b[edges]])
        return pa.table([edges, follow_edges(known, a, b, self.score[edges], settings.threshold)], schema=OUTCOMES)
