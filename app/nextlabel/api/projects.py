from nextlabel.api.routing import (
    Caller,
    PageQuery,
    PathId,
    Service,
    each_as,
    for_admins,
    for_anyone,
    for_managers,
    make_router,
)
from nextlabel.db.tables import Project
from nextlabel.schemas.common import Page
from nextlabel.schemas.projects import ProjectBrief, ProjectCreate, ProjectRead, ProjectUpdate
from nextlabel.services import people, projects
from nextlabel.services.rows import get, page

router = make_router("projects")


@router.post("/projects", status_code=201)
@for_admins
def create_project(request: ProjectCreate, backend: Service) -> ProjectRead:
    with backend.write() as session:
        return ProjectRead.model_validate(projects.create_project(session, request))


@router.get("/projects")
@for_anyone
def list_projects(paging: PageQuery, caller: Caller, backend: Service) -> Page[ProjectBrief]:
    """Those that the caller is part of."""
    with backend.read() as session:
        return page(session, Project, paging, each_as(ProjectBrief), *people.visible_projects(caller))


@router.get("/projects/{project_id}")
@for_managers
def read_project(project_id: PathId, backend: Service) -> ProjectRead:
    with backend.read() as session:
        return ProjectRead.model_validate(get(session, Project, project_id))


@router.patch("/projects/{project_id}")
@for_managers
def update_project(project_id: PathId, request: ProjectUpdate, backend: Service) -> ProjectRead:
    """New rates apply to later work only."""
    with backend.write() as session:
        return ProjectRead.model_validate(projects.update_project(session, project_id, request))


@router.delete("/projects/{project_id}", status_code=204)
@for_managers
def delete_project(project_id: PathId, backend: Service, discard_labels: bool = False) -> None:
    """Deletes all that it holds. With submitted work in it, this needs `discard_labels`."""
    with backend.write() as session:
        projects.delete_project(session, project_id, discard_labels=discard_labels)
