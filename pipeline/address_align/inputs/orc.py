"""ORC files as pieces that workers read by themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from address_align.errors import InputError
from address_align.inputs.source import Source, lacking_columns, stamp
from address_align.inputs.stacking import Made, repeated, stacked
from address_align.location import Location
from address_align.s3 import refuse_s3_error

_FIRST_BYTES = b"ORC"


def is_orc(file: Location) -> bool:
    """Hive gives its files no suffix."""
    if "." in file.name:
        return file.name.lower().endswith(".orc")
    with file.reader() as content:
        return content.read(len(_FIRST_BYTES)) == _FIRST_BYTES


@contextmanager
def _opened(file: Location) -> Iterator[Any]:
    from pyarrow import orc

    try:
        with file.reader() as content:
            yield orc.ORCFile(content)
    except (pa.ArrowException, OSError) as error:
        refuse_s3_error(error, file)
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(f"Cannot read {file} as ORC ({cause}). Copy it again.") from None


@dataclass(frozen=True)
class _Stripe:
    file: Location
    number: int
    rows: int

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        with _opened(self.file) as content:
            table = pa.table(content.read_stripe(self.number, columns))
        yield table.select(columns) if columns else table


def _open_file(file: Location) -> Source:
    with _opened(file) as content:
        # Arrow does not say how many rows a stripe has, so one column is read to count them.
        counts = [content.read_stripe(number, [0]).num_rows for number in range(content.nstripes)]
        stripes = [_Stripe(file, number, rows) for number, rows in enumerate(counts) if rows]
        return Source(str(file), content.schema, stripes, [file], [stamp(file)])


def open_orc(name: str, files: list[Location], keys: list[dict[str, str | None]]) -> Source:
    """`keys` are the columns that each file has from its folders' names."""
    sources = list(map(_open_file, files))
    made = [
        {key: Made((), partial(repeated, value)) for key, value in own.items() if key not in source.schema.names}
        for source, own in zip(sources, keys, strict=True)
    ]
    whole = stacked(name, sources, made)
    with_rows = {
        source.files[0]: [*source.schema.names, *added]
        for source, added in zip(sources, made, strict=True)
        if source.rows
    }
    return replace(whole, faults=lacking_columns(whole.schema.names, with_rows))
