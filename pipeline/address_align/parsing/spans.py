"""The labelled pieces of a batch of addresses."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.kinds import NO_KIND, Kind, among
from address_align.strings import SPACE, join_by_row

Cut = list[tuple[Kind | None, str]]  # pieces of one span; None keeps its kind


@dataclass(frozen=True)
class Spans:
    """A span for each index, sorted by address and then in the order written."""

    row: np.ndarray
    kind: np.ndarray
    text: pa.Array
    count: int  # of addresses, some of which may have no span

    @classmethod
    def of(cls, spans: list[tuple[int, Kind, str]], count: int) -> "Spans":
        rows, kinds, texts = zip(*spans, strict=True) if spans else ((), (), ())
        return cls(np.array(rows, np.int32), np.array(kinds, np.int8), pa.array(texts, pa.string()), count)

    def take(self, indices: np.ndarray) -> "Spans":
        return Spans(self.row[indices], self.kind[indices], self.text.take(indices), self.count)

    def filter(self, kept: np.ndarray) -> "Spans":
        return self.take(np.flatnonzero(kept))

    def plus(self, other: "Spans") -> "Spans":
        """With the spans of other addresses of the same batch."""
        if not len(other.row):
            return self
        row = np.concatenate([self.row, other.row])
        kind = np.concatenate([self.kind, other.kind])
        both = Spans(row, kind, pa.concat_arrays([self.text, other.text]), self.count)
        return both.take(np.argsort(row, kind="stable"))

    def relabelled(self, which: np.ndarray, kind: Kind) -> "Spans":
        return replace(self, kind=np.where(which, np.int8(kind), self.kind))

    def split(self, candidates: np.ndarray, cut: Callable[[str], Cut | None]) -> "Spans":
        """With each candidate replaced by the pieces that `cut` makes of its text, if it makes any."""
        at = np.flatnonzero(candidates)
        cuts = {
            index: found for index, text in zip(at, self.text.take(at).to_pylist(), strict=True) if (found := cut(text))
        }
        if not cuts:
            return self
        counts = np.ones(len(self.row), np.int64)
        counts[list(cuts)] = list(map(len, cuts.values()))
        source = np.repeat(np.arange(len(counts)), counts)
        is_new = np.isin(source, list(cuts))
        pieces = [piece for found in cuts.values() for piece in found]
        kind = self.kind[source]
        kind[is_new] = [own if new is None else new for own, (new, _) in zip(kind[is_new], pieces, strict=True)]
        text = pc.replace_with_mask(self.text.take(source), is_new, pa.array([text for _, text in pieces]))
        return Spans(self.row[source], kind, text, self.count)

    def are(self, *kinds: int) -> np.ndarray:
        return among(self.kind, *kinds)

    def last_before(self, marked: np.ndarray) -> np.ndarray:
        """For each span, the index of the nearest marked span before it in its address, or -1."""
        latest = np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))
        before = np.append(-1, latest)[:-1]
        return np.where(self.row[before] == self.row, before, -1)

    def come_after(self, *kinds: int, skipping: tuple[int, ...] = ()) -> np.ndarray:
        """Where the span just before is of one of these kinds."""
        before = self.last_before(~self.are(*skipping))
        return among(np.where(before >= 0, self.kind[before], NO_KIND), *kinds)

    def come_before(self, *kinds: int) -> np.ndarray:
        return np.roll(self.are(*kinds), -1) & (np.diff(self.row, append=-1) == 0)

    def anywhere_after(self, marked: np.ndarray) -> np.ndarray:
        return self.last_before(marked) >= 0

    def rows_with(self, marked: np.ndarray) -> np.ndarray:
        """For each address, whether it has a marked span."""
        return np.bincount(self.row[marked], minlength=self.count) > 0

    def joined(self, marked: np.ndarray, separator: pa.Scalar = SPACE, texts: pa.Array | None = None) -> pa.Array:
        """For each address, its marked spans in one text. `texts` stands in for the spans' own."""
        indices = np.flatnonzero(marked)
        chosen = (self.text if texts is None else texts).take(indices)
        return join_by_row(chosen, self.row[indices], self.count, separator)
