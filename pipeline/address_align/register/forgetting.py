"""Working out which stored texts `align forget` is asked to remove.

An address goes with all the texts of its entity. At building level an entity also holds the neighbours' doors, so
there only the texts of the same door go. An address without a name goes under every name and at every point.
A text that is equal after cleaning goes in any case, also if it is vague.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests
from address_align.matching.extras import has_point, name_salts, no_extras, point_salts
from address_align.matching.rules import other_door
from address_align.matching.screen import pairs_of_texts
from address_align.parsing.schema import OK
from address_align.register.lookup import find_entities, kept_apart
from address_align.register.register import Register
from address_align.stages.cluster import MEMBERS, SCORED_EDGES, cluster
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.components import LINKS
from address_align.stages.decide import same_only
from address_align.stages.index import best_candidates, hits
from address_align.stages.relational import best_of_each, distinct_rows, inner_join, is_in, join, look_up, with_columns
from address_align.stages.stage import HASH, conformed
from address_align.stages.terms import with_spread
from address_align.strings import is_given

FOUND = pa.schema({"query": HASH, "text_hash": HASH})  # A `query` is the hash of a text that was asked for.
_LOOKED_UP_AT_ONCE = 2_000


def _questions(asked: pa.Table) -> np.ndarray:
    """Equal for texts that ask the same. A point counts only where it says which shop of a name is meant."""
    needs_point = is_given(asked["row_name"]) & (asked["status"].to_numpy() != OK)
    words = digests(asked["address"]) + name_salts(asked["row_name"]) + asked["scope"].to_numpy()
    return np.where(is_given(asked["address"]), words + point_salts(asked) * needs_point, asked["text_hash"].to_numpy())


def _equal_texts(register: Register, asked: pa.Table) -> pa.Table:
    """A text that is too long has no cleaned words, and is known by its hash alone."""
    stored = register.fetch("addresses", "text_hash", asked["text_hash"], ["text_hash"])
    as_typed = conformed(with_columns(stored, query=stored["text_hash"]), FOUND)

    needs_point = is_given(asked["row_name"]) & (asked["status"].to_numpy() != OK) & has_point(asked)
    asked = asked.filter(is_given(asked["address"]) & ~needs_point)
    stored = register.fetch("addresses", "address", asked["address"])
    wanted = asked.select(["text_hash", "address", "scope", "row_name"]).rename_columns({"text_hash": "query"})
    is_named = is_given(wanted["row_name"])
    of_any_name = (
        wanted.filter(~is_named).drop_columns("row_name").join(stored, ["address", "scope"], join_type="inner")
    )
    of_own_name = wanted.filter(is_named).join(stored, ["address", "scope", "row_name"], join_type="inner")
    return pa.concat_tables([as_typed, of_any_name.select(FOUND.names), of_own_name.select(FOUND.names)])


def _without_extras(register: Register, texts: pa.Table) -> pa.Table:
    """The TEXTS of their addresses alone, under the same hashes."""
    extras = with_columns(no_extras(len(texts)), scope=texts["scope"])
    return with_columns(register.parsed(texts["address"], extras)[0], text_hash=texts["text_hash"]).select(
        texts.column_names
    )


def _address_candidates(register: Register, queries: pa.Table) -> pa.Table:
    """One stored text for each of the addresses that are most like a query."""
    wanted = register.levels[0].entries_of(queries)
    entries = register.fetch("index", "key", wanted["key"])
    address_keys = register.fetch("texts", "text_hash", entries["text_hash"], ["text_hash", "address_key"])
    entries = best_of_each(join(entries, address_keys, "text_hash"), ["key", "city", "address_key"], ["text_hash"])
    first_texts = best_of_each(address_keys, ["address_key"], ["text_hash"])
    entries = with_columns(entries, text_hash=look_up(entries["address_key"], first_texts, "address_key", "text_hash"))
    return with_columns(best_candidates(hits(wanted, entries)), one_way=True)


def _same_addresses(register: Register, queries: pa.Table) -> pa.Table:
    """For queries without extras, the `address_key` of each stored address that is the same, unless it has a rival."""
    job = register.job
    candidates = _address_candidates(register, queries)
    stored = _without_extras(register, register.fetch("texts", "text_hash", candidates["text_hash"]))
    texts = pa.concat_tables([queries, stored])
    same = same_only(register.levels[0].decide(candidates, texts), job.settings.threshold)
    same = with_columns(
        same, query=same["text_hash_a"], number=pc.index_in(same["text_hash_a"], queries["text_hash"]).cast(HASH)
    )

    sides = [same.select(["number", f"text_hash_{side}"]).rename_columns(["number", "text_hash"]) for side in "ab"]
    members = join(distinct_rows(pa.concat_tables(sides), ["number", "text_hash"]), texts, "text_hash")
    members = with_columns(
        with_spread(members, register.levels[0].widespread), place_hash=members["text_hash"], is_stored=False
    )
    edges = with_columns(
        same, place_a=same["text_hash_a"], place_b=same["text_hash_b"], addresses_fit=False, is_learnt=False
    )
    edges = kept_apart(edges, "place_a", "place_b")
    members = conformed(kept_apart(members, "place_hash"), MEMBERS)
    linked, _ = cluster(
        members, conformed(edges, SCORED_EDGES), LINKS.empty_table(), Overrides.none(), job.screen, job.own_scorer()
    )
    followed = edges.filter(
        pc.equal(*(look_up(edges[side], linked, "place_hash", "entity") for side in ("place_a", "place_b")))
    )

    stored_keys = register.fetch("texts", "text_hash", followed["text_hash_b"], ["text_hash", "address_key"])
    keys = look_up(followed["text_hash_b"], stored_keys, "text_hash", "address_key")
    return pa.table({"query": followed["query"], "address_key": keys})


def _under_every_name(register: Register, asked: pa.Table) -> pa.Table:
    queries = _without_extras(register, asked)
    hashes = queries["text_hash"]
    # Under other hashes, since a stored text may have the hash of the one that was asked for.
    queries = with_columns(queries, text_hash=~hashes.to_numpy()).select(queries.column_names)
    same = _same_addresses(register, queries)
    same = with_columns(same, query=~same["query"].to_numpy()).select(["query", "address_key"])
    keys = pa.concat_tables([same, pa.table({"query": hashes, "address_key": queries["address_key"]})])
    keys = join(
        distinct_rows(keys, keys.column_names),
        asked.select(["text_hash", "scope"]).rename_columns(["query", "scope"]),
        "query",
    )
    stored = register.fetch("texts", "address_key", keys["address_key"], ["text_hash", "address_key", "scope"])
    return keys.join(stored, ["address_key", "scope"], join_type="inner", use_threads=False).select(FOUND.names)


def _texts_of_entities(register: Register, asked: pa.Table, entities: pa.Table) -> pa.Table:
    """`entities` has a `query` and an `id`. One query for each of an entity's doors is enough."""
    entities = join(entities, asked.select(["text_hash", "door_code"]).rename_columns(["query", "door_code"]), "query")
    entities = distinct_rows(entities, ["id"] if register.settings.level == "door" else ["id", "door_code"])
    marks = register.fetch("marks", "component", register.fetch("ids", "id", entities["id"])["component"])
    members = pa.table({"id": marks["current_id"], "text_hash": marks["text_hash"]})
    found = inner_join(entities, members, "id").select(FOUND.names)
    if register.settings.level == "door":
        return found
    found = join(found, register.fetch("addresses", "text_hash", found["text_hash"]), "text_hash")
    given = look_up(found["query"], asked, "text_hash", "address").to_pylist()
    at_other_door = other_door(pairs_of_texts(given, found["address"].to_pylist(), register.parser, "door"))
    return found.filter(~at_other_door).select(FOUND.names)


