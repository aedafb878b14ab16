"""A file or folder on this machine or in S3."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

from address_align.errors import AlignError, InputError

_S3 = "s3://"
_S3_ATTEMPTS = 6  # A large run makes many requests, and S3 throttles a new prefix.
_LASTING_S3_ERROR = re.compile("ACCESS_DENIED|ACCESS_KEY|SIGNATURE|NO_SUCH_BUCKET|HTTP status (?:30|40[0-4])")


class _Store(NamedTuple):
    endpoint: str | None
    region: str


@cache
def _filesystem(store: _Store | None) -> fs.FileSystem:
    """One for each process. A pickled client would lose its retries, and fetch credentials again in every task."""
    if store is None:
        return fs.LocalFileSystem()
    retries = fs.AwsStandardS3RetryStrategy(_S3_ATTEMPTS)
    return fs.S3FileSystem(region=store.region, endpoint_override=store.endpoint, retry_strategy=retries)


_region_of = cache(fs.resolve_s3_region)


def refuse_s3_error(error: Exception, where: object) -> None:
    """Raises if S3 itself failed. The data may then be sound, and the exit code says whether to try again."""
    if "AWS Error" not in str(error):
        return
    if _LASTING_S3_ERROR.search(str(error)):
        mend = "Check the bucket, the credentials, AWS_REGION and AWS_ENDPOINT_URL."
        raise InputError(f"S3 refuses {where} ({error}). {mend}") from None
    raise AlignError(f"Cannot reach {where} ({error}). Run again, or check AWS_ENDPOINT_URL.") from None


def _setting(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@dataclass(frozen=True)
class Location:
    path: str
    store: _Store | None = None

    @classmethod
    def of(cls, text: str | Path) -> "Location":
        text = str(text)
        if "://" not in text:
            return cls(Path(text).expanduser().resolve().as_posix())
        if not text.startswith(_S3):
            raise InputError(f"Cannot use {text}: the only URIs are s3://. Copy the data, or mount it.")
        path = text.removeprefix(_S3).strip("/")
        endpoint = _setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        region, bucket = _setting("AWS_REGION", "AWS_DEFAULT_REGION"), path.partition("/")[0]
        try:
            # Asking AWS for the bucket's region is right only when the bucket is AWS's.
            return cls(path, _Store(endpoint, region or ("us-east-1" if endpoint else _region_of(bucket))))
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
        return _filesystem(self.store)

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

    def make_folder(self) -> "Location":
        if self.is_local:
            Path(self.path).mkdir(parents=True, exist_ok=True)
        return self

    def remove(self) -> None:
        if self.is_file():
            self.filesystem.delete_file(self.path)
        elif self.is_local:
            shutil.rmtree(self.path, ignore_errors=True)
        elif self.exists():
            self.filesystem.delete_dir_contents(self.path, missing_dir_ok=True)
            self.filesystem.delete_dir(self.path)


def files_in(folder: Location) -> list[Location]:
    """In the order of their names."""
    return sorted((folder.at(entry.path) for entry in folder.entries() if entry.is_file), key=str)


def copy_folder(source: Location, target: Location) -> None:
    """Only its files, and no folders inside it."""
    target.make_folder()
    for file in files_in(source):
        file.copy_to(target / file.name)


def glob_base(location: Location) -> Location:
    """The folder in which a glob starts, or else the location itself."""
    while any(character in location.path for character in "*?[") and not location.exists():
        location = location.parent
    return location
