"""The whole of `align score`: given pairs in, the same rows out with a score and a relation."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from address_align.flows.devices import choose_devices, score_pairs
from address_align.flows.engine import Engine
from address_align.scoring.decision import RELATIONS
from address_align.scoring.model import Model
from address_align.scoring.screen import screen_texts
from address_align.settings import Settings
from address_align.tables.columns import as_text
from address_align.tables.source import Source

_VERDICTS = pa.schema([("row", pa.int64()), ("score", pa.float64()), ("relation", pa.uint8())])


def score(engine: Engine, source: Source, model: Model, settings: Settings, file: Path) -> dict[str, int]:
    """Write `file`, and return how many pairs have each relation."""
    devices, names = choose_devices(settings.device, model), [settings.a_column, settings.b_column]

    def read(piece: int) -> Iterator[pa.Table]:
        first = source.first_row(piece)
        for table in source.pieces[piece].read(list(set(names))):
            yield pa.table(
                [first + np.arange(len(table)), *(as_text(table[name]) for name in names)], ["row", "a", "b"]
            )
            first += len(table)

    def screen(table: pa.Table) -> pa.Table:
        return screen_texts(table["a"], table["b"], settings.level).append_column("row", table["row"])

    count = engine.partitions(source.rows * 4)
    with engine.progress.stage("parse", count) as counts:
        pairs = engine.map(engine.even(engine.each(len(source.pieces), read), count), screen)
        counts["pairs"] = pairs.rows
    with engine.progress.stage("score", count) as counts:
        verdicts = engine.gather(score_pairs(engine, pairs, model, devices, settings), _VERDICTS).sort_by("row")
        counts["pairs"] = len(verdicts)
    with engine.progress.stage("write", 1) as counts:
        _write(source, verdicts, settings.column_prefix, file)
        counts["pairs"] = len(verdicts)
    return dict(zip(RELATIONS, np.bincount(verdicts["relation"].to_numpy(), minlength=3).tolist(), strict=True))


def _write(source: Source, verdicts: pa.Table, prefix: str, file: Path) -> None:
    """One file has one writer, so the rows pass through the driver, a batch at a time."""
    schema = source.schema.append(pa.field(f"{prefix}score", pa.float64())).append(
        pa.field(f"{prefix}relation", pa.string())
    )
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in (table for piece in source.pieces for table in piece.read()):
            mine, verdicts = verdicts.slice(0, len(table)), verdicts.slice(len(table))
            writer.write_table(
                pa.table([*table.columns, mine["score"], pa.array(RELATIONS).take(mine["relation"])], schema=schema)
            )
