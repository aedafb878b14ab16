"""A result, opened to answer which entity an address is. It changes nothing, and runs in this process."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from address_align.errors import InputError
from address_align.flows.earlier import all_files
from address_align.flows.engines import start_job
from address_align.flows.indexing import is_stale, reindexed
from address_align.inputs.extras import ExtraColumns
from address_align.location import Location
from address_align.matching.decision import Scorer
from address_align.matching.extras import hashes_of_texts, no_extras
from address_align.matching.model import Model
from address_align.settings import load_settings
from address_align.stages.clustering.merging import MOST_FORMS
from address_align.stages.extras import WIDESPREAD_VALUES, settle_extras
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS
from address_align.stages.index import HITS, INDEX, best_candidates, hits_in, probes_of
from address_align.stages.lookup import JUDGED, MATCHES, Judge, certain_matches, same_candidates
from address_align.stages.parse import TEXTS, parse_batch
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.stage import part_of
from address_align.stages.terms import WIDESPREAD_TERMS
from address_align.stages.write import entity_ids
from address_align.store.keyed import KeyedTable
from address_align.store.parts import DamagedPart
from address_align.store.state import Previous
from address_align.store.workspace import Workspace

LOOKUP_COLUMNS = pa.schema({"entity_id": pa.string(), "lookup_score": pa.float64(), "canonical_address": pa.string()})
_MEMBERS = part_of(KNOWN_MARKS, ["family", "mark", "was_present", "rows"])
_MAY_MATCH = pc.field("can_match") | (pc.field("name_core") != "")


class Register:
    def __init__(self, folder: Location, model_folder: str | None = None) -> None:
        """It decides with the result's own settings and synonyms. `model_folder` is for a model that has moved."""
        self.result = Previous.open(folder)
        self.settings = load_settings(**self.result.run["settings"] | {"device": "cpu", "engine": "local"})
        self.extra_columns = ExtraColumns.as_named(self.settings)
        model = Model.load(model_folder or self.settings.model, self.settings.weights)
        self.model = replace(model, synonyms=self.result.state.synonyms)
        self.parser = replace(self.model.parser, boilerplate=tuple(self.result.run.get("boilerplate", ())))
        if is_stale(self.result, self.model, self.settings):
            self._index_again()

        state = self.result.state
        self._index = self._keyed("index", INDEX)
        self._texts = self._keyed("texts", TEXTS if "values" in state.tables else JUDGED, only=_MAY_MATCH)
        self._marks = self._keyed("marks", KNOWN_MARKS)
        self._ids = self._keyed("ids", IDS)
        self._members = KeyedTable([], state.tables["marks"], _MEMBERS)
        self._terms = all_files(state, "terms", WIDESPREAD_TERMS).collect()
        self._values = all_files(state, "values", WIDESPREAD_VALUES).collect() if "values" in state.tables else None

    def _keyed(self, name: str, schema: pa.Schema, only: pc.Expression | None = None) -> KeyedTable:
        state = self.result.state
        return KeyedTable(state.tables[name], state.additions.get(name, []), schema, only)

    def _index_again(self) -> None:
        print(
            f"The index of {self.result.folder} is damaged, or from another release or model. A new one is made for "
            "now; the next run stores one.",
            file=sys.stderr,
        )
        self._scratch = tempfile.TemporaryDirectory(prefix="align-")  # It lasts as long as this object.
        work = Workspace(Location.of(self._scratch.name), confirm_lock=lambda: None)
        with start_job(work, self.model, self.settings, [], stored_rows=self.result.run["all_rows"]) as job:
            self.result, _, _ = reindexed(job, self.result, self.parser, parse_again=True)

    @cached_property
    def _judge(self) -> Judge:
        screen = self.model.screen(self.settings.level, self.settings.distance_tolerance)
        return Judge(screen, Scorer(self.model, self.settings.level, self.settings.threshold), self._terms)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except DamagedPart:
            raise InputError(f"A later run has replaced {self.result.folder}. Open it again.") from None

    def unpack(self) -> None:
        """Afterwards it answers at full speed, also when its folder is replaced."""
        with self._reading():
            for table in (self._index, self._texts, self._marks, self._ids, self._members):
                table.unpack()
        pa.default_memory_pool().release_unused()

    def parsed(self, addresses: pa.ChunkedArray, extras: pa.Table) -> pa.Table:
        """A row of TEXTS for each address."""
        hashes = hashes_of_texts(addresses, extras)
        return self.settled(parse_batch(hashes, addresses.to_pylist(), self.parser, self.settings.level, extras))

    def settled(self, texts: pa.Table) -> pa.Table:
        return texts if self._values is None else settle_extras(texts, self._values)

    def lookup(self, addresses: pa.ChunkedArray, extras: pa.Table) -> pa.Table:
        """The LOOKUP_COLUMNS of each address."""
        texts = self.parsed(addresses, extras)
        with self._reading():
            matches = self._survivors(self.matches(texts))
            canonical = self._texts.fetch(matches["text_hash"])
        answers = matches.take(pc.index_in(texts["text_hash"], value_set=matches["query"]))
        address = look_up(answers["text_hash"], canonical, "text_hash", "address")
        return pa.table([entity_ids(answers["family"]), answers["score"], address], schema=LOOKUP_COLUMNS)

    def near(self, addresses: pa.ChunkedArray) -> tuple[list[str], list[str]]:
        """For a person's search: the ids that a lookup gives, and those of the index's best candidates."""
        texts = self.parsed(addresses, no_extras(len(addresses)))
        with self._reading():
            sure = self.matches(texts)["family"]
            candidates = self._candidates(texts)["text_hash"]
            marks = self._marks.fetch(candidates)
        near = look_up(candidates, marks.filter(marks["was_present"]), "mark", "family").drop_null()
        return entity_ids(sure).to_pylist(), entity_ids(near).to_pylist()

    def _survivors(self, matches: pa.Table) -> pa.Table:
        """An address that joins several entities gets the id that would survive their merge."""
        matches = join(matches, self._ids.fetch(matches["family"]).select(["family", "born", "text_hash"]), "family")
        if Groups(matches, "query").count == len(matches):
            return matches
        members = self._members.fetch(matches["family"], MOST_FORMS)
        members = members.filter(members["was_present"])
        sizes = with_columns(members, rows=Groups(members, "family").sum(members["rows"]))
        matches = with_columns(matches, rows=look_up(matches["family"], sizes, "family", "rows"))
        return best_of_each(matches, ["query"], ["born", "-rows", "family"])

    def _present(self, marks: pa.Table, retired_too: bool) -> pa.Table:
        return marks if retired_too else marks.filter(marks["was_present"])

    def matches(self, texts: pa.Table, retired_too: bool = False) -> pa.Table:
        """The MATCHES of these TEXTS: the families that each would join."""
        queries = distinct_rows(texts.select(["text_hash", "can_match"]), ["text_hash"])
        queries = queries.filter(queries["can_match"])
        known = self._present(self._marks.fetch(queries["text_hash"]), retired_too)
        found = [certain_matches(with_columns(known, query=known["mark"]))]
        new = queries["text_hash"].filter(~is_in(queries["text_hash"], known["mark"]))
        if len(new):
            found.append(self._search(texts.take(pc.index_in(new, value_set=texts["text_hash"])), retired_too))
        return pa.concat_tables(found)

    def _candidates(self, queries: pa.Table) -> pa.Table:
        probes = probes_of(queries, merge_vague=False)
        query, low, high = (column.to_numpy() for column in probes.columns)
        hits = [HITS.empty_table()]
        for part, own in self._index.parts_for(low):
            probe, position, weight = hits_in(part.keys, low[own], high[own])
            found = part.rows["text_hash"].to_numpy()[position]
            hits.append(pa.table([query[own][probe], found, weight], schema=HITS))
        return best_candidates(pa.concat_tables(hits).combine_chunks())

    def _search(self, queries: pa.Table, retired_too: bool) -> pa.Table:
        candidates = self._candidates(queries)
        marks = self._present(self._marks.fetch(candidates["text_hash"]), retired_too)
        candidates = join(
            candidates, marks.select(["mark", "family"]).rename_columns({"mark": "text_hash"}), "text_hash"
        )
        stored = self._stored(candidates["text_hash"])
        candidates = candidates.filter(is_in(candidates["text_hash"], stored["text_hash"]))

        own_keys = look_up(candidates["query"], queries, "text_hash", "key")
        equal = candidates.filter(pc.equal(own_keys, look_up(candidates["text_hash"], stored, "text_hash", "key")))
        candidates = candidates.filter(~is_in(candidates["query"], equal["query"]))
        found = [certain_matches(equal)]
        if len(candidates):
            scored = self._judge.scored(queries, stored, candidates)
            found.append(self._followed(queries, candidates, scored, retired_too))
        return pa.concat_tables(found)

    def _stored(self, hashes: pa.ChunkedArray) -> pa.Table:
        return self.settled(self._texts.fetch(hashes)).select(JUDGED.names)

    def _followed(self, queries: pa.Table, candidates: pa.Table, scored: pa.Table, retired_too: bool) -> pa.Table:
        """A `same` pair is not enough: the query must fit that whole entity, and no rival."""
        same = same_candidates(scored, candidates)
        if not len(same):
            return MATCHES.empty_table()
        marks = self._present(self._members.fetch(same["family"], MOST_FORMS), retired_too)
        families = distinct_rows(same, ["query", "family"]).select(["query", "family"])
        others = families.join(
            marks.rename_columns({"mark": "text_hash"}), "family", join_type="inner", use_threads=False
        )
        members = distinct_rows(pa.concat_tables([same, others.select(same.column_names)]), ["query", "text_hash"])
        stored = self._stored(members["text_hash"])
        members = members.filter(is_in(members["text_hash"], stored["text_hash"]))  # not the marks of vague rows
        return self._judge.joined(queries, stored, members, scored)
