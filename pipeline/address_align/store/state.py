"""What a result keeps for later runs, in its _state folder. docs/formats.md lists the files."""

import json
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from address_align.errors import InputError
from address_align.location import Location
from address_align.parsing.synonyms import NO_SYNONYMS, Synonyms
from address_align.settings import Settings
from address_align.store.folder import STATE, read_run
from address_align.store.parts import StoredPart

LEDGER_TABLES = ("ids", "marks", "addresses")  # A full run needs these.
KEPT_TABLES = (*LEDGER_TABLES, "rows")  # The other tables can be made again from these.
_MANIFEST = "manifest.json"
_COPIES_AT_ONCE = 8

Files = dict[str, list[StoredPart]]  # of each table


def damaged_ledger(file: Location) -> InputError:
    return InputError(
        f"The ids of {file.parent.parent} cannot be carried on: {STATE}/{file.name} is missing or damaged. "
        "Restore it, give --previous another result, or pass --fresh to start with new ids."
    )


class Batch(NamedTuple):
    """An input whose rows a result has counted."""

    rows: int
    content: str | None  # a hash of all its cells; a full run does not spend time on it
    # How its records are read: the columns with the address and the extras, and the prefix of the added ones.
    columns: dict[str, Any]
    former_contents: Sequence[str] = ()  # before `align forget` took rows out of it


@dataclass(frozen=True)
class State:
    tables: Files  # Each is cut by equal ranges of its key, but for `rows`.
    keys: dict[str, str]  # For each table that saves work: a fingerprint of the code, settings and model that made it.
    next_born: int | None  # for the ids that the next run makes; format 1 does not state it
    additions: Files = field(default_factory=dict)  # what appends have added; each file may hold any key
    batches: list[Batch] = field(default_factory=list)
    last_batch: int = 0  # the one in `records`
    counted_rows: int = 0  # how many rows there were when the terms were last counted
    synonyms: Synonyms = NO_SYNONYMS

    @property
    def ledger_tables(self) -> tuple[str, ...]:
        """In format 1, the addresses are those of its parses, without which it ran too."""
        return ("ids", "marks") if self.next_born is None else LEDGER_TABLES

    def files(self, table: str) -> list[StoredPart]:
        return [*self.tables[table], *self.additions.get(table, [])]

    @classmethod
    def read(cls, folder: Location, run: dict[str, Any]) -> "State":
        file = folder / STATE / _MANIFEST
        content = file.read_bytes() if file.is_file() else b""
        if zlib.crc32(content) != run["state"].get("manifest_checksum"):
            raise damaged_ledger(file)
        manifest = json.loads(content)

        def files(entries: dict[str, list[dict[str, Any]]]) -> Files:
            return {name: [StoredPart.from_json(file.parent, entry) for entry in own] for name, own in entries.items()}

        return cls(
            tables=files(manifest["tables"]),
            keys=manifest["keys"],
            next_born=manifest["next_born"],
            additions=files(manifest["additions"]),
            batches=[Batch(**batch) for batch in manifest["batches"]],
            last_batch=manifest["last_batch"],
            counted_rows=manifest["counted_rows"],
            synonyms=Synonyms({(name, city): meaning for name, city, meaning in manifest["synonyms"]}),
        )

    @classmethod
    def of_format_1(cls, folder: Location, run: dict[str, Any]) -> "State":
        """Its parses and scores are of no use, but the addresses of vacant ids are among its texts."""
        files = sorted(run["state"]["files"].items())
        tables = {
            table: [StoredPart(folder / STATE / name, size, None) for name, size in files if name.startswith(table)]
            for table in ("ids", "marks", "texts")
        }
        tables["addresses"] = tables.pop("texts")
        return cls(tables, {}, None)

    def write(self, result: Location) -> dict[str, Any]:
        """Copy the tables' files into the result, and return what run.json says of them."""
        folder = (result / STATE).make_folder()
        manifest = {
            "next_born": self.next_born,
            "keys": self.keys,
            "tables": _copied(self.tables, folder, ""),
            "additions": _copied(self.additions, folder, "added-"),
            "batches": [batch._asdict() for batch in self.batches],
            "last_batch": self.last_batch,
            "counted_rows": self.counted_rows,
            "synonyms": [[name, city, meaning] for (name, city), meaning in self.synonyms.replacements.items()],
        }
        content = json.dumps(manifest, indent=1, ensure_ascii=False)
        (folder / _MANIFEST).write_text(content)
        return {"manifest_checksum": zlib.crc32(content.encode())}


def _copied(tables: Files, folder: Location, prefix: str) -> dict[str, list[dict[str, Any]]]:
    entries = {}
    with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
        for name, parts in tables.items():
            files = [folder / f"{name}-{prefix}{number:05}.arrow" for number in range(len(parts))]
            entries[name] = [copy.to_json() for copy in pool.map(StoredPart.copied, parts, files)]
    return entries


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
        return None if run is None else cls._of(folder, run)

    @classmethod
    def open(cls, folder: Location) -> "Previous":
        run = read_run(folder)
        if run is None or run.get("command") != "run":
            raise InputError(f"{folder} is not a result of align run. Give --result the folder with its run.json.")
        return cls._of(folder, run)

    @classmethod
    def _of(cls, folder: Location, run: dict[str, Any]) -> "Previous":
        if "state" not in run:
            raise damaged_ledger(folder / STATE / _MANIFEST)
        state = State.of_format_1(folder, run) if run["format_version"] == 1 else State.read(folder, run)
        # A quick look before any work. Checksums are checked as the files are read.
        sizes = {entry.base_name: entry.size for entry in (folder / STATE).entries()}
        for name in state.ledger_tables:
            for part in state.files(name):
                if sizes.get(part.file.name) != part.size:
                    raise damaged_ledger(part.file)
        return cls(folder, run, state)
