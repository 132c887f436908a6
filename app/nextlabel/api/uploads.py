from typing import Annotated

from fastapi import Path, UploadFile

from nextlabel.api.routing import PathId, Service, for_managers, make_router
from nextlabel.db.tables import Upload
from nextlabel.schemas.jobs import JobStarted
from nextlabel.schemas.uploads import BatchCreate, UploadCreate, UploadRead
from nextlabel.services import resumable, sources
from nextlabel.services.rows import get
from nextlabel.services.uploads import stored_upload

router = make_router("uploads")


@router.post("/projects/{project_id}/uploads", status_code=201)
@for_managers
def begin_upload(project_id: PathId, request: UploadCreate, backend: Service) -> UploadRead:
    """Begins sending a file in parts or, after a break, says which are still missing. They are kept for 7 days."""
    with backend.write() as session:
        return resumable.present(session, resumable.begin(session, project_id, request))


@router.put("/uploads/{upload_id}/parts/{number}")
@for_managers
def send_part(
    upload_id: PathId, number: Annotated[int, Path(ge=0, le=10**9)], file: UploadFile, backend: Service
) -> UploadRead:
    """In any order. Sending a part again replaces it."""
    with backend.read() as session:
        project_id = get(session, Upload, upload_id).project_id
    with stored_upload(backend, project_id, file.file, f"Part {number}") as part, backend.write() as session:
        return resumable.present(session, resumable.add_part(session, upload_id, number, part))


@router.post("/projects/{project_id}/sources/batch", status_code=202)
@for_managers
def add_sources(project_id: PathId, request: BatchCreate, backend: Service) -> JobStarted:
    """Starts one job that makes sources of finished uploads, or of the files under an S3 prefix."""
    with backend.write() as session:
        return JobStarted(job_id=sources.add_batch(session, project_id, request).id)
