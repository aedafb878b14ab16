"""Pairs with the rules' verdict on them, and all that the model needs of their two addresses."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.parts import MatchLevel
from address_align.address.places import MODEL_COLUMNS, parse_places
from address_align.address.rules import judge
from address_align.address.traits import Agreement, Traits
from address_align.arrays import digests, mix

_CHUNK = 50_000
CARRIED = ("address", *MODEL_COLUMNS)


def verdicts(traits: Traits, a: np.ndarray, b: np.ndarray, level: MatchLevel) -> tuple[np.ndarray, np.ndarray]:
    """A Rule for each pair, and a row of its parts' States."""
    rules, states = np.zeros(len(a), np.uint8), np.zeros((len(a), len(Agreement._fields)), np.uint8)
    for start in range(0, len(a), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        rules[chunk], agreement = judge(traits, a[chunk], b[chunk], level)
        states[chunk] = np.stack(agreement, axis=1)
    return rules, states


def pair_table(places: pa.Table, a: np.ndarray, b: np.ndarray, rules: np.ndarray, states: np.ndarray) -> pa.Table:
    sides = {"a": places.select(CARRIED).take(a), "b": places.select(CARRIED).take(b)}
    columns = {f"{name}_{side}": table[name] for side, table in sides.items() for name in CARRIED}
    packed = states.astype(np.int64) @ 4 ** np.arange(states.shape[1])
    return pa.table(columns | {"rule": rules, "agreement": packed})


def unpack_agreement(pairs: pa.Table) -> np.ndarray:
    return pairs["agreement"].to_numpy()[:, None] >> 2 * np.arange(len(Agreement._fields)) & 3


def input_hashes(pairs: pa.Table) -> np.ndarray:
    """Equal for pairs that look the same to the model, as those that differ only in their door do."""
    sides = [pc.binary_join_element_wise(*(pairs[f"{name}_{side}"] for name in MODEL_COLUMNS), "\n") for side in "ab"]
    a, b = map(digests, sides)
    return mix(np.minimum(a, b), np.maximum(a, b), pairs["agreement"].to_numpy())


def screen_texts(a: Iterable[str | None], b: Iterable[str | None], level: MatchLevel) -> pa.Table:
    """Given pairs of addresses as typed, each distinct text parsed once."""
    numbers: dict[str, int] = {}
    index = [numbers.setdefault(text if isinstance(text, str) else "", len(numbers)) for text in (*a, *b)]
    places, (left, right) = parse_places(numbers, level), np.array(index, np.int64).reshape(2, -1)
    return pair_table(places, left, right, *verdicts(Traits(places), left, right, level))
