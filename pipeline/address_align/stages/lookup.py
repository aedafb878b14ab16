"""Judging new texts against their stored candidates, each by itself, as if it were the only row of an append."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.matching.decision import Scorer
from address_align.matching.extras import has_point
from address_align.matching.levels import SAME
from address_align.matching.rules import forbids_same
from address_align.matching.screen import Screen
from address_align.matching.weighing import with_final_verdict
from address_align.parsing.schema import OK
from address_align.stages.blocking.candidates import Search
from address_align.stages.blocking.pairs import screened_pairs
from address_align.stages.cluster import EDGES, MEMBERS, SCORED_EDGES, cluster
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.history import chained
from address_align.stages.index import MOST_CANDIDATES
from address_align.stages.parse import ALL_COMPARED, TEXTS
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.stage import HASH, conformed, part_of
from address_align.stages.terms import with_spread
from address_align.strings import is_given

JUDGED = part_of(TEXTS, ["text_hash", "name_terms", "sites", "can_match", *ALL_COMPARED])  # what is needed of a text
MATCHES = pa.schema({"query": HASH, "family": HASH, "score": pa.float64()})  # `query` is the hash of the new text
_ALL_CANDIDATES = Search("faiss", neighbours=MOST_CANDIDATES)


class Judge(NamedTuple):
    screen: Screen
    scorer: Scorer
    widespread: pa.Table  # WIDESPREAD_TERMS

    def _nodes(self, queries: pa.Table, stored: pa.Table, pairs: pa.Table) -> pa.Table:
        """Each query, and a copy of each stored text for each query that `pairs` puts it with."""
        asked = queries.select(JUDGED.names).filter(is_in(queries["text_hash"], pairs["query"]))
        copies = stored.take(pc.index_in(pairs["text_hash"], value_set=stored["text_hash"]))
        texts = with_spread(pa.concat_tables([asked, copies]).combine_chunks(), self.widespread)
        query = np.append(asked["text_hash"].to_numpy(), pairs["query"].to_numpy())
        is_query = np.arange(len(texts)) < len(asked)
        places = np.where(is_query, query, mix(query, texts["key"].to_numpy()))
        return with_columns(texts, query=query, is_query=is_query, place_hash=places)

    def scored(self, queries: pa.Table, stored: pa.Table, candidates: pa.Table) -> pa.Table:
        """The pairs that no rule forbids. Side a is the query, and its hash is its place."""
        nodes = self._nodes(queries, stored, candidates)
        is_reference = ~nodes["is_query"].to_numpy()
        nodes = with_columns(
            nodes, shard=nodes["query"], is_reference=is_reference, one_way=False, is_follower=False, tail_hash=0
        )
        routed = [with_columns(nodes, by_extras=False).filter(nodes["status"].to_numpy() == OK)]
        has_extras = is_given(nodes["name_own"]) | has_point(nodes)
        if has_extras.any():
            routed.append(with_columns(nodes, by_extras=True).filter(has_extras))
        pairs = screened_pairs(pa.concat_tables(routed), _ALL_CANDIDATES, self.screen)
        pairs = with_final_verdict(self.scorer(pairs), self.scorer.threshold)
        return pairs.filter(~forbids_same(pairs["rule"].to_numpy()))

    def joined(self, queries: pa.Table, stored: pa.Table, members: pa.Table, scored: pa.Table) -> pa.Table:
        """The MATCHES that clustering would follow. `members` are the texts of each query's `same` families."""
        nodes = self._nodes(queries, stored, members)
        places = nodes.select(["query", "place_hash"]).filter(~nodes["is_query"].to_numpy())
        places = with_columns(places, family=members["family"])
        places = with_columns(places, entity=mix(places["query"].to_numpy(), places["family"].to_numpy()))
        edges = scored.filter(is_in(scored["place_b"], places["place_hash"]))
        linked, _, _ = cluster(
            conformed(distinct_rows(nodes, ["place_hash"]), MEMBERS),
            conformed(with_columns(edges, addresses_fit=False), SCORED_EDGES),
            conformed(chained(places, "entity"), EDGES),
            overrides=Overrides.none(),
            screen=self.screen,
            scorer=self.scorer,
        )
        own = look_up(edges["place_a"], linked, "place_hash", "entity")
        other = look_up(edges["place_b"], linked, "place_hash", "entity")
        followed = join(edges.filter(pc.equal(own, other)), places.rename_columns({"place_hash": "place_b"}), "place_b")
        return best_matches(followed)


def same_candidates(scored: pa.Table, candidates: pa.Table) -> pa.Table:
    """The `query`, `text_hash` and `family` of each `same` pair."""
    same = scored.filter(scored["relation"].to_numpy() == SAME)
    families = look_up(same["text_hash_b"], candidates, "text_hash", "family")
    return pa.table({"query": same["place_a"], "text_hash": same["text_hash_b"], "family": families})


def best_matches(matches: pa.Table) -> pa.Table:
    return best_of_each(conformed(matches, MATCHES), ["query", "family"], ["-score"])


def certain_matches(found: pa.Table) -> pa.Table:
    """From the `query` and `family` of equal texts or places. A query with two families is ambiguous."""
    matches = best_matches(with_columns(found, score=1.0))
    return matches.filter(Groups(matches, "query").size() == 1)
