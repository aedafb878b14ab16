"""The stages of `align parse` and `align score`, in which no row depends on another."""

import pyarrow as pa

from address_align.matching.decision import Scorer
from address_align.matching.levels import RELATIONS
from address_align.matching.screen import Screen
from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.parsing.schema import MatchLevel
from address_align.stages.block import MODEL_INPUTS
from address_align.stages.parse import collector_paused
from address_align.stages.relational import with_columns
from address_align.stages.stage import COUNTS, conformed, counts, stage
from address_align.stages.write import PARSE_COLUMNS, shown_parts

ADDRESSES = pa.schema({"row": pa.int64(), "raw_text": pa.large_string()})
GIVEN_PAIRS = pa.schema({"row": pa.int64(), "a": pa.large_string(), "b": pa.large_string()})
SCREENED = pa.schema({**MODEL_INPUTS, "rule": pa.uint8()})
SCORE_COLUMNS = pa.schema({"score": pa.float64(), "relation": pa.string()})


@stage(reads=[ADDRESSES], writes=[PARSE_COLUMNS])
def parse_rows(rows: pa.Table, *, parser: Parser, level: MatchLevel) -> pa.Table:
    """The parts of each row, in the order of the rows. Each distinct text is parsed once."""
    addresses = rows.sort_by("row")["raw_text"].combine_chunks().dictionary_encode()
    texts = addresses.dictionary.to_pylist()
    parsed = [PARSE_COLUMNS.empty_table()]
    with collector_paused():
        for start in range(0, len(texts), BATCH_TEXTS):
            parts = parser(texts[start : start + BATCH_TEXTS], level).table
            parsed.append(conformed(shown_parts(parts), PARSE_COLUMNS))
    return pa.concat_tables(parsed).take(addresses.indices)


@stage(reads=[GIVEN_PAIRS], writes=[SCREENED])
def screen_pairs(pairs: pa.Table, *, parser: Parser, screen: Screen) -> pa.Table:
    """In the order of the rows."""
    pairs = pairs.sort_by("row")
    with collector_paused():
        return screen.texts(pairs["a"].to_pylist(), pairs["b"].to_pylist(), parser)


@stage(reads=[SCREENED], writes=[SCORE_COLUMNS, COUNTS])
def score_pairs(screened: pa.Table, *, scorer: Scorer) -> tuple[pa.Table, ...]:
    scored = scorer(screened)
    relations = scored["relation"].to_numpy()
    by_relation = {name: (relations == code).sum() for code, name in enumerate(RELATIONS)}
    return with_columns(scored, relation=pa.array(RELATIONS).take(relations)), counts(**by_relation)
