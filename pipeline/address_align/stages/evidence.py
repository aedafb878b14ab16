"""The `pairs` table, with the merges and near misses. A pair gets its two ids in two steps, one for each side."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.matching.evidence import in_words_for_table
from address_align.matching.levels import RELATIONS, SAME
from address_align.matching.rules import RULE_NAMES, Rule
from address_align.matching.weighing import with_extras_in_words
from address_align.stages.cluster import REFUSED
from address_align.stages.clustering.merging import Outcome
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.collapse import SPELLINGS
from address_align.stages.relational import distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.score import SCORED
from address_align.stages.stage import COUNTS, HASH, conformed, counts, extended, part_of, stage
from address_align.stages.write import entity_ids, or_null

NEAR_MISS = 0.1  # The model's pairs below this score are left out.
OVERRIDE = "override"
LEARNT_IN_WORDS = "learnt from other rows: the name and the house number belong together"
KEPT_APART = {
    "override": "a person ruled them different",
    "conflict": "joining their entities would put together addresses that a rule or the model calls different",
    "ambiguous": "one of them fits another, conflicting address about as well",
    "weak_link": "their entities are tied too weakly",
    "too_large": "their entity would pass the size limit",
    "stored": "an append joins two stored entities only through a new address",
}
_NO_DISTANCE = pa.scalar(None, pa.float64())
_NO_WORDS = pa.scalar(None, pa.string())

_VERDICT = {"score": pa.float64(), **dict.fromkeys(("relation", "decided_by", "kept_apart", "evidence"), pa.string())}
_OF_EXTRAS = {"name_a": pa.string(), "name_b": pa.string(), "metres": pa.float64()}
_SIDES = dict.fromkeys(("a", "b", "entity_id_a", "entity_id_b"), pa.string())
PAIR_ROWS = pa.schema({**_SIDES, **_VERDICT, **_OF_EXTRAS})
PLACE_IDS = pa.schema({"place_hash": HASH, "id": HASH})
_PAIRS = pa.schema({"a": pa.string(), "b": pa.string(), "place_a": HASH, "place_b": HASH, **_VERDICT, **_OF_EXTRAS})
HALF_DONE = extended(_PAIRS, id_a=HASH)
NOTABLE = part_of(
    SCORED,
    [
        "address_a",
        "address_b",
        "place_a",
        "place_b",
        "score",
        "relation",
        "rule",
        "parts",
        "name_spread",
        "names",
        *_OF_EXTRAS,
    ],
)


@stage(reads=[[*NOTABLE.names, "one_way"]], writes=[NOTABLE])
def notable_pairs(scored: pa.Table) -> pa.Table:
    is_close = (pc.field("score") >= NEAR_MISS) | (pc.field("relation") == SAME)
    return scored.filter(
        ~pc.field("one_way") & (is_close | ~pc.field("rule").isin([Rule.MODEL.value, Rule.NAME.value]))
    )


def _pair_keys(pairs: pa.Table) -> pa.Array:
    return pa.array(mix(pairs["place_a"].to_numpy(), pairs["place_b"].to_numpy()))


def _scored_pairs(scored: pa.Table, refused: pa.Table) -> pa.Table:
    is_learnt = scored["rule"].to_numpy() == Rule.LEARNT
    if is_learnt.any():  # The model may have seen these pairs too.
        scored = scored.filter(is_learnt | ~is_in(_pair_keys(scored), _pair_keys(scored.filter(is_learnt))))
    outcomes = look_up(_pair_keys(scored), with_columns(refused, pair=_pair_keys(refused)), "pair", "outcome")
    evidence = map(in_words_for_table, scored["parts"].to_pylist(), scored["name_spread"].to_pylist())
    metres = scored["metres"].to_numpy().astype(np.float64).round()
    if scored["names"].to_numpy().any() or not np.isnan(metres).all():
        evidence = map(with_extras_in_words, evidence, scored["names"].to_pylist(), metres.tolist())
    return with_columns(
        scored,
        metres=pa.array(metres, from_pandas=True),
        a=scored["address_a"],
        b=scored["address_b"],
        relation=pa.array(RELATIONS).take(scored["relation"]),
        decided_by=pa.array(RULE_NAMES).take(scored["rule"]),
        kept_apart=pa.array([outcome.name.lower() for outcome in Outcome]).take(outcomes),
        evidence=pc.if_else(
            pc.equal(scored["rule"], Rule.LEARNT.value), LEARNT_IN_WORDS, pa.array(evidence, pa.string())
        ),
    )


def _certain(pairs: pa.Table, decided_by: str) -> pa.Table:
    score = pc.equal(pairs["relation"], "same").cast(pa.float64())
    return with_columns(
        pairs, score=score, decided_by=decided_by, kept_apart=_NO_WORDS, evidence=_NO_WORDS, metres=_NO_DISTANCE
    )


def _equal_pairs(spellings: pa.Table) -> pa.Table:
    """Each other spelling of a place, beside its leader's."""
    places = spellings["place_hash"]
    names = spellings["row_name"]
    pairs = pa.table(
        {"a": spellings["leader_address"], "b": spellings["address"], "place_a": places, "place_b": places}
    )
    return _certain(with_columns(pairs, relation="same", name_a=names, name_b=names), RULE_NAMES[Rule.EQUAL])


@stage(reads=[NOTABLE, REFUSED, PLACE_IDS, SPELLINGS], writes=[HALF_DONE, PLACE_IDS])
def first_sides(
    scored: pa.Table, refused: pa.Table, place_ids: pa.Table, spellings: pa.Table, *, overrides: Overrides
) -> tuple[pa.Table, ...]:
    """By the first place. An override that names no place of this partition drops out here."""
    place_ids = distinct_rows(place_ids, ["place_hash"])
    kinds = [_scored_pairs(scored, refused), _equal_pairs(spellings), _certain(overrides.pairs, OVERRIDE)]
    pairs = pa.concat_tables(conformed(kind, _PAIRS) for kind in kinds)
    return join(pairs, place_ids.rename_columns(["place_a", "id_a"]), "place_a"), place_ids


@stage(reads=[HALF_DONE, PLACE_IDS], writes=[PAIR_ROWS, COUNTS])
def second_sides(pairs: pa.Table, place_ids: pa.Table) -> tuple[pa.Table, ...]:
    """By the second place."""
    pairs = join(pairs, place_ids.rename_columns(["place_b", "id_b"]), "place_b")
    pairs = pairs.sort_by([(name, "ascending") for name in ("place_b", "place_a", "decided_by", "a", "b")])
    rows = with_columns(
        pairs,
        entity_id_a=entity_ids(pairs["id_a"]),
        entity_id_b=entity_ids(pairs["id_b"]),
        name_a=or_null(pairs["name_a"]),
        name_b=or_null(pairs["name_b"]),
    )
    ruled = pairs.filter(pc.field("decided_by") == OVERRIDE)
    not_met = ruled.filter((pc.field("relation") != "same") & (pc.field("id_a") == pc.field("id_b")))
    return rows, counts(overrides_in_input=len(ruled), overrides_not_met=len(not_met))
