"""The keys that say in which shards an address meets its twins.

A shard is a group of addresses that are searched together. Two addresses can be `same` only if their building and
door have the same codes, which are their numbers and letters: 3栋2单元501室 and 3-2-501 both have 3, 2 and 501.
So a hash of those codes, the block key, is a part of every shard's key.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.matching.codes import run_together
from address_align.matching.term_counts import name_bigrams
from address_align.parsing.schema import MatchLevel
from address_align.strings import is_given, short_hashes

SHARD_ROWS = 10_000  # the most addresses that are searched together
_CITY_CODE = len("330100")
NO_CODES = 0  # the block key of an address without building or door


def _lists(values: np.ndarray, kept: np.ndarray) -> pa.Array:
    """For each row of a matrix, a list of its kept values."""
    offsets = np.append(0, kept.sum(axis=1).cumsum())
    return pa.ListArray.from_arrays(offsets, values[kept].astype(np.int32))


def _block_keys(places: pa.Table, level: MatchLevel) -> pa.Array:
    """Up to four for each address: of its own codes, of more codes, and of fewer, as a twin may have them."""
    own = short_hashes(places["joined_codes"])
    # A twin's house number may be read as a code: 体育东45号301 is 体育东路45号301.
    with_house_number = short_hashes(run_together(places["all_codes"]))
    if level == "door":
        # 5栋2单元4楼501 may be 5栋501.
        fewest = short_hashes(run_together(places["fewest_codes"]))
        others = [np.where(is_given(places["room_key"]), fewest, own)]
    else:
        # 秀园三里1号翠柏花园 may be 翠柏花园, and one tenant is one place even if one side omits its building.
        is_named = is_given(places["name_key"]) & places["codes_may_be_street"].to_numpy()
        shorter = np.where(is_named | is_given(places["tenant_key"]), NO_CODES, own)
        # The first code of 1-15-6号 or of 1-1幢 may be the building's.
        first = places["first_of_compound"]
        others = [shorter, np.where(is_given(first), short_hashes(run_together(first)), own)]
    keys = np.sort(np.stack([own, with_house_number, *others], axis=1), axis=1)
    is_repeat = np.zeros(keys.shape, bool)
    is_repeat[:, 1:] = keys[:, 1:] == keys[:, :-1]
    return _lists(keys, ~is_repeat)


def _shard_terms(places: pa.Table) -> pa.Array:
    """Its roads and village, and how each name starts and ends: 青特金地汇豪观邸 ends as 汇豪观邸 does."""
    bigrams = name_bigrams(places["name_key"])  # a row for each address, with 0 between its names and after them
    padded = np.pad(bigrams, ((0, 0), (1, 1)))
    starts_a_name = padded[:, :-2] == 0
    ends_a_name = padded[:, 2:] == 0
    name_ends = np.where(starts_a_name | ends_a_name, bigrams, 0).view(np.int32)
    streets = [short_hashes(places[name]) for name in ("road_key", "crossing_key", "village_key")]
    terms = np.column_stack([*streets, name_ends])
    # An address with none of these meets those that say the same below their township.
    has_none = ~terms.any(axis=1)
    terms[has_none, 0] = places["identity"].to_numpy().astype(np.int32)[has_none]
    return _lists(terms, terms != 0)


def shard_keys(places: pa.Table, level: MatchLevel) -> dict[str, np.ndarray | pa.Array]:
    # `cities` lists the code of each city that the address could be in.
    has_one_city = pc.binary_length(places["cities"]).to_numpy() == _CITY_CODE
    return {
        "block_keys": _block_keys(places, level),
        "city_hash": np.where(has_one_city, short_hashes(places["cities"]), 0),
        "term_hashes": _shard_terms(places),
    }
