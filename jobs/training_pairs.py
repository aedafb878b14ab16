"""The bundled model's training pairs, from the public sets that its model card names."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from address_align.arrays import as_column
from address_align.matching.decision import needs_model
from address_align.matching.evidence import evidence_names
from address_align.matching.pairs import Pairs, Traits
from address_align.matching.rules import Rule
from address_align.matching.screen import Screen
from address_align.matching.term_counts import SPREAD, count_spread
from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.parsing.schema import MatchLevel
from address_align.stages.blocking.candidates import Search
from address_align.stages.blocking.pairs import screened_pairs
from address_align.stages.in_memory import routed_among
from address_align.stages.parse import parse_batch
from address_align.stages.score import distinct_pairs
from address_align.training.latin_pairs import latin_pairs
from address_align.training.variations import Variations
from address_align.training.written import thinned

CCKS_LABELS = {"exact": "same", "partial": "related", "none": "different"}
LEVELS: tuple[MatchLevel, ...] = ("door", "building")
GENERATED_PAIRS = 80_000  # at each level
COMPANY_STRETCH = 20_000  # The file is sorted, so neighbouring rows lie in one city.


def _estate_labels(a: pd.DataFrame, b: pd.DataFrame) -> np.ndarray:
    """Names and coordinates give a label only where they agree; coordinates alone are too often wrong."""
    metres = 111_000 * np.hypot((a.lon - b.lon) * np.cos(np.radians(a.lat)), a.lat - b.lat)
    nested = np.array([x in y or y in x for x, y in zip(a.name, b.name, strict=True)], bool)
    alike_address = np.array(
        [any(x[i : i + 3] in y for i in range(len(x) - 2)) for x, y in zip(a.address, b.address, strict=True)], bool
    )
    bare_a, bare_b = (side.name.str.replace(r"小区$|\(.*\)|[·.]", "", regex=True) for side in (a, b))
    equal = bare_a == bare_b
    labels = {
        "same": equal & (metres < 1000),
        "different": (~nested & ~equal & (metres > 700)) | (~alike_address & (metres > 5000)),
        "same|related": nested & (metres < 300),
        "related|different": ~nested & ~equal & (a.site == b.site),
    }
    return np.select(list(labels.values()), list(labels), "")


@dataclass(frozen=True)
class Sources:
    """Each public method gives screened pairs that the model would be asked about, with a `label`."""

    data: Path
    parser: Parser

    def _read(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.data / f"{name}.parquet")

    def _screen(self, level: MatchLevel) -> Screen:
        return Screen(level, evidence_names(self.parser))

    def _screened(self, frame: pd.DataFrame, level: MatchLevel, as_table: bool = False) -> pa.Table:
        """With `as_table`, terms are counted among all the pairs' addresses."""
        index, texts = pd.factorize(pd.concat([frame.a, frame.b]))
        batches = (list(texts[start : start + BATCH_TEXTS]) for start in range(0, len(texts), BATCH_TEXTS))
        places = pa.concat_tables(parse_batch(np.arange(len(batch)), batch, self.parser, level) for batch in batches)
        if as_table:
            places = places.append_column(SPREAD, as_column(count_spread(places)))
        pairs, screen = Pairs(Traits(places, level), *np.split(index, 2)), self._screen(level)
        screened = screen.table(pairs, screen.rules(pairs)).append_column("label", [frame.label.tolist()])
        return screened.filter(needs_model(screened))

    def _candidates(self, addresses: list[str], level: MatchLevel) -> pa.Table:
        """The pairs that blocking and the rules leave to the model."""
        routed = routed_among(addresses, self.parser, level)
        pairs = distinct_pairs(screened_pairs(routed, Search("faiss", neighbours=10), self._screen(level)))
        return pairs.filter(pairs["rule"].to_numpy() == Rule.MODEL)

    def _ccks(self, name: str) -> pd.DataFrame:
        frame = self._read(name)
        return frame.assign(label=frame.label.map(CCKS_LABELS))

    def ccks(self) -> pa.Table:
        return self._screened(self._ccks("ccks-train"), "building")

    def ccks_more(self) -> pa.Table:
        return self._screened(self._ccks("ccks_more-train"), "building")

    def ccks_unlabelled(self) -> pa.Table:
        """Pairs for the trees to label: a query's candidates with each other, and real pairs with a part left out."""
        frame, rng = self._ccks("ccks-train"), random.Random(0)
        siblings = frame.merge(frame, on="a", suffixes=("", "_2")).query("b < b_2").sample(frac=0.7, random_state=0)
        # Close pairs are rare among the labelled ones, and they are the ones that decide merges.
        often = frame.loc[frame.index.repeat(frame.label.map({"same": 12, "related": 4, "different": 2}))]
        a, b = (thinned(often[side].tolist(), self.parser, rng) for side in "ab")
        pairs = pd.DataFrame({"a": [*siblings.b, *a], "b": [*siblings.b_2, *b], "label": ""})
        return self._screened(pairs.drop_duplicates(), "building")

    def shenzhen(self) -> pa.Table:
        frame = self._read("shenzhen-train")
        return self._screened(frame.assign(label=frame.label.map({1: "same|related", 0: "different"})), "building")

    def doors(self) -> pa.Table:
        frame, tables = self._read("doors-train"), []
        for level in LEVELS:
            known = frame[frame[level].isin(["same", "apart"])]
            apart = np.where(known.building == "same", "related", "related|different")
            tables.append(
                self._screened(known.assign(label=np.where(known[level] == "same", "same", apart)), level, True)
            )
        return pa.concat_tables(tables)

    def doors_unlabelled(self) -> pa.Table:
        """Pairs for the trees to label: the labelled ones with parts left out."""
        frame, rng = self._read("doors-train"), random.Random(0)
        often = frame.loc[frame.index.repeat(np.where(frame.building == "apart", 5, 8))]
        a, b = (thinned(often[side].tolist(), self.parser, rng) for side in "ab")
        pairs = pd.DataFrame({"a": [*a, *often.a], "b": [*often.b, *b], "label": ""}).drop_duplicates()
        halves = zip(LEVELS, (pairs[::2], pairs[1::2]), strict=True)
        screened = pa.concat_tables(self._screened(half, level) for level, half in halves)
        return screened.filter(screened["rule"].to_numpy() == Rule.MODEL)

    def companies(self) -> pa.Table:
        """Pairs for the trees to label: those that a run on some whole cities would send to the model."""
        addresses = self._read("companies-dev").address.drop_duplicates()
        tables = []
        for number, level in enumerate(LEVELS):
            starts = range(number * COMPANY_STRETCH, len(addresses), 6 * COMPANY_STRETCH)
            for start in starts:
                pairs = self._candidates(addresses.iloc[start : start + COMPANY_STRETCH].tolist(), level)
                tables.append(pairs.append_column("label", pa.repeat("", len(pairs))))
        return pa.concat_tables(tables)

    def generated(self) -> pa.Table:
        companies, tables = self._read("companies-dev").address.drop_duplicates(), []
        for seed, level in enumerate(LEVELS):
            addresses = companies.sample(GENERATED_PAIRS // 2, random_state=seed).tolist()
            rows = list(Variations(addresses, self.parser, seed).pairs(GENERATED_PAIRS))
            rows += latin_pairs(GENERATED_PAIRS // 30, seed)
            tables.append(self._screened(pd.DataFrame(rows, columns=["a", "b", "label"]), level))
        return pa.concat_tables(tables)

    def _estates_of(self, city: pd.DataFrame, level: MatchLevel) -> pa.Table:
        text = city.city + (city.address + city.name).where(city.index % 3 > 0, city.name + " " + city.address)
        pairs = self._candidates(text.tolist(), level)
        sides = (city.iloc[pairs[name].to_numpy()].reset_index(drop=True) for name in ("text_hash_a", "text_hash_b"))
        labels = _estate_labels(*sides)
        labelled = pairs.append_column("label", pa.array(labels, pa.string()))
        return labelled.filter(labels != "")

    def estates(self) -> pa.Table:
        """A third of the cities are read as doors."""
        cities = (city for _, city in self._read("estates-train").groupby("city"))
        return pa.concat_tables(
            self._estates_of(city, "building" if n % 3 else "door") for n, city in enumerate(cities)
        )
