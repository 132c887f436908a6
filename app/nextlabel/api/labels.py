from typing import Annotated

from fastapi import Form, Query, UploadFile
from fastapi.responses import StreamingResponse

from nextlabel.api.downloads import DOWNLOAD, download
from nextlabel.api.routing import PathId, Service, for_managers, make_router
from nextlabel.db.tables import Project
from nextlabel.errors import TooLarge
from nextlabel.schemas.jobs import JobStarted
from nextlabel.schemas.sources import Coverage, Formats, Split
from nextlabel.services import label_import
from nextlabel.services.exports import Exporter, export_formats
from nextlabel.services.intake import SUFFIXES
from nextlabel.services.packages import package_formats
from nextlabel.services.rows import get
from nextlabel.services.uploads import stored_upload

router = make_router("labels")


@router.get("/projects/{project_id}/formats")
@for_managers
def list_formats(project_id: PathId, backend: Service) -> Formats:
    with backend.read() as session:
        project = get(session, Project, project_id)
    return Formats(
        sources=SUFFIXES[project.kind],
        imports=label_import.import_formats(project),
        exports=export_formats(project),
        packages=package_formats(project),
    )


@router.post("/projects/{project_id}/labels", status_code=202)
@for_managers
def import_labels(
    project_id: PathId,
    file: UploadFile,
    backend: Service,
    format: Annotated[str | None, Form(description="By default, it is told from the content.")] = None,
    covers: Annotated[
        Coverage | None,
        Form(description="The sources whose every object is listed: by default `named`, but for KITTI."),
    ] = None,
    also_covers: Annotated[list[str] | None, Form(description="Further such sources, by name.")] = None,
) -> JobStarted:
    """Starts a job that imports all of the file or none of it. Labels for the pool then retrain the model."""
    # A zip may hold the clouds too. Its labels are measured when it is opened.
    if (file.size or 0) > backend.settings.max_label_file_bytes and not (file.filename or "").lower().endswith(".zip"):
        raise TooLarge(
            f"A label file holds at most {backend.settings.max_label_file_bytes:,} bytes. Import it in parts."
        )
    with stored_upload(backend, project_id, file.file, file.filename) as upload, backend.write() as session:
        return JobStarted(
            job_id=label_import.start_import(session, project_id, upload, format, covers, also_covers or []).id
        )


@router.get("/projects/{project_id}/export", response_class=StreamingResponse, responses=DOWNLOAD)
@for_managers
def export_labels(
    project_id: PathId,
    backend: Service,
    format: Annotated[str | None, Query(description="By default csv, or coco for rectangles.")] = None,
    split: Split | None = None,
    predictions: Annotated[bool, Query(description="The current model's, for the pool, in place of labels.")] = False,
) -> StreamingResponse:
    """Every frame's label, or every object once, in its source's own coordinates and units."""
    return download(
        backend,
        lambda session: Exporter(session, get(session, Project, project_id), split, predictions=predictions).export(
            format
        ),
    )
