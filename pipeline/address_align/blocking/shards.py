"""Sending each address to the few shards in which its twins can be.

Only addresses with equal phase, building and door can be `same`, so those are part of every shard's key. An address's
home shard adds its city. An address without a usable home (no city, or a crowded one) is a stray: it goes to a term
shard for its road, village and each name, and so does every other address with that term.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.parts import MatchLevel
from address_align.address.wider import tails
from address_align.arrays import digests, distinct, find, mix, spans

SHARD_ROWS = 10_000  # the most addresses that are searched together
_NUMBERS = ("phase", "building", "door")
SHARD_KEYS = [*(f"{name}_hash" for name in (*_NUMBERS, "city", "tail")), "has_tenant", "term_hashes"]


def short_hashes(column: pa.ChunkedArray) -> np.ndarray:
    """0 for the empty text. 32 bits will do: a collision only puts two shards together."""
    encoded = column.combine_chunks().dictionary_encode()
    hashes = digests(encoded.dictionary).astype(np.int32) | 1
    return (hashes * pc.not_equal(encoded.dictionary, "").to_numpy(zero_copy_only=False))[encoded.indices.to_numpy()]


def shard_keys(places: pa.Table) -> dict[str, np.ndarray | pa.Array]:
    terms = pc.split_pattern(places["terms"].combine_chunks(), " ")
    one_city = pc.equal(pc.binary_length(places["cities"]), 6).to_numpy()
    return {f"{name}_hash": short_hashes(places[f"{name}_key"]) for name in _NUMBERS} | {
        "city_hash": short_hashes(places["cities"]) * one_city,
        "tail_hash": short_hashes(tails(places["text"])),
        "has_tenant": pc.not_equal(places["tenant_name"], ""),
        "term_hashes": pa.ListArray.from_arrays(terms.offsets, short_hashes(pa.chunked_array([terms.values]))),
    }


class Seats(NamedTuple):
    """Texts, each with the numbers that it shares with all that it is to meet. A text may have several seats."""

    text: np.ndarray
    signature: np.ndarray

    @classmethod
    def of(cls, keys: pa.Table, texts: np.ndarray, level: MatchLevel) -> "Seats":
        phase, building, door = (keys[f"{name}_hash"].to_numpy()[texts] for name in _NUMBERS)
        if level == "door":
            return cls(texts, mix(phase, building, door))
        # One tenant is one place even if only one side names its building.
        extra = texts[keys["has_tenant"].to_numpy()[texts] & ((phase | building) != 0)]
        unnumbered = np.zeros(len(extra), np.int32)
        return cls(np.concatenate([texts, extra]), np.concatenate([mix(phase, building), mix(unnumbered, unnumbered)]))


class Route(NamedTuple):
    """A copy of each text for each of its shards. Those that `ask` search among those that `answer`."""

    text_number: np.ndarray
    shard: np.ndarray
    asks: np.ndarray
    answers: np.ndarray


def route(keys: pa.Table, seats: Seats, reference: Seats | None = None, shard_rows: int = SHARD_ROWS) -> Route:
    """Without a `reference`, the seats search among themselves."""
    askers = len(seats.text)
    text, signature = (np.concatenate(both) for both in zip(seats, reference, strict=True)) if reference else seats
    city = keys["city_hash"].to_numpy()[text]
    homes = mix(signature + bool(reference), city)  # The two kinds of search never share a shard.
    _, home, sizes = np.unique(homes, return_inverse=True, return_counts=True)
    strays = (city == 0) | (sizes[home] > shard_rows)
    lists = keys["term_hashes"].combine_chunks()
    offsets = lists.offsets.to_numpy().astype(np.int64)
    owner, at = spans(offsets[text], np.diff(offsets)[text])
    terms = mix(signature[owner] + bool(reference), lists.values.to_numpy()[at])
    wanted = find(distinct(terms[strays[owner]]), terms) >= 0
    seat = np.concatenate([np.flatnonzero(~strays), owner[wanted]])
    shards = np.concatenate([homes[~strays], terms[wanted]])
    if reference:
        asks, answers = seat < askers, seat >= askers
    else:
        asks, answers = (np.arange(len(seat)) < (~strays).sum()) | strays[seat], np.ones(len(seat), bool)
    return _useful(Route(text[seat], shards, asks, answers))


def route_by_tails(keys: pa.Table, texts: np.ndarray, reference: np.ndarray) -> Route:
    """Texts search the reference's addresses that end as they do, whatever the parser made of the rest."""
    text = np.concatenate([texts, reference])
    tail, asks = keys["tail_hash"].to_numpy()[text], np.arange(len(text)) < len(texts)
    return _useful(Route(text, mix(tail), asks & (tail != 0), ~asks))


def _useful(route: Route) -> Route:
    _, shard, sizes = np.unique(route.shard, return_inverse=True, return_counts=True)
    useful = (sizes > 1) & (np.bincount(shard, route.asks) > 0) & (np.bincount(shard, route.answers) > 0)
    return Route(*(column[useful[shard]] for column in route))
