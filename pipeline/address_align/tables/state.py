"""What a result keeps for the next run, in its _state folder. docs/operating.md lists the files."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from address_align.clustering.ledger import Ledger
from address_align.errors import InputError
from address_align.settings import Settings
from address_align.tables.folder import STATE, read_run
from address_align.tables.location import Location, refuse_s3_error
from address_align.tables.shuffle import Files


@dataclass(frozen=True)
class Previous:
    folder: Location
    run: dict[str, Any]

    @classmethod
    def find(cls, output: Location, settings: Settings) -> "Previous | None":
        folder = output if settings.previous is None else Location.of(settings.previous)
        run = None if settings.fresh else read_run(folder)
        if run is None and settings.previous is not None:
            raise InputError(f"{folder} is not a whole result. Give --previous an earlier --output, or pass --fresh.")
        if run is None:
            return None
        sizes = {entry.base_name: entry.size for entry in (folder / STATE).entries()}
        if "state" not in run or any(sizes.get(name) != size for name, size in run["state"]["files"].items()):
            raise InputError(
                f"The ids of {folder} cannot be carried on: its {STATE} folder is missing or damaged. "
                "Restore it, give --previous another result, or pass --fresh to start with new ids."
            )
        return cls(folder, run)

    def files(self, name: str) -> Files:
        return Files(self.folder / STATE, name, self.run["state"]["partitions"])

    def reusable(self, name: str, key: str) -> Files | None:
        """Earlier work, if the same code, settings and model made it."""
        return self.files(name) if self.run["state"]["keys"].get(name) == key else None

    def ledger(self) -> Ledger:
        def table(name: str) -> pa.Table:
            with (self.folder / STATE / f"{name}.parquet").reader() as file:
                return pq.read_table(file, page_checksum_verification=True)

        try:
            return Ledger.from_tables(table("ids"), table("marks"))
        except (OSError, pa.ArrowException) as error:
            refuse_s3_error(error, self.folder)
            raise InputError(
                f"The ids in {self.folder / STATE} are damaged ({error}). Restore the folder, or pass --fresh."
            ) from None


def write_ledger(result: Location, ledger: Ledger) -> None:
    for name, table in zip(("ids", "marks"), ledger.to_tables(), strict=True):
        with (result / STATE / f"{name}.parquet").writer() as file:
            pq.write_table(table, file, use_dictionary=False, write_page_checksum=True)


def describe_state(result: Location, partitions: int, keys: dict[str, str]) -> dict[str, Any]:
    files = {entry.base_name: entry.size for entry in (result / STATE).entries()}
    return {"partitions": partitions, "keys": keys, "files": dict(sorted(files.items()))}
