"""From texts as typed to their parts, and to the keys that later stages compare."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.matching.extras import COMPARED_EXTRAS, EXTRAS, NAME_KEYS, name_salts, no_extras, with_extras
from address_align.matching.places import COMPARED, TEXT_KEYS, parse_places
from address_align.matching.term_counts import SPREAD, TERMS, term_columns
from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.parsing.schema import OK, PARSED, MatchLevel
from address_align.stages.blocking.shards import shard_keys
from address_align.stages.read import ID_TEXTS, RAW_TEXTS, ROWS, gather_texts
from address_align.stages.relational import distinct_rows, is_in, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, declaration_of, extended, part_of, stage
from address_align.strings import is_given, short_hashes

_FLAGS = (
    "is_district", "is_outlying", "is_rural", "is_village", "is_chain", "is_beside", "named_after_number", "has_door",
    "numbered_off_road", "township_has_title",
)  # fmt: skip
TEXTS = pa.schema(
    {
        "text_hash": HASH,
        **dict(zip(PARSED.names, PARSED.types, strict=True)),
        # What the rules and the model compare.
        **dict.fromkeys((*TEXT_KEYS, "kinds", "whole_kinds"), pa.string()),
        **dict.fromkeys(_FLAGS, pa.bool_()),
        "identity": HASH,
        **{field.name: field.type for field in (*EXTRAS, *NAME_KEYS)},
        # For collapsing. `settle_extras` brings these three up to date for a run with names or points.
        "can_match": pa.bool_(),
        "key": HASH,  # equal for addresses that differ in nothing that counts at this level
        "address_key": HASH,  # the `key` of the address alone, without the extras
        "spelling": HASH,  # of `address` and the extras
        "detail": pa.int8(),  # higher for an address that stands better for its entity
        "length": pa.int16(),
        # For counting terms.
        "name_terms": pa.list_(pa.int32()),
        "street_hash": pa.int32(),
        # For blocking.
        "block_keys": pa.list_(pa.int32()),
        "city_hash": pa.int32(),  # 0 if its city is not certain
        "term_hashes": pa.list_(pa.int32()),
        # For linking.
        "sites": pa.int16(),  # how many names and buildings it has
        "door_code": pa.int32(),
    }
)
# All that the rules and the model need of an address.
ALL_COMPARED = (*COMPARED, *COMPARED_EXTRAS)
COMPARABLE = extended(part_of(TEXTS, ALL_COMPARED), **{SPREAD: pa.list_(pa.uint8(), TERMS)})


def _count_words(column: pa.ChunkedArray) -> np.ndarray:
    return pc.count_substring(column, " ").to_numpy() + is_given(column)


def parse_batch(
    hashes: np.ndarray, texts: list[str], parser: Parser, level: MatchLevel, extras: pa.Table | None = None
) -> pa.Table:
    """A row of TEXTS for each text."""
    extras = no_extras(len(texts)) if extras is None else extras
    places = with_extras(parse_places(texts, parser, level), extras, parser.synonyms)
    salts = name_salts(places["row_name"]) + places["scope"].to_numpy()
    places = with_columns(
        places,
        text_hash=hashes,
        address_key=places["key"],
        key=places["key"].to_numpy() + salts,
        spelling=places["spelling"].to_numpy() + salts,
        can_match=places["status"].to_numpy() == OK,
        length=pc.utf8_length(places["address"]),
        sites=sum(_count_words(places[name]) for name in ("place", "tenant", "building")),
        door_code=short_hashes(places["door"]),
        **shard_keys(places, level),
        **term_columns(places),
    )
    return conformed(places, TEXTS)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Parsing makes no cycles, and Python's collector would walk the gazetteer and the caches again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@stage(reads=[RAW_TEXTS, TEXTS], writes=[TEXTS, COUNTS])
def parse_texts(wanted: pa.Table, earlier: pa.Table, *, parser: Parser, level: MatchLevel) -> tuple[pa.Table, ...]:
    """By text. A text that an earlier run parsed in the same way is not parsed again."""
    reused = earlier.filter(is_in(earlier["text_hash"], wanted["text_hash"]))
    new = wanted.filter(~is_in(wanted["text_hash"], reused["text_hash"]))
    new = distinct_rows(new, ["text_hash"]).sort_by("raw_text")  # Neighbours share entries of the parser's caches.
    parsed = [reused]
    with collector_paused():
        for batch in new.to_batches(BATCH_TEXTS):
            extras = pa.table(batch.select(EXTRAS.names))
            hashes = batch["text_hash"].to_numpy()
            parsed.append(parse_batch(hashes, batch["raw_text"].to_pylist(), parser, level, extras))
    return pa.concat_tables(parsed), counts(texts_parsed=len(new))


@stage(reads=[*declaration_of(gather_texts).reads, TEXTS], writes=[ROWS, ID_TEXTS, TEXTS, COUNTS])
def gather_and_parse(*tables: pa.Table, parser: Parser, level: MatchLevel) -> tuple[pa.Table, ...]:
    """By text. The two stages in one step, so that the texts are not saved in between."""
    *to_gather, earlier = tables
    rows, id_texts, wanted = gather_texts(*to_gather)
    texts, parsed = parse_texts(wanted, earlier, parser=parser, level=level)
    return (
        rows,
        id_texts,
        texts,
        pa.concat_tables([parsed, counts(absent_texts=id_texts["is_absent"].to_numpy().sum())]),
    )
