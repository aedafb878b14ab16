"""Reading the columns that a run may use beside the address: a name, a point and a scope."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests, mix
from address_align.errors import InputError, Notice
from address_align.inputs.columns import GAP, ColumnCheck, as_text, plain_type
from address_align.matching.extras import EXTRAS, PointFault
from address_align.settings import EXTRA_COLUMNS, Settings

_DECIMALS = 4  # about 10 metres
_CHINA_LONGITUDES = (73, 136)
_CHINA_LATITUDES = (3, 54)


def single_valued(check: ColumnCheck, name: str, flag: str) -> str:
    name = check.present(name, flag)
    if name in check.schema.names and pa.types.is_nested(plain_type(check.schema.field(name).type)):
        check.problems.append(f"Column {name!r} holds lists or records; give {flag} a column of single values.")
    return name


def _degrees(column: pa.ChunkedArray) -> np.ndarray:
    """NaN for an empty cell, and infinity for text that is no number."""
    kind = plain_type(column.type)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return column.cast(pa.float64(), safe=False).to_numpy()
    texts = as_text(column).fill_null("")
    numbers = pd.to_numeric(texts.to_numpy(), errors="coerce").astype(np.float64)
    is_empty = pc.match_substring_regex(texts, rf"^\s*$|{GAP}").to_numpy()
    return np.where(np.isnan(numbers) & ~is_empty, np.inf, numbers)


def _between(values: np.ndarray, limits: tuple[int, int]) -> np.ndarray:
    return (values >= limits[0]) & (values <= limits[1])


def _faults(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    is_missing = np.isnan(longitude) | np.isnan(latitude) | ((longitude == 0) & (latitude == 0))
    is_swapped = _between(latitude, _CHINA_LONGITUDES) & _between(longitude, _CHINA_LATITUDES)
    is_impossible = (np.abs(longitude) > 180) | (np.abs(latitude) > 90)
    faults = [PointFault.MISSING, PointFault.SWAPPED, PointFault.IMPOSSIBLE]
    return np.select([is_missing, is_swapped, is_impossible], faults, PointFault.NONE).astype(np.int8)


@dataclass(frozen=True)
class ExtraColumns:
    name: str | None = None
    point: tuple[str, str] | None = None  # longitude and latitude
    within: tuple[str, ...] = ()

    @classmethod
    def find(cls, schema: pa.Schema, rows: int, settings: Settings, of_reference: bool = False) -> "ExtraColumns":
        """A flag for the reference defaults to the input's."""
        flag = "--reference-" if of_reference else "--"
        name, longitude, latitude = settings.name_column, settings.longitude_column, settings.latitude_column
        within = settings.within_column
        if of_reference:
            name = settings.reference_name_column or name
            longitude = settings.reference_longitude_column or longitude
            latitude = settings.reference_latitude_column or latitude
            within = settings.reference_within_column or within

        check = ColumnCheck(schema, rows)
        if name:
            name = check.text(name, f"{flag}name-column")
        point = None
        if longitude and latitude and longitude != latitude:
            point = (
                single_valued(check, longitude, f"{flag}longitude-column"),
                single_valued(check, latitude, f"{flag}latitude-column"),
            )
        elif longitude or latitude:
            check.problems.append(f"Give both {flag}longitude-column and {flag}latitude-column, as two columns.")
        if len(within) != len(settings.within_column):
            check.problems.append("Give as many of --reference-within-column as of --within-column.")
        scope = tuple(single_valued(check, each, f"{flag}within-column") for each in within)
        check.finish()
        return cls(name, point, scope)

    @classmethod
    def as_named(cls, settings: Settings) -> "ExtraColumns":
        """From the settings of a finished run, which name the columns as the table spells them."""
        longitude, latitude = settings.longitude_column, settings.latitude_column
        point = (longitude, latitude) if longitude and latitude else None
        return cls(settings.name_column, point, tuple(settings.within_column))

    def as_settings(self) -> dict[str, Any]:
        longitude, latitude = self.point or (None, None)
        return dict(zip(EXTRA_COLUMNS, (self.name, longitude, latitude, list(self.within)), strict=True))

    def also_in(self, other: "ExtraColumns") -> "ExtraColumns":
        """Those of these columns whose kind the other has too."""
        within = self.within if other.within else ()
        return ExtraColumns(other.name and self.name, other.point and self.point, within)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*([self.name] if self.name else []), *(self.point or ()), *self.within]))

    @property
    def are_weighed(self) -> bool:
        """A scope is no evidence: it only keeps rows apart."""
        return bool(self.name or self.point)

    def read(self, table: pa.Table) -> pa.Table:
        """The EXTRAS of each row, and its `point_fault`. A point with a fault is unknown."""
        longitude = latitude = np.full(len(table), np.nan)
        if self.point:
            longitude, latitude = (_degrees(table[name]) for name in self.point)
        faults = _faults(longitude, latitude)
        point = [np.where(faults == PointFault.NONE, side, np.nan).round(_DECIMALS) for side in (longitude, latitude)]

        names = as_text(table[self.name]).fill_null("") if self.name else pa.repeat("", len(table))
        scopes = np.zeros(len(table), np.int64)
        if self.within:
            scopes = mix(*(digests(as_text(table[name]).fill_null("")) for name in self.within))
        return pa.table([names, *point, scopes], schema=EXTRAS).append_column("point_fault", [faults])

    def check_points(self, given: int, swapped: int, impossible: int) -> list[Notice]:
        """From the counts of the whole table. A few bad points get a warning, but bad columns are refused."""
        if not self.point or not swapped + impossible:
            return []
        longitude, latitude = self.point
        if swapped * 2 > given:
            raise InputError(
                f"The coordinates look swapped: {longitude!r} holds latitudes, and {latitude!r} holds longitudes. "
                "Swap the columns that --longitude-column and --latitude-column name."
            )
        if (swapped + impossible) * 2 > given:
            raise InputError(
                f"Columns {longitude!r} and {latitude!r} hold impossible coordinates in {swapped + impossible:,} of "
                f"{given:,} rows. Give degrees: a longitude from -180 to 180, and a latitude from -90 to 90."
            )
        text = f"{swapped + impossible:,} rows have swapped or impossible coordinates, which count as unknown."
        return [Notice("bad_points", text)]
