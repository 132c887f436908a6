"""Immutable files and folders under keys. Nothing is visible under its key until it is whole and on disk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.settings import Settings


class Storage:
    def __init__(self, settings: Settings) -> None:
        location = settings.storage_url.removeprefix("file://")
        if "://" in location:
            raise InvalidInput("NEXTLABEL_STORAGE_URL must be a folder or a file:// URL.")
        self._root = Path(location).resolve() if location else settings.prepared_dir() / "storage"

    def path(self, key: str) -> Path:
        return self._root / key

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        """A path at which to make a file or a flat folder, which takes the key if the block succeeds."""
        staging = self.path(f"{key}.partial")
        staging.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield staging
            for path in (*staging.glob("*"), staging):
                _sync(path)
            staging.rename(self.path(key))
            _sync(staging.parent)
        finally:
            _remove(staging)

    def delete(self, key: str) -> None:
        """Also removes everything under the key, and what an interrupted write left."""
        _remove(self.path(key))
        _remove(self.path(f"{key}.partial"))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
