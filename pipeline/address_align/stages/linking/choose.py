"""From the matches of an address and of its wider places to one reference row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.stages.linking.register import ENTRIES, MATCHES, door_entries, place_entries
from address_align.stages.linking.widen import STEPS, reply_address
from address_align.stages.parse import TEXTS
from address_align.stages.relational import best_of_each, distinct_rows, join, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, extended, part_of, stage

_FACTS = part_of(TEXTS, ["text_hash", "key", "can_match", "sites", "door_code"])
# All that is known of a wanted text. The columns of its match are null if it has none.
ANSWERS = extended(pa.unify_schemas([_FACTS, MATCHES]), reply_to=HASH)
_VERDICT = {"link_score": pa.float64(), "link_relation": pa.string()}
# The entries that a text could link to. The lowest rank that the register has is taken.
CHOICES = pa.schema({"text_hash": HASH, "entry": HASH, "rank": pa.int8(), **_VERDICT})
ENTRY_QUESTIONS = pa.schema({"entry": HASH, "reply_to": HASH})
ENTRY_ANSWERS = extended(ENTRIES, reply_to=HASH)
LINK_COLUMNS = pa.schema({"first_row": pa.int64(), "first_id": pa.large_string(), **_VERDICT})
LINKS_IN_CHUNKS = extended(LINK_COLUMNS, text_hash=HASH, chunk=pa.int32())

_LAST_RANK = 100


@stage(reads=[MATCHES, ["text_hash", "reply_to"], _FACTS], writes=[ANSWERS])
def answer(matches: pa.Table, wanted: pa.Table, texts: pa.Table) -> pa.Table:
    """By the wanted text."""
    answers = join(wanted, texts, "text_hash")
    of_match = {name: look_up(answers["text_hash"], matches, "text_hash", name) for name in MATCHES.names[1:]}
    return with_columns(answers, **of_match)


def _finest_matches(steps: pa.Table, accept_related: bool, merge_vague: bool) -> pa.Table:
    """For each text, the lowest step that has a fitting match."""
    matched = steps.filter(steps["place_hash"].is_valid())
    # 人民路5号 contains 人民路5号甲大厦, but 人民路5号乙大厦 does not.
    names_another_site = matched["place_sites"].to_numpy() > matched["sites"].to_numpy()
    is_sibling = matched["drops_site"].to_numpy() & names_another_site
    # Two households of one village are not one door, though the village contains both.
    is_vague = ~matched["can_match"].to_numpy() & (not merge_vague)
    fits = ~is_sibling & (accept_related | ~is_vague)
    return best_of_each(with_columns(matched, is_vague=is_vague).filter(fits), ["text_hash"], ["depth"])


@stage(reads=[ANSWERS, STEPS], writes=[CHOICES, ENTRY_QUESTIONS])
def choose(answers: pa.Table, steps: pa.Table, *, accept_related: bool, merge_vague: bool) -> tuple[pa.Table, ...]:
    """By text."""
    steps = join(steps, with_columns(answers, wider=answers["text_hash"]), "wider")
    best = _finest_matches(steps, accept_related, merge_vague)
    own_key = look_up(best["text_hash"], steps.filter(pc.field("depth") == 0), "text_hash", "key")
    is_same = (best["key"].to_numpy() == own_key.to_numpy()) & ~best["is_vague"].to_numpy()
    links = best.select(["text_hash", "place_hash"])
    links = with_columns(links, link_score=best["score"], link_relation=np.where(is_same, "same", "related"))

    # Where the level puts several rows in the place, the one with the text's own door, or a part of it, is better.
    doors = join(steps.select(["text_hash", "depth", "door_code"]), links, "text_hash")
    options = [
        with_columns(doors, entry=door_entries(doors["place_hash"], doors["door_code"]), rank=doors["depth"]),
        with_columns(links, entry=place_entries(links["place_hash"]), rank=_LAST_RANK),
    ]
    choices = pa.concat_tables(conformed(table, CHOICES) for table in options)
    return choices, with_columns(distinct_rows(choices, ["entry"]), reply_to=reply_address(choices["text_hash"]))


@stage(reads=[ENTRY_QUESTIONS, ENTRIES], writes=[ENTRY_ANSWERS])
def find_entries(questions: pa.Table, entries: pa.Table) -> pa.Table:
    """By entry."""
    return join(questions, entries, "entry")


@stage(reads=[ENTRY_ANSWERS, CHOICES, ["text_hash", "chunk"]], writes=[LINKS_IN_CHUNKS, COUNTS])
def link_texts(entries: pa.Table, choices: pa.Table, rows: pa.Table) -> tuple[pa.Table, ...]:
    """By text. Its link, for each chunk that has the text."""
    links = best_of_each(join(choices, entries, "entry"), ["text_hash"], ["rank"])
    in_chunks = join(distinct_rows(rows, ["text_hash", "chunk"]), links, "text_hash")
    return in_chunks, counts(texts_linked=len(links))


@stage(reads=[LINKS_IN_CHUNKS, ["text_hash"]], writes=[LINK_COLUMNS, COUNTS])
def link_rows(links: pa.Table, rows: pa.Table) -> tuple[pa.Table, ...]:
    """By chunk. The columns to add to its rows, in their order. They are null for a row without a link."""
    columns = {name: look_up(rows["text_hash"], links, "text_hash", name) for name in LINK_COLUMNS.names}
    relations = columns["link_relation"].fill_null("none")
    by_relation = {name: pc.equal(relations, name).to_numpy().sum() for name in ("same", "related", "none")}
    return pa.table(columns), counts(**by_relation)
