"""The first stages of a run: reading the rows, and parsing each distinct text once."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from address_align.arrays import as_column, find, first_of_each, rows_by_group
from address_align.blocking.collapse import parse_texts
from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.flows.job import Counts, Job
from address_align.matching.boilerplate import SAMPLE_TEXTS, Boilerplate, find_boilerplate
from address_align.matching.term_counts import TERM_COLUMNS, count_spread
from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.parsing.schema import MatchLevel
from address_align.tables.columns import AddressColumns
from address_align.tables.location import Location
from address_align.tables.rows import read_rows, row_keys
from address_align.tables.shuffle import Files, hash_range
from address_align.tables.source import Chunk, Source
from address_align.tables.state import Previous

TEXTS = "texts"


@dataclass(frozen=True)
class Rows:
    """What the driver holds of a table's rows, in their order, and the files of their texts."""

    keys: np.ndarray
    text_hashes: np.ndarray
    raw: Files


def scatter_texts(raw: Files, number: int, texts: pa.Table, partitions: int) -> None:
    distinct = texts.select(["text_hash", "text"]).take(first_of_each(texts["text_hash"].to_numpy()))
    raw.scatter(number, distinct, hash_range(distinct["text_hash"].to_numpy(), partitions), partitions)


def _read(chunk: Chunk, columns: AddressColumns, raw: Files, hashes: Files, partitions: int) -> None:
    rows = read_rows(chunk, columns)
    hashes.write(chunk.number, rows.drop_columns("text"))
    scatter_texts(raw, chunk.number, rows, partitions)


def read(job: Job, *tables: tuple[Source, AddressColumns]) -> list[Rows]:
    """Never resumed: only reading shows that the input is still the same."""
    found = []
    with job.engine.progress.stage("read", sum(len(source.chunks) for source, _ in tables)) as counts:
        for source, columns in tables:
            raw, hashes = (job.scratch(name, len(source.chunks)) for name in ("raw", "hashes"))
            job.engine.read(partial(_read, chunk, columns, raw, hashes, job.partitions) for chunk in source.chunks)
            text_hashes, id_hashes = (column.to_numpy() for column in hashes.collect().columns)
            found.append(Rows(row_keys(source, columns, id_hashes), text_hashes, raw))
            job.depend_on(text_hashes, id_hashes)
        counts["rows"] = sum(source.rows for source, _ in tables)
    return found


