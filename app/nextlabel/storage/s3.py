"""Storage in an S3-compatible bucket, with a local cache so that arrays can be memory-mapped."""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, quote, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from nextlabel.storage.local import Storage, remove

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

_SECONDS_BETWEEN_EVICTIONS = 60
_IN_USE_SECONDS = 3600  # a job may still be about to read what it fetched this recently
_DELETES_AT_ONCE = 32


def s3_client(query: str) -> "S3Client":
    """`query` may give an `endpoint`."""
    config = Config(
        connect_timeout=5,
        max_pool_connections=50,
        retries={"mode": "standard"},
        # Many S3-compatible servers refuse the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.client("s3", endpoint_url=parse_qs(query).get("endpoint", [None])[0], config=config)


class S3Storage(Storage):
    """`s3://bucket/prefix?endpoint=URL`. Credentials come from the usual AWS settings."""

    def __init__(self, url: str, cache: Path, cache_bytes: int) -> None:
        super().__init__(cache)
        parts = urlsplit(url)
        self._bucket, self._prefix = parts.netloc, f"{parts.path.strip('/')}/".lstrip("/")
        self._s3 = s3_client(parts.query)
        self._cache_bytes, self._evicted_at = cache_bytes, 0.0
        self._fetching = [threading.Lock() for _ in range(64)]
        super().prepare()

    def prepare(self) -> None:
        with as_os_errors():
            try:
                self._probe()
            except self._s3.exceptions.NoSuchBucket:
                # AWS needs the region to be named, except for its first, whose name it refuses.
                region = self._s3.meta.region_name
                place: dict[str, Any] = {"CreateBucketConfiguration": {"LocationConstraint": region}}
                self._s3.create_bucket(Bucket=self._bucket, **({} if region in ("us-east-1", "aws-global") else place))

    def check(self) -> None:
        super().check()
        self._probe()

    def _probe(self) -> None:
        """Not HeadBucket, which needs the right to list the whole bucket, and gives no reason for a refusal."""
        self._s3.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def _cached(self, key: str) -> Path:
        return self._root / quote(key, safe="")

    def _objects(self, key: str) -> list[str]:
        """The key's own object, or those under it."""
        whole = self._prefix + key
        with as_os_errors():
            pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=whole)
            names = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
        return [name for name in names if name == whole or name.startswith(f"{whole}/")]

    def exists(self, key: str) -> bool:
        return bool(self._objects(key))

    def path(self, key: str) -> Path:
        cached = self._cached(key)
        with self._fetching[hash(key) % len(self._fetching)]:
            if not cached.exists():
                names = self._objects(key)
                if not names:
                    raise FileNotFoundError(errno.ENOENT, "No such file in storage")
                with self._caching(key) as staging, as_os_errors():
                    for name in names:
                        file = staging / name.removeprefix(self._prefix + key).lstrip("/")
                        file.parent.mkdir(exist_ok=True)
                        self._s3.download_file(self._bucket, name, str(file))
        os.utime(cached)
        return cached

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        """A folder arrives file by file. That is safe, as no row names a key before this returns."""
        with self._caching(key) as staging:
            yield staging
            with as_os_errors():
                for file in staging.iterdir() if staging.is_dir() else [staging]:
                    name = self._prefix + (key if file == staging else f"{key}/{file.name}")
                    self._s3.upload_file(str(file), self._bucket, name)

    @contextmanager
    def _caching(self, key: str) -> Iterator[Path]:
        self._evict()
        with TemporaryDirectory(dir=self._root, prefix="partial-") as scratch, _locked(Path(scratch), fcntl.LOCK_SH):
            yield Path(scratch, "entry")
            with suppress(OSError):  # another process on this machine got there first
                Path(scratch, "entry").rename(self._cached(key))

    def delete(self, key: str) -> None:
        # Not DeleteObjects, which boto3 always sends with one of the newer checksums.
        with as_os_errors(), ThreadPoolExecutor(_DELETES_AT_ONCE) as pool:
            list(pool.map(lambda name: self._s3.delete_object(Bucket=self._bucket, Key=name), self._objects(key)))
        for cached in (self._cached(key), *self._root.glob(f"{quote(f'{key}/', safe='')}*")):
            remove(cached)

    def _evict(self) -> None:
        """Least recently used first."""
        if time.monotonic() - self._evicted_at < _SECONDS_BETWEEN_EVICTIONS:
            return
        self._evicted_at, entries = time.monotonic(), []
        for entry in self._root.iterdir():
            with suppress(FileNotFoundError):
                stats = [each.stat() for each in (entry, *entry.rglob("*"))]
                entries.append((max(each.st_mtime for each in stats), sum(each.st_size for each in stats), entry))
        excess = sum(size for _, size, _ in entries) - self._cache_bytes
        for used_at, size, entry in sorted(entries):
            if excess <= 0 or time.time() - used_at < _IN_USE_SECONDS:
                break
            with suppress(BlockingIOError, FileNotFoundError), _locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove(entry)
                excess -= size


@contextmanager
def _locked(path: Path, how: int) -> Iterator[None]:
    """Tells what a slow job is still writing from what a dead one left."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def as_os_errors() -> Iterator[None]:
    """So that callers handle one kind of error, whichever storage they have."""
    try:
        yield
    except (BotoCoreError, ClientError, boto3.exceptions.Boto3Error) as error:
        cause = error.__context__ if isinstance(error, boto3.exceptions.S3UploadFailedError) else error
        code = cause.response["Error"].get("Code") if isinstance(cause, ClientError) else type(cause).__name__
        raise OSError(
            errno.ENOENT if code in ("404", "NoSuchKey") else errno.EIO, f"Storage failed with {code}"
        ) from error
