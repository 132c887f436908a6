"""Uploaded clouds and drives."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from sqlalchemy import ColumnElement, insert, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Project, Source, Stream, Task
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.formats import drive, las
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import SourceUpdate, Split
from nextlabel.schemas.streams import StreamStatus
from nextlabel.services import jobs, model_versions
from nextlabel.services.backend import delete_after_commit
from nextlabel.services.projects import require_kind
from nextlabel.services.rows import batches, get
from nextlabel.services.uploads import Upload

SUFFIXES = {Kind.POINT_CLOUD: las.SUFFIXES, Kind.IMAGE: drive.SUFFIXES}


def add_source(session: Session, project_id: int, upload: Upload, split: Split, sample_rate: float | None) -> Source:
    project = get(session, Project, project_id, lock=True)
    file, suffixes = PurePath(upload.filename), SUFFIXES[project.kind]
    if file.suffix.lower() not in suffixes:
        raise InvalidInput(
            f"{file.name} is not a kind of file that {project.kind} projects take: use {', '.join(suffixes)}."
        )
    if sample_rate is not None:
        require_kind(project, Kind.IMAGE, "a sample rate")
    elif project.kind == Kind.IMAGE:
        sample_rate = drive.DEFAULT_VIDEO_RATE if drive.is_video(file.name) else 0
    require_free_name(session, project_id, file.stem)
    source = Source(
        project_id=project_id,
        name=file.stem,
        filename=file.name,
        split=split,
        sample_rate=sample_rate,
        file_key=upload.key,
        job_id=jobs.enqueue(session, project_id, JobKind.INGEST, file_key=upload.key).id,
    )
    session.add(source)
    session.flush()
    return source


def publish_items(session: Session, source: Source, items_key: str, items: Iterable[dict[str, Any]]) -> None:
    """Make the source ready, with one item for each row of columns."""
    source.items_key, source.item_count = items_key, 0
    numbered = (item | {"ordinal": ordinal} for ordinal, item in enumerate(items))
    for batch in batches(numbered):
        session.execute(insert(Item).values(project_id=source.project_id, source_id=source.id), batch)
        source.item_count += len(batch)
    model_versions.score_new_sources(session, source.project_id)


def require_free_name(session: Session, project_id: int, name: str) -> None:
    """A stream that has yet to close has a claim on its name."""
    sources = select(Source.id).filter_by(project_id=project_id, name=name)
    streams = select(Stream.id).filter_by(project_id=project_id, name=name).where(Stream.status != StreamStatus.CLOSED)
    for kind, query in (("source", sources), ("stream", streams)):
        if taken_by := session.scalar(query):
            raise Conflict(f"The project already has a {kind} called '{name}' ({kind} {taken_by}).")


def update_source(session: Session, source_id: int, request: SourceUpdate) -> Source:
    source = get(session, Source, source_id, lock=True)
    if request.name not in (None, source.name):
        require_free_name(session, source.project_id, request.name)
    if request.fully_labelled:
        require_kind(source.project, Kind.POINT_CLOUD, "fully labelled sources")
    if request.split not in (None, source.split):
        _require_no_tasks(session, source, "moved to another split")
    for name, value in request.model_dump(exclude_none=True).items():
        setattr(source, name, value)
    model_versions.score_new_sources(session, source.project_id)
    return source


def delete_source(session: Session, source_id: int) -> None:
    source = get(session, Source, source_id, lock=True)
    _require_no_tasks(session, source, "deleted")
    if source.job_id and not source.ready:
        jobs.cancel(session, source.job_id)
    else:
        session.delete(source)
        delete_after_commit(session, source.file_key, source.items_key, source.features_key)


def _require_no_tasks(session: Session, source: Source, change: str) -> None:
    if session.scalar(
        select(Task.id)
        .join(Item)
        .where(Item.source_id == source.id, Task.holds_item | Task.author_id.is_not(None))
        .limit(1)
    ):
        raise Conflict(f"'{source.name}' has submitted or open tasks, so it cannot be {change}.")


def all_sources(session: Session, project_id: int, *conditions: ColumnElement[bool]) -> Sequence[Source]:
    return session.scalars(select(Source).where(Source.project_id == project_id, *conditions).order_by(Source.id)).all()


def ready_sources(session: Session, project_id: int, split: Split) -> Sequence[Source]:
    return all_sources(session, project_id, Source.split == split, Source.items_key.is_not(None))
