from typing import Annotated

from fastapi import File, UploadFile

from nextlabel.api.routing import PageQuery, PathId, Service, each_as, for_devices, for_managers, make_router
from nextlabel.db.tables import Source
from nextlabel.schemas.common import Page
from nextlabel.schemas.jobs import JobStarted
from nextlabel.schemas.sources import Intake, SourceRead, SourceUpdate, Split
from nextlabel.services import sources
from nextlabel.services.rows import get, page
from nextlabel.services.uploads import stored_upload

router = make_router("sources")


class SourceForm(Intake):
    file: UploadFile


@router.post("/projects/{project_id}/sources", status_code=202)
@for_devices
def upload_source(project_id: PathId, form: Annotated[SourceForm, File()], backend: Service) -> SourceRead | JobStarted:
    """Starts a job that cuts a cloud into tiles or a drive into frames. If it fails, the source is removed.

    A file that the project already has gives that source. A zip of clouds or videos, or a survey's sheet, gives
    only the job, whose result lists the sources.
    """
    asked = Intake(**form.model_dump(exclude={"file"}))
    with stored_upload(backend, project_id, form.file.file, form.file.filename) as file, backend.write() as session:
        added = sources.add_source(session, project_id, file, asked)
        return SourceRead.model_validate(added) if isinstance(added, Source) else JobStarted(job_id=added.id)


@router.get("/projects/{project_id}/sources")
@for_managers
def list_sources(
    project_id: PathId, paging: PageQuery, backend: Service, split: Split | None = None
) -> Page[SourceRead]:
    with backend.read() as session:
        return page(session, Source, paging, each_as(SourceRead), project_id=project_id, split=split)


@router.get("/sources/{source_id}")
@for_managers
def read_source(source_id: PathId, backend: Service) -> SourceRead:
    with backend.read() as session:
        return SourceRead.model_validate(get(session, Source, source_id))


@router.patch("/sources/{source_id}")
@for_managers
def update_source(source_id: PathId, request: SourceUpdate, backend: Service) -> SourceRead:
    with backend.write() as session:
        return SourceRead.model_validate(sources.update_source(session, source_id, request))


@router.delete("/sources/{source_id}", status_code=204)
@for_managers
def delete_source(source_id: PathId, backend: Service) -> None:
    """Deletes its items and imported labels too. Refused while it has submitted or open tasks."""
    with backend.write() as session:
        sources.delete_source(session, source_id)
