"""Sending each address to the few shards in which its twins can be.

Two addresses can be `same` only if their building and door have the same codes, so those are the block key, which is
part of every shard's key. An address's home shard adds its city. An address without a usable home (no city, or a
crowded one) is a stray: it goes to a term shard for its road, village and each name, and so does every other address
with that term.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import distinct, find, mix, spans
from address_align.matching.codes import run_together
from address_align.matching.term_counts import name_bigrams
from address_align.matching.wider import tails
from address_align.parsing.schema import MatchLevel
from address_align.strings import is_given, short_hashes, whole

SHARD_ROWS = 10_000  # the most addresses that are searched together
SHARD_KEYS = ["block_keys", "city_hash", "tail_hash", "term_hashes"]
_CITY_CODE = len("330100")


def _lists(values: np.ndarray, kept: np.ndarray) -> pa.Array:
    """For each row of a matrix, a list of its kept values."""
    offsets = np.append(0, kept.sum(1).cumsum())
    return pa.ListArray.from_arrays(offsets, values[kept].astype(np.int32))


def _block_keys(places: pa.Table, level: MatchLevel) -> pa.Array:
    """An address's own codes, and those that a twin may have in their place."""
    own = short_hashes(places["joined_codes"])
    # A twin's house number may be read as a code: 体育东45号301 is 体育东路45号301.
    others = [short_hashes(run_together(places["all_codes"]))]
    if level == "door":  # 5栋2单元501 may be 5栋501.
        others.append(
            np.where(is_given(places["room_key"]), short_hashes(run_together(places["codes_without_unit"])), own)
        )
    else:  # 秀园三里1号翠柏花园 may be 翠柏花园, and one tenant is one place even if one side omits its building.
        named = is_given(places["name_key"]) & places["codes_may_be_street"].to_numpy()
        others.append(np.where(named | is_given(places["tenant_key"]), 0, own))
    keys = np.sort(np.stack([own, *others], axis=1), axis=1)
    return _lists(keys, np.diff(keys, axis=1, prepend=keys[:, :1] - 1) != 0)


def _terms(places: pa.Table) -> pa.Array:
    """Its roads and village, and how each name starts and ends: 青特金地汇豪观邸 ends as 汇豪观邸 does."""
    bigrams = name_bigrams(places["name_key"])
    beside = np.pad(bigrams, ((0, 0), (1, 1)))
    at_an_end = (beside[:, :-2] == 0) | (beside[:, 2:] == 0)
    streets = [short_hashes(places[name]) for name in ("road_key", "crossing_key", "village_key")]
    terms = np.column_stack([*streets, (bigrams * at_an_end).view(np.int32)])
    # An address with none of these meets those that say the same below their township.
    terms[:, 0] = np.where(terms.any(1), terms[:, 0], places["identity"].to_numpy().astype(np.int32))
    return _lists(terms, terms != 0)


def shard_keys(places: pa.Table, level: MatchLevel) -> dict[str, np.ndarray | pa.Array]:
    one_city = pc.binary_length(places["cities"]).to_numpy() == _CITY_CODE
    return {
        "block_keys": _block_keys(places, level),
        "city_hash": short_hashes(places["cities"]) * one_city,
        "tail_hash": short_hashes(tails(places["text"])),
        "term_hashes": _terms(places),
    }


class Route(NamedTuple):
    """A copy of each text for each of its shards. Those that `ask` search among those that `answer`."""

    text_number: np.ndarray
    shard: np.ndarray
    asks: np.ndarray
    answers: np.ndarray


def _unnested(column: pa.ChunkedArray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value in the lists of these rows, after the index of its row in `rows`."""
    lists = whole(column)
    offsets = lists.offsets.to_numpy().astype(np.int64)
    owner, at = spans(offsets[rows], np.diff(offsets)[rows])
    return owner, lists.values.to_numpy()[at]


def route(
    keys: pa.Table, texts: np.ndarray, reference: np.ndarray | None = None, shard_rows: int = SHARD_ROWS
) -> Route:
    """`keys` has SHARD_KEYS for all texts. Without a `reference`, the texts search among themselves."""
    linking = reference is not None
    everyone = texts if reference is None else np.concatenate([texts, reference])
    # From here on there is an entry for each block key of each text. The two kinds of search never share a shard.
    index, block = _unnested(keys["block_keys"], everyone)
    text = everyone[index]
    block = mix(block, np.full(len(block), linking))
    city = keys["city_hash"].to_numpy()[text]
    homes = mix(block, city)
    _, home, sizes = np.unique(homes, return_inverse=True, return_counts=True)
    is_stray = (city == 0) | (sizes[home] > shard_rows)

    owner, terms = _unnested(keys["term_hashes"], text)
    term_shards = mix(block[owner], terms)
    has_a_stray = find(distinct(term_shards[is_stray[owner]]), term_shards) >= 0

    at_home = np.flatnonzero(~is_stray)
    entry = np.concatenate([at_home, owner[has_a_stray]])
    shards = np.concatenate([homes[at_home], term_shards[has_a_stray]])
    if linking:
        asks = index[entry] < len(texts)
        answers = ~asks
    else:
        asks = (np.arange(len(entry)) < len(at_home)) | is_stray[entry]
        answers = np.ones(len(entry), bool)
    return _useful(Route(text[entry], shards, asks, answers))


def route_by_tails(keys: pa.Table, texts: np.ndarray, reference: np.ndarray) -> Route:
    """Texts search the reference's addresses that end as they do, whatever the parser made of the rest."""
    text = np.concatenate([texts, reference])
    tail, asks = keys["tail_hash"].to_numpy()[text], np.arange(len(text)) < len(texts)
    return _useful(Route(text, mix(tail), asks & (tail != 0), ~asks))


def _useful(route: Route) -> Route:
    _, shard, sizes = np.unique(route.shard, return_inverse=True, return_counts=True)
    useful = (sizes > 1) & (np.bincount(shard, route.asks) > 0) & (np.bincount(shard, route.answers) > 0)
    return Route(*(column[useful[shard]] for column in route))
