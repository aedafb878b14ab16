"""Finding and checking the input's columns before any work, and reading addresses and ids from them."""

import unicodedata
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from address_align.errors import InputError
from address_align.settings import Settings

_DETAIL_NAMES = {"detail", "detail_address", "address_detail", "street_address", "详细地址", "具体地址", "街道地址"}
_USUAL_NAMES = _DETAIL_NAMES | {
    "address", "addr", "full_address", "raw_address", "地址", "收货地址", "收件地址", "完整地址", "标准地址",
    "注册地址", "联系地址", "通讯地址", "经营地址", "企业地址", "公司地址", "住址", "住所",
}  # fmt: skip
_DIVISION_NAMES = (
    {"province", "省", "省份"},
    {"city", "市", "城市"},
    {"district", "county", "区", "县", "区县", "区/县", "县区", "省市区", "所在地区"},
    {"township", "town", "街道", "乡镇", "乡镇街道", "乡镇/街道"},
)
GAP = r"(?i)^\s*(无|暂无|空|未知|不详|其[他它]|请选择|null|none|nan|n/?a|\\N|[-/—]+)\s*$"


def plain_name(name: str) -> str:
    """Without what people vary: capitals, spaces and full-width letters."""
    return "_".join(unicodedata.normalize("NFKC", name).lower().replace("\ufeff", "").split())


def shared_spellings(of_files: list[list[str]]) -> list[list[str]]:
    """Each file's column names, spelt as in the first file that has them: Address is address."""
    if any(len(set(map(plain_name, names))) < len(names) for names in of_files):
        return of_files
    first: dict[str, str] = {}
    return [[first.setdefault(plain_name(name), name) for name in names] for names in of_files]


def is_division_name(name: str) -> bool:
    return any(plain_name(name) in level for level in _DIVISION_NAMES)


def expected_names(settings: Settings) -> set[str]:
    """Any of these shows a row to be the header."""
    named = [*settings.address_column, *settings.reference_address_column, settings.a_column, "same_as"]
    return _USUAL_NAMES | set(map(plain_name, named))


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without the encodings that many Arrow kernels lack."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if pa.types.is_string_view(kind) else kind


def _is_text(kind: pa.DataType) -> bool:
    """Hive and Impala store text as bytes."""
    return plain_type(kind) in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.null())


def _is_whole_number(kind: pa.DataType) -> bool:
    kind = plain_type(kind)
    return pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(plain_type(column.type)).cast(pa.large_string())
    except pa.ArrowInvalid:
        raise InputError("A column of bytes that is read as text is not in UTF-8. Decode it to text first.") from None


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

    def named(self, names: set[str]) -> list[str]:
        return [name for name in self.schema.names if plain_name(name) in names]

    def present(self, name: str, flag: str) -> str:
        """The column's name as the table spells it."""
        alike = [name] if name in self.schema.names else self.named({plain_name(name)})
        if len(alike) != 1:
            self.problems.append(f"There is no column {name!r}; give {flag} one of: {self.listing}.")
        return alike[0] if len(alike) == 1 else name

    def text(self, name: str, flag: str, integers_too: bool = False) -> str:
        name = self.present(name, flag)
        column = self.schema.field(name).type if name in self.schema.names else pa.null()
        # pandas types a column of nothing as float, so an empty table passes whatever it says.
        if self.rows and not _is_text(column) and not (integers_too and _is_whole_number(column)):
            wanted = "text or integers" if integers_too else "text"
            self.problems.append(f"Column {name!r} holds {column}, not {wanted}; cast it, or give {flag} another.")
        return name

    def free(self, names: list[str]) -> None:
        if taken := [name for name in names if name in self.schema.names]:
            self.problems.append(
                f"The input already has {', '.join(map(repr, taken))}, which would be added; "
                "pass --column-prefix align_, or column_prefix= in Python."
            )

    def finish(self) -> None:
        if self.problems:
            raise InputError(" ".join(self.problems))


def _usual_address(check: ColumnCheck, flag: str) -> list[str]:
    names = check.named(_USUAL_NAMES)
    if len(names) != 1:
        check.problems.append(f"It is unclear which column holds the address; give {flag} one of: {check.listing}.")
        return []
    # The detail alone would merge the 人民路5号 of every city.
    divisions = [name for level in _DIVISION_NAMES for name in check.named(level)]
    divisions = [name for name in divisions if _is_text(check.schema.field(name).type)]
    return [*divisions, *names] if plain_name(names[0]) in _DETAIL_NAMES else names


@dataclass(frozen=True)
class AddressColumns:
    address: list[str]
    id: str | None
    source: str | None = None  # An id is unique only among the rows that have one value here.

    @classmethod
    def find(cls, schema: pa.Schema, rows: int, settings: Settings, added: list[str]) -> "AddressColumns":
        check = ColumnCheck(schema, rows)
        check.free([settings.column_prefix + name for name in added])
        return cls._checked(check, settings.address_column, settings.id_column, "--")

    def with_source(self, schema: pa.Schema, rows: int, name: str | None) -> "AddressColumns":
        check = ColumnCheck(schema, rows)
        source = name and check.text(name, "source_column")
        check.finish()
        return replace(self, source=source)

    @classmethod
    def of_reference(cls, schema: pa.Schema, rows: int, settings: Settings) -> "AddressColumns":
        address = settings.reference_address_column or settings.address_column
        id_column = settings.reference_id_column or settings.id_column
        return cls._checked(ColumnCheck(schema, rows), address, id_column, "--reference-")

    @classmethod
    def _checked(cls, check: ColumnCheck, address: list[str], id_column: str | None, flag: str) -> "AddressColumns":
        names = address or _usual_address(check, f"{flag}address-column")
        names = [check.text(name, f"{flag}address-column", integers_too=len(names) > 1) for name in names]
        if id_column is not None:
            id_column = check.text(id_column, f"{flag}id-column", integers_too=True)
        check.finish()
        return cls(names, id_column)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.address + [name for name in (self.id, self.source) if name is not None]))

    def addresses(self, table: pa.Table) -> pa.ChunkedArray:
        texts = [as_text(table[name]).fill_null("") for name in self.address]
        if len(texts) > 1:  # Forms fill a skipped field with a placeholder.
            texts = [pc.replace_substring_regex(text, GAP, "") for text in texts]
        return pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))
