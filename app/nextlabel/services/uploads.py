"""Keeping an uploaded file for a job to read."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PureWindowsPath
from typing import IO, BinaryIO

from pydantic import TypeAdapter, ValidationError

from nextlabel.db.tables import Project
from nextlabel.errors import InvalidInput
from nextlabel.schemas.common import Name
from nextlabel.services.backend import Backend
from nextlabel.services.projects import project_key
from nextlabel.services.rows import get

_NAME = TypeAdapter(Name)


@dataclass(frozen=True)
class StoredFile:
    key: str
    filename: str
    digest: str
    size: int


def fresh_key(project_id: int, kind: str) -> str:
    return f"{project_key(project_id)}/{kind}/{uuid.uuid4().hex}"


def checked_name(name: str) -> str:
    try:
        return _NAME.validate_python(name)
    except ValidationError:
        raise InvalidInput(f"A file needs a name of 1 to 200 printable characters, not '{name[:250]}'.") from None


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, 2**20), b"")


def store(backend: Backend, project_id: int, content: Iterable[bytes], filename: str) -> StoredFile:
    key, digest = fresh_key(project_id, "uploads"), hashlib.sha256()
    with backend.storage.writing(key) as path, path.open("wb") as copy:
        for piece in content:
            copy.write(piece)
            digest.update(piece)
        if not (size := copy.tell()):
            raise InvalidInput(f"{filename} is empty.")
    return StoredFile(key, filename, digest.hexdigest(), size)


@contextmanager
def stored_upload(backend: Backend, project_id: int, file: BinaryIO, filename: str | None) -> Iterator[StoredFile]:
    """Store the file before any lock is taken, and delete it again if the block fails."""
    with backend.read() as session:
        get(session, Project, project_id)
    name = checked_name(PureWindowsPath(filename or "").name)  # takes both kinds of slash
    stored = store(backend, project_id, pieces_of(file), name)
    try:
        yield stored
    except BaseException:
        backend.storage.delete(stored.key)
        raise
