"""The clients for S3, and for stores that speak its protocol. Arrow's reads and writes, and botocore does the rest."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pyarrow import fs

from address_align.errors import AlignError, InputError

_ATTEMPTS = 6  # A large run makes many requests, and S3 throttles a new prefix.
_SILENT_SECONDS = 120  # Arrow would give up after 3, and a store says nothing while it copies a large file.
_DELETES_AT_ONCE = 10
_LASTING_ERROR = re.compile("ACCESS_DENIED|ACCESS_KEY|SIGNATURE|NO_SUCH_BUCKET|HTTP status (?:30|40[0-4])")
# Aliyun OSS, Tencent COS and Huawei OBS want the bucket in the host's name.
_VIRTUAL_HOSTS = (".aliyuncs.com", ".myqcloud.com", ".tencentcos.cn", ".myhuaweicloud.com")
_ADDRESSING = "ALIGN_S3_ADDRESSING"
_CONDITION_FAILED = (404, 409, 412)
_CONDITION_UNKNOWN = (400, 501)


class Store(NamedTuple):
    endpoint: str | None
    region: str
    is_virtual: bool  # The bucket goes in the host's name, and not in the path.

    def delta_options(self, bucket: str) -> dict[str, str]:
        """The same settings for the client of the deltalake library."""
        options = {"AWS_REGION": self.region}
        if self.endpoint:
            options["AWS_ALLOW_HTTP"] = "true"
            options["AWS_VIRTUAL_HOSTED_STYLE_REQUEST"] = str(self.is_virtual).lower()
            options["AWS_ENDPOINT_URL"] = self.endpoint.replace("://", f"://{bucket}." if self.is_virtual else "://")
        return options


def _setting(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _is_virtual(endpoint: str) -> bool:
    chosen = _setting(_ADDRESSING)
    if chosen not in (None, "virtual", "path"):
        raise InputError(f"{_ADDRESSING} is {chosen!r}. Set it to virtual or path, or leave it unset.")
    return chosen == "virtual" if chosen else (urlsplit(endpoint).hostname or "").endswith(_VIRTUAL_HOSTS)


_region_of = cache(fs.resolve_s3_region)


def store_of(bucket: str) -> Store:
    endpoint = _setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    region = _setting("AWS_REGION", "AWS_DEFAULT_REGION")
    if endpoint is None:  # Asking AWS for the bucket's region is right only when the bucket is AWS's.
        return Store(None, region or _region_of(bucket), is_virtual=False)
    endpoint = endpoint if "://" in endpoint else f"https://{endpoint}"
    return Store(endpoint, region or "us-east-1", _is_virtual(endpoint))


@cache
def filesystem_of(store: Store) -> fs.S3FileSystem:
    """One for each process. A pickled client would lose its retries, and fetch credentials again in every task."""
    if store.endpoint:  # OSS refuses an upload that ends in a checksum.
        os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    return fs.S3FileSystem(
        region=store.region,
        endpoint_override=store.endpoint,
        force_virtual_addressing=store.is_virtual,
        request_timeout=_SILENT_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
    )


def refuse_s3_error(error: Exception, where: object) -> None:
    """Raises if S3 itself failed. The data may then be sound, and the exit code says whether to try again."""
    if "AWS Error" not in str(error):
        return
    if _LASTING_ERROR.search(str(error)):
        mend = f"Check the bucket, the credentials, AWS_REGION, AWS_ENDPOINT_URL and {_ADDRESSING}."
        raise InputError(f"S3 refuses {where} ({error}). {mend}") from None
    raise AlignError(f"Cannot reach {where} ({error}). Run again, or check AWS_ENDPOINT_URL.") from None


@cache
def _client(store: Store) -> Any:
    import botocore.config
    import botocore.session

    config = botocore.config.Config(
        s3={"addressing_style": "virtual" if store.is_virtual else "auto"},
        retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
        request_checksum_calculation="when_required",
    )
    return botocore.session.get_session().create_client("s3", store.region, endpoint_url=store.endpoint, config=config)


class _Refused(OSError):
    """Worded as Arrow words its failures, so that `refuse_s3_error` knows it."""

    def __init__(self, status: int, cause: Exception) -> None:
        super().__init__(f"AWS Error (HTTP status {status}): {cause}")
        self.status = status


@contextmanager
def _requesting(store: Store) -> Iterator[Any]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield _client(store)
    except ClientError as error:
        raise _Refused(error.response["ResponseMetadata"]["HTTPStatusCode"], error) from None
    except BotoCoreError as error:
        raise OSError(f"AWS Error: {error}") from None


def remove_prefix(store: Store, path: str) -> None:
    """Key by key. Several stores refuse the request with which Arrow deletes many at once."""
    bucket, _, key = path.partition("/")
    with _requesting(store) as client, ThreadPoolExecutor(_DELETES_AT_ONCE) as pool:
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=f"{key}/")
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
        list(pool.map(lambda own: client.delete_object(Bucket=bucket, Key=own), keys))


class Versioned(NamedTuple):
    text: str
    tag: str | None  # None if there is no such file


def read_versioned(store: Store, path: str) -> Versioned:
    bucket, _, key = path.partition("/")
    with _requesting(store) as client:
        try:
            found = client.get_object(Bucket=bucket, Key=key)
        except client.exceptions.NoSuchKey:
            return Versioned("", None)
        return Versioned(found["Body"].read().decode(), found["ETag"])


def write_if_unchanged(store: Store, path: str, text: str, tag: str | None) -> bool:
    """False if another writer came first. A store without conditional writes takes it in any case."""
    bucket, _, key = path.partition("/")
    file = {"Bucket": bucket, "Key": key, "Body": text.encode()}
    try:
        with _requesting(store) as client:
            client.put_object(**file, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))
    except _Refused as error:
        if error.status in _CONDITION_FAILED:
            return False
        if error.status not in _CONDITION_UNKNOWN:
            raise
        with _requesting(store) as client:
            client.put_object(**file)
    return True
