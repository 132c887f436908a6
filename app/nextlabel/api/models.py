from fastapi.responses import FileResponse

from nextlabel.api.routing import BINARY, PageQuery, PathId, Service, each_as, for_devices, for_managers, make_router
from nextlabel.db.tables import ModelVersion, Project
from nextlabel.schemas.common import Page
from nextlabel.schemas.jobs import JobStarted
from nextlabel.schemas.reports import ModelRead
from nextlabel.services import model_versions
from nextlabel.services.rows import get, page

router = make_router("models")


@router.post("/projects/{project_id}/models", status_code=202)
@for_managers
def retrain(project_id: PathId, backend: Service) -> JobStarted:
    """Trains a new version on the labels so far, as closing a round does."""
    with backend.write() as session:
        model_versions.require_our_model(get(session, Project, project_id))
        return JobStarted(job_id=model_versions.retrain(session, project_id))


@router.get("/projects/{project_id}/models")
@for_managers
def list_models(project_id: PathId, paging: PageQuery, backend: Service) -> Page[ModelRead]:
    with backend.read() as session:
        return page(session, ModelVersion, paging, each_as(ModelRead), project_id=project_id)


@router.get(
    "/projects/{project_id}/model.onnx", response_class=FileResponse, responses={200: {"content": {BINARY: {}}}}
)
@for_devices
def download_model(project_id: PathId, backend: Service) -> FileResponse:
    """An image project's current model, for `nextlabel pick`."""
    with backend.read() as session:
        project = get(session, Project, project_id)
        path = backend.storage.path(model_versions.onnx_key(session, project, project.model_version))
    return FileResponse(path, media_type=BINARY, filename=f"project-{project_id}-v{project.model_version}.onnx")


@router.get(
    "/projects/{project_id}/model.safetensors", response_class=FileResponse, responses={200: {"content": {BINARY: {}}}}
)
@for_managers
def download_weights(project_id: PathId, backend: Service) -> FileResponse:
    """The current model's weights, for `nextlabel predict`."""
    with backend.read() as session:
        project = get(session, Project, project_id)
        path = backend.storage.path(model_versions.weights_key(session, project))
    return FileResponse(path, media_type=BINARY, filename=f"project-{project_id}-v{project.model_version}.safetensors")
