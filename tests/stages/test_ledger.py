"""A night is a list of entities, each a string whose letters are its rows' addresses."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given, settings
from hypothesis import strategies as st

from address_align.stages.entities import ENTITY_LOOKALIKES, ENTITY_ROWS
from address_align.stages.ids.carry import carry_ids
from address_align.stages.ids.ledger import HISTORY, IDS, MARKS


def name(entity):
    return ord(min(entity))


class Nights:
    def __init__(self):
        self.ids, self.marks, self.born = IDS.empty_table(), MARKS.empty_table(), 0

    def run(self, *entities, alike=()):
        """Each entity's id. `alike` holds (an entity's number, an id's last address, strength)."""
        known = {mark["mark"]: mark for mark in self.marks.to_pylist()}
        history = {mark: {column: own[column] for column in HISTORY.names} for mark, own in known.items()}
        rows = [
            history.get(ord(address), {}) | {"mark": ord(address), "rows": rows, "entity": name(entity)}
            for entity in entities
            for address, rows in Counter(entity).items()
        ]
        lookalikes = [
            {"entity": name(entities[number]), "text_hash": ord(address), "strength": strength, "id": row["id"]}
            for number, address, strength in alike
            for row in self.ids.to_pylist()
            if row["text_hash"] == ord(address)
        ]
        names = pa.array(map(name, entities), pa.int64())
        is_taken = pc.is_in(names, self.ids["id"].combine_chunks())
        rows, self.ids, self.marks, changes, _ = carry_ids(
            pa.table({"entity": names, "text_hash": names, "component": names, "hash_is_taken": is_taken}),
            pa.Table.from_pylist(
                [row | {"place_hash": row["entity"], "text_hash": row["mark"]} for row in rows], ENTITY_ROWS
            ),
            pa.Table.from_pylist(lookalikes, ENTITY_LOOKALIKES),
            self.ids,
            pa.Table.from_pylist([own for mark, own in known.items() if chr(mark) not in "".join(entities)], MARKS),
            born=self.born,
        )
        self.born += 1
        self.changes = {tuple(change.values()) for change in changes.to_pylist()}
        self.aliases = {row["id"]: row["current_id"] for row in self.ids.to_pylist() if row["id"] != row["current_id"]}
        id_of = {row["place_hash"]: row["id"] for row in rows.to_pylist()}
        return [id_of[name(entity)] for entity in entities]


def test_the_oldest_id_survives_a_merge_and_the_other_comes_back_when_it_is_undone():
    nights = Nights()
    (old,) = nights.run("z")
    _, young = nights.run("z", "aaa")
    assert nights.run("zaaab") == [old]
    assert (nights.changes, nights.aliases) == ({(young, "merged", old)}, {young: old})
    assert nights.run("zzzz", "aaa") == [old, young]
    assert (nights.changes, nights.aliases) == ({(young, "split", old), (young, "revived", None)}, {})


def test_an_undone_merge_gives_each_id_back_to_its_own_rows_however_few():
    nights = Nights()
    (old,) = nights.run("z")
    _, young = nights.run("z", "aaa")
    nights.run("zaaa")
    assert nights.run("z", "aaa") == [old, young]


def test_the_largest_part_of_a_split_keeps_the_id():
    nights = Nights()
    (whole,) = nights.run("abbb")
    part, kept = nights.run("a", "bbb")
    assert kept == whole != part
    assert nights.changes == {(part, "split", whole)}


def test_aliases_follow_a_chain_of_merges():
    nights = Nights()
    first, second, third = (nights.run(*night)[-1] for night in (["a"], ["a", "b"], ["a", "b", "c"]))
    nights.run("a", "bc")
    nights.run("abc")
    assert nights.aliases == {second: first, third: first}


def test_a_retired_id_comes_back_with_any_address_that_it_had():
    nights = Nights()
    (own,) = nights.run("ab")
    nights.run()
    assert nights.changes == {(own, "retired", None)}
    assert (nights.run("bc"), nights.changes) == ([own], {(own, "revived", None)})


def test_a_place_in_new_words_takes_its_id_unless_it_fits_two():
    nights = Nights()
    one, two = nights.run("a", "b")
    assert not {one, two} & set(nights.run("c", alike=[(0, "a", 1), (0, "b", 1)]))
    assert nights.run("d", "e", alike=[(0, "a", 2), (0, "b", 1), (1, "a", 1)])[0] == one


def test_addresses_that_return_do_not_take_the_id_from_those_that_stayed():
    nights = Nights()
    (own,) = nights.run("ab")
    nights.run("a")
    assert nights.run("a", "bbbb")[0] == own


def test_a_text_that_was_absent_during_a_split_does_not_carry_the_id_to_the_other_part():
    nights = Nights()
    nights.run("aaabc")
    large, small = nights.run("aaa", "b")
    nights.run("b")
    assert (nights.run("bc"), nights.run("aaa", "bc")) == ([small], [large, small])


@st.composite
def night(draw):
    homes = draw(st.dictionaries(st.sampled_from("abcdefgh"), st.tuples(st.integers(0, 4), st.integers(1, 3))))
    entities = ["".join(a * rows for a, (home, rows) in sorted(homes.items()) if home == n) for n in range(5)]
    return list(filter(None, entities))


@given(st.lists(night(), min_size=2, max_size=7))
@settings(max_examples=150)
def test_what_holds_over_any_nights(history):
    nights, mirrored, before, had = Nights(), Nights(), {}, {}
    for entities in history:
        ids = nights.run(*entities)
        assert len(set(ids)) == len(ids)
        assert mirrored.run(*entities[::-1]) == ids[::-1]
        now = dict(zip(entities, ids, strict=True))
        assert all(now[entity] == own for entity, own in before.items() if entity in now)
        # A reader who applies the changes knows which ids are live.
        came = {own for own, change, _ in nights.changes if change in ("new", "split", "revived")}
        went = {own for own, change, _ in nights.changes if change in ("merged", "retired")}
        assert (set(before.values()) | came) - went == set(ids)
        assert not set(nights.aliases) & {*ids, *nights.aliases.values()}
        # An id returns only to addresses that it had, itself or through an id merged into it.
        assert all(had[own] & set(entity) for entity, own in now.items() if own in had)
        for entity, own in now.items():
            had.setdefault(own, set()).update(entity)
        for merged, own in nights.aliases.items():
            had[own] |= had[merged]
        before = now
