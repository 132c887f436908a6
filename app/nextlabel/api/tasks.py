from nextlabel.api.routing import (
    Caller,
    IdFilter,
    PageQuery,
    PathId,
    Service,
    each_as,
    for_annotators,
    for_reviewers,
    make_router,
)
from nextlabel.db.tables import Annotation, Task
from nextlabel.schemas.common import Page
from nextlabel.schemas.people import Role
from nextlabel.schemas.tasks import (
    AnnotationRead,
    NextTask,
    NoTaskReason,
    Receipt,
    Review,
    Submission,
    TaskRead,
    TaskStatus,
    TaskSummary,
)
from nextlabel.services import annotations, queue
from nextlabel.services.backend import Backend
from nextlabel.services.rows import get, page

router = make_router("tasks")


def _next_task(backend: Backend, claimed: Task | NoTaskReason, user_id: int) -> NextTask:
    """After the claim has committed, so that fetching pre-labels holds no lock."""
    if isinstance(claimed, NoTaskReason):
        return NextTask(task=None, reason=claimed)
    with backend.read() as session:
        session.add(claimed)
        return NextTask(task=annotations.present_task(session, claimed, user_id), reason=None)


@router.post("/projects/{project_id}/tasks/next")
@for_annotators
def claim_task(project_id: PathId, caller: Caller, backend: Service, another: bool = False) -> NextTask:
    """Your unfinished task, then your rejected ones, then the next in order. `another` passes over the first."""
    with backend.write() as session:
        claimed = queue.claim(session, project_id, caller.user_id, another=another)
    return _next_task(backend, claimed, caller.user_id)


@router.post("/projects/{project_id}/reviews/next")
@for_reviewers
def claim_review(project_id: PathId, caller: Caller, backend: Service) -> NextTask:
    """The answer to review is the task's `draft`."""
    with backend.write() as session:
        claimed = queue.claim_review(session, project_id, caller.user_id, caller.role)
    return _next_task(backend, claimed, caller.user_id)


@router.get("/projects/{project_id}/tasks")
@for_reviewers
def list_tasks(
    project_id: PathId, paging: PageQuery, backend: Service, round_id: IdFilter = None, status: TaskStatus | None = None
) -> Page[TaskSummary]:
    with backend.read() as session:
        return page(
            session, Task, paging, each_as(TaskSummary), project_id=project_id, round_id=round_id, status=status
        )


@router.get("/tasks/{task_id}")
@for_annotators
def read_task(task_id: PathId, caller: Caller, backend: Service) -> TaskRead:
    with backend.read() as session:
        return annotations.present_task(session, get(session, Task, task_id), caller.user_id)


@router.get("/tasks/{task_id}/annotations")
@for_annotators
def list_annotations(task_id: PathId, paging: PageQuery, caller: Caller, backend: Service) -> Page[AnnotationRead]:
    """Every version, oldest first. An annotator sees their own."""
    author = caller.user_id if caller.role == Role.ANNOTATOR else None
    with backend.read() as session:
        return page(session, Annotation, paging, each_as(AnnotationRead), task_id=task_id, user_id=author)


@router.put("/tasks/{task_id}/draft")
@for_annotators
def save_draft(task_id: PathId, draft: Submission, caller: Caller, backend: Service) -> AnnotationRead:
    """Replaces your draft, and renews your lease."""
    with backend.write() as session:
        return AnnotationRead.model_validate(annotations.save_draft(session, task_id, caller.user_id, draft))


@router.post("/tasks/{task_id}/submit")
@for_annotators
def submit_task(task_id: PathId, submission: Submission, caller: Caller, backend: Service) -> Receipt:
    """A frame's label, or every object whose centre is in a tile. Safe to repeat. On 409, it is kept as a draft."""
    return annotations.commit_answer(
        backend, lambda session: annotations.submit(session, task_id, caller.user_id, submission)
    )


@router.post("/tasks/{task_id}/review")
@for_reviewers
def review_task(task_id: PathId, review: Review, caller: Caller, backend: Service) -> Receipt:
    """A rejected answer is withdrawn and goes back to its author. A fix replaces the answer."""
    with backend.write() as session:
        return annotations.review(session, task_id, caller.user_id, caller.role, review)


@router.post("/tasks/{task_id}/skip")
@for_annotators
def skip_task(task_id: PathId, caller: Caller, backend: Service) -> TaskSummary:
    """Passes it to someone else."""
    with backend.write() as session:
        return TaskSummary.model_validate(queue.skip(session, task_id, caller.user_id))


@router.post("/tasks/{task_id}/release")
@for_annotators
def release_task(task_id: PathId, caller: Caller, backend: Service) -> TaskSummary:
    """Puts it back in the queue."""
    with backend.write() as session:
        return TaskSummary.model_validate(queue.release(session, task_id, caller.user_id, caller.role))


@router.post("/tasks/{task_id}/renew")
@for_annotators
def renew_lease(task_id: PathId, caller: Caller, backend: Service) -> TaskSummary:
    with backend.write() as session:
        return TaskSummary.model_validate(queue.renew(session, task_id, caller.user_id, caller.role))
