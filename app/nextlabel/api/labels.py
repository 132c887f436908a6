from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import Form, UploadFile
from fastapi.responses import StreamingResponse

from nextlabel.api.routing import PathId, Service, for_managers, make_router
from nextlabel.db.tables import Project
from nextlabel.errors import TooLarge
from nextlabel.schemas.jobs import JobStarted
from nextlabel.schemas.sources import Coverage, Split
from nextlabel.services import labels
from nextlabel.services.rows import get
from nextlabel.services.uploads import stored_upload

router = make_router("labels")


@router.post("/projects/{project_id}/labels", status_code=202)
@for_managers
def import_labels(
    project_id: PathId,
    file: UploadFile,
    backend: Service,
    format: Annotated[Literal["csv"], Form()] = "csv",
    covers: Annotated[Coverage, Form(description="The sources whose every object is listed.")] = Coverage.NAMED,
    also_covers: Annotated[list[str] | None, Form(description="Further such sources, by name.")] = None,
) -> JobStarted:
    """Starts a job that imports all of the file or none of it. Labels for the pool then retrain the model."""
    if (file.size or 0) > backend.settings.max_label_file_bytes:
        raise TooLarge(
            f"A label file holds at most {backend.settings.max_label_file_bytes:,} bytes. Import it in parts."
        )
    with stored_upload(backend, project_id, file.file, file.filename) as upload, backend.write() as session:
        return JobStarted(job_id=labels.start_import(session, project_id, upload, covers, also_covers or []).id)


@router.get(
    "/projects/{project_id}/export", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
@for_managers
def export_labels(
    project_id: PathId, backend: Service, format: Literal["csv"] = "csv", split: Split | None = None
) -> StreamingResponse:
    """Every frame's label, or every object once, in its source's own coordinates and units."""
    with backend.read() as session:
        filename = labels.export_name(get(session, Project, project_id))

    def pieces() -> Iterator[str]:
        with backend.read() as session:
            yield from labels.export_csv(session, project_id, split)

    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return StreamingResponse(pieces(), media_type="text/csv", headers=headers)
