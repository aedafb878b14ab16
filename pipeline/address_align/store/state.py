"""What a result keeps for later runs, in its _state folder. docs/formats.md lists the files."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from address_align.errors import InputError
from address_align.location import Location
from address_align.parsing.synonyms import NO_SYNONYMS, Synonyms
from address_align.settings import EXTRA_COLUMNS, Settings
from address_align.store.folder import FORMAT_VERSION, STATE, read_run
from address_align.store.tables import StoredTable

_MANIFEST = "manifest.json"


def damaged_ledger(file: Location) -> InputError:
    return InputError(
        f"The ids of {file.parent.parent} cannot be carried on: {STATE}/{file.name} is missing or damaged. "
        "Restore it, give --previous another result, or pass --fresh to start with new ids."
    )


def read_manifest(folder: Location, run: dict[str, Any]) -> dict[str, Any]:
    file = folder / STATE / _MANIFEST
    content = file.read_bytes() if file.is_file() else b""
    if zlib.crc32(content) != run.get("state", {}).get("manifest_checksum"):
        raise damaged_ledger(file)
    return json.loads(content)


class Batch(NamedTuple):
    """An input whose rows a result has counted."""

    rows: int  # in its records
    content: str | None  # a hash of all its cells; a full run does not spend time on it
    # How its records are read: the columns with the address and the extras, and the prefix of the added ones.
    columns: dict[str, Any]
    former_contents: Sequence[str] = ()  # before `align forget` took rows out of it
    forgotten: Sequence[int] = ()  # the positions that those rows had

    def positions(self) -> np.ndarray:
        """For each of its records, the position in the input."""
        return np.delete(np.arange(self.rows + len(self.forgotten)), np.array(self.forgotten, np.int64))


@dataclass(frozen=True)
class State:
    """A result of an earlier format has no `tables`. store/earlier_formats.py reads its files."""

    batches: list[Batch]
    tables: dict[str, StoredTable] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)  # fingerprints of the code, settings and model that made them
    next_born: int = 0  # for the ids that the next run makes
    last_batch: int = 0  # the one in `records`
    changed_rows: int = 0  # by updates, since the tables were last written whole
    synonyms: Synonyms = NO_SYNONYMS

    @classmethod
    def read(cls, folder: Location, run: dict[str, Any]) -> "State":
        if run["format_version"] == 1:
            settings = Settings(**{name: run["settings"][name] for name in ("address_column", "id_column")})
            columns = settings.model_dump(include={"address_column", "id_column", *EXTRA_COLUMNS})
            return cls([Batch(run["rows"], None, columns | {"column_prefix": run["settings"]["column_prefix"]})])
        manifest = read_manifest(folder, run)
        batches = [Batch(**batch) for batch in manifest["batches"]]
        synonyms = Synonyms({(name, city): meaning for name, city, meaning in manifest["synonyms"]})
        if run["format_version"] < FORMAT_VERSION:
            # Its hashes also covered a DataFrame's unnamed index, so they are made again when they are needed.
            batches = [batch._replace(content=None) for batch in batches]
            return cls(batches, last_batch=manifest["last_batch"], synonyms=synonyms)
        tables = {name: StoredTable.from_json(name, folder / STATE, own) for name, own in manifest["tables"].items()}
        numbers = {name: manifest[name] for name in ("next_born", "last_batch", "changed_rows")}
        return cls(batches, tables, manifest["keys"], synonyms=synonyms, **numbers)

    def write(self, result: Location) -> dict[str, Any]:
        """Bring the tables' files into the result, and return what run.json says of them."""
        folder = (result / STATE).make_folder()
        manifest = {
            "next_born": self.next_born,
            "last_batch": self.last_batch,
            "changed_rows": self.changed_rows,
            "keys": self.keys,
            "batches": [batch._asdict() for batch in self.batches],
            "synonyms": [[name, city, meaning] for (name, city), meaning in self.synonyms.replacements.items()],
            "tables": {name: table.linked_into(folder).to_json() for name, table in self.tables.items()},
        }
        content = json.dumps(manifest, ensure_ascii=False)
        (folder / _MANIFEST).write_text(content)
        return {"manifest_checksum": zlib.crc32(content.encode())}


@dataclass(frozen=True)
class Previous:
    """A finished result of `align run`."""

    folder: Location
    run: dict[str, Any]
    state: State

    @classmethod
    def find(cls, output: Location, settings: Settings) -> "Previous | None":
        folder = output if settings.previous is None else Location.of(settings.previous)
        run = None if settings.fresh else read_run(folder)
        if run is None and settings.previous is not None:
            raise InputError(f"{folder} is not a whole result. Give --previous an earlier --output, or pass --fresh.")
        return None if run is None else cls(folder, run, State.read(folder, run))

    @classmethod
    def open(cls, folder: Location) -> "Previous":
        run = read_run(folder)
        if run is None or run.get("command") != "run":
            raise InputError(f"{folder} is not a result of align run. Give --result the folder with its run.json.")
        return cls(folder, run, State.read(folder, run))

    def damaged_files(self, *tables: str) -> list[Location]:
        """A quick look at their sizes, before any work. Checksums are checked as the files are read."""
        sizes = {entry.base_name: entry.size for entry in (self.folder / STATE).entries()}
        files = (file for name, table in self.state.tables.items() if name in tables for file in table.all_files())
        return [stored.file for stored in files if sizes.get(stored.file.name) != stored.size]
