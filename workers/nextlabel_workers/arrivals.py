"""The files of a batch, from an upload, from uploads in parts, or from a bucket, with their zips opened."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from sqlalchemy.orm import selectinload

from nextlabel.db.tables import Project, Upload
from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.formats import archives, gathering, video
from nextlabel.formats.scans_csv import read_scans
from nextlabel.geometry.scans import Scan
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.uploads import MAX_FILES
from nextlabel.services import resumable
from nextlabel.services.backend import Backend
from nextlabel.services.intake import SUFFIXES, source_with
from nextlabel.services.jobs import Attempt
from nextlabel.services.uploads import pieces_of
from nextlabel.storage.buckets import Bucket


@dataclass(frozen=True)
class Arrival:
    path: str
    content: Callable[[], Iterator[bytes]]
    size: int
    digest: str | None = None  # where it is known without reading the file
    name: str = ""
    scan: Scan | None = None

    @property
    def filename(self) -> str:
        return PurePosixPath(self.path.replace("\\", "/")).name


def _content(open_file: Callable[..., AbstractContextManager[IO[bytes]]], *arguments: Any) -> Iterator[bytes]:
    with open_file(*arguments) as file:
        yield from pieces_of(file)


def _sent(backend: Backend, attempt: Attempt) -> list[Arrival]:
    arguments = attempt.arguments
    if arguments.get("url"):
        bucket = Bucket(arguments["url"], backend.settings.import_prefixes)
        return [
            Arrival(each.path, partial(bucket.content, each), each.size)
            for each in islice(bucket.entries(), MAX_FILES + 1)
        ]
    if arguments.get("file_key"):
        path = backend.storage.path(arguments["file_key"])
        return [Arrival(arguments["filename"], partial(_content, path.open, "rb"), path.stat().st_size)]
    with backend.read() as session:
        uploads = [session.get(Upload, each, options=[selectinload(Upload.parts)]) for each in arguments["upload_ids"]]
    if None in uploads:
        raise InvalidInput("An upload has been used by another batch, or has expired. Send the files again.")
    return [
        Arrival(each.filename, partial(resumable.content, backend, each), each.size, each.digest)
        for each in uploads
        if each
    ]


def _on_disk(arrival: Arrival, backend: Backend, stack: ExitStack) -> Path:
    path = Path(stack.enter_context(TemporaryDirectory(dir=backend.settings.prepared_dir()))) / "file"
    with path.open("wb") as file:
        file.writelines(arrival.content())
    return path


def gather(backend: Backend, attempt: Attempt, project: Project, stack: ExitStack) -> tuple[list[Arrival], list[str]]:
    """The files to make sources of, which can be read until `stack` closes, and the paths of the rest."""
    suffixes, limit = SUFFIXES[project.kind], backend.settings.max_upload_bytes
    sent, files = _sent(backend, attempt), []
    for arrival in sent:
        is_known = arrival.digest and project.kind == Kind.IMAGE and _has_source(backend, project, arrival.digest)
        if not arrival.path.lower().endswith(".zip") or is_known or arrival.size > limit:
            files.append(arrival)
            continue
        archive = stack.enter_context(archives.open_zip(_on_disk(arrival, backend, stack), arrival.filename))
        wanted = video.SUFFIXES if project.kind == Kind.IMAGE else suffixes
        members = archives.members_of(archive, wanted, arrival.filename)
        folder = f"{arrival.path[:-4]}/" if len(sent) > 1 else ""
        inside = [
            Arrival(folder + m, partial(_content, archives.open_member, archive, m), archive.getinfo(m).file_size)
            for m in members
        ]
        files += inside or ([arrival] if project.kind == Kind.IMAGE else [])  # a zip of images is one drive
    if len(files) > MAX_FILES:
        raise TooLarge(f"A batch holds at most {MAX_FILES:,} files. Send it in parts.")
    paths = set(gathering.source_files([each.path for each in files], suffixes))
    if len(sent) == 1 and files == sent:  # one file by itself is meant, whatever it is called
        paths = {each.path for each in sent if each.filename.lower().endswith((*suffixes, ".zip"))}
    taken = [each for each in files if each.path in paths]
    if not taken:
        raise InvalidInput(f"There is no file that {project.kind} projects take: use {', '.join(suffixes)}.")
    names = gathering.source_names([each.path for each in taken])
    scans: dict[str, Scan] = {}
    for table in (each for each in files if each.filename.lower() == gathering.SCANS):
        scans |= read_scans(_on_disk(table, backend, stack), names, suffixes)
    named = [replace(each, name=name, scan=scans.get(name)) for each, name in zip(taken, names, strict=True)]
    return named, [each.path for each in files if each.path not in paths and each.filename.lower() != gathering.SCANS]


def _has_source(backend: Backend, project: Project, digest: str) -> bool:
    with backend.read() as session:
        return source_with(session, project.id, digest) is not None
