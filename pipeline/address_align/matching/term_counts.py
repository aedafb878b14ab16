"""At how many different street addresses of a table each term of a name occurs.

A term is two characters in a row, by sound, in one city. An estate's name stands at a few street addresses, while a
quarter's or a depot's stands at many, and ties nothing.
"""

import numpy as np
import pyarrow as pa

from address_align.arrays import code_points, distinct, find, mix, spans, starts_of_runs
from address_align.matching.keys import NAME_WIDTH
from address_align.strings import is_given, joined, short_hashes, whole

# Counts are given in coarse steps, so that few scores change from night to night. A step ends at each of these.
STEPS = np.array([2, 5, 10, 25, 80])
COMMON = 3  # From this step on, a term is called common.
TERMS = NAME_WIDTH - 1
TERM_COLUMNS = ["name_terms", "street_hash"]
SPREAD = "spread"  # The column that has the step of each of an address's terms.


def name_bigrams(names: pa.ChunkedArray | pa.Array) -> np.ndarray:
    """A row of TERMS numbers for each name, with 0 where it has no two characters in a row."""
    letters = code_points(names, NAME_WIDTH) & 0xFFFF
    letters[letters == ord(" ")] = 0
    return np.where((letters[:, :-1] > 0) & (letters[:, 1:] > 0), letters[:, :-1] << 16 | letters[:, 1:], 0)


def term_columns(places: pa.Table) -> dict[str, pa.Array | np.ndarray]:
    """The little that counting needs of each address."""
    named = np.flatnonzero(is_given(places["name_key"]))
    bigrams = name_bigrams(places["name_key"].take(named))
    lengths = np.zeros(len(places), np.int32)
    lengths[named] = ((bigrams > 0) * np.arange(1, TERMS + 1)).max(1, initial=0)
    rows, positions = np.nonzero(np.arange(TERMS) < lengths[named, None])
    terms = mix(short_hashes(places["cities"])[named[rows]], bigrams[rows, positions]).astype(np.int32)
    street = short_hashes(joined(places["road_key"], places["number_key"])) * is_given(places["number_key"])
    return {"name_terms": pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), terms), "street_hash": street}


def count_spread(table: pa.Table, counted: np.ndarray | None = None) -> np.ndarray:
    """The step of each term of each address. `table` has TERM_COLUMNS; only its `counted` rows add to the counts."""
    lists = whole(table["name_terms"])
    lengths = np.diff(lists.offsets.to_numpy())
    row, position = spans(np.zeros(len(table), np.int64), lengths)
    terms, street = lists.flatten().to_numpy().astype(np.int64), table["street_hash"].to_numpy()[row]
    counts = (street != 0) if counted is None else (street != 0) & counted[row]
    seen = distinct(terms[counts] << 32 | street[counts].view(np.uint32)) >> 32
    firsts = np.flatnonzero(starts_of_runs(seen))
    streets = np.append(np.diff(firsts, append=len(seen)), 0)[find(seen[firsts], terms)]
    spread = np.zeros((len(table), TERMS), np.uint8)
    spread[row, position] = np.searchsorted(STEPS, streets)
    return spread
