"""What `dedupe` and `link` return."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from html import escape
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from address_align.commands.forget import Removal, forget
from address_align.commands.lookup import added_by_lookup, look_up_rows, open_queries
from address_align.commands.run import run_dedupe
from address_align.commands.sources import NO_TABLES, Tables, as_table, with_columns_of
from address_align.comparison import compare_rows
from address_align.errors import InputError
from address_align.explanation import Explanation, explain
from address_align.inputs.columns import AddressColumns
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.source import Source
from address_align.location import Location
from address_align.register.history import current_records
from address_align.register.register import Register
from address_align.report.doubts import IS_RULING, doubt
from address_align.report.spot_check import SAMPLE_PAIRS, SAMPLES, draw
from address_align.settings import Settings, load_settings
from address_align.stages.suggest import SUGGESTIONS
from address_align.stages.write import NESTED_COLUMNS
from address_align.store.folder import EARLIER_RECORDS, SUGGESTED, read_run
from address_align.store.records import open_table
from address_align.store.schemas import FIRST_RECORD_COLUMNS, LINK_COLUMNS
from address_align.store.state import Previous
from address_align.summary import summary

_FIRST_WITH_ASSIGNMENTS = 3  # format version


class _Folder:
    """A result folder. Each table is read into pandas when it is first used."""

    _COMMAND: str

    def __init__(self, path: str | Path) -> None:
        self._location = Location.of(path)
        run = read_run(self._location)
        if run is None or run.get("command") != self._COMMAND:
            raise InputError(f"{path} is not a result of align {self._COMMAND}. Give the folder with its run.json.")
        self.path: Any = Path(self._location.path) if self._location.is_local else str(self._location)
        """A Path, or an s3:// URI."""
        self.run: dict[str, Any] = run
        self._frame: pd.DataFrame | None = None  # the input, if it was a DataFrame
        self._tables = NO_TABLES

    @classmethod
    def _of(cls, output: Location, data: Any, tables: Tables = NO_TABLES) -> Self:
        """With what the caller passed, and the folder cannot give back."""
        result = cls(str(output))
        result._frame = data.copy(deep=False) if isinstance(data, pd.DataFrame) else None
        result._tables = tables
        return result

    def _confirm_current(self) -> None:
        if read_run(self._location) != self.run:
            raise InputError(f"A later run has replaced {self.path}. Open it again: {type(self).__name__}(path).")

    def _read(self, table: str, columns: list[str] | None = None) -> pd.DataFrame:
        self._confirm_current()
        return pd.read_parquet((self._location / table).path, columns=columns, filesystem=self._location.filesystem)

    def _named(self, column: str) -> str:
        return self.run["settings"]["column_prefix"] + column

    def _rows(self, table: str, added: list[str]) -> pd.DataFrame:
        """A DataFrame gets its own index and dtypes back, which Parquet would not always give."""
        if self._frame is None:
            return self._read(table)
        found = self._read(table, list(map(self._named, added)))
        return self._frame.assign(**{name: found[name].array for name in found})

    def __repr__(self) -> str:
        return "\n".join(f"{name:<12} {value}" for name, value in summary(self.run))

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left">'
        rows = (f"<tr><th>{name}</th>{cell}{escape(value)}</td></tr>" for name, value in summary(self.run))
        return f"<table>{''.join(rows)}</table>"


