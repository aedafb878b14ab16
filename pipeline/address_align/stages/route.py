"""Sending a copy of each address to the few shards in which its twins can be.

An address has up to four block keys (see blocking/shards.py), and for each a city shard: that block key in its city.
Most twins meet there. But an address cannot use a city shard if its city is not certain, or if that shard is too
crowded to search. It then goes to a term shard for its road, its village and each end of its names.

For example, 文三路9号301室 has no city. It goes to the shard of its block key and the term 文三. Its twin
杭州市文三路9号301室 is in a city shard, and would never meet it. So a second copy of the twin goes to that term shard.
Second copies go only to the term shards that some address needs, or nearly every address would be copied many times.

`align link --accept related` adds one more kind of shard, for addresses that end in the same words.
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
# places search among themselves. In the second, which is `one_way`, new places search the addresses that ids had and
# that no row has any more. `align link` has only a one-way search.
SEARCHERS = pa.schema(
    {"text_hash": HASH, "place_hash": HASH, "one_way": pa.bool_(), "is_query": pa.bool_(), "is_reference": pa.bool_()}
)
SHARD_SIZES = pa.schema({"city_shard": HASH, "size": pa.int64()})
SHARDS = pa.schema({"shard": HASH})
# A set of shards, as a Bloom filter with one hash. It has every shard that was added, and seems to have a few others.
SHARD_FILTER = pa.schema({"bits": pa.uint8()})
_COPIES = extended(
    SEARCHERS,
    shard=HASH,
    term=pa.int32(),  # 0 outside a term shard
    is_second_copy=pa.bool_(),  # It has a city shard, and is in this term shard only to be found.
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
_FILTER_BYTES_A_SHARD = 16
_MOST_FILTER_BYTES = 64 << 20  # A fuller filter only sends more copies in vain.


@stage(reads=[PLACES, ["text_hash", "is_absent"]], writes=[SEARCHERS])
def searchers_of_places(leaders: pa.Table, id_texts: pa.Table, *, any_absent: bool) -> pa.Table:
    """By text."""
    searchers = [with_columns(leaders, one_way=False, is_query=True, is_reference=True)]
    if any_absent:
        unseen = leaders.filter(~pc.field("is_known"))
        absent = distinct_rows(id_texts.filter(pc.field("is_absent")), ["text_hash"])
        searchers.append(with_columns(unseen, one_way=True, is_query=True, is_reference=False))
        searchers.append(with_columns(absent, place_hash=0, one_way=True, is_query=False, is_reference=True))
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


def _in_city_shards(searchers: pa.Table, texts: pa.Table) -> pa.Table:
    """A row for each block key of each searcher, with its `city_shard`."""
    blocks = _exploded(_with_keys(searchers, texts), "block_keys", "block_key")
    # With `one_way` and the scope in every shard's hash, the two searches stay apart, and so do the scopes.
    key_in_search = mix(blocks["block_key"].to_numpy(), blocks["one_way"].to_numpy()) + blocks["scope"].to_numpy()
    city_shard = mix(key_in_search, blocks["city_hash"].to_numpy())
    return with_columns(blocks, key_in_search=key_in_search, city_shard=city_shard)


def _needs_terms(blocks: pa.Table, crowded: pa.Table) -> np.ndarray:
    is_crowded = find(crowded["shard"].to_numpy(), blocks["city_shard"].to_numpy()) >= 0
    has_no_city = blocks["city_hash"].to_numpy() == 0
    return is_crowded | has_no_city


def _in_term_shards(blocks: pa.Table) -> pa.Table:
    """A row for each term of each row of `blocks`, with its `shard`."""
    terms = _exploded(blocks, "term_hashes", "term")
    return with_columns(terms, shard=mix(terms["key_in_search"].to_numpy(), terms["term"].to_numpy()))


@stage(reads=[SEARCHERS, _KEYS], writes=[SHARD_SIZES])
def count_city_shards(searchers: pa.Table, texts: pa.Table) -> pa.Table:
    """By text. How many of these texts each city shard has."""
    blocks, sizes = np.unique(_in_city_shards(searchers, texts)["city_shard"].to_numpy(), return_counts=True)
    return pa.table({"city_shard": blocks, "size": sizes})


@stage(reads=[SHARD_SIZES], writes=[SHARDS, SHARDS])
def sum_city_shards(sizes: pa.Table, *, shard_rows: int = SHARD_ROWS) -> tuple[pa.Table, ...]:
    """By city shard. Those that have more than `shard_rows` texts in all partitions, and those with more than one."""
    totals = pa.table({"shard": sizes["city_shard"], "size": Groups(sizes, "city_shard").sum(sizes["size"])})
    totals = distinct_rows(totals.filter(pc.field("size") > 1), ["shard"])
    return totals.filter(pc.field("size") > shard_rows), totals


@stage(reads=[SEARCHERS, _KEYS, SHARDS, SHARDS], writes=[SHARDS, COUNTS])
def needed_shards(searchers: pa.Table, texts: pa.Table, crowded: pa.Table, not_lone: pa.Table) -> tuple[pa.Table, ...]:
    """By text. The city shards that can give a pair, and the term shards of the addresses that cannot use one."""
    blocks = _in_city_shards(searchers, texts)
    term_shards = pc.unique(_in_term_shards(blocks.filter(_needs_terms(blocks, crowded)))["shard"])
    shards = pa.concat_tables([pa.table({"shard": term_shards}), not_lone])
    return shards, counts(needed_shards=len(shards))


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


def _may_be_needed(shards: pa.ChunkedArray, needed: pa.Table) -> np.ndarray:
    byte, bit = _filter_positions(shards, len(needed))
    return (needed["bits"].to_numpy()[byte] & bit) != 0


def _copies_in_city_shards(blocks: pa.Table, needed: pa.Table) -> pa.Table:
    """Most shards hold one address, which need not travel."""
    blocks = blocks.filter(_may_be_needed(blocks["city_shard"], needed))
    return with_columns(blocks, shard=blocks["city_shard"], term=0, is_second_copy=False)


def _copies_in_term_shards(blocks: pa.Table, needed: pa.Table) -> pa.Table:
    copies = _in_term_shards(blocks)
    copies = copies.filter(_may_be_needed(copies["shard"], needed))
    is_second_copy = ~copies["needs_terms"].to_numpy()
    # A second copy need not search, since those that need this shard will find it. But a reference never searches,
    # so in a one-way search a second copy stays a query.
    may_search = ~is_second_copy | copies["one_way"].to_numpy()
    is_query = copies["is_query"].to_numpy() & may_search
    return with_columns(copies, is_second_copy=is_second_copy, is_query=is_query)


def _copies_by_tail(searchers: pa.Table, texts: pa.Table) -> pa.Table:
    """Addresses that end alike meet in one more shard, whatever the parser made of the rest."""
    copies = join(_with_keys(searchers, texts), texts.select(["text_hash", "tail_hash"]), "text_hash")
    tail = copies["tail_hash"].to_numpy()
    return with_columns(copies, shard=mix(tail) + copies["scope"].to_numpy(), term=0, is_second_copy=False).filter(
        tail != 0
    )


def _copies_by_extras(searchers: pa.Table, blocks: pa.Table, texts: pa.Table) -> list[pa.Table]:
    has_extras = is_given(texts["name_own"]) | has_point(texts)
    texts = texts.select(["text_hash", "name_own", "longitude", "latitude", "scope"]).filter(
        has_extras & texts["can_match"].to_numpy()
    )
    by_name = name_shards(join(searchers, texts, "text_hash"))
    by_cell = cell_shards(join(blocks, texts, "text_hash"))
    return [with_columns(copies, term=0, is_second_copy=False, by_extras=True) for copies in (by_name, by_cell)]


@stage(
    reads=[SEARCHERS, _ROUTED_KEYS, SHARDS, SHARD_FILTER, WIDESPREAD_TERMS],
    writes=[ROUTED],
)
def route(
    searchers: pa.Table,
    texts: pa.Table,
    crowded: pa.Table,
    needed: pa.Table,
    widespread: pa.Table,
    *,
    by_tails: bool = False,
) -> pa.Table:
    """By text. A copy of each searcher for each of its shards, with all that the rules and the model compare."""
    texts = with_columns(texts, tail_hash=short_hashes(tails(texts["text"])) if by_tails else 0)
    blocks = _in_city_shards(searchers, texts)
    needs_terms = _needs_terms(blocks, crowded)
    blocks = with_columns(blocks, needs_terms=needs_terms)
    copies = [_copies_in_city_shards(blocks.filter(~needs_terms), needed), _copies_in_term_shards(blocks, needed)]
    if by_tails:
        copies.append(_copies_by_tail(searchers, texts))
    copies = [with_columns(table, by_extras=False) for table in copies]
    copies += _copies_by_extras(searchers, blocks, texts)
    all_copies = pa.concat_tables(conformed(table, _COPIES) for table in copies)
    compared = with_spread(texts, widespread).drop_columns(["block_keys", "term_hashes", "name_terms"])
    return join(all_copies, compared, "text_hash")
