"""Uploaded clouds."""

from collections.abc import Sequence
from pathlib import PurePath

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Project, Source, Task
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.formats.las import SUFFIXES
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.sources import SourceUpdate, Split
from nextlabel.services import jobs, model_versions
from nextlabel.services.backend import delete_after_commit
from nextlabel.services.rows import get
from nextlabel.services.uploads import Upload


def add_source(session: Session, project_id: int, upload: Upload, split: Split) -> Source:
    get(session, Project, project_id, lock=True)
    file = PurePath(upload.filename)
    if file.suffix.lower() not in SUFFIXES:
        raise InvalidInput(
            f"{upload.filename} is not a kind of file that can be read: use {', '.join(SUFFIXES)}."
        )
    _require_free_name(session, project_id, file.stem)
    job = jobs.enqueue(session, project_id, JobKind.INGEST, file_key=upload.key)
    source = Source(
        project_id=project_id,
        name=file.stem,
        filename=file.name,
        split=split,
        file_key=upload.key,
        job_id=job.id,
    )
    session.add(source)
    session.flush()
    return source


def _require_free_name(session: Session, project_id: int, name: str) -> None:
    taken_by = session.scalar(select(Source.id).where(Source.project_id == project_id, Source.name == name))
    if taken_by is not None:
        raise Conflict(f"The project already has a source called '{name}' (source {taken_by}).")


def update_source(session: Session, source_id: int, request: SourceUpdate) -> Source:
    source = get(session, Source, source_id, lock=True)
    if request.name not in (None, source.name):
        _require_free_name(session, source.project_id, request.name)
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
        delete_after_commit(session, source.file_key, source.items_key)


def _require_no_tasks(session: Session, source: Source, change: str) -> None:
    if session.scalar(
        select(Task.id).join(Item).where(Item.source_id == source.id, Task.holds_item).limit(1)
    ):
        raise Conflict(f"'{source.name}' has submitted or open tasks, so it cannot be {change}.")


def all_sources(session: Session, project_id: int, *conditions: ColumnElement[bool]) -> Sequence[Source]:
    return session.scalars(
        select(Source).where(Source.project_id == project_id, *conditions).order_by(Source.id)
    ).all()
