"""The first steps of every match: from a table to the rows that count, and to the parser for their texts."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from address_align.engine.job import Counts, Job, LargeJob
from address_align.engine.tables import Input, Shared, Table, read_by
from address_align.errors import Notice
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.rows import Given, RowReader, repeated_id
from address_align.matching.boilerplate import SAMPLE_TEXTS, Boilerplate, find_boilerplate
from address_align.parsing.parser import Parser
from address_align.parsing.schema import LEVELS
from address_align.stages.parse import TEXTS, parse_texts
from address_align.stages.read import SAMPLE, TYPED_ROWS, rows_that_count, split_off_texts
from address_align.stages.relational import distinct_rows, with_columns
from address_align.store.records import as_given
from address_align.store.state import Batch, Previous


class Night(NamedTuple):
    """What a run is given."""

    given: Given
    rulings: pa.Table
    batch: int  # the number of this input
    batches: list[Batch]  # with this one


class Read(NamedTuple):
    """The tables have a partition for each chunk."""

    rows: Table
    typed: Table  # RAW_TEXTS
    sample: Table
    layout: int  # changes when any row does
    warnings: list[Notice]


def read(job: Job, given: Given, batch: int = 0, former_extras: ExtraColumns | None = None) -> Read:
    """Never resumed: only reading shows that the input is still the same."""
    source, columns, extras, deleted = given
    reader = RowReader(columns, extras, extras.also_in(former_extras or extras), deleted, batch)
    chunks = read_by(TYPED_ROWS, [partial(reader.read, chunk) for chunk in source.chunks])
    rows, typed, sample, counts = job.run(split_off_texts, chunks)
    warnings = extras.check_points(counts["points"], counts["swapped_points"], counts["impossible_points"])
    return Read(rows, typed, sample, counts["layout"], [*source.warnings, *warnings])


def read_records(job: Job, previous: Previous) -> Read:
    """The records of all batches. Only they have each address as it was typed."""
    chunks = []
    for batch in range(len(previous.state.batches)):
        source, columns, extras, _ = as_given(previous, batch)
        reader = RowReader(columns, extras, extras, batch=batch, is_earlier=True)
        chunks += [partial(reader.read, chunk) for chunk in source.chunks]
    rows, typed, sample, counts = job.run(split_off_texts, read_by(TYPED_ROWS, chunks))
    return Read(rows, typed, sample, counts["layout"], [])


def counted(job: Job, given: Given, rows: Table) -> tuple[Table, list[Notice]]:
    """Those of the rows that count, and warnings. An input that repeats an id is refused."""
    if given.columns.id is None:
        return rows, []
    rows, repeats, counts = job.run(partial(rows_that_count, upsert=job.settings.upsert), rows.by("id_hash"))
    for first in repeats.collect().sort_by("row")[:1].to_pylist():
        raise repeated_id(given.source, given.columns.id, first["first_row"], first["row"])
    unknown = counts["unknown_deleted"]
    warning = Notice("unknown_deleted", f"{unknown:,} of the rows to delete were not in the result.")
    return rows, [warning] if unknown else []


def parse_new(job: LargeJob, texts: Input, parser: Parser) -> tuple[list[Table], Counts]:
    """The TEXTS of each level, with nothing to reuse."""
    levels = job.settings.levels
    nothing = [Shared.empty(TEXTS)] * len(LEVELS)
    *parsed, totals = job.run(partial(parse_texts, levels=levels), texts, *nothing, tool=job.parser(parser))
    return parsed[: len(levels)], totals


def rulings_to_store(rulings: pa.Table, parser: Parser) -> pa.Table:
    """`align forget` decides again with them. They are cleaned, as every stored address is."""
    cleaned = {side: pa.array(parser.addresses(rulings[side].to_pylist()), pa.string()) for side in "ab"}
    return with_columns(rulings, **cleaned, number=np.arange(len(rulings)))


def _sample(samples: Table) -> list[str]:
    """The texts with the lowest hashes, which are the same in any order of rows and any number of chunks."""
    lowest = SAMPLE.empty_table()
    for more in samples.each():
        lowest = distinct_rows(pa.concat_tables([lowest, more]), ["text_hash"])[:SAMPLE_TEXTS]
    return list(
        dict.fromkeys(lowest["raw_text"].to_pylist())
    )  # Texts that differ in their extras can have one address.


def parser_for(job: Job, *samples: Table) -> tuple[Parser, list[Notice]]:
    """The model's parser, which leaves out the boilerplate of these tables, and a warning about each such text."""
    found: dict[str, Boilerplate] = {}
    with job.stage("boilerplate", plans=1) as counts:
        for sample in samples:
            found |= {each.text: each for each in find_boilerplate(_sample(sample), Parser(job.model.tagger))}
        counts["found"] = len(found)
    return replace(job.model.parser, boilerplate=tuple(found)), [each.warning for each in found.values()]
