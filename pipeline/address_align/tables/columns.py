"""Finding and checking the input's columns before any work, and reading addresses and ids from them."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from address_align.errors import InputError
from address_align.settings import Settings

_USUAL_NAMES = {
    "address", "addr", "full_address", "raw_address", "地址", "收货地址", "收件地址", "详细地址", "完整地址",
    "注册地址", "联系地址", "通讯地址", "经营地址", "住址", "住所",
}  # fmt: skip


def _plain(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_text(kind: pa.DataType) -> bool:
    return _plain(kind) in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(_plain(column.type)).cast(pa.large_string())


class ColumnCheck:
    """Collects every problem with a table's columns, to report them in one message."""

    def __init__(self, schema: pa.Schema, rows: int) -> None:
        self.schema, self.rows = schema, rows
        self.problems = [
            f"{schema.names.count(name)} columns are named {name!r}; rename all but one."
            for name in dict.fromkeys(schema.names)
            if schema.names.count(name) > 1
        ]
        self.finish()

    @property
    def listing(self) -> str:
        return ", ".join(map(repr, self.schema.names)) or "none"

    def present(self, name: str, flag: str) -> bool:
        if name not in self.schema.names:
            self.problems.append(f"There is no column {name!r}; give {flag} one of: {self.listing}.")
        return name in self.schema.names

    def text(self, name: str, flag: str, integers_too: bool = False) -> None:
        if not self.present(name, flag):
            return
        column = self.schema.field(name).type
        # pandas types a column of nothing as float, so an empty table passes whatever it says.
        if self.rows and not _is_text(column) and not (integers_too and pa.types.is_integer(_plain(column))):
            wanted = "text or integers" if integers_too else "text"
            self.problems.append(f"Column {name!r} holds {column}, not {wanted}; cast it, or give {flag} another.")

    def free(self, names: list[str]) -> None:
        if taken := [name for name in names if name in self.schema.names]:
            self.problems.append(
                f"The input already has {', '.join(map(repr, taken))}, which would be added; "
                "pass --column-prefix, such as --column-prefix align_."
            )

    def finish(self) -> None:
        if self.problems:
            raise InputError(" ".join(self.problems))


@dataclass(frozen=True)
class AddressColumns:
    address: list[str]
    id: str | None

    @classmethod
    def find(cls, schema: pa.Schema, rows: int, settings: Settings, added: list[str]) -> "AddressColumns":
        check = ColumnCheck(schema, rows)
        check.free([settings.column_prefix + name for name in added])
        return cls._checked(check, settings.address_column, settings.id_column, "--")

    @classmethod
    def of_reference(cls, schema: pa.Schema, rows: int, settings: Settings) -> "AddressColumns":
        address = settings.reference_address_column or settings.address_column
        return cls._checked(
            ColumnCheck(schema, rows), address, settings.reference_id_column or settings.id_column, "--reference-"
        )

    @classmethod
    def _checked(cls, check: ColumnCheck, address: list[str], id_column: str | None, flag: str) -> "AddressColumns":
        names = address or [name for name in check.schema.names if name.strip().lower() in _USUAL_NAMES]
        if not address and len(names) != 1:
            check.problems.append(
                f"It is unclear which column holds the address; give {flag}address-column one of: {check.listing}."
            )
        for name in names:
            check.text(name, f"{flag}address-column", integers_too=len(address) > 1)
        if id_column is not None:
            check.text(id_column, f"{flag}id-column", integers_too=True)
        check.finish()
        return cls(names, id_column)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.address + ([] if self.id is None else [self.id])))

    def addresses(self, table: pa.Table) -> pa.ChunkedArray:
        texts = [as_text(table[name]).fill_null("") for name in self.address]
        return pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))
