from typing import Annotated

from fastapi import Form, Query, UploadFile
from fastapi.responses import StreamingResponse

from nextlabel.api.downloads import DOWNLOAD, download
from nextlabel.api.routing import PageQuery, PathId, Service, for_managers, make_router
from nextlabel.db.tables import Project
from nextlabel.errors import Conflict
from nextlabel.schemas.jobs import JobKind, JobStarted
from nextlabel.services import jobs
from nextlabel.services.bulk import bulk_items
from nextlabel.services.rows import get
from nextlabel.services.uploads import stored_upload

router = make_router("your own model")


@router.get("/projects/{project_id}/items.zip", response_class=StreamingResponse, responses=DOWNLOAD)
@for_managers
def download_items(
    project_id: PathId,
    paging: PageQuery,
    backend: Service,
    labelled: Annotated[bool, Query(description="Only those with labels.")] = False,
    data: Annotated[bool, Query(description="False leaves out the points and pictures.")] = True,
) -> StreamingResponse:
    """A page of items: `items.json`, with their labels and the next cursor, and a file each, named by its id."""
    return download(
        backend,
        lambda session: bulk_items(
            session, get(session, Project, project_id), paging, labelled_only=labelled, with_data=data
        ),
    )


@router.post("/projects/{project_id}/outputs", status_code=202)
@for_managers
def upload_outputs(
    project_id: PathId,
    file: UploadFile,
    backend: Service,
    validation_score: Annotated[float | None, Form(ge=0, le=1, description="As you measured it.")] = None,
) -> JobStarted:
    """Starts a job that makes a `.npz` of your model's outputs, for all or part of the pool, the next version."""
    with backend.read() as session:
        if not get(session, Project, project_id).external:
            raise Conflict(
                f"Project {project_id} trains its own model. Outputs are for a project made with external: true."
            )
    with stored_upload(backend, project_id, file.file, file.filename) as stored, backend.write() as session:
        facts = {"file_key": stored.key, "filename": stored.filename, "validation_score": validation_score}
        return JobStarted(job_id=jobs.enqueue(session, project_id, JobKind.OUTPUTS, **facts).id)
