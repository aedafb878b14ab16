"""What `dedupe` and `link` return."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from address_align.tables.location import Location


class _Folder:
    """A result folder. Each table is read into pandas when it is first used."""

    def __init__(self, location: Location, run: dict[str, Any]) -> None:
        self._location = location
        self.path: Any = Path(location.path) if location.is_local else str(location)
        """A Path, or an s3:// URI."""
        self.run = run

    def _read(self, table: str, **options: Any) -> pd.DataFrame:
        return pd.read_parquet((self._location / table).path, filesystem=self._location.filesystem, **options)


class Result(_Folder):
    @cached_property
    def records(self) -> pd.DataFrame:
        """Each input row, with entity_id, entity_size, is_canonical and address_status."""
        return self._read("records")

    @cached_property
    def entities(self) -> pd.DataFrame:
        """A row for each entity, with its canonical address and that address's parts."""
        return self._read("entities")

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

    def __repr__(self) -> str:
        return f"<Result: {self.run['rows']:,} rows, {self.run['entities']:,} entities, in {self.path}>"


class LinkResult(_Folder):
    @cached_property
    def links(self) -> pd.DataFrame:
        """Each input row, with reference_id, link_score and link_relation."""
        return self._read("links")

    def __repr__(self) -> str:
        linked = self.run["rows"] - self.run["links"]["none"]
        return f"<LinkResult: {linked:,} of {self.run['rows']:,} rows linked, in {self.path}>"
