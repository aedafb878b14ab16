"""What the table itself shows of its names and points: the names of chains, and a geocoder's default points."""

import numpy as np
import pyarrow as pa

from address_align.arrays import find, mix
from address_align.matching.extras import can_match, point_salts
from address_align.stages.parse import TEXTS
from address_align.stages.relational import Groups, distinct_rows, is_in, with_columns
from address_align.stages.stage import COUNTS, HASH, counts, stage
from address_align.strings import is_given, short_hashes

# A value is a point, or a name in one city. A locality is the road, village or site at which it stands.
SIGHTINGS = pa.schema({"value": HASH, "is_point": pa.bool_(), "locality": HASH})
WIDESPREAD_VALUES = pa.schema({"value": HASH})  # ascending
_LOCALITIES_OF_A_CHAIN = 5  # An estate may be listed on the four roads around it.
_LOCALITIES_OF_A_DEFAULT = 5  # No real point lies on so many roads.

_READ = ["text_hash", "longitude", "latitude", "name_core", "cities", "road_key", "village_key", "place_key"]


def _names_in_cities(texts: pa.Table) -> np.ndarray:
    values = mix(short_hashes(texts["name_core"]), short_hashes(texts["cities"]))
    return np.where(is_given(texts["name_core"]), values, 0)


def _first_given(texts: pa.Table, names: list[str]) -> np.ndarray:
    hashes = [short_hashes(texts[name]) for name in names]
    return np.select([each != 0 for each in hashes], hashes, 0).astype(np.int64)


@stage(reads=[["text_hash"], _READ], writes=[SIGHTINGS])
def list_sightings(counted: pa.Table, texts: pa.Table) -> pa.Table:
    """By text."""
    texts = texts.filter(is_in(texts["text_hash"], counted["text_hash"]))
    names = pa.table({"value": _names_in_cities(texts), "locality": _first_given(texts, ["road_key", "village_key"])})
    sites = _first_given(texts, ["road_key", "village_key", "place_key", "name_core"])
    points = pa.table({"value": point_salts(texts), "locality": sites})
    found = pa.concat_tables([with_columns(names, is_point=False), with_columns(points, is_point=True)])
    found = found.filter((found["value"].to_numpy() != 0) & (found["locality"].to_numpy() != 0))
    return distinct_rows(found, ["value", "locality"])


@stage(reads=[SIGHTINGS], writes=[WIDESPREAD_VALUES, COUNTS])
def widespread_values(sightings: pa.Table) -> tuple[pa.Table, ...]:
    """By value."""
    sightings = distinct_rows(sightings, ["value", "locality"])
    limit = np.where(sightings["is_point"].to_numpy(), _LOCALITIES_OF_A_DEFAULT, _LOCALITIES_OF_A_CHAIN)
    values = distinct_rows(sightings.filter(Groups(sightings, "value").size() >= limit), ["value"])
    points = values["is_point"].to_numpy().sum()
    return values, counts(chain_names=len(values) - points, default_points=points)


@stage(reads=[TEXTS, WIDESPREAD_VALUES], writes=[TEXTS])
def settle_extras(texts: pa.Table, widespread: pa.Table) -> pa.Table:
    """By text. A default point becomes unknown, and any other point a part of its text's place."""
    values = widespread["value"].to_numpy()
    is_default = find(values, point_salts(texts)) >= 0
    is_chain = find(values, _names_in_cities(texts)) >= 0
    texts = with_columns(
        texts,
        longitude=np.where(is_default, np.nan, texts["longitude"].to_numpy()),
        latitude=np.where(is_default, np.nan, texts["latitude"].to_numpy()),
        name_is_common=texts["name_is_common"].to_numpy() | is_chain,
    )
    salts = point_salts(texts)
    return with_columns(
        texts,
        key=texts["key"].to_numpy() + salts,
        spelling=texts["spelling"].to_numpy() + salts,
        can_match=can_match(texts),
    )
