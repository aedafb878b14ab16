"""Sending a copy of each address to the few shards in which its twins can be.

An address has up to four block keys (see blocking/shards.py), and for each a home: the shard of that block key in
its city. Most twins meet there. But an address is a stray if its city is not certain, or if its home is too crowded
to search. A stray goes to a term shard for its road, its village and each end of its names.

For example, 文三路9号301室 has no city. It goes to the shard of its block key and the term 文三. Its twin
杭州市文三路9号301室 has a home, and would never meet it. So the twin also goes to that term shard, as a follower.
Followers go only to the term shards that have a stray, or nearly every address would be copied many times.

`align link --accept related` adds one more kind of shard, for addresses that have one tail (their last words).
Rows with names or points also go to the shards of blocking/extra_shards.py.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import find, mix
from address_align.matching.extras import has_point
from address_align.matching.wider import tails
from address_align.parsing.schema import OK
from address_align.stages.blocking.extra_shards import cell_shards, name_shards
from address_align.stages.blocking.shards import SHARD_ROWS
from address_align.stages.collapse import PLACES
from address_align.stages.parse import ALL_COMPARED, COMPARABLE
from address_align.stages.relational import Groups, distinct_rows, join, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, extended, stage
from address_align.stages.terms import WIDESPREAD_TERMS, with_spread
from address_align.strings import is_given, short_hashes

# The texts that take part in a search. `align run` has up to two searches, which never share a shard. In the first,
# places search among themselves. In the second, which is `one_way`, new places search the addresses of vacant ids.
# `align link` has only a one-way search.
SEARCHERS = pa.schema(
    {"text_hash": HASH, "place_hash": HASH, "one_way": pa.bool_(), "is_query": pa.bool_(), "is_reference": pa.bool_()}
)
HOME_SIZES = pa.schema({"home": HASH, "size": pa.int64()})
CROWDED_HOMES = pa.schema({"home": HASH})
SHARDS = pa.schema({"shard": HASH})
# A set of shards, as a Bloom filter with one hash. It has every shard that was added, and seems to have a few others.
SHARD_FILTER = pa.schema({"bits": pa.uint8()})
_COPIES = extended(
    SEARCHERS,
    shard=HASH,
    block_key=pa.int32(),
    is_follower=pa.bool_(),  # It has a home, and is in this term shard only to meet strays.
    by_extras=pa.bool_(),  # The shard is one of a name or of a cell.
)
ROUTED = extended(pa.unify_schemas([_COPIES, COMPARABLE]), sites=pa.int16(), tail_hash=pa.int32())

_KEYS = ["text_hash", "status", "block_keys", "city_hash", "term_hashes", "scope"]
_ROUTED_KEYS = [
    "text_hash",
    "block_keys",
    "city_hash",
    "term_hashes",
    "name_terms",
    "sites",
    "scope",
    "can_match",
    *ALL_COMPARED,
]
_FILTER_BYTES_A_SHARD = 2
_MOST_FILTER_BYTES = 64 << 20  # A fuller filter only sends more followers in vain.


@stage(reads=[PLACES, ["text_hash"]], writes=[SEARCHERS])
def searchers_of_places(leaders: pa.Table, vacant: pa.Table, *, any_vacant: bool) -> pa.Table:
    """By text. Places search among themselves. Those that no earlier run saw also search the vacant ids' addresses."""
    searchers = [with_columns(leaders, one_way=False, is_query=True, is_reference=True)]
    if any_vacant:
        unseen = leaders.filter(~leaders["is_known"].to_numpy())
        searchers.append(with_columns(unseen, one_way=True, is_query=True, is_reference=False))
        searchers.append(with_columns(vacant, place_hash=0, one_way=True, is_query=False, is_reference=True))
    return pa.concat_tables(conformed(table, SEARCHERS) for table in searchers)


def _with_keys(searchers: pa.Table, texts: pa.Table) -> pa.Table:
    """The searchers that can be matched, with their texts' keys."""
    searchers = join(searchers, texts.select(_KEYS), "text_hash")
    return searchers.filter(searchers["status"].to_numpy() == OK)


def _exploded(table: pa.Table, lists: str, name: str) -> pa.Table:
    """A row for each value in the column `lists`. That value is the new column `name`."""
    column = table[lists].combine_chunks()
    rows = table.drop_columns(lists).take(pc.list_parent_indices(column))
    return rows.append_column(name, column.flatten())


def _homes(searchers: pa.Table, texts: pa.Table) -> pa.Table:
    """A row for each block key of each searcher, with its `home`."""
    blocks = _exploded(_with_keys(searchers, texts), "block_keys", "block_key")
    # With `one_way` and the scope in every shard's hash, the two searches stay apart, and so do the scopes.
    key_in_search = mix(blocks["block_key"].to_numpy(), blocks["one_way"].to_numpy()) + blocks["scope"].to_numpy()
    home = mix(key_in_search, blocks["city_hash"].to_numpy())
    return with_columns(blocks, key_in_search=key_in_search, home=home)


def _is_stray(homes: pa.Table, crowded: pa.Table) -> np.ndarray:
    is_crowded = find(crowded["home"].to_numpy(), homes["home"].to_numpy()) >= 0
    has_no_city = homes["city_hash"].to_numpy() == 0
    return is_crowded | has_no_city


def _in_term_shards(homes: pa.Table) -> pa.Table:
    """A row for each term of each row of `homes`, with its `shard`."""
    terms = _exploded(homes, "term_hashes", "term")
    return with_columns(terms, shard=mix(terms["key_in_search"].to_numpy(), terms["term"].to_numpy()))


