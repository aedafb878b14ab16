"""The finished partitions of one step, from which an interrupted run goes on."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from address_align.location import Location
from address_align.store.parts import StoredPart

MARKER = ".done"


class Receipt(NamedTuple):
    """What the driver learns of a finished partition."""

    partition: int
    parts: Sequence[Any]  # for each table that the step writes, how to read this partition of it
    counts: dict[str, int]


@dataclass(frozen=True)
class Checkpoint:
    folder: Location

    def save(self, partition: int, tables: Sequence[pa.Table], counts: dict[str, int]) -> Receipt:
        """The marker is written last. Each attempt has its own files, since an earlier one may still be writing."""
        attempt = f"{partition:06}-{uuid.uuid4().hex[:8]}"
        parts = [StoredPart.write(self.folder / f"{attempt}-{n}.arrow", table) for n, table in enumerate(tables)]
        marker = {"partition": partition, "parts": [part.to_json() for part in parts], "counts": counts}
        (self.folder / f"{attempt}{MARKER}").write_text(json.dumps(marker))
        return Receipt(partition, parts, counts)

    def finished(self) -> dict[int, Receipt]:
        """The partitions whose marker and files are whole."""
        sizes = {entry.base_name: entry.size for entry in self.folder.entries()}
        receipts = {}
        for name in sizes:
            receipt = self._read_marker(name) if name.endswith(MARKER) else None
            if receipt and all(sizes.get(part.file.name) == part.size for part in receipt.parts):
                receipts[receipt.partition] = receipt
        return receipts

    def _read_marker(self, name: str) -> Receipt | None:
        try:
            marker = json.loads((self.folder / name).read_text())
        except ValueError:  # Its writer was killed.
            return None
        parts = [StoredPart.from_json(self.folder, entry) for entry in marker["parts"]]
        return Receipt(marker["partition"], parts, marker["counts"])
