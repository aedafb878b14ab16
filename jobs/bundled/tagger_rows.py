"""The rows that the bundled tagger learns from: public tagged sets, the project's own labels, and generated rows."""

import random
import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from address_align.parsing import names, numbers
from address_align.parsing.kinds import DOORS, Kind
from address_align.parsing.normalise import fold
from address_align.parsing.numbers import with_dashes
from address_align.parsing.words import any_of
from address_align.training.tagged_rows import Row, RowMaker
from bundled.own_labels import own_rows
from bundled.standard_rows import in_standard_form

GENERATED_ROWS = 200_000
TAGGED_REPEATS = {"delivery": 10, "naacl": 10}
OWN_REPEATS = 14
STANDARD_REPEATS = 8
KINDS = {
    "country": Kind.REMARK, "prov": Kind.DIVISION, "city": Kind.DIVISION, "district": Kind.DIVISION,
    "town": Kind.TOWNSHIP, "devzone": Kind.AREA, "community": Kind.VILLAGE, "village": Kind.VILLAGE,
    "group": Kind.PHASE, "road": Kind.ROAD, "subroad": Kind.ROAD, "roadno": Kind.NUMBER, "subroadno": Kind.NUMBER,
    "poi": Kind.PLACE, "subpoi": Kind.PLACE, "traffic_facility": Kind.PLACE, "houseno": Kind.BUILDING,
    "cellno": Kind.UNIT, "floorno": Kind.FLOOR, "roomno": Kind.ROOM, "person": Kind.TENANT, "assist": Kind.BEARING,
    "direction": Kind.BEARING, "intersection": Kind.BEARING, "distance": Kind.BEARING, "redundant": Kind.REMARK,
    "otherinfo": Kind.REMARK,
}  # fmt: skip
NOTE_CUE = re.compile(any_of("note_cues"))
DIVISION = re.compile(".+?(?:[省市区县]|$)")
NAMES = (Kind.ROAD, Kind.PLACE, Kind.VILLAGE, Kind.TENANT, Kind.AREA)


def with_names_swapped(rows: list[Row], times: int, seed: int) -> list[Row]:
    """Each row several times, with some names replaced by others of their kind, so that no row is learnt by heart."""
    rng = random.Random(seed)
    texts = defaultdict(list)
    for row in rows:
        for kind, text in row:
            texts[kind].append(text)

    def swapped(row: Row) -> Row:
        return [(kind, rng.choice(texts[kind]) if kind in NAMES and rng.random() < 0.5 else text) for kind, text in row]

    return [*rows, *(swapped(row) for _ in range(times - 1) for row in rows)]


def converted(tag: str, text: str, earlier: set[Kind]) -> Row:
    """A span of the public sets as ours. They call a repeated division redundant, and have no kind for notes."""
    kind = KINDS[tag]
    if kind in (Kind.REMARK, Kind.BEARING) and names.is_filler(text):
        return [(Kind.REMARK, text)]
    if kind in (Kind.REMARK, Kind.BEARING) and NOTE_CUE.search(text):
        return [(Kind.NOTE, text)]
    if kind == Kind.REMARK and text.isalpha():
        country = [(Kind.REMARK, "中国")] if text.startswith("中国") else []
        pieces = DIVISION.findall(text.removeprefix("中国"))
        return country + [(Kind.REMARK if names.is_filler(piece) else Kind.DIVISION, piece) for piece in pieces]
    if tag in ("subpoi", "person") and numbers.as_zone(text.upper()):
        return [(Kind.PHASE, text)]
    if tag == "subpoi" and (names.is_tenant(text) or earlier.intersection(DOORS)):
        return [(Kind.TENANT, text)]
    return [(Kind.AREA if kind == Kind.PLACE and names.is_area(text) else kind, text)]


def tagged_rows(frame: pd.DataFrame) -> list[Row]:
    rows = []
    for spans in frame.spans:
        row: Row = []
        for span in spans:
            if text := with_dashes(fold(span["text"])):
                row += converted(span["kind"], text, {kind for kind, _ in row})
        # A note or a whole address inside a name is a slip of the labels.
        if not any(kind != Kind.NOTE and "电联" in text for kind, text in row):
            rows.append(row)
    return rows


def tagger_rows(data: Path) -> list[Row]:
    tagged = pd.read_parquet(data / "parts-train.parquet")
    own = own_rows(data)
    real = with_names_swapped(own, OWN_REPEATS, seed=0)
    real += with_names_swapped(in_standard_form(own), STANDARD_REPEATS, seed=0)
    for source, times in TAGGED_REPEATS.items():
        real += with_names_swapped(tagged_rows(tagged[tagged.source == source]), times, seed=0)
    estates = pd.read_parquet(data / "estates-train.parquet").name.sample(30_000, random_state=0)
    seen = [*real, *([(Kind.PLACE, fold(name))] for name in estates if name.isalpha())]
    return [*real, *RowMaker(seed=0, seen=seen).rows(GENERATED_ROWS)]
