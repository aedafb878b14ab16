"""What the model is told of a pair beside its two texts, and the same in words for people."""

import re
from functools import lru_cache

import numpy as np
from rapidfuzz.distance import LCSseq, Postfix, Prefix

from address_align.matching.codes import may_run_together
from address_align.matching.pairs import Pairs, State, Traits
from address_align.matching.places import parse_places
from address_align.matching.term_counts import COMMON, STEPS
from address_align.parsing.parser import Parser
from address_align.parsing.schema import GRANULARITIES

FULL = 100  # Each piece of evidence is a whole number from 0 to this.
# The parts whose State a `characters` model reads. Its folder depends on this order.
ENCODER_PARTS = (
    "city", "county", "township", "village", "road", "number", "phase", "building", "name", "tenant", "name_numbers",
)  # fmt: skip
SHOWN_PARTS = ("city", "county", "township", "village", "road", "number", "name", "phase", "building", "door", "tenant")
_PLAIN_PARTS = (
    "area_key", "road_type", "road_section", "crossing_key", "bearing_key", "unit_key", "floor_key", "room_key",
    "place_key", "name_key", "name_as_written", "last_name", "landmark",
)  # fmt: skip
_DOOR_PARTS = ("county_key", "building_key", "written_floor", "door_codes", "remainder")
_PARTS_BY_LEVEL = ("building", "door")  # Their States depend on the run's level.
_FLAGS = ("is_district", "is_outlying", "is_rural", "is_village", "is_chain", "named_after_number", "numbered_off_road")
_ALIKE = (
    "township_key", "village_key", "area_key", "road_key", "number_key", "place_key", "tenant_key", "name_key",
    "name_as_written", "last_name", "road", "bearing", "text",
)  # fmt: skip
# One side's part is also sought in the other's, since the tagger may give one name two kinds.
_SOUGHT = (
    ("name_as_written", "text"), ("tenant_key", "name_key"), ("village_key", "name_key"), ("road_key", "name_key"),
    ("area_key", "name_key"), ("village_key", "road_key"), ("landmark", "last_name"),
    ("road", "text"), ("bearing", "text"),
)  # fmt: skip
_SIDE = re.compile("[东西南北中上下前后]")
_NUMERAL = re.compile(r"[\d一二三四五六七八九十]")
_LONG = 8  # characters; a longer name or difference counts as this
_VERDICTS = {State.ONE_SIDE: "missing", State.AGREE: "agrees", State.DIFFER: "differs"}
_HEADINGS = {"agrees": "agrees", "differs": "differs", "missing": "missing on one side"}


def part_states(pairs: Pairs) -> dict[str, np.ndarray]:
    city = pairs.state("cities", ~pairs.other_city)
    city[pairs.other_city] = State.DIFFER
    same_tenant = pairs.measure(LCSseq.similarity, *pairs.sides("tenant_key")) >= 2
    return {
        "city": city,
        "county": pairs.state("county_code"),
        "township": pairs.state("township_key"),
        "village": pairs.state("village_key", pairs.same_village),
        "road": pairs.state("road_key", pairs.share_a_road),
        "number": pairs.state("number_key"),
        "phase": pairs.state("zones"),
        "building": pairs.state("building_key", pairs.equal("building_key") | pairs.same_codes),
        "name": pairs.state("name_key", pairs.share_a_name),
        "tenant": pairs.state("tenant_key", same_tenant),
        "name_numbers": pairs.state("name_numbers"),
        "door": pairs.state("has_door", pairs.equal("door_codes") | pairs.agree("all_codes") & (pairs.level == "door")),
    }


def _likeness(pairs: Pairs, name: str) -> dict[str, np.ndarray]:
    """How much of each side's text the other has, in the same order."""
    shared = pairs.measure(LCSseq.similarity, *pairs.sides(name))
    lengths = pairs.lengths(name)
    shorter = np.minimum(*lengths)
    longer = np.maximum(*lengths)
    both = pairs.both(name)
    return {
        f"{name}.share_of_shorter": shared / np.maximum(shorter, 1),
        f"{name}.share_of_longer": shared / np.maximum(longer, 1),
        f"{name}.shared": shared / _LONG,
        f"{name}.rest_of_shorter": both * (shorter - shared) / _LONG * 2,
        f"{name}.rest_of_longer": (longer - shared) / _LONG,
    }


