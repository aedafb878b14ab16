"""Sending each address to the few shards in which its twins can be.

Only addresses with equal phase, building and door can be `same`, so those are part of every shard's key. An address's
home shard adds its city. An address without a usable home (no city, or a crowded one) is a stray: it goes to a term
shard for its road, village and each name, and so does every other address with that term.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.parts import MatchLevel
from address_align.arrays import digests, mix


def _hashes(column: pa.ChunkedArray) -> np.ndarray:
    encoded = column.combine_chunks().dictionary_encode()
    return digests(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]


@dataclass(frozen=True)
class Shards:
    """Every shard that the rows of a table could go to. Each row has a seat, and a tenant may have two."""

    rows: np.ndarray
    homes: np.ndarray  # for each seat; 0 without a city
    term_seats: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, places: pa.Table, level: MatchLevel) -> "Shards":
        rows = np.flatnonzero(pc.equal(places["status"], "ok").to_numpy())
        numbers = ["phase_key", "building_key", *["door_key"] * (level == "door")]
        signature = pc.binary_join_element_wise(*(places[name] for name in numbers), "|")
        signatures = _hashes(signature)[rows]
        if level == "building":  # One tenant is one place even if only one side names its building.
            extra = pc.and_(pc.not_equal(places["tenant_name"], ""), pc.not_equal(signature, "|")).to_numpy()[rows]
            signatures = np.concatenate([signatures, np.repeat(digests(["|"]), extra.sum())])
            rows = np.concatenate([rows, rows[extra]])
        has_city = pc.equal(pc.binary_length(places["cities"]), 6).to_numpy()[rows]
        homes = np.where(has_city, mix(signatures, _hashes(places["cities"])[rows]), 0)
        terms = pc.split_pattern(places["terms"].take(rows), " ")
        seats = pc.list_parent_indices(terms).to_numpy()
        return cls(rows, homes, seats, mix(signatures[seats], _hashes(pc.list_flatten(terms))))

    def strays(self, crowded: np.ndarray) -> np.ndarray:
        return (self.homes == 0) | np.isin(self.homes, crowded)

    def stray_terms(self, crowded: np.ndarray) -> np.ndarray:
        return np.unique(self.terms[self.strays(crowded)[self.term_seats]])

    def route(self, places: pa.Table, crowded: np.ndarray, stray_terms: np.ndarray) -> pa.Table:
        """A copy of each row for each of its shards. `asks` marks the copies that search; the rest are only found."""
        strays = self.strays(crowded)
        wanted = np.isin(self.terms, stray_terms)
        seats = np.concatenate([np.flatnonzero(~strays), self.term_seats[wanted]])
        shards = np.concatenate([self.homes[~strays], self.terms[wanted]])
        asks = np.concatenate([np.ones((~strays).sum(), bool), strays[self.term_seats[wanted]]])
        return places.take(self.rows[seats]).append_column("shard", [shards]).append_column("asks", [asks])
