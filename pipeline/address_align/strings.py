"""Small operations on whole Arrow columns of text."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.Array | pa.ChunkedArray
# Arrow converts a Python string anew in each call, which costs a small batch more than the call itself.
EMPTY = pa.scalar("")
SPACE = pa.scalar(" ")
DASH = pa.scalar("-")
NEWLINE = pa.scalar("\n")
_INT32 = pa.int32()
_STRING = pa.string()
_WORTH_RE2 = 200  # texts. RE2 is far quicker than Python, but Arrow compiles the pattern anew in each call.
_WORTH_ENCODING = 100  # texts. Among fewer, looking for the repeats costs more than it saves.


def whole(column: Column) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def flags(column: Column) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def is_given(column: Column) -> np.ndarray:
    return pc.binary_length(column).to_numpy() > 0


def contains(column: Column, text: str) -> np.ndarray:
    return flags(pc.match_substring(column, text))


def matches(column: Column, pattern: str) -> np.ndarray:
    """Where the pattern is found. It must mean the same to Arrow's RE2 and to Python's `re` with the ASCII flag."""
    if len(column) < _WORTH_RE2:
        search = re.compile(pattern, re.ASCII).search
        return np.array([search(text) is not None for text in column.to_pylist()], bool)
    return flags(pc.match_substring_regex(column, pattern))


def texts_matching(texts: list[str], pattern: str) -> np.ndarray:
    return matches(pa.array(texts, pa.string()), pattern)


def only_where(condition: np.ndarray, column: Column | pa.Scalar) -> Column:
    """The column, with the empty text where the condition fails."""
    return pc.if_else(pa.array(condition), column, EMPTY)


def joined(*columns: Column, separator: pa.Scalar = EMPTY) -> Column:
    return pc.binary_join_element_wise(*columns, separator)


def spaced(*columns: Column) -> Column:
    return pc.ascii_trim_whitespace(joined(*columns, separator=SPACE))


def map_distinct(function: Callable[[str], Any], column: Column, kind: pa.DataType = _STRING) -> pa.Array:
    """`function` of each text. Its results are text, unless `kind` says otherwise. It sees few texts twice."""
    if len(column) < _WORTH_ENCODING:
        return pa.array(list(map(function, column.to_pylist())), kind)
    encoded = whole(column).dictionary_encode()
    results = list(map(function, encoded.dictionary.to_numpy(zero_copy_only=False)))
    return pa.array(results, kind).take(encoded.indices)


@cache
def _struct_of(fields: Any, integers: pa.DataType) -> pa.DataType:
    types = {str: pa.string(), int: integers, bool: pa.bool_()}
    return pa.struct([(name, types[kind]) for name, kind in fields.__annotations__.items()])


def map_to_columns(
    function: Callable[[str], Any], column: Column, fields: Any, integers: pa.DataType = _INT32
) -> dict[str, pa.Array]:
    """As `map_distinct`, for a function that returns the NamedTuple `fields`: a column for each field."""
    rows = map_distinct(function, column, _struct_of(fields, integers))
    return dict(zip(fields._fields, rows.flatten(), strict=True))


def holds_for(test: Callable[[str], object], column: Column) -> np.ndarray:
    return flags(map_distinct(lambda text: bool(test(text)), column, pa.bool_()))


def join_by_row(values: pa.Array, rows: np.ndarray, count: int, separator: pa.Scalar = SPACE) -> pa.Array:
    """For each of `count` rows, its values in one text. `rows` ascends."""
    offsets = np.zeros(count + 1, np.int32)
    offsets[1:] = np.bincount(rows, minlength=count).cumsum()
    return pc.binary_join(pa.ListArray.from_arrays(offsets, values), separator)


def short_hashes(column: Column) -> np.ndarray:
    """32 bits for each text, and 0 for the empty one. They are for groups, where a collision only joins two."""
    encoded = whole(column).dictionary_encode()
    hashes = np.fromiter(map(crc32, encoded.dictionary.cast(pa.binary()).to_numpy(zero_copy_only=False)), np.uint32)
    return hashes.view(np.int32)[encoded.indices.to_numpy()]
