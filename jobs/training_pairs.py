"""The bundled model's training pairs, from the public sets that its model card names."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from address_align.address.rules import forbids_same
from address_align.blocking.candidates import Search, find_candidates, routed_among
from address_align.scoring.screen import pair_table, screen_texts, verdicts
from address_align.training.variations import Variations, latin_pairs, thinned

CCKS_LABELS = {"exact": "same", "partial": "related", "none": "different"}


def screened(frame: pd.DataFrame) -> pa.Table:
    pairs = screen_texts(frame.a, frame.b, "building")
    return pairs.append_column("label", [frame.label.tolist()])


def ccks(data: Path) -> pa.Table:
    frame = pd.read_parquet(data / "ccks-train.parquet")
    return screened(frame.assign(label=frame.label.map(CCKS_LABELS)))


def ccks_unlabelled(data: Path) -> pa.Table:
    """Pairs for the teacher to label: a query's candidates with each other, and real pairs with a part left out."""
    frame, rng = pd.read_parquet(data / "ccks-train.parquet"), random.Random(0)
    siblings = frame.merge(frame, on="a", suffixes=("", "_2")).query("b < b_2").sample(frac=0.6, random_state=0)
    # Close pairs are rare among the labelled ones, and they are the ones that decide merges.
    often = frame.loc[frame.index.repeat(frame.label.map({"exact": 12, "partial": 4, "none": 3}))]
    a, b = (thinned(often[side], rng) for side in "ab")
    pairs = pd.DataFrame({"a": [*siblings.b, *a], "b": [*siblings.b_2, *b], "label": ""})
    return screened(pairs.drop_duplicates())


def shenzhen(data: Path) -> pa.Table:
    frame = pd.read_parquet(data / "shenzhen-train.parquet")
    return screened(frame.assign(label=frame.label.map({1: "same|related", 0: "different"})))


def generated(data: Path, count: int) -> pa.Table:
    addresses = pd.read_parquet(data / "companies-dev.parquet").address.drop_duplicates().sample(count, random_state=0)
    rows = [*Variations(addresses, seed=0).pairs(count), *latin_pairs(count // 30, seed=0)]
    return screened(pd.DataFrame(rows, columns=["a", "b", "label"]))


def _estate_labels(a: pd.DataFrame, b: pd.DataFrame) -> np.ndarray:
    """Names and coordinates give a label only where they agree; coordinates alone are too often wrong."""
    metres = 111_000 * np.hypot((a.lon - b.lon) * np.cos(np.radians(a.lat)), a.lat - b.lat)
    nested = np.array([x in y or y in x for x, y in zip(a.name, b.name, strict=True)])
    unlike_address = np.array(
        [
            not any(x[i : i + 3] in y for i in range(len(x)) if len(x) - i > 2)
            for x, y in zip(a.address, b.address, strict=True)
        ]
    )
    bare_a, bare_b = (side.name.str.replace(r"小区$|\(.*\)|[·.]", "", regex=True) for side in (a, b))
    equal = bare_a == bare_b
    labels = {
        "same": equal & (metres < 1000),
        "different": (~nested & ~equal & (metres > 700)) | (unlike_address & (metres > 5000)),
        "same|related": nested & (metres < 300),
        "related|different": ~nested & ~equal & (a.site == b.site),
    }
    return np.select(list(labels.values()), list(labels), "")


def _city_pairs(city: pd.DataFrame) -> pa.Table:
    text = city.city + (city.address + city.name).where(city.index % 3 > 0, city.name + " " + city.address)
    found = find_candidates(routed_among(text.tolist(), "building"), Search("faiss", neighbours=10))
    rules, states = verdicts(found.traits, found.a, found.b, "building")
    rows = found.places["text_number"].to_numpy()
    labels = _estate_labels(*(city.iloc[rows[side]].reset_index(drop=True) for side in (found.a, found.b)))
    kept = (labels != "") & ~forbids_same(rules)
    pairs = pair_table(found.places, found.a[kept], found.b[kept], rules[kept], states[kept])
    return pairs.append_column("label", [pa.array(labels[kept].tolist(), pa.string())])


def estates(data: Path) -> pa.Table:
    """The pairs that blocking and the rules would send to the model."""
    cities: Iterator[tuple[str, pd.DataFrame]] = iter(pd.read_parquet(data / "estates-train.parquet").groupby("city"))
    return pa.concat_tables(_city_pairs(city) for _, city in cities)