def _found_in(pairs: Pairs, part: str, within: str) -> dict[str, np.ndarray]:
    parts, texts = pairs.sides(part), pairs.sides(within)
    found = [pairs.measure(LCSseq.similarity, parts[0], texts[1]), pairs.measure(LCSseq.similarity, parts[1], texts[0])]
    least, most = np.sort(found / np.maximum(pairs.lengths(part), 1), axis=0)
    return {f"{part}.least_in.{within}": least, f"{part}.most_in.{within}": most}


def _has_both(pairs: Pairs, one: str, other: str) -> np.ndarray:
    """On how many of the two sides both parts are given, as 0, 0.5 or 1."""
    return np.logical_and(pairs.sides(one), pairs.sides(other)).mean(0)


def _differ_in_a_side(a: str, b: str) -> bool:
    """车站北路 and 车站南路, or 车站路."""
    return _SIDE.sub("", a) == _SIDE.sub("", b)


def _differ_in_a_numeral(a: str, b: str) -> bool:
    """正义四路 and 正义五路, or 正义路."""
    return _NUMERAL.sub("", a) == _NUMERAL.sub("", b)


def _as_flags(states: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    all_states = np.array(list(states.values()))
    found: dict[str, np.ndarray] = {}
    for state, word in _VERDICTS.items():
        found |= {f"{part}.{word}": row for part, row in zip(states, all_states == state.value, strict=True)}
    return found


def _at_the_level(pairs: Pairs, states: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What a `characters` model reads instead of the doors themselves. It depends on the run's level."""
    codes = {name: pairs.state(name) for name in ("codes", "joined_codes", "all_codes")}
    found = _as_flags({part: states[part] for part in _PARTS_BY_LEVEL} | codes)
    finer, coarser = np.sort(pairs.sides("granularity"), axis=0)
    for index, name in enumerate(GRANULARITIES[: GRANULARITIES.index("area")]):
        found[f"finer.{name}"] = (finer == index) & (finer != coarser)
        found[f"coarser.{name}"] = (coarser == index) & (finer != coarser)
        found[f"both.{name}"] = (finer == index) & (finer == coarser)
    return found | {
        "level_is_door": np.full(len(pairs), pairs.level == "door"),
        "same_identity": pairs.equal("identity"),
    }


def _of_whole_addresses(pairs: Pairs) -> dict[str, np.ndarray]:
    found = _as_flags({name: pairs.state(name) for name in _DOOR_PARTS})
    for name in ("whole_text", "county_key", "building_key", "room_key", "door_codes"):
        found |= _likeness(pairs, name)
    return found | {
        "whole_text.same_end": pairs.measure(Postfix.similarity, *pairs.sides("whole_text")) / _LONG,
        "door_codes.may_run_together": pairs.where_unequal("door_codes", may_run_together),
        "county_is_unknown": np.mean(
            np.greater(pairs.sides("county_key"), 0) & np.equal(pairs.sides("county_code"), 0), 0
        ),
        "zones_conflict": pairs.zones_conflict,
        "is_beside": np.mean(pairs.sides("is_beside"), axis=0),
    }


def _at_any_level(pairs: Pairs, states: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    states = {part: state for part, state in states.items() if part not in _PARTS_BY_LEVEL}
    found = _as_flags(states | {name: pairs.state(name) for name in _PLAIN_PARTS})
    shares_of_sides = np.mean([pairs.sides(name) for name in _FLAGS], axis=1)
    found |= dict(zip(_FLAGS, shares_of_sides, strict=True))
    for name in _ALIKE:
        found |= _likeness(pairs, name)
    for part, within in _SOUGHT:
        found |= _found_in(pairs, part, within)
    for name in ("last_name", "name_key", "road_key", "text"):
        found[f"{name}.same_start"] = pairs.measure(Prefix.similarity, *pairs.sides(name)) / _LONG
        found[f"{name}.same_end"] = pairs.measure(Postfix.similarity, *pairs.sides(name)) / _LONG
    return found | {
        "road.differs_in_a_side": pairs.where_unequal("road", _differ_in_a_side),
        "road.differs_in_a_numeral": pairs.where_unequal("road", _differ_in_a_numeral),
        "name.differs_in_a_side": pairs.where_unequal("name_as_written", _differ_in_a_side),
        "village.differs_in_a_side": pairs.where_unequal("village", _differ_in_a_side),
        "counties_are_kin": pairs.counties_are_kin,
        "same_road": pairs.same_road,
        "same_house": pairs.same_house,
        "same_door_codes": pairs.agree("door_codes"),
        "door_codes.length": pairs.lengths("door_codes").min(0) / _LONG,
        "number_and_name": _has_both(pairs, "number_key", "name_key"),
        "number_and_building": _has_both(pairs, "number_key", "building_key"),
        "name_and_door": _has_both(pairs, "name_key", "has_door"),
        "tenant_and_door": _has_both(pairs, "tenant_key", "has_door"),
        "shared_terms": pairs.shared_terms / _LONG,
        "name_spread": pairs.name_spread / len(STEPS),
    }


def _measures(pairs: Pairs, states: dict[str, np.ndarray], reads_whole: bool) -> dict[str, np.ndarray]:
    """Each from 0 to about 1."""
    return _at_any_level(pairs, states) | (_of_whole_addresses(pairs) if reads_whole else _at_the_level(pairs, states))


def evidence_names(parser: Parser) -> tuple[str, ...]:
    """All that this release tells a new model."""
    none = np.zeros(0, np.int64)
    pairs = Pairs(Traits(parse_places([""], parser, "door"), "door"), none, none)
    return tuple(_measures(pairs, part_states(pairs), reads_whole=True))


def evidence(pairs: Pairs, states: dict[str, np.ndarray], names: tuple[str, ...], reads_whole: bool) -> np.ndarray:
    """A row for each pair. Model folders list the names that they read, so a name keeps its meaning for good."""
    found = _measures(pairs, states, reads_whole)
    values = np.array([found[name] for name in names], np.float32).T
    return np.rint(np.minimum(values, 1) * FULL).astype(np.uint8, order="C")


def packed(states: dict[str, np.ndarray], parts: tuple[str, ...]) -> np.ndarray:
    """The States of these parts in one number for each pair, two bits a part."""
    return np.stack([states[part] for part in parts], axis=1).astype(np.int64) @ 4 ** np.arange(len(parts))


def unpacked(numbers: np.ndarray, parts: tuple[str, ...]) -> np.ndarray:
    return numbers[:, None] >> 2 * np.arange(len(parts)) & 3


def verdicts_by_part(shown: int) -> dict[str, str]:
    """From the packed SHOWN_PARTS: agrees, differs or missing, for each part that either address has."""
    states = unpacked(np.array([shown]), SHOWN_PARTS)[0]
    return {part: _VERDICTS[state] for part, state in zip(SHOWN_PARTS, states, strict=True) if state}


def in_words(verdicts: dict[str, str], how_common: dict[str, str]) -> str:
    """Such as "agrees: city, road (common), name (rare); missing on one side: county"."""
    phrases = []
    for verdict, heading in _HEADINGS.items():
        parts = [part for part in verdicts if verdicts[part] == verdict]
        parts = [f"{part} ({how_common[part]})" if part in how_common else part for part in parts]
        if parts:
            phrases.append(f"{heading}: {', '.join(parts)}")
    return "; ".join(phrases)


@lru_cache(maxsize=1 << 14)
def in_words_for_table(shown: int, name_spread: int) -> str:
    """With how common a shared name is in the user's own table."""
    verdicts = verdicts_by_part(shown)
    spread = f"common here, at over {STEPS[name_spread - 1]} street addresses" if name_spread >= COMMON else "rare here"
    return in_words(verdicts, {"name": spread} if verdicts.get("name") == "agrees" else {})
