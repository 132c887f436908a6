"""Immutable files and flat folders under keys, in a local folder or in S3."""

from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.settings import Settings
from nextlabel.storage.local import Storage

__all__ = ["Storage", "open_storage"]


def open_storage(settings: Settings) -> Storage:
    if settings.storage_url.startswith("s3://"):
        from nextlabel.storage.s3 import S3Storage

        return S3Storage(settings.storage_url, settings.prepared_dir() / "cache", settings.cache_bytes)
    location = settings.storage_url.removeprefix("file://")
    if "://" in location:
        raise InvalidInput("NEXTLABEL_STORAGE_URL must be a folder, a file:// URL or an s3:// URL.")
    return Storage(Path(location).resolve() if location else settings.prepared_dir() / "storage")
