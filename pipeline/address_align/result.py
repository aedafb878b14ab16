"""What `dedupe` returns."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd


class Result:
    """A result folder. Each table is read into pandas when it is first used."""

    def __init__(self, path: Path, run: dict[str, Any]) -> None:
        self.path = path
        self.run = run

    @cached_property
    def records(self) -> pd.DataFrame:
        """Each input row, with entity_id, entity_size, is_canonical and address_status."""
        return pd.read_parquet(self.path / "records")

    @cached_property
    def entities(self) -> pd.DataFrame:
        """A row for each entity, with its canonical address and that address's parts."""
        return pd.read_parquet(self.path / "entities")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The evidence for merges and near misses."""
        return pd.read_parquet(self.path / "pairs")

    def __repr__(self) -> str:
        return f"<Result: {self.run['rows']:,} rows, {self.run['entities']:,} entities, in {self.path}>"
