"""Uploaded clouds and drives."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from sqlalchemy import ColumnElement, insert, select
from sqlalchemy.orm import Session, selectinload

from nextlabel.db.tables import Item, Job, Project, Source, Task
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.formats import archives, video
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Intake, SourceUpdate, Split
from nextlabel.schemas.uploads import BatchCreate
from nextlabel.services import intake, jobs, model_versions, resumable
from nextlabel.services.backend import backend_of, delete_after_commit
from nextlabel.services.intake import require_free_name
from nextlabel.services.projects import require_kind
from nextlabel.services.rows import batches, get
from nextlabel.services.uploads import StoredFile
from nextlabel.storage.buckets import allowing


def add_source(session: Session, project_id: int, file: StoredFile, asked: Intake) -> Source | Job:
    """A zip of clouds or videos, or a survey's sheet, gives only a job, which makes the sources."""
    project, name = get(session, Project, project_id, lock=True), PurePath(file.filename).stem
    intake.check_suffix(project, file.filename)
    many = bool(asked.survey) or (file.filename.lower().endswith(".zip") and _holds_sources(session, project, file))
    intake.check_intake(project, asked, many=many)
    arguments = {"file_key": file.key, "filename": file.filename, "intake": asked.model_dump()}
    if many:
        return jobs.enqueue(session, project_id, JobKind.BATCH, **arguments)
    if known := intake.recognise(session, project_id, file.digest, name, asked):
        delete_after_commit(session, file.key)
        if known.job_id is None:  # it came in a batch, and the caller still needs a job to wait for
            known.job_id = jobs.record_done(
                session, project_id, JobKind.INGEST, source_id=known.id, items=known.item_count
            ).id
        return known
    require_free_name(session, project_id, name)
    source = intake.new_source(project, name, file, asked)
    source.job_id = jobs.enqueue(session, project_id, JobKind.INGEST, **arguments).id
    session.add(source)
    session.flush()
    return source


def _holds_sources(session: Session, project: Project, file: StoredFile) -> bool:
    """A zip of images is one drive, and so is a broken zip, whose job then says what is wrong."""
    if project.kind == Kind.POINT_CLOUD:
        return True
    with (
        suppress(InvalidInput),
        archives.open_zip(backend_of(session).storage.path(file.key), file.filename) as archive,
    ):
        return bool(archives.members_of(archive, video.SUFFIXES, file.filename))
    return False


def add_batch(session: Session, project_id: int, request: BatchCreate) -> Job:
    asked = Intake(**request.model_dump(exclude={"upload_ids", "url"}))
    intake.check_intake(get(session, Project, project_id), asked, many=len(request.upload_ids or []) != 1)
    if request.url:
        allowing(request.url, backend_of(session).settings.import_prefixes)
    upload_ids = list(dict.fromkeys(request.upload_ids or []))
    resumable.require_whole(session, project_id, upload_ids)
    return jobs.enqueue(
        session, project_id, JobKind.BATCH, upload_ids=upload_ids, url=request.url, intake=asked.model_dump()
    )


def publish_items(session: Session, source: Source, items_key: str, items: Iterable[dict[str, Any]]) -> None:
    """Make the source ready, with one item for each row of columns."""
    source.items_key, source.item_count = items_key, 0
    numbered = (item | {"ordinal": ordinal} for ordinal, item in enumerate(items))
    for batch in batches(numbered):
        session.connection().execute(insert(Item).values(project_id=source.project_id, source_id=source.id), batch)
        source.item_count += len(batch)
    model_versions.score_new_sources(session, source.project_id)


def update_source(session: Session, source_id: int, request: SourceUpdate) -> Source:
    get(session, Project, get(session, Source, source_id).project_id, lock=True)  # always before its sources
    source = get(session, Source, source_id, lock=True)
    if request.name not in (None, source.name):
        require_free_name(session, source.project_id, request.name)
    if request.fully_labelled:
        require_kind(source.project, Kind.POINT_CLOUD, "fully labelled sources")
    if request.split not in (None, source.split):
        require_no_tasks(session, source, "moved to another split")
    for name, value in request.model_dump(exclude_none=True).items():
        setattr(source, name, value)
    model_versions.score_new_sources(session, source.project_id)
    return source


def delete_source(session: Session, source_id: int) -> None:
    if job_id := get(session, Source, source_id).job_id:
        get(session, Job, job_id, lock=True)  # as its worker does, before the source
    source = get(session, Source, source_id, lock=True)
    require_no_tasks(session, source, "deleted")
    if source.job_id and not source.ready:
        jobs.cancel(session, source.job_id)
    else:
        session.delete(source)
        delete_after_commit(
            session,
            source.file_key,
            source.items_key,
            source.features_key,
            *(sheet.file_key for sheet in source.sheets),
        )


def require_no_tasks(session: Session, source: Source, change: str) -> None:
    if session.scalar(
        select(Task.id)
        .join(Item)
        .where(Item.source_id == source.id, Task.holds_item | Task.author_id.is_not(None))
        .limit(1)
    ):
        raise Conflict(f"'{source.name}' has submitted or open tasks, so it cannot be {change}.")


def all_sources(session: Session, project_id: int, *conditions: ColumnElement[bool]) -> Sequence[Source]:
    query = select(Source).where(Source.project_id == project_id, *conditions).options(selectinload(Source.sheets))
    return session.scalars(query.order_by(Source.id)).all()


def ready_sources(session: Session, project_id: int, split: Split) -> Sequence[Source]:
    return all_sources(session, project_id, Source.split == split, Source.items_key.is_not(None))
