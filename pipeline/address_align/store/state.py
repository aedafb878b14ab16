"""What a result keeps for later runs, in its _state folder. docs/operating.md lists the files."""

import json
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from address_align.errors import InputError
from address_align.location import Location
from address_align.settings import Settings
from address_align.store.folder import STATE, read_run
from address_align.store.parts import StoredPart

LEDGER_TABLES = ("ids", "marks", "addresses")  # The other tables only save work.
_MANIFEST = "manifest.json"
_COPIES_AT_ONCE = 8


def damaged_ledger(file: Location) -> InputError:
    return InputError(
        f"The ids of {file.parent.parent} cannot be carried on: {STATE}/{file.name} is missing or damaged. "
        "Restore it, give --previous another result, or pass --fresh to start with new ids."
    )


@dataclass(frozen=True)
class Previous:
    folder: Location
    run: dict[str, Any]
    tables: dict[str, list[StoredPart]]
    keys: dict[str, str]  # For each table that saves work: a fingerprint of the code, settings and model that made it.
    next_born: int | None  # for the ids that the next run makes; format 1 does not state it

    @classmethod
    def find(cls, output: Location, settings: Settings) -> "Previous | None":
        folder = output if settings.previous is None else Location.of(settings.previous)
        run = None if settings.fresh else read_run(folder)
        if run is None and settings.previous is not None:
            raise InputError(f"{folder} is not a whole result. Give --previous an earlier --output, or pass --fresh.")
        if run is None:
            return None
        if "state" not in run:
            raise damaged_ledger(folder / STATE / _MANIFEST)
        previous = cls._of_format_1(folder, run) if run["format_version"] == 1 else cls._of_manifest(folder, run)
        previous._check_ledger_sizes()
        return previous

    @classmethod
    def _of_manifest(cls, folder: Location, run: dict[str, Any]) -> "Previous":
        file = folder / STATE / _MANIFEST
        content = file.read_bytes() if file.is_file() else b""
        if zlib.crc32(content) != run["state"].get("manifest_checksum"):
            raise damaged_ledger(file)
        manifest = json.loads(content)
        tables = {
            name: [StoredPart.from_json(file.parent, entry) for entry in entries]
            for name, entries in manifest["tables"].items()
        }
        return cls(folder, run, tables, manifest["keys"], manifest["next_born"])

    @classmethod
    def _of_format_1(cls, folder: Location, run: dict[str, Any]) -> "Previous":
        """Its parses and scores are of no use, but the addresses of vacant ids are among its texts."""
        files = sorted(run["state"]["files"].items())
        tables = {
            table: [StoredPart(folder / STATE / name, size, None) for name, size in files if name.startswith(table)]
            for table in ("ids", "marks", "texts")
        }
        tables["addresses"] = tables.pop("texts")
        return cls(folder, run, tables, {}, None)

    def _check_ledger_sizes(self) -> None:
        """A quick look before any work. Checksums are checked as the files are read."""
        sizes = {entry.base_name: entry.size for entry in (self.folder / STATE).entries()}
        for name in LEDGER_TABLES:
            for part in self.tables[name]:
                if sizes.get(part.file.name) != part.size:
                    raise damaged_ledger(part.file)


def write_state(
    result: Location, tables: Mapping[str, Sequence[StoredPart]], keys: dict[str, str], next_born: int
) -> dict[str, Any]:
    """Copy the tables' files into the result, and return what run.json says of them."""
    folder = (result / STATE).make_folder()
    entries = {}
    with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
        for name, parts in tables.items():
            files = [folder / f"{name}-{number:05}.arrow" for number in range(len(parts))]
            entries[name] = [copy.to_json() for copy in pool.map(StoredPart.copied, parts, files)]
    manifest = json.dumps({"next_born": next_born, "keys": keys, "tables": entries}, indent=1)
    (folder / _MANIFEST).write_text(manifest)
    return {"manifest_checksum": zlib.crc32(manifest.encode())}
