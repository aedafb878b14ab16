"""The project's own labels. They are model-labelled, and are kept by the hashes of their texts, without the texts.

labels/spans.tsv has a hash and the spans of that text, each as a letter and a length: `D3 R3 N2`. The lengths count the
folded text without spaces. labels/pairs.tsv has two hashes and the finest level that the two texts share.
"""

from functools import cache
from hashlib import blake2b
from pathlib import Path

import pandas as pd

from address_align.parsing.kinds import Kind
from address_align.parsing.normalise import fold
from address_align.training.tagged_rows import Row

LABELS = Path(__file__).parent / "labels"
KINDS = {
    "D": Kind.DIVISION, "T": Kind.TOWNSHIP, "A": Kind.AREA, "V": Kind.VILLAGE, "R": Kind.ROAD, "N": Kind.NUMBER,
    "P": Kind.PLACE, "H": Kind.PHASE, "B": Kind.BUILDING, "U": Kind.UNIT, "F": Kind.FLOOR, "M": Kind.ROOM,
    "S": Kind.TENANT, "G": Kind.BEARING, "O": Kind.NOTE, "X": Kind.REMARK,
}  # fmt: skip


def text_hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=6).hexdigest()


def listings(estates: pd.DataFrame) -> "pd.Series[str]":
    """Each estate as one text. A third have their name first."""
    name_last = estates.address + estates.name
    return estates.city + name_last.where(estates.index % 3 > 0, estates.name + " " + estates.address)


@cache
def _texts_by_hash(data: Path) -> dict[str, str]:
    companies, tables, estates, ccks = (
        pd.read_parquet(data / f"{name}.parquet")
        for name in ("companies-dev", "tables-dev", "estates-train", "ccks-train")
    )
    texts = pd.concat([companies.address, tables.address, listings(estates), ccks.a, ccks.b]).dropna().unique()
    return {text_hash(text): text for text in texts}


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(LABELS / f"{name}.tsv", sep="\t", dtype=str)


def own_rows(data: Path) -> list[Row]:
    texts, rows = _texts_by_hash(data), []
    for hashed, spans in _read("spans").itertuples(index=False):
        rest = fold(texts[hashed]).replace(" ", "")
        row: Row = []
        for span in spans.split():
            size = int(span[1:])
            row.append((KINDS[span[0]], rest[:size]))
            rest = rest[size:]
        rows.append(row)
    return rows


def own_pairs(data: Path) -> pd.DataFrame:
    """Columns a, b and finest."""
    texts, pairs = _texts_by_hash(data), _read("pairs")
    return pairs.assign(a=[texts[hashed] for hashed in pairs.a], b=[texts[hashed] for hashed in pairs.b])
