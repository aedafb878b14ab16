"""How right a result is, from a person's rulings on random samples of its pairs."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.location import Location
from address_align.report.doubts import IS_RULING, can_be_ruled, ruling_keys
from address_align.report.tables import Least, batches, dataset
from address_align.stages.relational import distinct_rows, with_columns

SAMPLE_PAIRS = 200
_IS_MERGED = pc.field("entity_id_a") == pc.field("entity_id_b")
SAMPLES = {"merges": _IS_MERGED & (pc.field("relation") == "same"), "near_misses": ~_IS_MERGED}
_Z = 1.96  # for 95%


def draw(folder: Location, sample: str, count: int = SAMPLE_PAIRS) -> pa.Table:
    """Rows of `pairs`, in a random order that is the same each time. `sample_of` is how many there were to draw from.

    Pairs that a person has ruled on are left out, and so are those that nobody could rule on.
    """
    rulings = pa.concat_tables([_no_pairs(folder), *batches(folder, "pairs", only=IS_RULING)])
    ruled = ruling_keys(rulings)
    drawn = Least(count, lambda pairs: pairs["key"].to_numpy())
    drawn.add(with_columns(rulings[:0], key=ruled[:0]))
    keys = [ruled[:0]]
    for some in batches(folder, "pairs", only=SAMPLES[sample]):
        some = with_columns(some, key=ruling_keys(some)).filter(can_be_ruled(some))
        some = distinct_rows(some.filter(~np.isin(some["key"], ruled)), ["key"])
        keys.append(some["key"].to_numpy())
        drawn.add(some.filter(~np.isin(some["key"], drawn.table["key"])))
    pairs = drawn.table.drop_columns(["key", "relation"])  # That name is for the person's own ruling.
    return with_columns(pairs, sample=sample, sample_of=len(np.unique(np.concatenate(keys))))


def _no_pairs(folder: Location) -> pa.Table:
    return dataset(folder, "pairs").schema.empty_table()


class Estimate(NamedTuple):
    ruled: int
    same: int
    population: int

    @property
    def share(self) -> float:
        return self.same / self.ruled

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%. It narrows as the rulings come to cover all pairs. The page has the same formula."""
        if self.ruled >= self.population:
            return self.share, self.share
        worth = self.ruled * (self.population - 1) / (self.population - self.ruled)
        pull = _Z**2 / worth
        centre = (self.share + pull / 2) / (1 + pull)
        half = math.sqrt(pull * self.share * (1 - self.share) + pull**2 / 4) / (1 + pull)
        return max(centre - half, 0), min(centre + half, 1)

    @classmethod
    def of(cls, labels: Iterable[str], population: int) -> "Estimate":
        are_same = [label == "same" for label in labels]
        return cls(len(are_same), sum(are_same), population)

    def in_words(self, sample: str) -> str:
        low, high = self.interval
        basis = f"from {self.ruled:,} of {self.population:,} pairs"
        if sample == "merges":
            return f"{self.share:.1%} are right (95% interval: {low:.1%} to {high:.1%}), {basis}"
        about, least, most = (round(share * self.population) for share in (self.share, low, high))
        return f"about {about:,} were missed (95% interval: {least:,} to {most:,}), {basis}"
