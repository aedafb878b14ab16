"""Reading a user's labelled pairs."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from address_align.errors import InputError
from address_align.inputs.columns import ColumnCheck, as_text, plain_name
from address_align.inputs.source import Source
from address_align.parsing.schema import LEVELS, MatchLevel
from address_align.settings import Settings

MOST_RULINGS = 1_000_000
NO_RULINGS = pa.schema(
    [(name, pa.string()) for name in ("a", "b", "relation", "name_a", "name_b", "level")]
).empty_table()
NOT_SAME = "related|different"
_SPELLINGS = {
    "same": "same exact exact_match match duplicate 1 1.0 true yes 是 相同 完全匹配",
    "related": "related partial partial_match 部分匹配",
    "different": "different none not_match 不同 不匹配",
    NOT_SAME: "0 0.0 false no 否",
}
_LABELS = {spelling: label for label, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def label_of(value: object) -> str | None:
    return None if value is None else _LABELS.get(str(value).strip().lower().replace(" ", "_"))


def _read_pairs(source: Source, settings: Settings) -> pa.Table:
    check = ColumnCheck(source.schema, source.rows)
    usual = [*check.named({"label"}), *check.named({"relation"}), "label"]
    names = [check.text(settings.a_column, "--a-column"), check.text(settings.b_column, "--b-column")]
    column = check.present(settings.label_column or usual[0], "--label-column")
    check.finish()
    source.require(*names)
    table = source.read([*names, column])
    values = table[column].to_pylist()
    labels = list(map(label_of, values))
    if None in labels:
        row = labels.index(None)
        raise InputError(
            f"Column {column!r} has {values[row]!r} in row {row + 1}, one of {labels.count(None):,} that are no label. "
            "Use same, related and different, or 1 and 0."
        )
    sides = [as_text(table[name]).fill_null("") for name in names]
    return pa.table([*sides, pa.array(labels, pa.string())], ["a", "b", "label"])


def read_labelled_pairs(source: Source, settings: Settings) -> pd.DataFrame:
    """Columns a, b and label. There are `same` pairs and others."""
    pairs = _read_pairs(source, settings).to_pandas()
    same = (pairs.label == "same").sum()
    if same in (0, len(pairs)):
        raise InputError(f"{same:,} of the {len(pairs):,} pairs are labelled same. Label some of each kind.")
    return pairs


def read_rulings(source: Source, with_names: bool, level: MatchLevel) -> pa.Table:
    """Overrides, with the columns of NO_RULINGS. A run without names reads none. `level` is the default one."""
    if source.rows > MOST_RULINGS:
        raise InputError(f"The overrides have {source.rows:,} rows, and the limit is {MOST_RULINGS:,}. Train on them.")
    names = set(map(plain_name, source.schema.names))
    if not {"a", "b"} <= names or not {"relation", "label"} & names:
        raise InputError(f"The overrides need columns a, b and relation, and have {', '.join(source.schema.names)}.")
    pairs = _read_pairs(source, Settings())
    pairs = pairs.set_column(2, "relation", pc.replace_substring(pairs["label"], NOT_SAME, "different"))
    for name in ("name_a", "name_b", "level"):
        found = ColumnCheck(source.schema, source.rows).named({name}) if with_names or name == "level" else []
        column = as_text(source.read(found[:1])[0]).fill_null("") if found else [pa.repeat("", len(pairs))]
        pairs = pairs.append_column(name, column)
    levels = [plain_name(own) or level for own in pairs["level"].to_pylist()]
    for row, own in enumerate(levels, 1):
        if own not in LEVELS:
            raise InputError(f"Row {row} of the overrides has the level {own!r}. Write {', '.join(LEVELS)} or nothing.")
    return pairs.set_column(pairs.num_columns - 1, "level", [levels]).cast(NO_RULINGS.schema)
