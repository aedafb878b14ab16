"""A short vector for each address, whose dot products are TF-IDF cosines within a shard.

An address has features, such as the pairs of characters in its names. Each gets a weight, which is higher if the
feature is rare in the shard. Then the weights are hashed into a vector of fixed size, which FAISS can search.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import code_points, mix
from address_align.matching.pairs import Traits
from address_align.parsing.sounds import sound_table
from address_align.strings import short_hashes

DIMENSIONS = 128  # Twice as many find 0.3% more of the merges, and take a quarter longer.
_HOUSE_WEIGHT = 1.25
_TEXT_WEIGHT = 0.4
_PHASE_WEIGHT = 0.4
_WEIGHT_BY_SPREAD = np.array([1, 1, 0.9, 0.7, 0.5, 0.4])  # A term of a name says less the more streets it is on.
_UNSHARED_WEIGHT = 0.4
_USUAL_SHARD_ROWS = 2000  # A fixed size keeps a weight the same when other addresses join the shard.
_MOST_RARITY = 6  # Otherwise one rare word would drown out all the others.
_TEXT_WIDTH = 24
_SLOTS = 4  # signed slots that each feature is spread over


class _Entries(NamedTuple):
    """A sparse matrix: one entry for each feature of each address."""

    rows: np.ndarray
    features: np.ndarray
    weights: np.ndarray
    frequency: np.ndarray  # how many addresses of the shard have that feature


def _text_bigrams(places: pa.Table) -> np.ndarray:
    """The end of the text by sound, and without numbers. These do not depend on where the tagger ended each part."""
    ends = pc.utf8_slice_codeunits(places["text"], -_TEXT_WIDTH)
    characters = code_points(ends, _TEXT_WIDTH) & 0xFFFF  # The table of sounds has 65,536 entries.
    sounds = sound_table()[characters].astype(np.int64)
    is_digit_or_mark = sounds <= ord("9")
    is_label = np.isin(sounds, sound_table()[[ord("号"), ord("栋")]])
    sounds[is_digit_or_mark | is_label] = 0
    first = sounds[:, :-1]
    second = sounds[:, 1:]
    return np.where((first > 0) & (second > 0), first << 16 | second, 0)


def _features(traits: Traits) -> tuple[np.ndarray, np.ndarray]:
    """A row of feature numbers for each address, 0 for none, and the weight of each."""
    places = traits.places
    village, number, building = (short_hashes(places[name]) for name in ("village_key", "number_key", "building_key"))
    # A house is its number on the first two characters of its road, so that 建设路8号 meets 建设东路8号.
    on_road = mix(*code_points(places["road_key"], 2).T, number) * (number != 0)
    in_village = mix(village, building) * (village != 0)
    groups = [
        (traits.name_bigrams, _WEIGHT_BY_SPREAD[traits.spread]),
        (_text_bigrams(places), _TEXT_WEIGHT),
        (np.where(traits["numbered_off_road"], in_village, on_road)[:, None], _HOUSE_WEIGHT),
        (short_hashes(places["zones"])[:, None], _PHASE_WEIGHT),
    ]
    weights = [np.broadcast_to(np.float32(weight), features.shape) for features, weight in groups]
    return np.hstack([features for features, _ in groups], dtype=np.int64), np.hstack(weights)


def _entries(traits: Traits, shards: np.ndarray) -> _Entries:
    grid, grid_weights = _features(traits)
    rows, columns = np.nonzero(grid)
    feature_in_shard = mix(shards[rows], grid[rows, columns])
    feature_number, _ = pd.factorize(feature_in_shard)
    # A feature that an address has twice counts once.
    kept = ~pd.Index(feature_number * len(shards) + rows).duplicated()
    rows = rows[kept]
    columns = columns[kept]
    frequency = np.bincount(feature_number[kept])[feature_number[kept]]
    return _Entries(rows, grid[rows, columns], grid_weights[rows, columns], frequency)


def _unit_weights(entries: _Entries) -> np.ndarray:
    """TF-IDF weights, scaled so that each address's vector has about the length 1."""
    rarity = np.clip(np.log(_USUAL_SHARD_ROWS / entries.frequency), 1, _MOST_RARITY)
    weights = entries.weights * rarity
    # A feature that no other address has counts less towards the length: it is often only a typo.
    counted = weights * np.where(entries.frequency > 1, 1, _UNSHARED_WEIGHT)
    lengths = np.sqrt(np.bincount(entries.rows, counted**2))
    return weights / lengths[entries.rows]


def sketch(traits: Traits, shards: np.ndarray) -> np.ndarray:
    """Rows must be sorted by shard. A vector depends on its shard's rows and on nothing else."""
    entries = _entries(traits, shards)
    is_shared = entries.frequency > 1  # The others add nothing to any dot product but hash collisions.
    weights = _unit_weights(entries)[is_shared] / _SLOTS**0.5
    hashes = mix(entries.features[is_shared])
    row_starts = entries.rows[is_shared] * DIMENSIONS

    vectors = np.zeros(len(shards) * DIMENSIONS, np.float32)
    for slot in range(_SLOTS):
        # Each slot takes 16 bits of the hash. The low ones say where the weight goes, and the top one its sign.
        bits = hashes >> (16 * slot)
        signs = ((bits >> 15) & 1) * 2 - 1
        np.add.at(vectors, row_starts + bits % DIMENSIONS, (signs * weights).astype(np.float32))
    return vectors.reshape(-1, DIMENSIONS)