@stage(reads=[SEARCHERS, _KEYS], writes=[HOME_SIZES])
def count_homes(searchers: pa.Table, texts: pa.Table) -> pa.Table:
    """By text. How many of these texts each home has."""
    homes, sizes = np.unique(_homes(searchers, texts)["home"].to_numpy(), return_counts=True)
    return pa.table({"home": homes, "size": sizes})


@stage(reads=[HOME_SIZES], writes=[CROWDED_HOMES])
def crowded_homes(sizes: pa.Table, *, shard_rows: int = SHARD_ROWS) -> pa.Table:
    """By home. The homes that have more than `shard_rows` texts in all partitions together."""
    is_crowded = Groups(sizes, "home").sum(sizes["size"]) > shard_rows
    return distinct_rows(sizes.filter(is_crowded), ["home"])


@stage(reads=[SEARCHERS, _KEYS, CROWDED_HOMES], writes=[SHARDS, COUNTS])
def shards_of_strays(searchers: pa.Table, texts: pa.Table, crowded: pa.Table) -> tuple[pa.Table, ...]:
    """By text. The term shards that have a stray."""
    homes = _homes(searchers, texts)
    strays = homes.filter(_is_stray(homes, crowded))
    shards = pc.unique(_in_term_shards(strays)["shard"])
    return pa.table({"shard": shards}), counts(stray_shards=len(shards))


def _filter_positions(shards: pa.ChunkedArray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each shard, its byte in a filter of `size` bytes, and its bit in that byte."""
    byte, bit = np.divmod(shards.to_numpy() % (8 * size), 8)
    return byte, (1 << bit).astype(np.uint8)


def shard_filter(parts: Iterable[pa.Table], count: int) -> pa.Table:
    """The SHARD_FILTER of about `count` shards, which come in several tables."""
    bits = np.zeros(min(_FILTER_BYTES_A_SHARD * count + 1, _MOST_FILTER_BYTES), np.uint8)
    for part in parts:
        byte, bit = _filter_positions(part["shard"], len(bits))
        np.bitwise_or.at(bits, byte, bit)
    return pa.table({"bits": bits})


def _may_have_strays(shards: pa.ChunkedArray, with_strays: pa.Table) -> np.ndarray:
    byte, bit = _filter_positions(shards, len(with_strays))
    return (with_strays["bits"].to_numpy()[byte] & bit) != 0


def _copies_at_home(homes: pa.Table) -> pa.Table:
    return with_columns(homes, shard=homes["home"], is_follower=False)


def _copies_in_term_shards(homes: pa.Table, with_strays: pa.Table, all_search: bool) -> pa.Table:
    copies = _in_term_shards(homes)
    copies = copies.filter(_may_have_strays(copies["shard"], with_strays))
    is_follower = ~copies["is_stray"].to_numpy()
    # A follower need not search, since the strays will find it. But a stray that is only a reference never searches,
    # so in a one-way search and in an append a follower stays a query.
    may_search = ~is_follower | copies["one_way"].to_numpy() | (not all_search)
    is_query = copies["is_query"].to_numpy() & may_search
    return with_columns(copies, is_follower=is_follower, is_query=is_query)


def _copies_by_tail(searchers: pa.Table, texts: pa.Table) -> pa.Table:
    """Addresses that end alike meet in one more shard, whatever the parser made of the rest."""
    copies = join(_with_keys(searchers, texts), texts.select(["text_hash", "tail_hash"]), "text_hash")
    tail = copies["tail_hash"].to_numpy()
    return with_columns(copies, shard=mix(tail) + copies["scope"].to_numpy(), block_key=0, is_follower=False).filter(
        tail != 0
    )


def _copies_by_extras(searchers: pa.Table, homes: pa.Table, texts: pa.Table) -> list[pa.Table]:
    has_extras = is_given(texts["name_own"]) | has_point(texts)
    texts = texts.select(["text_hash", "name_own", "longitude", "latitude", "scope"]).filter(
        has_extras & texts["can_match"].to_numpy()
    )
    by_name = with_columns(name_shards(join(searchers, texts, "text_hash")), block_key=0)
    by_cell = cell_shards(join(homes, texts, "text_hash"))
    return [with_columns(copies, is_follower=False, by_extras=True) for copies in (by_name, by_cell)]


@stage(
    reads=[SEARCHERS, _ROUTED_KEYS, CROWDED_HOMES, SHARD_FILTER, WIDESPREAD_TERMS],
    writes=[ROUTED],
)
def route(
    searchers: pa.Table,
    texts: pa.Table,
    crowded: pa.Table,
    with_strays: pa.Table,
    widespread: pa.Table,
    *,
    by_tails: bool = False,
    all_search: bool = True,
) -> pa.Table:
    """By text. A copy of each searcher for each of its shards, with all that the rules and the model compare."""
    texts = with_columns(texts, tail_hash=short_hashes(tails(texts["text"])) if by_tails else 0)
    homes = _homes(searchers, texts)
    is_stray = _is_stray(homes, crowded)
    homes = with_columns(homes, is_stray=is_stray)
    copies = [_copies_at_home(homes.filter(~is_stray)), _copies_in_term_shards(homes, with_strays, all_search)]
    if by_tails:
        copies.append(_copies_by_tail(searchers, texts))
    copies = [with_columns(table, by_extras=False) for table in copies]
    copies += _copies_by_extras(searchers, homes, texts)
    all_copies = pa.concat_tables(conformed(table, _COPIES) for table in copies)
    compared = with_spread(texts, widespread).drop_columns(["block_keys", "term_hashes", "name_terms"])
    return join(all_copies, compared, "text_hash")
