"""A file or folder on this machine or in S3."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pyarrow as pa
from pyarrow import fs

from address_align.errors import InputError
from address_align.s3 import Store, filesystem_of, refuse_s3_error, remove_prefix, store_of

_S3 = "s3://"
_DISK = fs.LocalFileSystem()


@dataclass(frozen=True)
class Location:
    path: str
    store: Store | None = None

    @classmethod
    def of(cls, text: str | Path) -> "Location":
        text = str(text)
        if "://" not in text:
            return cls(Path(text).expanduser().resolve().as_posix())
        if not text.startswith(_S3):
            raise InputError(f"Cannot use {text}: the only URIs are s3://. Copy the data, or mount it.")
        path = text.removeprefix(_S3).strip("/")
        try:
            return cls(path, store_of(path.partition("/")[0]))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach {text} ({error}). Check the bucket's name, or set AWS_REGION.") from None

    def __str__(self) -> str:
        return self.path if self.is_local else _S3 + self.path

    def __truediv__(self, name: str) -> "Location":
        return self.at(str(PurePosixPath(self.path, name)))

    def at(self, path: str) -> "Location":
        return Location(path, self.store)

    @property
    def filesystem(self) -> fs.FileSystem:
        return _DISK if self.store is None else filesystem_of(self.store)

    @property
    def is_local(self) -> bool:
        return self.store is None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def parent(self) -> "Location":
        return self.at(str(PurePosixPath(self.path).parent))

    def holds(self, other: "Location") -> bool:
        return self.is_local == other.is_local and PurePosixPath(other.path).is_relative_to(self.path)

    def info(self) -> fs.FileInfo:
        try:
            return self.filesystem.get_file_info(self.path)
        except OSError as error:
            refuse_s3_error(error, self)
            raise InputError(f"Cannot reach {self} ({error}). Check its permissions.") from None

    def exists(self) -> bool:
        return self.info().type != fs.FileType.NotFound

    def is_file(self) -> bool:
        return self.info().is_file

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        return self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=recursive))

    def reader(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def writer(self) -> pa.NativeFile:
        if self.is_local and not self.parent.exists():
            raise InputError(
                f"Cannot see {self.parent}. On a cluster, put --output on storage that all nodes share, such as S3."
            )
        return self.filesystem.open_output_stream(self.path, compression=None)

    def read_bytes(self) -> bytes:
        with self.reader() as file:
            return file.read()

    def read_text(self) -> str:
        return self.read_bytes().decode()

    def write_text(self, text: str) -> None:
        with self.writer() as file:
            file.write(text.encode())

    def copy_to(self, target: "Location") -> None:
        if self.store == target.store:
            self.filesystem.copy_file(self.path, target.path)
        else:
            with self.reader() as content, target.writer() as copy:
                copy.upload(content)

    def link_to(self, target: "Location") -> None:
        """For a file that is never changed. On one disk, both names then share its bytes."""
        if not (self.is_local and target.is_local):
            return self.copy_to(target)
        try:
            return os.link(self.path, target.path)
        except OSError:  # Another disk, or a file system without links.
            return self.copy_to(target)

    def make_folder(self) -> "Location":
        if self.is_local:
            Path(self.path).mkdir(parents=True, exist_ok=True)
        return self

    def remove(self) -> None:
        if self.is_file():
            self.filesystem.delete_file(self.path)
        elif self.store is None:
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            remove_prefix(self.store, self.path)


def files_in(folder: Location) -> list[Location]:
    """In the order of their names."""
    return sorted((folder.at(entry.path) for entry in folder.entries() if entry.is_file), key=str)


def link_folder(source: Location, target: Location) -> None:
    """Only its files, and no folders inside it."""
    target.make_folder()
    for file in files_in(source):
        file.link_to(target / file.name)


def glob_base(location: Location) -> Location:
    """The folder in which a glob starts, or else the location itself."""
    while any(character in location.path for character in "*?[") and not location.exists():
        location = location.parent
    return location
