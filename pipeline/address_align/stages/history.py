"""The stored rows that an append brings in beside tonight's.

A result keeps the keys of every row that it has counted. An append takes those of the entities near its new addresses,
the pool, and treats them as one more chunk of its input. So sizes and canonical addresses come out as in any run.
"""

import numpy as np
import pyarrow as pa

from address_align.arrays import mix
from address_align.stages.cluster import EDGES
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.collapse import PLACES
from address_align.stages.components import LINKS
from address_align.stages.ids.carry import ROW_IDS
from address_align.stages.marks import FACTS, MARKS, STORED_ROWS, marks_of
from address_align.stages.read import OCCURRENCES
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.route import SEARCHERS
from address_align.stages.stage import COUNTS, HASH, Stage, counts, extended, stage
from address_align.stages.write import SHOWN, SHOWN_ROWS

KEYS = pa.schema({"key": HASH})
TEXT_ROWS = pa.schema({"text_hash": HASH, "rows": pa.int64()})
WEAKEST = pa.schema({"family": HASH, "weakest_score": pa.float64()})
_STORED_PLACES = pa.schema({"place_hash": HASH, "family": HASH})
_KEYED_TEXTS = extended(TEXT_ROWS, key=HASH, detail=pa.int8())
HISTORY_CHUNK = -1
_LEAST_KEY = np.iinfo(np.int64).min
_BITS_LEFT_OUT = 24


def rows_having(schema: pa.Schema, column: str) -> Stage:
    @stage(reads=[schema, KEYS], writes=[schema])
    def wanted_rows(table: pa.Table, keys: pa.Table) -> pa.Table:
        return table.filter(is_in(table[column], keys["key"]))

    return wanted_rows


def rows_lacking(schema: pa.Schema, column: str) -> Stage:
    @stage(reads=[schema, KEYS], writes=[schema])
    def other_rows(table: pa.Table, keys: pa.Table) -> pa.Table:
        return table.filter(~is_in(table[column], keys["key"]))

    return other_rows


def once_each(schema: pa.Schema) -> Stage:
    @stage(reads=[schema], writes=[schema])
    def distinct(table: pa.Table) -> pa.Table:
        """By its first column."""
        return distinct_rows(table, schema.names[:1])

    return distinct


def all_rows(schema: pa.Schema) -> Stage:
    @stage(reads=[schema], writes=[schema])
    def unchanged(table: pa.Table) -> pa.Table:
        return table

    return unchanged


def with_new_families(schema: pa.Schema) -> Stage:
    @stage(reads=[schema, schema, KEYS], writes=[schema])
    def ledger_with_new_families(new: pa.Table, stored: pa.Table, families: pa.Table) -> pa.Table:
        """By its first column. The `new` rows take the place of those that these families had."""
        kept = stored.filter(~is_in(stored["family"], families["key"]))
        return pa.concat_tables([kept, new]).sort_by(schema.names[0])

    return ledger_with_new_families


@stage(reads=[["text_hash", "batch"], KEYS], writes=[TEXT_ROWS])
def earlier_copies(stored: pa.Table, texts: pa.Table, *, batch: int) -> pa.Table:
    """How many rows of the batches before this one have each of these texts."""
    rows = stored.filter(is_in(stored["text_hash"], texts["key"]) & (stored["batch"].to_numpy() < batch))
    return pa.table(list(np.unique(rows["text_hash"].to_numpy(), return_counts=True)), schema=TEXT_ROWS)


@stage(reads=[TEXT_ROWS, OCCURRENCES], writes=[OCCURRENCES])
def counted_on(copies: pa.Table, occurrences: pa.Table) -> pa.Table:
    """By text. Tonight's first 不详 is not history's first, so it must get another key."""
    copies = with_columns(copies, rows=Groups(copies, "text_hash").sum(copies["rows"]))
    earlier = look_up(occurrences["text_hash"], copies, "text_hash", "rows").fill_null(0)
    return with_columns(occurrences, earlier_rows=occurrences["earlier_rows"].to_numpy() + earlier.to_numpy())


def _identities(rows: pa.Table) -> pa.Array:
    return pa.array(mix(rows["row_key"].to_numpy(), rows["mark"].to_numpy()))


@stage(reads=[["row_key", "mark"]], writes=[KEYS])
def row_identities(rows: pa.Table) -> pa.Table:
    """Equal for a row that comes again: it has the same key and the same address."""
    return pa.table({"key": _identities(rows)})


