"""Train the bundled tagger. Needs a git clone, the train extra, and the data sets that the model card names.

    python jobs/train_tagger.py --data DIR --output tagger.onnx

It learns from tagged addresses, from company addresses that the first release's rules are sure of, and from generated
rows. The scorer reads the tagger's output, so train_bundled_model.py comes next, and puts both into one folder.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
from earlier_code import FIRST_RELEASE, package_at

from address_align.parsing import names, numbers
from address_align.parsing.kinds import DOORS, Kind
from address_align.parsing.normalise import fold
from address_align.parsing.numbers import with_dashes
from address_align.parsing.words import any_of
from address_align.training.tagged_rows import Row, RowMaker, with_names_swapped
from address_align.training.tagger_training import train_tagger

COMPANY_ROWS = 90_000
GENERATED_ROWS = 220_000
TAGGED_REPEATS = {"delivery": 9, "naacl": 12}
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
    if tag in ("subpoi", "person") and numbers.is_zone(numbers.counted_in_digits(text.upper())):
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


def rows_by_rules(addresses: "pd.Series[str]") -> list[Row]:
    with package_at(FIRST_RELEASE) as package:
        lines = subprocess.check_output(
            [sys.executable, Path(__file__).with_name("tag_with_rules.py")],
            input="\n".join(addresses).encode(),
            env=os.environ | {"PYTHONPATH": str(package), "PYTHONUTF8": "1"},
        )
    return [[(Kind[kind], text) for kind, text in json.loads(line)] for line in lines.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args()

    tagged = pd.read_parquet(args.data / "parts-train.parquet")
    real = []
    for source, times in TAGGED_REPEATS.items():
        real += with_names_swapped(tagged_rows(tagged[tagged.source == source]), times, seed=0)
    companies = pd.read_parquet(args.data / "companies-dev.parquet").address.drop_duplicates()
    by_rules = rows_by_rules(companies.sample(COMPANY_ROWS, random_state=0))
    estates = pd.read_parquet(args.data / "estates-train.parquet").name.sample(30_000, random_state=0)
    seen = [*real, *by_rules, *([(Kind.PLACE, fold(name))] for name in estates if name.isalpha())]
    generated = RowMaker(seed=0, seen=seen).rows(GENERATED_ROWS)
    print(f"{len(real):,} tagged rows with repeats, {len(by_rules):,} by rules, {len(generated):,} generated")
    args.output.write_bytes(train_tagger([*real, *by_rules, *generated], args.epochs))


if __name__ == "__main__":
    main()
