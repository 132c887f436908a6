from nextlabel.api.routing import PageQuery, PathId, Service, each_as, make_router
from nextlabel.db.tables import Project
from nextlabel.schemas.common import Page
from nextlabel.schemas.projects import ProjectCreate, ProjectRead, ProjectUpdate
from nextlabel.services import projects
from nextlabel.services.rows import get, page

router = make_router("projects")


@router.post("/projects", status_code=201)
def create_project(request: ProjectCreate, backend: Service) -> ProjectRead:
    with backend.write() as session:
        return ProjectRead.model_validate(projects.create_project(session, request))


@router.get("/projects")
def list_projects(paging: PageQuery, backend: Service) -> Page[ProjectRead]:
    with backend.read() as session:
        return page(session, Project, paging, each_as(ProjectRead))


@router.get("/projects/{project_id}")
def read_project(project_id: PathId, backend: Service) -> ProjectRead:
    with backend.read() as session:
        return ProjectRead.model_validate(get(session, Project, project_id))


@router.patch("/projects/{project_id}")
def update_project(project_id: PathId, request: ProjectUpdate, backend: Service) -> ProjectRead:
    """New rates apply to later work only."""
    with backend.write() as session:
        return ProjectRead.model_validate(projects.update_project(session, project_id, request))


@router.delete("/projects/{project_id}", status_code=204)
def delete_project(project_id: PathId, backend: Service, discard_labels: bool = False) -> None:
    """Deletes all that it holds. With submitted work in it, this needs `discard_labels`."""
    with backend.write() as session:
        projects.delete_project(session, project_id, discard_labels=discard_labels)
