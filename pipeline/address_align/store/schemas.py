"""The schemas of the tables that hold the user's rows with our columns added."""

import json

import pyarrow as pa

from address_align.stages.write import NESTED_COLUMNS, RECORD_COLUMNS

FIRST_RECORD_COLUMNS = ["entity_id", "entity_size", "is_canonical", "address_status"]  # those of format 1
LINK_COLUMNS = ["reference_id", "link_score", "link_relation"]
_SPARK_NOTE = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {
    pa.string(): "string", pa.large_string(): "string", pa.int32(): "integer", pa.int64(): "long",
    pa.int16(): "short", pa.int8(): "byte", pa.float64(): "double", pa.bool_(): "boolean", pa.binary(): "binary",
}  # fmt: skip


def _described(schema: pa.Schema, **changes: list) -> pa.Schema:
    """With `changes` to what it tells pandas."""
    pandas = schema.pandas_metadata or {"index_columns": [], "column_indexes": [], "columns": []}
    return schema.with_metadata((schema.metadata or {}) | {b"pandas": json.dumps(pandas | changes).encode()})


def _spark_type(kind: pa.DataType) -> str | None:
    return f"decimal({kind.precision},{kind.scale})" if pa.types.is_decimal(kind) else _SPARK_TYPES.get(kind)


def _for_spark(schema: pa.Schema) -> pa.Schema:
    """Spark believes the columns that its own note in a file lists. So the note gets the added ones, or goes.

    It is worth keeping, since only it says that a time from INT96 is in UTC.
    """
    metadata = dict(schema.metadata or {})
    note = metadata.pop(_SPARK_NOTE, None)
    if note is None:
        return schema
    noted = {field["name"]: field for field in json.loads(note)["fields"]}
    for field in schema:
        if field.name not in noted and (kind := _spark_type(field.type)):
            noted[field.name] = {"name": field.name, "type": kind, "nullable": True, "metadata": {}}
    if noted.keys() >= set(schema.names):
        fields = [noted[name] for name in schema.names]
        metadata[_SPARK_NOTE] = json.dumps({"type": "struct", "fields": fields}).encode()
    return schema.with_metadata(metadata)


def with_added(schema: pa.Schema, added: pa.Schema, prefix: str) -> pa.Schema:
    fields = [field.with_name(prefix + field.name) for field in added]
    joined = _for_spark(pa.schema([*schema, *fields], schema.metadata))
    # pandas would turn the added names into integers or tuples, if the input's labels were such.
    return _described(joined, column_indexes=[]) if schema.pandas_metadata else joined


def record_columns(nested: bool) -> pa.Schema:
    return pa.unify_schemas([RECORD_COLUMNS, NESTED_COLUMNS]) if nested else RECORD_COLUMNS


def added_to_records(source: pa.Schema, prefix: str, nested: bool = False) -> pa.Schema:
    """An input that ran before `address_granularity` was added may have a column of that name, which it keeps."""
    return pa.schema([field for field in record_columns(nested) if prefix + field.name not in source.names])


def links_schema(source: pa.Schema, id_type: pa.DataType, prefix: str) -> pa.Schema:
    added = pa.schema(zip(LINK_COLUMNS, (id_type, pa.float64(), pa.string()), strict=True))
    schema = with_added(source, added, prefix)
    if not pa.types.is_integer(id_type):
        return schema
    # Untold, pandas reads integers beside nulls as floats, which hold 15 digits.
    name = prefix + LINK_COLUMNS[0]
    nullable = str(id_type).replace("uint", "UInt").replace("int", "Int")
    column = {"name": name, "field_name": name, "pandas_type": str(id_type), "numpy_type": nullable, "metadata": None}
    return _described(schema, columns=[*(schema.pandas_metadata or {}).get("columns", []), column])
