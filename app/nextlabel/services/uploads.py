"""Keeping an uploaded file for a job to read."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from nextlabel.db.tables import Project
from nextlabel.errors import InvalidInput
from nextlabel.schemas.common import Name
from nextlabel.services.backend import Backend
from nextlabel.services.projects import project_key
from nextlabel.services.rows import get

_NAME = TypeAdapter(Name)


@dataclass(frozen=True)
class Upload:
    key: str
    filename: str


@contextmanager
def stored_upload(backend: Backend, project_id: int, file: BinaryIO, filename: str | None) -> Iterator[Upload]:
    """Store the file before any lock is taken, and delete it again if the block fails."""
    with backend.read() as session:
        get(session, Project, project_id)
    try:
        name = _NAME.validate_python(PureWindowsPath(filename or "").name)  # takes both kinds of slash
    except ValidationError:
        raise InvalidInput("The file needs a name of 1 to 200 printable characters.") from None
    key = f"{project_key(project_id)}/uploads/{uuid.uuid4().hex}"
    with backend.storage.writing(key) as path, path.open("wb") as copy:
        shutil.copyfileobj(file, copy, 2**20)
        if not copy.tell():
            raise InvalidInput(f"{name} is empty.")
    try:
        yield Upload(key, name)
    except BaseException:
        backend.storage.delete(key)
        raise
