"""A short vector for each address, whose dot products are TF-IDF cosines within a shard."""

import numpy as np
import pyarrow as pa

from address_align.address.traits import Traits
from address_align.arrays import code_points, mix, starts_of_runs

DIMENSIONS = 256
_HOUSE_WEIGHT = 1.25
_UNSHARED_WEIGHT = 0.4
_SLOTS = 4  # signed slots that each feature is spread over


def _bigrams(letters: np.ndarray) -> np.ndarray:
    wide = letters.astype(np.int64)
    return np.where((wide[:, :-1] > 0) & (wide[:, 1:] > 0), wide[:, :-1] << 16 | wide[:, 1:], 0)


def _features(places: pa.Table, traits: Traits) -> tuple[np.ndarray, np.ndarray]:
    """A row of feature numbers for each address, 0 for none, and each column's weight."""

    def whole(*names: str) -> np.ndarray:
        return mix(*(column for name in names for column in code_points(places[name], 8).T))[:, None]

    def given(trait: np.ndarray) -> np.ndarray:
        return (trait > 0)[:, None]

    street = np.where(given(traits.road[:, 0]), mix(*traits.road[:, :2].T)[:, None], whole("village_key"))
    groups = [
        (_bigrams(traits.names), 1.0),
        (_bigrams(traits.road), 0.5),
        (_bigrams(traits.crossing), 0.5),
        (mix(street, whole("number_key")) * given(traits.number), _HOUSE_WEIGHT),
        (whole("village_key") * given(traits.has_village), 0.8),
        (whole("township_key") * given(traits.township), 0.4),
        (whole("district") * given(traits.county), 0.3),
        (whole("locator"), 0.3),
    ]
    weights = np.concatenate([np.full(features.shape[1], weight) for features, weight in groups])
    return np.hstack([features for features, _ in groups]), weights


def sketch(places: pa.Table, traits: Traits, shards: np.ndarray) -> np.ndarray:
    """Rows must be sorted by shard. A vector depends on its shard's rows and on nothing else."""
    grid, column_weights = _features(places, traits)
    rows, columns = np.nonzero(grid)
    features = grid[rows, columns]
    in_shard = mix(shards[rows], features)
    order = np.lexsort((rows, in_shard))
    order = order[starts_of_runs(in_shard[order], rows[order])]
    rows, columns, features = rows[order], columns[order], features[order]
    run = starts_of_runs(in_shard[order]).cumsum() - 1
    frequency = np.bincount(run)[run]
    # Rarity is capped, or one word that nobody shares would drown out those that are shared.
    weights = column_weights[columns] * np.clip(np.log(2000 / frequency), 1, 6)
    # A feature of one row alone can only add collisions, so it just shortens the vector a little.
    shared = frequency > 1
    weights /= np.sqrt(np.bincount(rows, (weights * np.where(shared, 1, _UNSHARED_WEIGHT)) ** 2))[rows]
    vectors = np.zeros(len(places) * DIMENSIONS, np.float32)
    hashed, starts, weights = mix(features[shared]), rows[shared] * DIMENSIONS, weights[shared] / _SLOTS**0.5
    for bits in (hashed >> 16 * slot for slot in range(_SLOTS)):
        signs = (bits >> 15 & 1) * 2 - 1
        np.add.at(vectors, starts + bits % DIMENSIONS, (signs * weights).astype(np.float32))
    return vectors.reshape(-1, DIMENSIONS)
