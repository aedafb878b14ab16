"""A file or folder on this machine or in S3."""

import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import pyarrow as pa
from pyarrow import fs

from address_align.errors import InputError

_S3 = "s3://"


@cache
def _s3(bucket: str, endpoint: str | None, region: str | None) -> fs.FileSystem:
    # Asking AWS for the bucket's region is right only when the bucket is AWS's.
    return fs.S3FileSystem(
        region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)), endpoint_override=endpoint
    )


def _setting(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str

    @classmethod
    def of(cls, text: str | Path) -> "Location":
        text = str(text)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), Path(text).expanduser().resolve().as_posix())
        if not text.startswith(_S3):
            raise InputError(f"Cannot use {text}: the only URIs are s3://. Copy the data, or mount it.")
        path = text.removeprefix(_S3).strip("/")
        endpoint = _setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        try:
            return cls(_s3(path.partition("/")[0], endpoint, _setting("AWS_REGION", "AWS_DEFAULT_REGION")), path)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach {text} ({error}). Check the bucket's name, or set AWS_REGION.") from None

    def __str__(self) -> str:
        return self.path if self.is_local else _S3 + self.path

    def __truediv__(self, name: str) -> "Location":
        return self.at(str(PurePosixPath(self.path, name)))

    def at(self, path: str) -> "Location":
        return Location(self.filesystem, path)

    @property
    def is_local(self) -> bool:
        return self.filesystem.type_name == "local"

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
            mend = "its permissions" if self.is_local else "the credentials, AWS_REGION and AWS_ENDPOINT_URL"
            raise InputError(f"Cannot reach {self} ({error}). Check {mend}.") from None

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

    def read_text(self) -> str:
        with self.reader() as file:
            return file.read().decode()

    def write_text(self, text: str) -> None:
        with self.writer() as file:
            file.write(text.encode())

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
