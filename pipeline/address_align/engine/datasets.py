"""A caller's Ray Dataset as a source."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import ray.data

from address_align.inputs.source import Source


@dataclass(frozen=True)
class _BlockPiece:
    block: ray.ObjectRef
    schema: pa.Schema
    rows: int

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        table = pa.concat_tables([self.schema.empty_table(), ray.get(self.block)], promote_options="permissive")
        yield table.select(columns) if columns else table


@ray.remote
def _shape(block: pa.Table) -> tuple[pa.Schema, int]:
    return block.schema, len(block)


def from_dataset(dataset: ray.data.Dataset) -> Source:
    blocks = dataset.materialize().to_arrow_refs()
    shapes = ray.get([_shape.remote(block) for block in blocks])
    schema = pa.unify_schemas([pa.schema([]), *(schema for schema, _ in shapes)], promote_options="permissive")
    pieces = [_BlockPiece(block, schema, rows) for block, (_, rows) in zip(blocks, shapes, strict=True) if rows]
    return Source("the dataset", schema, pieces)
