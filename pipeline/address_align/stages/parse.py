"""From texts as typed to their parts, and to the keys that later stages compare."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.matching.extras import COMPARED_EXTRAS, EXTRAS, NAME_KEYS, name_salts, no_extras, with_extras
from address_align.matching.places import COMPARED, TEXT_KEYS, places_at
from address_align.matching.term_counts import SPREAD, TERMS, term_columns
from address_align.parsing.parser import BATCH_TEXTS, Parsed, Parser
from address_align.parsing.schema import LEVELS, OK, PARSED, MatchLevel
from address_align.parsing.synonyms import Synonyms
from address_align.stages.blocking.shards import shard_keys
from address_align.stages.read import ID_TEXTS, RAW_TEXTS, ROWS, gather_texts
from address_align.stages.relational import distinct_rows, is_in, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, declaration_of, extended, part_of, stage
from address_align.strings import NEWLINE, is_given, joined, short_hashes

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
        "is_cut": pa.bool_(),  # It says more than its level shows. Its parts and `standard_address` stop at the level.
        "key_above": HASH,  # In a nested run, its `key` at the next level. Null if it names no site.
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


def _texts_at(hashes: np.ndarray, door: Parsed, level: MatchLevel, extras: pa.Table, synonyms: Synonyms) -> pa.Table:
    places = with_extras(places_at(door, level), extras, synonyms)
    shown = door.cut(level).table if level == "building" else places
    salts = name_salts(places["row_name"]) + places["scope"].to_numpy()
    places = with_columns(
        places,
        text_hash=hashes,
        address_key=places["key"],
        key=places["key"].to_numpy() + salts,
        spelling=places["spelling"].to_numpy() + salts,
        can_match=places["status"].to_numpy() == OK,
        length=pc.utf8_length(places["address"]),
        is_cut=pc.not_equal(shown["standard_address"], door.table["standard_address"]),
        standard_address=shown["standard_address"],
        tenant=shown["tenant"],
        key_above=pa.scalar(None, HASH),
        sites=sum(_count_words(places[name]) for name in ("place", "tenant", "building")),
        door_code=short_hashes(joined(*(door.table[name] for name in ("unit", "floor", "room")), separator=NEWLINE)),
        **shard_keys(places, level),
        **term_columns(places),
    )
    return conformed(places, TEXTS)


def parse_levels(
    hashes: np.ndarray, texts: list[str], parser: Parser, levels: Sequence[MatchLevel], extras: pa.Table
) -> list[pa.Table]:
    """For each level, a row of TEXTS for each text. A shop's name and point say nothing of its building."""
    door = parser(texts)
    only_scopes = with_columns(no_extras(len(texts)), scope=extras["scope"])
    first, *above = (
        _texts_at(hashes, door, level, only_scopes if number else extras, parser.synonyms)
        for number, level in enumerate(levels)
    )
    if not above:
        return [first]
    names_a_site = np.all([table["can_match"].to_numpy() for table in above], axis=0)
    above = [with_columns(table, can_match=names_a_site) for table in above]
    keys = [pc.if_else(names_a_site, table["key"], None) for table in above]
    below = [with_columns(table, key_above=own) for table, own in zip((first, *above), keys, strict=False)]
    return [conformed(table, TEXTS) for table in (*below, above[-1])]


def parse_batch(hashes: np.ndarray, texts: list[str], parser: Parser, level: MatchLevel) -> pa.Table:
    """For addresses without extras."""
    return parse_levels(hashes, texts, parser, [level], no_extras(len(texts)))[0]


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


_TEXTS_OF_LEVELS = [TEXTS] * len(LEVELS)  # A run that is not nested leaves all but the first empty.


@stage(reads=[RAW_TEXTS, *_TEXTS_OF_LEVELS], writes=[*_TEXTS_OF_LEVELS, COUNTS])
def parse_texts(
    wanted: pa.Table, *earlier: pa.Table, parser: Parser, levels: Sequence[MatchLevel]
) -> tuple[pa.Table, ...]:
    """By text. A text that an earlier run parsed in the same way is not parsed again."""
    wanted = distinct_rows(wanted, ["text_hash"])
    is_known = np.all([is_in(wanted["text_hash"], own["text_hash"]) for own in earlier[: len(levels)]], axis=0)
    parsed = [[own.filter(is_in(own["text_hash"], wanted["text_hash"].filter(is_known)))] for own in earlier]
    new = wanted.filter(~is_known).sort_by("raw_text")  # Neighbours share entries of the parser's caches.
    with collector_paused():
        for batch in new.to_batches(BATCH_TEXTS):
            extras = pa.table(batch.select(EXTRAS.names))
            tables = parse_levels(batch["text_hash"].to_numpy(), batch["raw_text"].to_pylist(), parser, levels, extras)
            for own, table in zip(parsed, tables, strict=False):
                own.append(table)
    return *map(pa.concat_tables, parsed), counts(texts_parsed=len(new))


@stage(
    reads=[*declaration_of(gather_texts).reads, *_TEXTS_OF_LEVELS], writes=[ROWS, ID_TEXTS, *_TEXTS_OF_LEVELS, COUNTS]
)
def gather_and_parse(*tables: pa.Table, parser: Parser, levels: Sequence[MatchLevel]) -> tuple[pa.Table, ...]:
    """By text. The two stages in one step, so that the texts are not saved in between."""
    rows, id_texts, wanted = gather_texts(*tables[: -len(LEVELS)])
    *texts, parsed = parse_texts(wanted, *tables[-len(LEVELS) :], parser=parser, levels=levels)
    return (
        rows,
        id_texts,
        *texts,
        pa.concat_tables([parsed, counts(absent_texts=id_texts["is_absent"].to_numpy().sum())]),
    )
