"""The bundled scorer's training pairs, from the sets that its model card names."""

import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from routing import routed_among

from address_align.matching.evidence import evidence_names
from address_align.matching.levels import as_finest
from address_align.matching.rules import Rule
from address_align.matching.screen import Screen
from address_align.parsing.parser import Parser
from address_align.parsing.schema import OK, MatchLevel
from address_align.stages.blocking.candidates import Search
from address_align.stages.blocking.pairs import screened_pairs
from address_align.stages.score import distinct_pairs
from address_align.training.latin_pairs import latin_pairs
from address_align.training.variations import varied_pairs, with_boilerplate
from bundled.own_labels import listings, own_pairs

# CCKS mostly ignores rooms. Its `partial` has tenants of one building, and places that only share a road.
CCKS_LABELS = {"exact": "door|building", "partial": "site|around", "none": "none"}
SHENZHEN_LABELS = {1: "door|building|site|around", 0: "none"}
GENERATED_PAIRS = 150_000
COLUMNS = ["a", "b", "finest"]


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
    """Each public method gives pairs with the COLUMNS. `finest` names the levels that the pair's label allows."""

    data: Path
    parser: Parser

    def _read(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.data / f"{name}.parquet")

    @cached_property
    def addresses(self) -> list[str]:
        """The real tables, in which characters and terms are counted."""
        texts = [
            self._read("companies-dev").address,
            self._read("tables-dev").address,
            listings(self._read("estates-train")),
        ]
        return pd.concat(texts).dropna().unique().tolist()

    def _candidates(self, addresses: list[str], level: MatchLevel) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the pairs that blocking and the rules leave to the model."""
        routed = routed_among(addresses, self.parser, level)
        screen = Screen(level, evidence_names(self.parser))
        pairs = distinct_pairs(screened_pairs(routed, Search("faiss", neighbours=10), screen))
        pairs = pairs.filter(pairs["rule"].to_numpy() == Rule.MODEL)
        return pairs["text_hash_a"].to_numpy(), pairs["text_hash_b"].to_numpy()

    def _by_finest_level(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A `vague` pair has a side that names no site. If neither does, they may well be one village or road."""
        is_vague = [self.parser(frame[side]).table["status"].to_numpy() != OK for side in "ab"]
        vague = np.where(is_vague[0] & is_vague[1], "door|building|site|around", "around")
        finest = frame.finest.where(frame.finest != "vague", vague)
        return frame.assign(finest=finest).query("finest != 'unsure'")[COLUMNS]

    def mixed(self) -> pd.DataFrame:
        return self._by_finest_level(self._read("mixed-train"))

    def own(self) -> pd.DataFrame:
        return self._by_finest_level(own_pairs(self.data))

    def unsure(self) -> pd.DataFrame:
        """A careful reader cannot tell. A wrong merge costs more than a missed one, so they lean apart."""
        frame = pd.concat([self._read("mixed-train"), own_pairs(self.data)]).query("finest == 'unsure'")
        return frame.assign(finest="site|around|none")[COLUMNS]

    def doors(self) -> pd.DataFrame:
        frame = self._read("doors-train")
        labels = {
            "door": frame.door == "same",
            "building": (frame.door == "apart") & (frame.building == "same"),
            "site|around|none": frame.building == "apart",
        }
        return frame.assign(finest=np.select(list(labels.values()), list(labels), "")).query("finest != ''")[COLUMNS]

    def boilerplate(self) -> pd.DataFrame:
        """Labelled pairs, with words of some system on both sides."""
        frame, rng = pd.concat([self.mixed(), self.doors()]), random.Random(0)
        names = self._read("estates-train").name.dropna().str[:4].tolist()
        rows = [
            (*with_boilerplate(a, b, rng.choice(names), rng), finest) for a, b, finest in frame.itertuples(index=False)
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    def ccks(self) -> pd.DataFrame:
        frame = pd.concat([self._read("ccks-train"), self._read("ccks_more-train")])
        return frame.assign(finest=frame.label.map(CCKS_LABELS))[COLUMNS]

    def shenzhen(self) -> pd.DataFrame:
        frame = self._read("shenzhen-train")
        return frame.assign(finest=frame.label.map(SHENZHEN_LABELS))[COLUMNS]

    def generated(self) -> pd.DataFrame:
        addresses = random.Random(0).sample(self.addresses, GENERATED_PAIRS // 2)
        rows = [
            *varied_pairs(addresses, self.parser, GENERATED_PAIRS, seed=0),
            *latin_pairs(GENERATED_PAIRS // 30, seed=0),
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    def _estates_of(self, city: pd.DataFrame) -> pd.DataFrame:
        a, b = (city.iloc[rows].reset_index(drop=True) for rows in self._candidates(city.text.tolist(), "building"))
        pairs = pd.DataFrame({"a": a.text, "b": b.text, "label": _estate_labels(a, b)}).query("label != ''")
        return pairs.assign(finest=[as_finest(label, "building") for label in pairs.label])[COLUMNS]

    def estates(self) -> pd.DataFrame:
        frame = self._read("estates-train")
        cities = frame.assign(text=listings(frame)).dropna(subset="text").groupby("city")
        return pd.concat(self._estates_of(city) for _, city in cities)
