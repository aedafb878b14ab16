"""The index of a result: under which keys each stored address can be found by a new one.

A key is a block key together with a term, such as the codes 3 2 501 with the name's end 花园. These are much finer
than shards, so a new address meets a few candidates and not a whole shard. An address also has keys for its house,
its whole name, its area, its codes alone and its place. A row with extras has keys for its name and its map cell.

An address with a city is looked for in that city, and among the entries without one. Any other is looked for in all.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import code_points, mix, rank_in_run, spans, starts_of_runs
from address_align.matching.extras import has_point
from address_align.parsing.schema import OK, VAGUE
from address_align.stages.blocking.shards import NO_CODES
from address_align.stages.relational import Groups, distinct_rows, is_in, with_columns
from address_align.stages.stage import HASH, stage
from address_align.strings import is_given, short_hashes, whole

INDEX = pa.schema({"key": HASH, "city": pa.int32(), "text_hash": HASH})  # The key's lowest bits are free for the city.
HITS = pa.schema({"query": HASH, "text_hash": HASH, "weight": pa.float64()})  # `query` is the hash of the new text
KEYED = [
    "text_hash", "status", "can_match", "key", "scope", "city_hash", "block_keys", "term_hashes", "road_key",
    "number_key", "area_key", "name_key", "name_own", "longitude", "latitude", "text",
]  # fmt: skip

MOST_CANDIDATES = 20  # for each new text
_MOST_WITH_ONE_KEY = 500  # A key that more addresses have is too common to find a twin by.
_TEXT_WIDTH = 32
_PIECES = 3  # of three characters each
_NO_PIECE = np.iinfo(np.int64).max
_CITY_BITS = 0xFFFF
_NO_CITY = 0
# Two points that are nearer than twice the margin share a cell.
_MARGIN_WITH_NAME = 0.005  # degrees
_MARGIN_WITHOUT_NAME = 0.0005
_MARGINS_A_CELL = 4

# The row numbers of some texts, and a key for each. A text may come several times.
_Keys = tuple[np.ndarray, np.ndarray]


def _each_value(lists: pa.ChunkedArray) -> _Keys:
    column = whole(lists)
    return pc.list_parent_indices(column).to_numpy(), column.flatten().to_numpy().astype(np.int64)


def _where(is_kept: np.ndarray, keys: np.ndarray) -> _Keys:
    return np.flatnonzero(is_kept), keys[is_kept].astype(np.int64)


def _in_each_block(texts: pa.Table, terms: _Keys) -> _Keys:
    """Each term with each block key of its text."""
    rows, values = terms
    blocks = whole(texts["block_keys"])
    offsets = blocks.offsets.to_numpy()
    term, block = spans(offsets[rows], np.diff(offsets)[rows])
    return rows[term], mix(values[term], blocks.values.to_numpy()[block])


def _in_cells(texts: pa.Table, keys: _Keys, margin: float) -> _Keys:
    """Each key of a text that has a point, in each cell that the point is in or near."""
    is_located = has_point(texts)[keys[0]]
    rows = keys[0][is_located]
    values = keys[1][is_located]
    longitude = texts["longitude"].to_numpy()[rows]
    latitude = texts["latitude"].to_numpy()[rows]
    cell = margin * _MARGINS_A_CELL
    corners = [
        mix(values, ((longitude + east) // cell).astype(np.int64), ((latitude + north) // cell).astype(np.int64))
        for east in (-margin, margin)
        for north in (-margin, margin)
    ]
    return np.tile(rows, len(corners)), np.concatenate(corners)


def _ends(column: pa.ChunkedArray) -> list[np.ndarray]:
    """Hashes of each text's first two and last two characters."""
    return [short_hashes(pc.utf8_slice_codeunits(column, *cut)) for cut in ((0, 2), (-2,))]


def _pieces_of_text(texts: pa.Table) -> list[_Keys]:
    """For an address such as 镇政府院内, in which the parser finds little. Two texts that overlap much choose alike."""
    rows = np.flatnonzero(~is_given(texts["number_key"]))
    characters = code_points(texts["text"].take(rows), _TEXT_WIDTH)
    pieces = mix(characters[:, :-2], characters[:, 1:-1], characters[:, 2:])
    pieces = np.where(characters[:, 2:] != 0, pieces, _NO_PIECE)
    least = np.sort(pieces, axis=1)[:, :_PIECES].T
    return [(rows[own != _NO_PIECE], own[own != _NO_PIECE]) for own in least]


