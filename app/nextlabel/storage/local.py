"""Storage in a folder. Nothing is visible under its key until it is whole and on disk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextlabel.errors import Conflict


class Storage:
    def __init__(self, root: Path) -> None:
        self._root = root

    def prepare(self) -> None:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def check(self) -> None:
        if shutil.disk_usage(self._root).free < 2**20:
            raise Conflict("The disk is full.")

    def path(self, key: str) -> Path:
        """Where to read it. Ask again for each use, rather than keeping the path."""
        return self._root / key

    def exists(self, key: str) -> bool:
        return (self._root / key).exists()

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        """A path at which to make a file or a flat folder, which takes the key if the block succeeds."""
        target, staging = self._root / key, self._root / f"{key}.partial"
        is_new_folder = not staging.parent.exists()
        staging.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield staging
            for path in (*staging.glob("*"), staging):
                _sync(path)
            if target.is_dir():
                remove(target)  # left by a restore that was interrupted
            staging.rename(target)
            for folder in Path(key).parents if is_new_folder else [Path(key).parent]:
                _sync(self._root / folder)
        finally:
            remove(staging)

    def delete(self, key: str) -> None:
        """Also removes everything under the key, and what an interrupted write left."""
        remove(self._root / key)
        remove(self._root / f"{key}.partial")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