class Result(_Folder):
    """`Result(path)` opens the result of an earlier run."""

    _COMMAND = "run"

    @property
    def _added(self) -> list[str]:
        return self.run.get("added_columns", FIRST_RECORD_COLUMNS)

    @cached_property
    def records(self) -> pd.DataFrame:
        """Each input row, with its entity_id and the other columns that a run adds."""
        return self._rows("records", self._added)

    @cached_property
    def entities(self) -> pd.DataFrame:
        """A row for each entity, with its canonical address, that address's parts, and its standard form."""
        return self._read("entities")

    def _read_nested(self, table: str) -> pd.DataFrame:
        if table not in self.run:
            raise InputError(f"Only a nested result has {table}. Run with --nested.")
        return self._read(table)

    @cached_property
    def buildings(self) -> pd.DataFrame:
        """A row for each building of a nested run, with the columns of `entities`."""
        return self._read_nested("buildings")

    @cached_property
    def sites(self) -> pd.DataFrame:
        """A row for each site of a nested run, with the columns of `entities`."""
        return self._read_nested("sites")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The evidence for merges and near misses."""
        return self._read("pairs")

    @cached_property
    def changes(self) -> pd.DataFrame:
        """What happened to ids since the previous run."""
        return self._read("changes")

    @cached_property
    def aliases(self) -> pd.DataFrame:
        """Each id that was merged away, with the id that stands for it now."""
        return self._read("aliases")

    @cached_property
    def suggested_synonyms(self) -> pd.DataFrame:
        """Names that keep standing at the same street numbers. Copy the right ones into your synonyms."""
        return self._read(SUGGESTED) if SUGGESTED in self.run else SUGGESTIONS.empty_table().to_pandas()

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """Each row id of all nights, with the entity_id that its latest address has today."""
        id_column = self.run["settings"]["id_column"]
        if id_column is None:
            raise InputError("Only rows with ids can be followed from night to night. Run with --id-column.")
        columns = [id_column, self._named("entity_id")]
        if self.run["format_version"] >= _FIRST_WITH_ASSIGNMENTS:
            rows = self._read("assignments")
        else:  # An earlier format has no such table.
            rows = self._history.reset_index(drop=id_column in self._history)[columns]
        key = [*filter(None, [self.run["settings"].get("source_column")]), id_column]
        return rows.drop_duplicates(key, keep="last").sort_values(key, ignore_index=True)

    @cached_property
    def _has_had_updates(self) -> bool:
        has_deleted_rows = self.run.get("all_rows", self.run["rows"]) != self.run["rows"]
        return has_deleted_rows or (self._location / EARLIER_RECORDS).exists()

    @cached_property
    def _history(self) -> pd.DataFrame:
        """The records of all nights that still count, with today's ids and sizes."""
        if not self._has_had_updates:
            return self.records
        self._confirm_current()
        result = Previous.open(self._location)
        return current_records(result, result.state if result.state.tables else self._register.source.state)

    def deduplicated(self) -> pd.DataFrame:
        """One record for each entity, from all nights."""
        return self._history[self._history[self._named("is_canonical")].to_numpy()]

    def members(self, entity_id: str) -> pd.DataFrame:
        """The records of an entity, from all nights. An id that was merged away gives those of its new entity.

        In a nested result, it may be the id of a building or a site.
        """
        ids = [entity_id, *self.aliases.current_entity_id[self.aliases.entity_id == entity_id]]
        columns = [self._named(name) for name in ("entity_id", *NESTED_COLUMNS.names) if name in self._added]
        found = self._history[self._history[columns].isin(ids).any(axis=1).to_numpy()]
        if found.empty:
            raise InputError(f"No entity has the id {entity_id!r}. Take one from `records` or `entities`.")
        return found

    @cached_property
    def _register(self) -> Register:
        return Register.open(self._location)

    def lookup(self, addresses: Any) -> pd.DataFrame:
        """Each address with the `entity_id` that an append would give it, its `lookup_score` and `canonical_address`.

        They are null unless its `lookup_status` is found. `addresses` is one address, a list or Series of them, or a
        table. A file is given as a Path.
        """
        self._confirm_current()
        table = as_table([addresses] if isinstance(addresses, str) else addresses)
        settings = Settings(column_prefix=self._named(""))
        source = open_queries(table, self._register.result, settings)
        found = look_up_rows(self._register, source, settings).read_all()
        added = added_by_lookup(self._register, source.schema.names, settings.column_prefix)
        return with_columns_of(table, found, list(map(self._named, added.names)))

    def forget(
        self, addresses: Any = None, output: str | Path | None = None, *, ids: Any = None, dry_run: bool = False
    ) -> Removal:
        """Remove these addresses, in all their spellings, or else the rows with these `ids`.

        Both are given as to `lookup`. The result is changed in place, unless `output` names a folder for the changed
        one. A `dry_run` only says what would go.
        """
        self._confirm_current()
        if (addresses is None) == (ids is None):
            raise InputError("Give either the addresses to forget, or ids= with the ids of the rows.")
        given = ids if addresses is None else addresses
        table = as_table([given] if isinstance(given, str | Integral) else given)
        addresses, ids = (None, table) if addresses is None else (table, None)
        removal = forget(self._location, addresses, ids, load_settings(output=output, dry_run=dry_run))
        if removal.path == str(self._location) and not dry_run:
            given_tables = self._tables
            vars(self).clear()  # with every table that was read
            Result.__init__(self, removal.path)
            self._tables = given_tables
        return removal

    def explain(self, a: Hashable, b: Hashable) -> Explanation:
        """Why two rows, given by their labels in the index of `records`, are or are not one entity."""
        rows = [np.flatnonzero(self.records.index.isin([label])) for label in (a, b)]
        if any(len(found) != 1 for found in rows):
            raise InputError(f"{a!r} and {b!r} must each label one row of `records`. Use its index, or reset it.")
        settings, two = self.run["settings"], self.records.iloc[np.concatenate(rows)].rename(columns=str)
        chosen = load_settings(**settings)
        columns = AddressColumns(chosen.address_column, None)
        extra_columns = ExtraColumns.as_named(chosen)
        used = columns.names + extra_columns.names
        table = pa.Table.from_pandas(two[two.columns.intersection(used)])  # The index may hold the others.
        extras = extra_columns.read(table)
        boilerplate = tuple(self.run.get("boilerplate", ()))
        alone, verdict = compare_rows(columns.addresses(table).to_pylist(), extras, chosen, self._tables, boilerplate)
        return explain(alone, verdict, tuple(two[self._named("entity_id")]), self.pairs)

    def doubtful(self, count: int = 100) -> pd.DataFrame:
        """The pairs most worth a look: those nearest the threshold, and `same` ones that were kept apart.

        Those that an override has answered are left out.
        """
        pairs = pa.Table.from_pandas(self.pairs)
        doubts = doubt(pairs, self.run["settings"]["threshold"], pairs.filter(IS_RULING))
        return self.pairs.iloc[np.argsort(doubts, kind="stable")[: min(count, np.isfinite(doubts).sum())]]

    def spot_check(self, count: int = SAMPLE_PAIRS) -> pd.DataFrame:
        """The report's two random samples, of `merges` and of `near_misses`, with so many pairs each.

        Add a column `relation` with your rulings, save the table, and give it to `align eval`.
        """
        self._confirm_current()
        return pa.concat_tables(draw(self._location, sample, count) for sample in SAMPLES).to_pandas()

    def with_threshold(self, threshold: float, output: str | Path | None = None) -> "Result":
        """Another result, with this one's parses, scores and ids. This one stays as it is."""
        if self.run.get("all_rows", self.run["rows"]) != self.run["rows"] or self.run.get("deleted_rows"):
            raise InputError(
                "This result has had appends or upserts, so `records` is not its whole table. Run on that table."
            )
        changed = {"threshold": threshold, "output": output, "previous": self.path, "fresh": False, "append": False}
        changed |= {"upsert": False, "deleted_column": None}
        settings = load_settings(**self.run["settings"] | changed)
        data = self._input_rows() if self._frame is None else self._frame
        return Result._of(run_dedupe(data, settings, self._tables), data, self._tables)

    def _input_rows(self) -> Source:
        """The records without the columns that the run added."""
        records = open_table(self._location / "records", leave_out=list(map(self._named, self._added)))
        return replace(records, name=self.run["settings"]["input"])


class LinkResult(_Folder):
    """`LinkResult(path)` opens the result of an earlier link."""

    _COMMAND = "link"

    @cached_property
    def links(self) -> pd.DataFrame:
        """Each input row, with reference_id, link_score and link_relation."""
        return self._rows("links", LINK_COLUMNS)