def _address_keys(texts: pa.Table) -> list[_Keys]:
    numbers = short_hashes(texts["number_key"])
    terms = [_each_value(texts["term_hashes"]), _where(is_given(texts["name_key"]), short_hashes(texts["name_key"]))]
    # 建设路8号 starts as 建设东路8号 does, and 长安街22号 ends as 西长安街22号 does.
    road_start, road_end = _ends(texts["road_key"])
    terms += [_where(numbers != 0, mix(road_start, numbers))]
    terms += [_where((numbers != 0) & (road_end != road_start), mix(road_end, numbers))]
    area_start, _ = _ends(texts["area_key"])
    terms += [_where(area_start != 0, area_start)]
    terms += _pieces_of_text(texts)
    # Codes that few addresses of a city have need no term.
    rows, blocks = _each_value(texts["block_keys"])
    by_codes = (rows[blocks != NO_CODES], blocks[blocks != NO_CODES])
    return [by_codes, *(_in_each_block(texts, own) for own in terms)]


def _extra_keys(texts: pa.Table) -> list[_Keys]:
    is_named = is_given(texts["name_own"])
    names = texts["name_own"]
    by_name = [_where(is_named, piece) for piece in (short_hashes(names), *_ends(names))] if is_named.any() else []
    by_name_and_cell = [_in_cells(texts, keys, _MARGIN_WITH_NAME) for keys in by_name[1:]]
    rows, blocks = _each_value(texts["block_keys"])
    by_block_and_cell = _in_cells(texts, (rows[~is_named[rows]], blocks[~is_named[rows]]), _MARGIN_WITHOUT_NAME)
    return [*by_name, *by_name_and_cell, by_block_and_cell]


def _in_scope(keys: np.ndarray, scopes: np.ndarray) -> np.ndarray:
    return mix(keys, scopes) & ~_CITY_BITS


def place_keys(texts: pa.Table) -> np.ndarray:
    """The keys under which the index has the places of these texts."""
    return _in_scope(texts["key"].to_numpy(), texts["scope"].to_numpy())


@stage(reads=[["text_hash"], KEYED], writes=[INDEX])
def index_entries(indexed: pa.Table, texts: pa.Table, *, merge_vague: bool) -> pa.Table:
    """By text."""
    texts = texts.filter(is_in(texts["text_hash"], indexed["text_hash"]))
    status = texts["status"].to_numpy()
    can_match = texts["can_match"].to_numpy()
    found = [_where(can_match | ((status == VAGUE) & merge_vague), texts["key"].to_numpy())]
    for is_kept, keys_of in ((status == OK, _address_keys), (can_match, _extra_keys)):
        found += [(rows[is_kept[rows]], keys[is_kept[rows]]) for rows, keys in keys_of(texts)]
    rows = np.concatenate([rows for rows, _ in found])
    keys = _in_scope(np.concatenate([keys for _, keys in found]), texts["scope"].to_numpy()[rows])
    cities = texts["city_hash"].to_numpy()
    cities = np.where(cities == 0, _NO_CITY, cities % _CITY_BITS + 1)
    return pa.table({"key": keys, "city": cities[rows], "text_hash": texts["text_hash"].to_numpy()[rows]})


def hits(wanted: pa.Table, entries: pa.Table) -> pa.Table:
    """The HITS of the `wanted` entries among these `entries`. A rarer key weighs more."""
    wanted = distinct_rows(wanted, ["key", "text_hash"])
    key, city, query = (column.to_numpy() for column in wanted.columns)
    has_city = city != _NO_CITY
    # With the city in a key's lowest bits, each search is for one range of numbers.
    in_own_city = (key + city)[has_city]
    lows = np.append(key, in_own_city)
    highs = np.append(np.where(has_city, key, key + _CITY_BITS), in_own_city)
    queries = np.append(query, query[has_city])

    numbers = entries["key"].to_numpy() + entries["city"].to_numpy()
    order = np.lexsort((entries["text_hash"].to_numpy(), numbers))
    starts = np.searchsorted(numbers[order], lows)
    sizes = np.searchsorted(numbers[order], highs, side="right") - starts
    is_rare = sizes <= _MOST_WITH_ONE_KEY
    # At a door with very many points, all keys are common. Any few of those points then serve.
    is_own_entry = sizes == np.isin(queries, entries["text_hash"].to_numpy())
    has_rare_key = np.isin(queries, queries[is_rare & (sizes > 0) & ~is_own_entry])
    search, position = spans(starts, np.select([is_rare, has_rare_key], [sizes, 0], MOST_CANDIDATES))
    found = pa.table([queries[search], entries["text_hash"].take(order[position]), 1 / sizes[search]], schema=HITS)
    return found.filter(pc.field("query") != pc.field("text_hash"))


def best_candidates(found: pa.Table) -> pa.Table:
    """For each query of these HITS, the texts that share most of its rare keys."""
    pairs = Groups(found, "query", "text_hash")
    weights = np.bincount(pairs.of_row, found["weight"].to_numpy())[pairs.of_row]
    found = distinct_rows(with_columns(found, weight=weights.round(6)), ["query", "text_hash"])
    found = found.sort_by([("query", "ascending"), ("weight", "descending"), ("text_hash", "ascending")])
    return found.filter(rank_in_run(starts_of_runs(found["query"].to_numpy())) < MOST_CANDIDATES)
