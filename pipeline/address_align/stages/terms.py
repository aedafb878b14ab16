"""Counting at how many street addresses of the table each term of a name occurs."""

import pyarrow as pa

from address_align.arrays import as_column
from address_align.matching.term_counts import SPREAD, TERM_COLUMNS, spread_of, terms_on_streets, widespread_terms
from address_align.stages.relational import is_in
from address_align.stages.stage import COUNTS, HASH, counts, stage

TERMS_ON_STREETS = pa.schema({"term": HASH, "street_hash": pa.int32()})
WIDESPREAD_TERMS = pa.schema({"term": HASH, "step": pa.uint8()})


@stage(reads=[["text_hash"], ["text_hash", *TERM_COLUMNS]], writes=[TERMS_ON_STREETS])
def list_terms(counted: pa.Table, texts: pa.Table) -> pa.Table:
    """By text."""
    return terms_on_streets(texts.filter(is_in(texts["text_hash"], counted["text_hash"])))


@stage(reads=[TERMS_ON_STREETS], writes=[WIDESPREAD_TERMS, COUNTS])
def count_terms(on_streets: pa.Table) -> tuple[pa.Table, ...]:
    """By term. Most terms are rare and are left out, so the result is small enough for every worker to hold."""
    widespread = widespread_terms(on_streets)
    return widespread, counts(widespread_terms=len(widespread))


def with_spread(texts: pa.Table, widespread: pa.Table) -> pa.Table:
    return texts.append_column(SPREAD, as_column(spread_of(texts, widespread)))
