"""At how many different street addresses of a table each term of a name occurs.

A term is two characters in a row, by sound, in one city. An estate's name stands at a few street addresses, while a
quarter's or a depot's stands at many, and ties nothing.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import code_points, find, mix, spans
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
    # A crossing is a street address too.
    spot = pc.if_else(pa.array(is_given(places["number_key"])), places["number_key"], places["crossing_key"])
    street = short_hashes(joined(places["road_key"], spot)) * is_given(spot)
    return {"name_terms": pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), terms), "street_hash": street}


def _terms(table: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every term of every address: the address's row, the term's position in its name, and the term's hash."""
    lists = whole(table["name_terms"])
    lengths = np.diff(lists.offsets.to_numpy())
    row, position = spans(np.zeros(len(table), np.int64), lengths)
    return row, position, mix(lists.flatten().to_numpy().astype(np.int64))


def terms_on_streets(table: pa.Table) -> pa.Table:
    """Each term with each street address at which it stands, once. `table` has TERM_COLUMNS."""
    row, _, terms = _terms(table)
    streets = table["street_hash"].to_numpy()[row]
    found = pa.table({"term": terms, "street_hash": streets}).filter(streets != 0)
    return _distinct_rows(found)


def _distinct_rows(table: pa.Table) -> pa.Table:
    return table.group_by(table.column_names, use_threads=False).aggregate([])


def widespread_terms(on_streets: pa.Table) -> pa.Table:
    """The terms that are above the lowest step, in ascending order, each with its step."""
    terms, streets = np.unique(_distinct_rows(on_streets)["term"].to_numpy(), return_counts=True)
    steps = np.searchsorted(STEPS, streets).astype(np.uint8)
    return pa.table({"term": terms, "step": steps}).filter(steps > 0)


def spread_of(table: pa.Table, widespread: pa.Table) -> np.ndarray:
    """The step of each term of each address."""
    row, position, terms = _terms(table)
    at = find(widespread["term"].to_numpy(), terms)
    listed = at >= 0
    spread = np.zeros((len(table), TERMS), np.uint8)
    spread[row[listed], position[listed]] = widespread["step"].to_numpy()[at[listed]]
    return spread
