"""From `same` pairs of an address and a reference address to one link for each address, as integers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from address_align.arrays import find, first_of_each, mix, rank_in_run, starts_of_runs
from address_align.clustering.merging import MOST_RIVALS, RIVAL_MARGIN, Nodes
from address_align.parsing.schema import OK, VAGUE
from address_align.scoring.decision import RELATED, SAME
from address_align.settings import Settings


class Matches(NamedTuple):
    """Pairs of text numbers."""

    text: np.ndarray
    reference: np.ndarray
    score: np.ndarray

    def only(self, rows: np.ndarray) -> "Matches":
        return Matches(*(column[rows] for column in self))


def best_and_rivals(matches: Matches, similarity: np.ndarray) -> tuple[Matches, np.ndarray]:
    """Each text's best match. And rows of (text, its best, another that fits about as well)."""
    ranked = matches.only(np.lexsort((matches.reference, -similarity, -matches.score, matches.text)))
    rank = rank_in_run(starts_of_runs(ranked.text))
    best = np.arange(len(rank)) - rank
    close = (rank > 0) & (rank <= MOST_RIVALS) & (ranked.score >= ranked.score[best] - RIVAL_MARGIN)
    return ranked.only(rank == 0), np.stack([ranked.text, ranked.reference[best], ranked.reference], axis=1)[close]


def is_ambiguous(trios: Nodes) -> np.ndarray:
    """For places in threes: whether the first leaves open something in which the other two conflict."""
    text, best, rival = np.arange(len(trios.given)).reshape(-1, 3).T
    leaves_open = (np.minimum(trios.given[best], trios.given[rival]) > trios.given[text]).any(1)
    return leaves_open & trios.conflict(best, rival)


class Steps(NamedTuple):
    """The place `wider` lies `depth` steps above `text`. At depth 0 it is the text itself."""

    text: np.ndarray
    wider: np.ndarray
    depth: np.ndarray
    drops_site: np.ndarray


class Links(NamedTuple):
    text: np.ndarray  # ascending
    row: np.ndarray
    score: np.ndarray
    relation: np.ndarray


@dataclass(frozen=True)
class Register:
    """The reference's rows that name a place."""

    facts: dict[str, np.ndarray]  # by text
    # a text for each place, in the order of their keys, and its first row
    places: np.ndarray
    place_rows: np.ndarray
    # each place with each of its doors, hashed and ascending, and its first row
    doors: np.ndarray
    door_rows: np.ndarray

    @classmethod
    def of(cls, texts: pa.Table, row_text: np.ndarray) -> "Register":
        facts = {name: texts[name].to_numpy() for name in texts.column_names}
        rows = np.flatnonzero((facts["status"][row_text] <= VAGUE) & (facts["detail"][row_text] != 0))
        key, detail, door = (facts[name][row_text[rows]] for name in ("key", "detail", "door_code"))
        doors = mix(key, door)
        of_place, of_door = first_of_each(key, -detail), first_of_each(doors, -detail)
        return cls(facts, row_text[rows[of_place]], rows[of_place], doors[of_door], rows[of_door])

    def equal(self, texts: np.ndarray) -> Matches:
        at = find(self.facts["key"][self.places], self.facts["key"][texts])
        return Matches(texts[at >= 0], self.places[at[at >= 0]], np.ones((at >= 0).sum()))


def choose(register: Register, steps: Steps, found: list[Matches], settings: Settings) -> Links:
    """For each text, the match of its finest place that has one."""
    facts, matches = register.facts, Matches(*map(np.concatenate, zip(*found, strict=True)))
    matches = matches.only(np.argsort(matches.text))
    at = find(matches.text, steps.wider)
    step, match = Steps(*(column[at >= 0] for column in steps)), matches.only(at[at >= 0])
    # 人民路5号 contains 人民路5号甲大厦, but 人民路5号乙大厦 does not.
    sibling = step.drops_site & (facts["sites"][match.reference] > facts["sites"][step.wider])
    # Two households of one village are not one door, though the village contains both.
    vague = (facts["status"][step.wider] != OK) & (not settings.merge_equal_vague)
    fits = np.flatnonzero(~sibling & ~(vague & (settings.accept == "same")))
    best = fits[first_of_each(step.text[fits], step.depth[fits])]
    text, key = step.text[best], facts["key"][match.reference[best]]
    row = register.place_rows[find(facts["key"][register.places], key)]
    # Where the level puts several rows in that place, the one with the text's own door, or a part of it, is better.
    link = find(text, steps.text)
    door = np.full(len(link), -1)
    door[link >= 0] = find(register.doors, mix(key[link[link >= 0]], facts["door_code"][steps.wider[link >= 0]]))
    known = np.flatnonzero(door >= 0)
    known = known[first_of_each(link[known], steps.depth[known])]
    row[link[known]] = register.door_rows[door[known]]
    same = (facts["key"][step.wider[best]] == facts["key"][text]) & ~vague[best]
    return Links(text, row, match.score[best], np.where(same, SAME, RELATED))