@dataclass(frozen=True)
class Texts:
    """The distinct texts, parsed, in the order of their hashes. A text's number is its place in that order."""

    files: Files
    facts: pa.Table

    def __getitem__(self, fact: str) -> np.ndarray:
        return self.facts[fact].to_numpy()

    def numbers(self, hashes: np.ndarray) -> np.ndarray:
        return find(self["text_hash"], hashes)

    def count_terms(self, counted: np.ndarray) -> np.ndarray:
        """For each text, how widely each of its terms is spread among the texts with these numbers."""
        is_counted = np.zeros(len(self.facts), bool)
        is_counted[counted] = True
        return count_spread(self.files.collect(columns=TERM_COLUMNS), is_counted)

    def by_file(self, numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each file: which of `numbers` it holds, and in which of its rows."""
        file = hash_range(self["text_hash"], self.files.count)
        starts = np.searchsorted(file, np.arange(self.files.count))
        for number, asked in enumerate(rows_by_group(file[numbers], self.files.count)):
            yield number, asked, numbers[asked] - starts[number]

    def send(
        self, into: Files, numbers: np.ndarray, partition: np.ndarray, columns: list[str], **extra: np.ndarray
    ) -> Iterator[Callable[[], None]]:
        """Tasks after which `into.collect(p)` has the texts of partition p, with `extra` columns."""
        for file, asked, rows in self.by_file(numbers):
            own = {name: values[asked] for name, values in extra.items()}
            yield partial(_send, self.files, file, rows, columns, own, into, partition[asked])


def _send(
    texts: Files,
    file: int,
    rows: np.ndarray,
    columns: list[str],
    extra: dict[str, np.ndarray],
    into: Files,
    partition: np.ndarray,
) -> None:
    table = texts.read(file, columns).take(rows)
    for name, values in extra.items():
        table = table.append_column(name, as_column(values))
    into.scatter(file, table, partition, into.count)


def _find_boilerplate(number: int, raw: Files, partitions: int, parser: Parser, to: Files) -> None:
    """Among the texts with the lowest hashes, which are the same in any order of rows and any number of partitions."""
    sample: list[str] = []
    for partition in range(partitions):
        if len(sample) < SAMPLE_TEXTS:
            texts = raw.collect(partition)
            sample += texts["text"].take(first_of_each(texts["text_hash"].to_numpy())[:SAMPLE_TEXTS]).to_pylist()
    found = [each._asdict() for each in find_boilerplate(sample[:SAMPLE_TEXTS], parser)]
    to.write(number, pa.Table.from_pylist(found, pa.schema({"text": pa.string(), "share": pa.float64()})))


def parser_for(job: Job, *tables: Rows) -> tuple[Parser, list[str]]:
    """The model's parser, which leaves out the boilerplate of these tables, and a warning about each such text."""
    with job.engine.progress.stage("boilerplate", len(tables)) as counts:
        files = job.scratch("boilerplate", len(tables))
        job.engine.run(
            partial(_find_boilerplate, number, rows.raw, job.partitions, job.model.parser, files)
            for number, rows in enumerate(tables)
        )
        found = {row["text"]: Boilerplate(**row) for row in files.collect().to_pylist()}
        counts["found"] = len(found)
    return Parser(job.model.tagger, tuple(found)), [each.warning for each in found.values()]


def parse_key(parser: Parser, level: MatchLevel) -> str:
    return fingerprint(code_fingerprint(), np.frombuffer(parser.tagger, np.uint8), parser.boilerplate, level)


@contextmanager
def _collector_kept_off() -> Iterator[None]:
    """Parsing makes no cycles, and Python's collector would walk the gazetteer and the caches again and again."""
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _parse(
    number: int,
    raw: list[Files],
    vacant: np.ndarray,
    earlier: Files | None,
    reuse: bool,
    parser: Parser,
    level: MatchLevel,
    to: Files,
) -> int:
    texts = pa.concat_tables(files.collect(number) for files in raw)
    parts = []
    if earlier:
        old = earlier.read_range(number, to.count, None if reuse else ["text_hash", "address"])
        old_hashes, hashes = old["text_hash"].to_numpy(), texts["text_hash"].to_numpy()
        if reuse:
            parts.append(old.filter(find(np.sort(np.concatenate([hashes, vacant])), old_hashes) >= 0))
            texts = texts.filter(find(old_hashes, hashes) < 0)
        else:
            kept = old.filter(np.isin(old_hashes, vacant)).rename_columns(texts.column_names).cast(texts.schema)
            texts = pa.concat_tables([texts, kept])
    texts = texts.take(first_of_each(texts["text_hash"].to_numpy())).sort_by("text")  # Neighbours share cache entries.
    with _collector_kept_off():
        for start in range(0, max(len(texts), 1), BATCH_TEXTS):
            some = texts.slice(start, BATCH_TEXTS)
            parts.append(parse_texts(some["text_hash"].to_numpy(), some["text"].to_pylist(), parser, level))
    to.write(number, pa.concat_tables(parts).sort_by("text_hash"))
    return len(texts)


def parse(
    job: Job,
    parser: Parser,
    raw: list[Files],
    facts: list[str],
    previous: Previous | None = None,
    vacant: np.ndarray | None = None,
) -> Texts:
    """The driver gets the columns `facts`. The previous run's `vacant` texts are kept, though no row has them."""
    level, vacant = job.settings.level, np.zeros(0, np.int64) if vacant is None else vacant
    earlier = previous.files(TEXTS) if previous else None
    reuse = bool(previous and previous.reusable(TEXTS, parse_key(parser, level)))

    def build(folder: Location) -> Counts:
        ranges = rows_by_group(hash_range(vacant, job.partitions), job.partitions)
        tasks = (
            partial(_parse, number, raw, vacant[own], earlier, reuse, parser, level, job.files(folder, TEXTS))
            for number, own in enumerate(ranges)
        )
        return {"texts_parsed": job.engine.run(tasks)}

    files = job.files(job.stage("parse", 1, build), TEXTS)
    return Texts(files, files.collect(columns=facts).combine_chunks())
