"""The labelled pieces of a batch of addresses."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import starts_of_runs
from address_align.parsing.kinds import NO_KIND, Kind, among
from address_align.strings import EMPTY, SPACE, join_by_row, map_distinct, matches

Cut = list[tuple[Kind | None, str]]  # pieces of one span; None keeps its kind


@dataclass(frozen=True)
class Spans:
    """A span for each index, sorted by address and then in the order written."""

    row: np.ndarray
    kind: np.ndarray
    text: pa.Array
    start: np.ndarray  # in its address, in characters
    count: int  # of addresses, some of which may have no span

    @classmethod
    def of(cls, spans: list[tuple[int, Kind, str]], count: int) -> "Spans":
        rows, kinds, texts = zip(*spans, strict=True) if spans else ((), (), ())
        starts = np.zeros(len(rows), np.int32)
        return cls(np.array(rows, np.int32), np.array(kinds, np.int8), pa.array(texts, pa.string()), starts, count)

    def take(self, indices: np.ndarray) -> "Spans":
        return Spans(self.row[indices], self.kind[indices], self.text.take(indices), self.start[indices], self.count)

    def filter(self, kept: np.ndarray) -> "Spans":
        return self if kept.all() else self.take(kept.nonzero()[0])

    def plus(self, other: "Spans") -> "Spans":
        """With more spans of the same batch, each in its place."""
        if not len(other.row):
            return self
        row = np.concatenate([self.row, other.row])
        kind = np.concatenate([self.kind, other.kind])
        start = np.concatenate([self.start, other.start])
        both = Spans(row, kind, pa.concat_arrays([self.text, other.text]), start, self.count)
        return both.take(np.argsort(row.astype(np.int64) << 32 | start, kind="stable"))

    def relabelled(self, which: np.ndarray, kind: Kind) -> "Spans":
        if not which.any():
            return self
        return replace(self, kind=np.where(which, np.int8(kind), self.kind))

    def rewritten(self, which: np.ndarray, rewrite: Callable[[str], str]) -> "Spans":
        if not which.any():
            return self
        texts = map_distinct(rewrite, self.text.filter(which))
        return replace(self, text=pc.replace_with_mask(self.text, pa.array(which), texts))

    def split(self, candidates: np.ndarray, cut: Callable[[str], Cut | None]) -> "Spans":
        """With each candidate replaced by the pieces that `cut` makes of its text, if it makes any."""
        at = candidates.nonzero()[0]
        texts = self.text.take(at).to_pylist() if len(at) else []
        cuts = {index: found for index, text in zip(at.tolist(), texts, strict=True) if (found := cut(text))}
        if not cuts:
            return self
        counts = np.ones(len(self.row), np.int64)
        counts[list(cuts)] = list(map(len, cuts.values()))
        source = np.repeat(np.arange(len(counts)), counts)
        is_cut = np.zeros(len(self.row), bool)
        is_cut[list(cuts)] = True
        is_new = is_cut[source]
        pieces = [piece for found in cuts.values() for piece in found]
        kind = self.kind[source]
        kind[is_new] = [own if new is None else new for own, (new, _) in zip(kind[is_new], pieces, strict=True)]
        old_and_new = pa.concat_arrays([self.text, pa.array([text for _, text in pieces])])
        text = old_and_new.take(np.where(is_new, len(self.text) + is_new.cumsum() - 1, source))
        return Spans(self.row[source], kind, text, self.start[source], self.count)

    def are(self, *kinds: int) -> np.ndarray:
        return among(self._wide_kind, *kinds)

    @cached_property
    def _wide_kind(self) -> np.ndarray:
        """As an index, which NumPy would otherwise widen for each use."""
        return self.kind.astype(np.intp)

    @cached_property
    def is_first(self) -> np.ndarray:
        """In its address."""
        return starts_of_runs(self.row)

    @cached_property
    def is_last(self) -> np.ndarray:
        is_last = np.ones(len(self.row), bool)
        is_last[:-1] = self.is_first[1:]
        return is_last

    @cached_property
    def _previous_kind(self) -> np.ndarray:
        kinds = np.empty_like(self._wide_kind)
        kinds[1:] = self.kind[:-1]
        kinds[self.is_first] = NO_KIND
        return kinds

    @cached_property
    def _next_kind(self) -> np.ndarray:
        kinds = np.empty_like(self._wide_kind)
        kinds[:-1] = self.kind[1:]
        kinds[self.is_last] = NO_KIND
        return kinds

    def last_before(self, marked: np.ndarray) -> np.ndarray:
        """For each span, the index of the nearest marked span before it in its address, or -1."""
        at = marked.nonzero()[0]
        if not len(at):
            return np.full(len(marked), -1)
        marked_before = marked.cumsum() - marked
        before = at.take(marked_before - 1)
        is_own = (marked_before > 0) & (self.row.take(before) == self.row)
        return np.where(is_own, before, -1)

    def come_after(self, *kinds: int, skipping: tuple[int, ...] = ()) -> np.ndarray:
        """Where the span just before is of one of these kinds."""
        if not skipping:
            return among(self._previous_kind, *kinds)
        before = self.last_before(~self.are(*skipping))
        return self.are(*kinds).take(before) & (before >= 0)

    def come_before(self, *kinds: int) -> np.ndarray:
        return among(self._next_kind, *kinds)

    def anywhere_after(self, marked: np.ndarray) -> np.ndarray:
        return self.last_before(marked) >= 0

    def rows_with(self, marked: np.ndarray) -> np.ndarray:
        """For each address, whether it has a marked span."""
        found = np.zeros(self.count, bool)
        found[self.row[marked]] = True
        return found

    def matching(self, candidates: np.ndarray, pattern: str) -> np.ndarray:
        """The candidates in whose text `matches` finds the pattern."""
        found = candidates.copy()
        if candidates.any():
            found[candidates] = matches(self.text.filter(candidates), pattern)
        return found

    def written_as(self, candidates: np.ndarray, pattern: re.Pattern[str]) -> np.ndarray:
        """The candidates whose whole text fits the pattern."""
        found = candidates.copy()
        if candidates.any():
            found[candidates] = [bool(pattern.fullmatch(text)) for text in self.text.filter(candidates).to_pylist()]
        return found

    def joined(self, marked: np.ndarray, separator: pa.Scalar = SPACE, texts: pa.Array | None = None) -> pa.Array:
        """For each address, its marked spans in one text. `texts` stands in for the spans' own."""
        at = marked.nonzero()[0]
        if not len(at):
            return pa.repeat(EMPTY, self.count)
        chosen = (self.text if texts is None else texts).take(at)
        return join_by_row(chosen, self.row[at], self.count, separator)
