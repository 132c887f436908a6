from typing import Annotated

from fastapi import Form, Query, UploadFile
from fastapi.responses import StreamingResponse

from nextlabel.api.downloads import DOWNLOAD, download
from nextlabel.api.routing import Caller, PageQuery, PathId, Service, for_managers, make_router
from nextlabel.db.tables import Project, Round
from nextlabel.errors import Conflict
from nextlabel.formats.labels import require_format
from nextlabel.schemas.common import Page
from nextlabel.schemas.jobs import JobKind, JobStarted
from nextlabel.schemas.tasks import Receipt, Relayed, TaskRead
from nextlabel.services import handovers, jobs, packages
from nextlabel.services.annotations import commit_answer
from nextlabel.services.rows import Paging, get
from nextlabel.services.uploads import stored_upload

router = make_router("other tools")


@router.post("/rounds/{round_id}/handover")
@for_managers
def hand_over(round_id: PathId, paging: PageQuery, caller: Caller, backend: Service) -> Page[TaskRead]:
    """Leases the round's unanswered tasks to you for 30 days, for another tool to show. Safe to repeat."""
    return handovers.hand_over(backend, round_id, caller.user_id, paging)


@router.post("/tasks/{task_id}/relay")
@for_managers
def relay_answer(task_id: PathId, answer: Relayed, caller: Caller, backend: Service) -> Receipt:
    """Submits an answer from another tool in its author's name. Safe to repeat, and a changed answer corrects it."""
    return commit_answer(backend, lambda session: handovers.relay(session, task_id, caller.user_id, answer))


@router.post("/rounds/{round_id}/package", response_class=StreamingResponse, responses=DOWNLOAD)
@for_managers
def download_package(
    round_id: PathId,
    format: str,
    caller: Caller,
    backend: Service,
    after: Annotated[int, Query(ge=0, lt=2**63, description="A task's id, to share a round out.")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 10_000,
) -> StreamingResponse:
    """Hands the tasks over as a zip for a desktop tool, with their data and pre-labels."""
    with backend.read() as session:
        round_ = get(session, Round, round_id)
        project = get(session, Project, round_.project_id)
    require_format(format, packages.package_formats(project), "package")
    tasks = handovers.hand_over(backend, round_id, caller.user_id, Paging(after, limit)).items
    if not tasks:
        raise Conflict(f"Round {round_id} has no task left to hand over.")
    return download(backend, lambda session: packages.package(session, project, round_id, tasks, format))


@router.post("/rounds/{round_id}/return-package", status_code=202)
@for_managers
def return_package(
    round_id: PathId,
    file: UploadFile,
    caller: Caller,
    backend: Service,
    format: Annotated[
        str | None, Form(max_length=100, pattern=r"^\w*$", description="By default, it is told from the content.")
    ] = None,
    accept_unchanged: Annotated[bool, Form(description="Every task in it has been looked at.")] = False,
) -> JobStarted:
    """Starts a job that submits a package's labels. A task that is just as it went out stays open, by default."""
    with backend.read() as session:
        project_id = get(session, Round, round_id).project_id
    facts = {"round_id": round_id, "user_id": caller.user_id, "format": format, "accept_unchanged": accept_unchanged}
    with stored_upload(backend, project_id, file.file, file.filename) as stored, backend.write() as session:
        job = jobs.enqueue(session, project_id, JobKind.PACKAGE, file_key=stored.key, filename=stored.filename, **facts)
        return JobStarted(job_id=job.id)