def find_texts(register: Register, given: pa.Table) -> tuple[pa.Array, np.ndarray]:
    """The hashes of the stored texts that must go, and which of the `given` TEXTS were found."""
    given = with_columns(given, question=_questions(given))
    asked = distinct_rows(given, ["question"]).drop_columns("question")
    found = _equal_texts(register, asked)
    by_address_alone = ~is_given(asked["row_name"]) & (asked["status"].to_numpy() == OK)
    by_address_alone &= register.extra_columns.are_weighed
    if by_address_alone.any():
        found = pa.concat_tables([found, _under_every_name(register, asked.filter(by_address_alone))])

    # The words of a vague address say nothing of the other spellings of a shop that has them.
    exact = found.filter(look_up(found["query"], asked, "text_hash", "can_match"))
    marks = register.fetch("marks", "mark", exact["text_hash"])
    entities = [join(exact, with_columns(marks, id=marks["current_id"]), "text_hash").select(["query", "id"])]
    for some in asked.filter(~by_address_alone).to_batches(_LOOKED_UP_AT_ONCE):
        entities.append(find_entities(register, [pa.table(some)])[0].joined)
    joined = pa.concat_tables(entities)

    answered = np.append(found["query"].to_numpy(), joined["query"].to_numpy())
    questions = given["question"].filter(np.isin(given["text_hash"].to_numpy(), answered))
    found = pa.concat_tables([found, _texts_of_entities(register, asked, joined)])
    return pc.unique(found["text_hash"]), is_in(given["question"], questions)
