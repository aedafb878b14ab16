"""From rows to texts (as typed), to spellings (cleaned), to places (spellings with one key). All of it is integers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import first_of_each, starts_of_runs
from address_align.blocking.shards import shard_keys
from address_align.matching.places import parse_places
from address_align.matching.term_counts import term_columns
from address_align.parsing.parser import Parser
from address_align.parsing.schema import OK, MatchLevel
from address_align.strings import SPACE, is_given, joined, short_hashes

TEXT_FACTS = ["text_hash", "key", "spelling", "detail", "length", "status", "granularity"]
LINK_FACTS = ["sites", "door_code"]


def parse_texts(hashes: np.ndarray, texts: list[str], parser: Parser, level: MatchLevel) -> pa.Table:
    """Parsed addresses, with the integers that the driver plans by."""
    places = parse_places(texts, parser, level)
    sites = [places[name] for name in ("place", "tenant", "building")]
    spaces = pc.count_substring(joined(*sites, separator=SPACE), " ").to_numpy()
    facts = {
        "text_hash": hashes,
        "length": pc.utf8_length(places["address"]).cast(pa.int16()),
        "sites": (spaces - 2 + np.sum(list(map(is_given, sites)), axis=0)).astype(np.int16),
        "door_code": short_hashes(places["door"]),
    }
    kept = places.drop_columns("door")
    columns = dict(zip(kept.column_names, kept.columns, strict=True))
    return pa.table(columns | facts | shard_keys(places, level) | term_columns(places))


@dataclass(frozen=True)
class Places:
    # by place, ascending
    key: np.ndarray
    text: np.ndarray  # the one that stands for it
    rows: np.ndarray  # that have that text's spelling
    merges: np.ndarray
    # by mark, ascending: a text that is `ok`, or else a single row
    mark: np.ndarray
    mark_text: np.ndarray
    mark_place: np.ndarray
    # by input row
    row_mark: np.ndarray
    row_status: np.ndarray
    # a text for each spelling that does not stand for its place, and that place
    other_text: np.ndarray
    other_place: np.ndarray

    @classmethod
    def of(
        cls, texts: pa.Table, keys: np.ndarray, merges: np.ndarray, row_text: np.ndarray, row_keys: np.ndarray
    ) -> "Places":
        """`texts` has TEXT_FACTS; `keys` and `merges` are by text. A row that may not merge is a place by itself."""
        status = texts["status"].to_numpy()[row_text]
        marks = np.where(status == OK, texts["text_hash"].to_numpy()[row_text], row_keys)
        mark, row_mark, rows = np.unique(marks, return_inverse=True, return_counts=True)
        text = np.empty(len(mark), np.int64)
        text[row_mark] = row_text
        key, place = np.unique(np.where(merges[text], keys[text], mark), return_inverse=True)
        shared = np.bincount(place)[place] > 1  # Few places have a choice to make.
        several = np.flatnonzero(shared)
        spelling = texts["spelling"].to_numpy()[text]
        several = several[np.lexsort((spelling[several], place[several]))]
        starts = np.flatnonzero(starts_of_runs(place[several], spelling[several]))
        spelt = several[starts]
        rows[spelt] = np.add.reduceat(rows[several], starts)
        detail, length = (texts[name].to_numpy()[text[spelt]] for name in ("detail", "length"))
        best = first_of_each(place[spelt], -detail, -rows[spelt], -length)
        leader = np.empty(len(key), np.int64)
        leader[place] = np.arange(len(mark))
        leader[place[spelt[best]]] = spelt[best]
        others = np.delete(spelt, best)
        return cls(
            key=key,
            text=text[leader],
            rows=rows[leader],
            merges=merges[text[leader]],
            mark=mark,
            mark_text=text,
            mark_place=place,
            row_mark=row_mark,
            row_status=status,
            other_text=text[others],
            other_place=place[others],
        )
