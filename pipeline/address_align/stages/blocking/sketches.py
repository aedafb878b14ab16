"""A short vector for each address, whose dot products are TF-IDF cosines within a shard."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import code_points, mix, starts_of_runs
from address_align.matching.pairs import Traits
from address_align.parsing.sounds import sound_table
from address_align.strings import short_hashes

DIMENSIONS = 256
_HOUSE_WEIGHT = 1.25
_TEXT_WEIGHT = 0.4
_PHASE_WEIGHT = 0.4
_WEIGHT_BY_SPREAD = np.array([1, 1, 0.9, 0.7, 0.5, 0.4])  # A term of a name says less the more streets it is on.
_UNSHARED_WEIGHT = 0.4
_TEXT_WIDTH = 24
_SLOTS = 4  # signed slots that each feature is spread over


def _text_bigrams(places: pa.Table) -> np.ndarray:
    """By sound, and without numbers. They do not depend on where the tagger ended each part."""
    ends = pc.utf8_slice_codeunits(places["text"], -_TEXT_WIDTH)
    letters = sound_table()[code_points(ends, _TEXT_WIDTH) & 0xFFFF].astype(np.int64)
    letters[(letters <= ord("9")) | np.isin(letters, sound_table()[list(map(ord, "号栋"))])] = 0
    return np.where((letters[:, :-1] > 0) & (letters[:, 1:] > 0), letters[:, :-1] << 16 | letters[:, 1:], 0)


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


def sketch(traits: Traits, shards: np.ndarray) -> np.ndarray:
    """Rows must be sorted by shard. A vector depends on its shard's rows and on nothing else."""
    grid, grid_weights = _features(traits)
    rows, columns = np.nonzero(grid)
    features = grid[rows, columns]
    in_shard = mix(shards[rows], features)
    order = np.lexsort((rows, in_shard))
    order = order[starts_of_runs(in_shard[order], rows[order])]
    rows, columns, features = rows[order], columns[order], features[order]
    run = starts_of_runs(in_shard[order]).cumsum() - 1
    frequency = np.bincount(run)[run]
    # Rarity is capped, or one word that nobody shares would drown out those that are shared.
    weights = grid_weights[rows, columns] * np.clip(np.log(2000 / frequency), 1, 6)
    # A feature of one row alone can only add collisions, so it just shortens the vector a little.
    shared = frequency > 1
    weights /= np.sqrt(np.bincount(rows, (weights * np.where(shared, 1, _UNSHARED_WEIGHT)) ** 2))[rows]
    vectors = np.zeros(len(shards) * DIMENSIONS, np.float32)
    hashed, starts, weights = mix(features[shared]), rows[shared] * DIMENSIONS, weights[shared] / _SLOTS**0.5
    for bits in (hashed >> 16 * slot for slot in range(_SLOTS)):
        signs = (bits >> 15 & 1) * 2 - 1
        np.add.at(vectors, starts + bits % DIMENSIONS, (signs * weights).astype(np.float32))
    return vectors.reshape(-1, DIMENSIONS)