@stage(reads=[STORED_ROWS, KEYS], writes=[STORED_ROWS, COUNTS])
def without_repeats(stored: pa.Table, tonight: pa.Table) -> tuple[pa.Table, ...]:
    """A row that comes again is counted tonight, and so no longer in history."""
    is_repeated = is_in(_identities(stored), tonight["key"])
    return stored.filter(~is_repeated), counts(stored_rows=(~is_repeated).sum(), repeated_rows=is_repeated.sum())


def _least_keys(marks: pa.ChunkedArray) -> np.ndarray:
    """Lower than tonight's row keys, so that a stored row stays canonical beside a new one that is spelt like it."""
    return _LEAST_KEY + (marks.to_numpy().view(np.uint64) >> _BITS_LEFT_OUT).astype(np.int64)


@stage(reads=[["mark", "text_hash"], [*FACTS.names, "key"]], writes=[MARKS])
def stored_marks(rows: pa.Table, texts: pa.Table, *, overrides: Overrides, merge_vague: bool) -> pa.Table:
    """By text."""
    rows = with_columns(join(rows, texts, "text_hash"), chunk=HISTORY_CHUNK)
    return marks_of(with_columns(rows, row_key=_least_keys(rows["mark"])), overrides, merge_vague)


@stage(reads=[["mark", "text_hash", "least_row_key"], SHOWN], writes=[SHOWN_ROWS])
def shown_marks(marks: pa.Table, texts: pa.Table) -> pa.Table:
    """By text. One row stands for each stored mark, in case it is its entity's canonical row."""
    marks = join(marks, texts, "text_hash")
    return with_columns(marks, chunk=HISTORY_CHUNK, row_key=marks["least_row_key"])


@stage(reads=[PLACES], writes=[SEARCHERS])
def searchers_with_history(leaders: pa.Table) -> pa.Table:
    """By text. Stored places were compared with each other when they came, so only the new ones search."""
    return with_columns(leaders, one_way=False, is_query=~leaders["was_present"].to_numpy(), is_reference=True)


@stage(reads=[PLACES], writes=[PLACES])
def new_places(leaders: pa.Table) -> pa.Table:
    return leaders.filter(~leaders["was_present"].to_numpy())


@stage(reads=[ROW_IDS], writes=[ROW_IDS])
def of_tonight(row_ids: pa.Table) -> pa.Table:
    return row_ids.filter(row_ids["chunk"].to_numpy() != HISTORY_CHUNK)


def chained(places: pa.Table, group: str) -> pa.Table:
    """EDGES from the least place of each group to each other one. `places` have a `place_hash`."""
    places = distinct_rows(places, [group, "place_hash"])
    least = Groups(places, group).min(places["place_hash"])
    edges = with_columns(places, place_a=least, place_b=places["place_hash"], score=1.0)
    return edges.filter(least != places["place_hash"].to_numpy())


@stage(reads=[["place_hash", "family", "was_present"]], writes=[_STORED_PLACES])
def stored_places(marks: pa.Table) -> pa.Table:
    return marks.filter(marks["was_present"].fill_null(False))


@stage(reads=[_STORED_PLACES, WEAKEST], writes=[EDGES])
def settled_edges(places: pa.Table, weakest: pa.Table, *, threshold: float) -> pa.Table:
    """By family. They hold each stored entity together, and one of them carries its weakest score."""
    edges = chained(places, "family")
    is_first = Groups(edges, "family").min(edges["place_b"]) == edges["place_b"].to_numpy()
    scores = look_up(edges["family"], weakest, "family", "weakest_score").fill_null(1).to_numpy()
    return with_columns(edges, score=np.where(is_first, np.maximum(scores, threshold), 1))


@stage(reads=[EDGES], writes=[LINKS])
def as_links(edges: pa.Table) -> pa.Table:
    return pa.table({"a": edges["place_a"], "b": edges["place_b"]})


@stage(reads=[["text_hash", "key", "detail"], ["mark", "rows", "was_present"]], writes=[_KEYED_TEXTS])
def keyed_texts(texts: pa.Table, marks: pa.Table) -> pa.Table:
    """By text."""
    rows = look_up(texts["text_hash"], marks.filter(marks["was_present"]), "mark", "rows")
    return with_columns(texts, rows=rows.fill_null(0))


@stage(reads=[_KEYED_TEXTS], writes=[TEXT_ROWS])
def stored_leaders(texts: pa.Table) -> pa.Table:
    """By key. One text of each place, which has rows if any does."""
    totals = with_columns(texts, has_rows=texts["rows"].to_numpy() > 0, rows=Groups(texts, "key").sum(texts["rows"]))
    return best_of_each(totals, ["key"], ["-has_rows", "-detail", "text_hash"])
