"""Entity ids from run to run. docs/operating.md states the rules in words.

An id belongs to addresses, not to rows. A mark is the hash of an address as it was typed, or the key of a row that
cannot be matched. Neither depends on the parser, the model or the settings.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from address_align.arrays import distinct, find, first_of_each, mix

CHANGES = ("new", "merged", "split", "retired", "revived")
NO_TEXT = 0
_NONE = -1


class Tonight(NamedTuple):
    # by mark, ascending
    mark: np.ndarray
    entity: np.ndarray
    rows: np.ndarray
    # by entity
    seed: np.ndarray  # its least place key, which becomes its id if it is new
    text: np.ndarray  # the hash of its canonical address as typed, or NO_TEXT if it cannot be matched


class Likeness(NamedTuple):
    """Entities whose canonical address is the `same` as that of a vacant id."""

    entity: np.ndarray
    text: np.ndarray
    score: np.ndarray


class Changes(NamedTuple):
    id: np.ndarray
    change: np.ndarray
    other: np.ndarray
    has_other: np.ndarray


@dataclass(frozen=True)
class Ledger:
    # by id, oldest first
    id: np.ndarray
    born: np.ndarray  # the number of the run that made it
    current: np.ndarray  # the id that stands for it: itself, unless it was merged away
    live: np.ndarray
    text: np.ndarray
    # by mark, ascending
    mark: np.ndarray
    origin: np.ndarray  # Its own id outlasts merges, so that a merge can be undone.
    present: np.ndarray  # in the last run

    @classmethod
    def empty(cls) -> "Ledger":
        numbers, flags = np.zeros(0, np.int64), np.zeros(0, bool)
        return cls(numbers, numbers, numbers, flags, numbers, numbers, numbers, flags)

    @classmethod
    def from_tables(cls, ids: pa.Table, marks: pa.Table) -> "Ledger":
        return cls(**{name: table[name].to_numpy() for table in (ids, marks) for name in table.column_names})

    def to_tables(self) -> tuple[pa.Table, pa.Table]:
        ids = pa.table({name: getattr(self, name) for name in ("id", "born", "current", "live", "text")})
        return ids, pa.table({name: getattr(self, name) for name in ("mark", "origin", "present")})

    @property
    def merged_away(self) -> np.ndarray:
        return self.current != np.arange(len(self.id))

    def vacant_texts(self, marks: np.ndarray) -> np.ndarray:
        """The canonical addresses of the ids that none of `marks` leads to. Their places may be back in other words."""
        known = find(self.mark, marks)
        vacant = ~self.merged_away & (self.text != NO_TEXT)
        vacant[self.current[self.origin[known[known >= 0]]]] = False
        return distinct(self.text[vacant])


class _Claims:
    """Tonight's marks that the ledger knows."""

    def __init__(self, ledger: Ledger, tonight: Tonight) -> None:
        self.ledger, self.seed = ledger, tonight.seed
        self.known = find(ledger.mark, tonight.mark)
        old = self.known[self.known >= 0]
        self.entity, self.rows = tonight.entity[self.known >= 0], tonight.rows[self.known >= 0]
        self.origin, self.stayed = ledger.origin[old], ledger.present[old]

    def heirs(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each id, the entity with the most of its rows, and how many. Rows that stayed beat rows that return."""
        shares, share = np.unique(ids * len(self.seed) + self.entity, return_inverse=True)
        of_id, entity = np.divmod(shares, max(len(self.seed), 1))
        rows = np.bincount(share, self.rows)
        best = first_of_each(of_id, -np.bincount(share, self.rows * self.stayed), -rows, self.seed[entity])
        heir, weight = np.full(len(self.ledger.id), _NONE), np.zeros(len(self.ledger.id))
        heir[of_id[best]], weight[of_id[best]] = entity[best], rows[best]
        return heir, weight


def _inherit(ledger: Ledger, taken: np.ndarray, heir: np.ndarray, weight: np.ndarray) -> None:
    """Each entity that has no id yet takes the oldest of those that it is heir to."""
    ids = np.flatnonzero(heir >= 0)
    ids = ids[taken[heir[ids]] == _NONE]
    ids = ids[first_of_each(heir[ids], ledger.born[ids], -weight[ids], ledger.id[ids])]
    taken[heir[ids]] = ids


def _clearly_best(groups: np.ndarray, score: np.ndarray) -> np.ndarray:
    group = np.unique(groups, return_inverse=True)[1]
    top = np.zeros(len(groups))
    np.maximum.at(top, group, score)
    best = score == top[group]
    return best & (np.bincount(group, best)[group] == 1)


def _recognise(ledger: Ledger, taken: np.ndarray, heir: np.ndarray, likeness: Likeness) -> None:
    """An entity of unknown addresses takes a vacant id if each is clearly the other's best match."""
    vacant = np.flatnonzero(~ledger.merged_away & (heir == _NONE))
    vacant = vacant[np.argsort(ledger.text[vacant], kind="stable")]
    at = find(ledger.text[vacant], likeness.text)
    free = (at >= 0) & (taken[likeness.entity] == _NONE)
    entity, ids, score = likeness.entity[free], vacant[at[free]], likeness.score[free]
    mutual = _clearly_best(entity, score) & _clearly_best(ids, score)
    taken[entity[mutual]] = ids[mutual]


def _unused(seeds: np.ndarray, ledger: Ledger) -> np.ndarray:
    """A seed that is already an id is mixed with this run's number, which no earlier id was made with."""
    run = np.full(len(seeds), ledger.born.max(initial=-1) + 1)
    return np.where(find(np.sort(ledger.id), seeds) >= 0, mix(seeds, run), seeds)


def carry_ids(ledger: Ledger, tonight: Tonight, likeness: Likeness) -> tuple[np.ndarray, Ledger, Changes]:
    """Each entity's id, the ledger after tonight, and what changed."""
    claims, count = _Claims(ledger, tonight), len(ledger.id)
    heir, weight = claims.heirs(ledger.current[claims.origin])
    own_heir, own_weight = claims.heirs(claims.origin)
    own_heir[~ledger.merged_away] = _NONE
    taken = np.full(len(tonight.seed), _NONE)
    _inherit(ledger, taken, heir, weight)
    _inherit(ledger, taken, own_heir, own_weight)
    _recognise(ledger, taken, heir, likeness)
    new = np.flatnonzero(taken == _NONE)
    taken[new] = count + np.arange(len(new))

    def grown(column: np.ndarray, values: np.ndarray | int) -> np.ndarray:
        return np.concatenate([column, np.broadcast_to(values, len(new)).astype(column.dtype)])

    current = np.arange(count + len(new))
    current[:count][heir >= 0] = taken[heir[heir >= 0]]
    current[:count] = current[ledger.current]
    current[:count][own_heir >= 0] = taken[own_heir[own_heir >= 0]]
    live, text = np.zeros(len(current), bool), grown(ledger.text, NO_TEXT)
    live[taken], text[taken] = True, tonight.text
    after = Ledger(
        grown(ledger.id, _unused(tonight.seed[new], ledger)),
        grown(ledger.born, ledger.born.max(initial=-1) + 1),
        current,
        live,
        text,
        *_marks(claims, tonight, taken, heir, current),
    )
    return after.id[taken], after, _changes(claims, after, taken, heir)


def _marks(
    claims: _Claims, tonight: Tonight, taken: np.ndarray, heir: np.ndarray, current: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ledger, known, origin = claims.ledger, claims.known >= 0, taken[tonight.entity]
    origin[known] = np.where(current[claims.origin] == origin[known], claims.origin, origin[known])
    # Nobody can tell which part of a split the absent texts belong to, so they are forgotten.
    source, split = ledger.current[claims.origin], np.zeros(len(ledger.id), bool)
    split[source[claims.entity != heir[source]]] = True
    absent = ~split[ledger.current[ledger.origin]]
    absent[claims.known[known]] = False
    marks = np.concatenate([tonight.mark, ledger.mark[absent]])
    order = np.argsort(marks, kind="stable")
    return marks[order], np.concatenate([origin, ledger.origin[absent]])[order], order < len(origin)


def _changes(claims: _Claims, after: Ledger, taken: np.ndarray, heir: np.ndarray) -> Changes:
    before, count = claims.ledger, len(claims.ledger.id)
    source = before.current[claims.origin]
    parted = claims.stayed & (claims.entity != heir[source])
    part, whole = np.unique([taken[claims.entity[parted]], source[parted]], axis=1)
    merged = np.flatnonzero(~before.merged_away & after.merged_away[:count])
    events = {
        "new": (np.setdiff1d(np.arange(count, len(after.id)), distinct(part), assume_unique=True), None),
        "merged": (merged, after.current[merged]),
        "split": (part, whole),
        "retired": (np.flatnonzero(before.live & ~after.live[:count] & ~after.merged_away[:count]), None),
        "revived": (np.flatnonzero(~before.live & after.live[:count]), None),
    }
    columns = [
        (ids, np.full(len(ids), CHANGES.index(name)), ids if other is None else other)
        for name, (ids, other) in events.items()
    ]
    ids, change, other = (np.concatenate(column) for column in zip(*columns, strict=True))
    return Changes(after.id[ids], change, after.id[other], ids != other)
