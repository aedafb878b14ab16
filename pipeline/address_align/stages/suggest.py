"""Suggesting synonyms: two names of sites that keep standing at the same street numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests, mix, pairs_in_runs, starts_of_runs
from address_align.stages.relational import Groups, best_of_each, distinct_rows, join, with_columns
from address_align.stages.stage import HASH, conformed, extended, stage
from address_align.strings import contains, is_given, short_hashes

NAMES_ON_STREETS = pa.schema(
    {"street": HASH, "name_hash": pa.int32(), "place": pa.string(), "city": pa.string(), "rows": pa.int64()}
)
# `support` counts, at each street number that has both names, the rows of the rarer one.
SUGGESTIONS = pa.schema({"name": pa.string(), "same_as": pa.string(), "city": pa.string(), "support": pa.int64()})
NAME_PAIRS = extended(SUGGESTIONS, pair=HASH)
_MOST_NAMES = 3  # A street number with more is a park or a mall, and its names are its tenants.
_LEAST_SUPPORT = 3
_MOST_SUGGESTIONS = 1_000


def _once_each(names: pa.Table) -> pa.Table:
    """Spellings that sound alike are one name."""
    totals = with_columns(names, all_rows=Groups(names, "street", "name_hash").sum(names["rows"]))
    names = best_of_each(totals, ["street", "name_hash"], ["place"])
    return with_columns(names, rows=names["all_rows"])


@stage(
    reads=[["text_hash", "rows"], ["text_hash", "street_hash", "city", "county_code", "place", "place_key"]],
    writes=[NAMES_ON_STREETS],
)
def names_on_streets(leaders: pa.Table, texts: pa.Table) -> pa.Table:
    """By text. Only addresses with a city, a house number and one name."""
    has_one_name = is_given(texts["place_key"]) & ~contains(texts["place"], " ")
    texts = texts.filter(has_one_name & is_given(texts["city"]) & (texts["street_hash"].to_numpy() != 0))
    texts = join(leaders, texts, "text_hash")
    street = mix(texts["street_hash"].to_numpy(), short_hashes(texts["city"]), texts["county_code"].to_numpy())
    return _once_each(with_columns(texts, street=street, name_hash=short_hashes(texts["place_key"])))


@stage(reads=[NAMES_ON_STREETS], writes=[NAME_PAIRS])
def names_side_by_side(names: pa.Table) -> pa.Table:
    """By street. The shorter name comes first, so that suggestions never lead in a circle."""
    names = _once_each(names)
    names = names.filter(Groups(names, "street").size() <= _MOST_NAMES)
    names = with_columns(names, length=pc.utf8_length(names["place"]))
    names = names.sort_by([(column, "ascending") for column in ("street", "length", "place")])
    first, second = map(names.take, pairs_in_runs(starts_of_runs(names["street"].to_numpy()), _MOST_NAMES - 1))
    return pa.table(
        {
            "name": first["place"],
            "same_as": second["place"],
            "city": first["city"],
            "support": np.minimum(first["rows"].to_numpy(), second["rows"].to_numpy()),
            "pair": mix(digests(first["place"]), digests(second["place"]), short_hashes(first["city"])),
        }
    )


def _one_holds_the_other(pair: dict[str, str]) -> bool:
    """翠柏花园 and 绿城翠柏花园 match without a synonym."""
    return pair["name"] in pair["same_as"]


@stage(reads=[NAME_PAIRS], writes=[SUGGESTIONS])
def supported_pairs(pairs: pa.Table) -> pa.Table:
    """By pair."""
    pairs = distinct_rows(with_columns(pairs, support=Groups(pairs, "pair").sum(pairs["support"])), ["pair"])
    pairs = pairs.filter(pairs["support"].to_numpy() >= _LEAST_SUPPORT)
    return _best(pairs.filter(np.array([not _one_holds_the_other(pair) for pair in pairs.to_pylist()], bool)))


def _best(pairs: pa.Table) -> pa.Table:
    order = [("support", "descending"), *((column, "ascending") for column in ("city", "name", "same_as"))]
    return pairs.sort_by(order).slice(0, _MOST_SUGGESTIONS)


def suggestions(supported: pa.Table) -> pa.Table:
    """The best of all partitions. A name gets one meaning, so the table is fit to pass as it is."""
    pairs = _best(supported)
    pairs = with_columns(pairs, name_in_city=mix(digests(pairs["name"]), digests(pairs["city"])))
    return conformed(_best(distinct_rows(pairs, ["name_in_city"])), SUGGESTIONS)
