"""From each address to the texts that are looked for in its place."""

import numpy as np
import pyarrow as pa

from address_align.matching.extras import EXTRAS, hashes_of_texts
from address_align.matching.wider import wider_places
from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.stages.parse import collector_paused
from address_align.stages.read import RAW_TEXTS
from address_align.stages.relational import best_of_each, distinct_rows, join, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, extended, stage

# The text `wider` names a place that lies `depth` steps above `text_hash`. At depth 0 it is that text itself.
STEPS = pa.schema({"text_hash": HASH, "wider": HASH, "depth": pa.int8(), "drops_site": pa.bool_()})
WANTED = extended(RAW_TEXTS, reply_to=HASH)
_WIDER = extended(STEPS, raw_text=pa.large_string())
_STEPS_WITH_TEXT = pa.unify_schemas([_WIDER, EXTRAS])


def reply_address(text_hashes: pa.ChunkedArray) -> int:
    """Any text of a partition leads back to it. The least is the same in every attempt."""
    return int(text_hashes.to_numpy().min()) if len(text_hashes) else 0


def _steps_up(texts: pa.RecordBatch, parser: Parser) -> pa.Table:
    containing = wider_places(parser(texts["raw_text"].to_pylist()))
    rows = [
        {"text_hash": text_hash, "raw_text": place.address, "depth": depth, "drops_site": place.drops_site}
        for text_hash, places in zip(texts["text_hash"].to_pylist(), containing, strict=True)
        for depth, place in enumerate(places, 1)
    ]
    steps = join(pa.Table.from_pylist(rows, _WIDER), pa.table(texts), "text_hash")
    # A wider place keeps the row's name and scope, but it has no one point.
    steps = with_columns(steps, longitude=np.nan, latitude=np.nan)
    return with_columns(steps, wider=hashes_of_texts(steps["raw_text"], steps))


@stage(reads=[RAW_TEXTS], writes=[STEPS, WANTED, COUNTS])
def widen(texts: pa.Table, *, parser: Parser | None = None) -> tuple[pa.Table, ...]:
    """By text. Without a parser, each text is looked for only as it is."""
    found = [with_columns(texts, wider=texts["text_hash"], depth=0, drops_site=False)]
    if parser:
        with collector_paused():
            found += [_steps_up(batch, parser) for batch in texts.to_batches(BATCH_TEXTS)]
    steps = pa.concat_tables(conformed(table, _STEPS_WITH_TEXT) for table in found)
    wanted = distinct_rows(steps, ["wider"])
    wanted = with_columns(wanted, text_hash=wanted["wider"], reply_to=reply_address(texts["text_hash"]))
    return steps, wanted, counts(wider_places=len(steps) - len(texts))


@stage(reads=[WANTED, RAW_TEXTS], writes=[WANTED, RAW_TEXTS])
def texts_of_both(wanted: pa.Table, reference: pa.Table) -> tuple[pa.Table, ...]:
    """By text. The questions, and all the texts to parse."""
    return wanted, best_of_each(pa.concat_tables([wanted.select(RAW_TEXTS.names), reference]), ["text_hash"])
