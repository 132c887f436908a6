from nextlabel.api.routing import PathId, Service, for_managers, make_router
from nextlabel.schemas.reports import CostReport, ProgressReport
from nextlabel.services import reports

router = make_router("reports")


@router.get("/projects/{project_id}/reports/cost")
@for_managers
def cost_report(project_id: PathId, backend: Service) -> CostReport:
    with backend.read() as session:
        return reports.cost_report(session, project_id)


@router.get("/projects/{project_id}/reports/progress")
@for_managers
def progress_report(project_id: PathId, backend: Service) -> ProgressReport:
    with backend.read() as session:
        return reports.progress_report(session, project_id)
