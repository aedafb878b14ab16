"""The whole of `align score`: given pairs in, the same rows out with a score and a relation."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from address_align.flows.job import Job
from address_align.parsing.parser import Parser
from address_align.scoring.decision import RELATIONS, Scorer
from address_align.scoring.screen import Screen
from address_align.tables.columns import as_text
from address_align.tables.location import Location
from address_align.tables.results import SCORE_COLUMNS, with_added
from address_align.tables.shuffle import Files
from address_align.tables.source import Chunk, Source

_PAIRS_A_TASK = 10_000


def _read(chunk: Chunk, names: list[str], first_task: int, raw: Files) -> None:
    table = pa.concat_tables(chunk.read(list(set(names))))
    pairs = pa.table([as_text(table[name]) for name in names], ["a", "b"])
    for task, start in enumerate(range(0, max(len(pairs), 1), _PAIRS_A_TASK), first_task):
        raw.write(task, pairs.slice(start, _PAIRS_A_TASK))


def _screen(number: int, raw: Files, parser: Parser, screen: Screen, screened: Files) -> None:
    pairs = raw.read(number)
    screened.write(number, screen.texts(pairs["a"].to_pylist(), pairs["b"].to_pylist(), parser))


def _score(number: int, screened: Files, scored: Files, scorer: Scorer) -> None:
    scored.write(number, scorer(screened.read(number)).select(["score", "relation"]))


def score(job: Job, source: Source, names: list[str], file: Location) -> dict[str, int]:
    """Write `file`, and return how many pairs have each relation."""
    settings, stage = job.settings, job.engine.progress.stage
    *firsts, count = np.cumsum([0, *(max(-(-chunk.rows // _PAIRS_A_TASK), 1) for chunk in source.chunks)]).tolist()
    raw, screened, scored = (job.scratch(name, count) for name in ("raw", "screened", "scored"))
    with stage("parse", len(source.chunks) + count) as counts:
        job.engine.read(partial(_read, chunk, names, firsts[chunk.number], raw) for chunk in source.chunks)
        job.engine.run(partial(_screen, number, raw, job.model.parser, job.screen, screened) for number in range(count))
        counts["pairs"] = source.rows
    with stage("score", count) as counts:
        job.run_scorers(partial(_score, number, screened, scored) for number in range(count))
        counts["pairs"] = source.rows
    with stage("write", 1) as counts:
        verdicts, schema = scored.collect(), with_added(source.schema, SCORE_COLUMNS, settings.column_prefix)
        added = verdicts.set_column(1, "relation", pa.array(RELATIONS).take(verdicts["relation"]))
        # One file has one writer, so the rows pass through the driver, a batch at a time.
        with file.writer() as sink, pq.ParquetWriter(sink, schema, compression="zstd") as writer:
            for table in (table for chunk in source.chunks for table in chunk.with_columns(added[chunk.span], schema)):
                writer.write_table(table)
        counts["pairs"] = source.rows
    return dict(zip(RELATIONS, np.bincount(verdicts["relation"].to_numpy(), minlength=3).tolist(), strict=True))
