from nextlabel.api.routing import PageQuery, PathId, Service, each_as, for_managers, make_router
from nextlabel.db.tables import Job
from nextlabel.schemas.common import Page
from nextlabel.schemas.jobs import JobKind, JobRead, JobStatus
from nextlabel.services import jobs
from nextlabel.services.rows import get, page

router = make_router("jobs")


@router.get("/projects/{project_id}/jobs")
@for_managers
def list_jobs(
    project_id: PathId,
    paging: PageQuery,
    backend: Service,
    kind: JobKind | None = None,
    status: JobStatus | None = None,
) -> Page[JobRead]:
    with backend.read() as session:
        return page(session, Job, paging, each_as(JobRead), project_id=project_id, kind=kind, status=status)


@router.get("/jobs/{job_id}")
@for_managers
def read_job(job_id: PathId, backend: Service) -> JobRead:
    with backend.read() as session:
        return JobRead.model_validate(get(session, Job, job_id))


@router.post("/jobs/{job_id}/cancel")
@for_managers
def cancel_job(job_id: PathId, backend: Service) -> JobRead:
    """Stops a queued or running job. Nothing of it is kept."""
    with backend.write() as session:
        return JobRead.model_validate(jobs.cancel(session, job_id))
