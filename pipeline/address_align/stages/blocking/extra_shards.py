"""Finding pairs by their extras, whatever their addresses say.

A row with a name goes to a shard for the start of that name, and to one for its end. A row with only a point goes
to the shard of its block key in its cell of the map. In these shards, a query takes the references that lie nearest,
and those that sort beside it.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

from address_align.arrays import distinct, mix, pair_codes, rank_in_run, starts_of_runs
from address_align.matching.extras import has_point, positions
from address_align.stages.relational import with_columns
from address_align.strings import is_given, short_hashes

# Rows of one name sort together, and among them those of one street.
ORDER = ("shard", "cities", "name_core", "road_key", "number_key", "key", "text_hash", "is_reference")
NEAR_WITHOUT_NAMES = 100  # metres
_TOLERANCES_WITH_NAMES = 2
_CELL = 0.05  # degrees
_MARGIN = 0.001  # degrees; more than half of NEAR_WITHOUT_NAMES
_BETWEEN_SHARDS = 1e9  # metres


def name_shards(rows: pa.Table) -> pa.Table:
    """Two copies of each row that has a name, with their `shard`. 联华 starts as 联华超市 and ends as 世纪联华."""
    rows = rows.filter(is_given(rows["name_own"]))
    search = mix(rows["scope"].to_numpy(), rows["one_way"].to_numpy())
    start = short_hashes(pc.utf8_slice_codeunits(rows["name_own"], 0, 2))
    end = short_hashes(pc.utf8_slice_codeunits(rows["name_own"], -2))
    by_start = with_columns(rows, shard=mix(search, start))
    by_end = with_columns(rows, shard=mix(search, end))
    return pa.concat_tables([by_start, by_end.filter(start != end)])


def cell_shards(blocks: pa.Table) -> pa.Table:
    """Copies of the rows that have a point and no name. Near a border, a row also goes to the next cells."""
    blocks = blocks.filter(has_point(blocks) & ~is_given(blocks["name_own"]))
    corners = [
        mix(
            blocks["key_in_search"].to_numpy(),
            ((blocks["longitude"].to_numpy() + east) // _CELL).astype(np.int64),
            ((blocks["latitude"].to_numpy() + north) // _CELL).astype(np.int64),
        )
        for east in (-_MARGIN, _MARGIN)
        for north in (-_MARGIN, _MARGIN)
    ]
    copies = [with_columns(blocks, shard=corners[0])]
    copies += [with_columns(blocks, shard=shard).filter(shard != corners[0]) for shard in corners[1:]]
    return pa.concat_tables(copies)


def _nearest(places: pa.Table, count: int, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """One tree serves all shards, since each shard lies far from the others on an axis of its own."""
    queries = np.flatnonzero(places["is_query"].to_numpy() & has_point(places))
    references = np.flatnonzero(places["is_reference"].to_numpy() & has_point(places))
    if not len(queries) or not len(references):
        return queries[:0], references[:0]
    starts = starts_of_runs(places["shard"].to_numpy())
    tie_break = np.sqrt(rank_in_run(starts)) / 100  # a few centimetres, so that ties do not depend on the tree
    points = np.column_stack([positions(places), starts.cumsum() * _BETWEEN_SHARDS, tie_break])
    reach = np.where(is_given(places["name_own"]), _TOLERANCES_WITH_NAMES * tolerance, NEAR_WITHOUT_NAMES)[queries]

    tree = KDTree(points[references], balanced_tree=False)
    metres, found = tree.query(points[queries], count + 1, distance_upper_bound=reach.max())
    rows, columns = np.nonzero(metres < reach[:, None])
    return queries[rows], references[found[rows, columns]]


def _sorted_beside(places: pa.Table, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Only pairs in which a point is missing, since the others are found by their distance."""
    queries = np.flatnonzero(places["is_query"].to_numpy())
    references = np.flatnonzero(places["is_reference"].to_numpy())
    shards = places["shard"].to_numpy()
    is_located = has_point(places)
    first_after = np.searchsorted(references, queries)
    left = []
    right = []
    for step in range(-(count // 2), count // 2 + 1):
        beside = references[np.clip(first_after + step, 0, len(references) - 1)]
        wanted = (shards[queries] == shards[beside]) & ~(is_located[queries] & is_located[beside])
        left.append(queries[wanted])
        right.append(beside[wanted])
    return np.concatenate(left), np.concatenate(right)


def near_by_extras(places: pa.Table, neighbours: int, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of a query and a reference, as row numbers. `places` are sorted by ORDER."""
    found = [_nearest(places, neighbours, tolerance), _sorted_beside(places, neighbours)]
    a = np.concatenate([left for left, _ in found])
    b = np.concatenate([right for _, right in found])
    return np.divmod(distinct(pair_codes(a, b)[a != b]), 1 << 32)
