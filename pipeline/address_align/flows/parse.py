"""The whole of `align parse`: the same rows out, each with the parts of its address."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.parsing.schema import MatchLevel
from address_align.tables.columns import AddressColumns
from address_align.tables.results import parse_columns
from address_align.tables.shuffle import Files
from address_align.tables.source import Chunk, Source

if TYPE_CHECKING:
    from address_align.flows.job import Job

MOST_ROWS_WITHOUT_RAY = 100_000  # These are parsed before Ray would have started.


def _parts(chunk: Chunk, columns: AddressColumns, parser: Parser, level: MatchLevel) -> pa.Table:
    """PARSE_COLUMNS for each row. Each distinct text is parsed once."""
    addresses = columns.addresses(pa.concat_tables(chunk.read(columns.names))).combine_chunks().dictionary_encode()
    texts = addresses.dictionary.to_pylist()
    batches = (texts[start : start + BATCH_TEXTS] for start in range(0, max(len(texts), 1), BATCH_TEXTS))
    return pa.concat_tables(parse_columns(parser(batch, level).table) for batch in batches).take(addresses.indices)


def parts_in_process(source: Source, columns: AddressColumns, parser: Parser, level: MatchLevel) -> Iterator[pa.Table]:
    """A table for each chunk of the source."""
    return (_parts(chunk, columns, parser, level) for chunk in source.chunks)


def _write_parts(chunk: Chunk, columns: AddressColumns, parser: Parser, level: MatchLevel, to: Files) -> None:
    to.write(chunk.number, _parts(chunk, columns, parser, level))


def parts_on_ray(job: "Job", source: Source, columns: AddressColumns) -> Iterator[pa.Table]:
    """A table for each chunk of the source."""
    files = job.scratch("parts", len(source.chunks))
    parser, level = job.model.parser, job.settings.level
    with job.engine.progress.stage("parse", len(source.chunks)) as counts:
        job.engine.run(partial(_write_parts, chunk, columns, parser, level, files) for chunk in source.chunks)
        counts["rows"] = source.rows
    return map(files.read, range(files.count))


def with_parts(source: Source, parts: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for chunk, own in zip(source.chunks, parts, strict=True):
        for table in chunk.with_columns(own, schema):
            yield from table.to_batches()
