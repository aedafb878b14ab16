"""How a stage declares its columns. docs/architecture.md explains stages."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import pyarrow as pa

Stage = Callable[..., pa.Table | tuple[pa.Table, ...]]
AnyStage = TypeVar("AnyStage", bound=Stage)

HASH = pa.int64()
# A stage that writes this table has its counts added up over all partitions.
COUNTS = pa.schema({"name": pa.string(), "count": pa.int64()})


class Declaration(NamedTuple):
    name: str
    reads: list[list[str]]  # the columns of each input
    writes: Sequence[pa.Schema]  # the schema of each output


def stage(reads: Sequence[Sequence[str] | pa.Schema], writes: Sequence[pa.Schema]) -> Callable[[AnyStage], AnyStage]:
    """Declare a stage. It is given only the columns that it `reads`, and its results are cut to what it `writes`."""

    def declare(function: AnyStage) -> AnyStage:
        @wraps(function)
        def declared(*tables: pa.Table, **settings: Any) -> pa.Table | tuple[pa.Table, ...]:
            inputs = [table.select(names) for table, names in zip(tables, columns, strict=True)]
            results = function(*inputs, **settings)
            if isinstance(results, tuple):
                return tuple(conformed(table, schema) for table, schema in zip(results, writes, strict=True))
            return conformed(results, writes[0])

        columns = [each.names if isinstance(each, pa.Schema) else list(each) for each in reads]
        vars(declared)["declaration"] = Declaration(function.__name__, columns, writes)
        return cast(AnyStage, declared)

    return declare


def declaration_of(declared: Stage) -> Declaration:
    """Also of a stage whose settings are bound with `partial`."""
    function = declared.func if isinstance(declared, partial) else declared
    return vars(function)["declaration"]


def unchanged(schema: pa.Schema) -> Stage:
    """For a step that only moves rows to other partitions, or saves them."""

    @stage(reads=[schema], writes=[schema])
    def same_rows(rows: pa.Table) -> pa.Table:
        return rows

    return same_rows


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays([table[name] for name in schema.names], schema=schema)


def extended(schema: pa.Schema, **columns: pa.DataType) -> pa.Schema:
    return pa.schema([*schema, *columns.items()])


def part_of(schema: pa.Schema, names: Sequence[str]) -> pa.Schema:
    return pa.schema([schema.field(name) for name in names])


def counts(**values: Any) -> pa.Table:
    return pa.table([list(values), [int(value) for value in values.values()]], schema=COUNTS)
