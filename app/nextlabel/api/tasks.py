from nextlabel.api.routing import Caller, IdFilter, PageQuery, PathId, Service, each_as, make_router
from nextlabel.db.tables import Task
from nextlabel.schemas.common import Page
from nextlabel.schemas.tasks import NextTask, NoTaskReason, Receipt, Submission, TaskRead, TaskStatus, TaskSummary
from nextlabel.services import queue
from nextlabel.services.rows import get, project_page

router = make_router("tasks")


@router.post("/projects/{project_id}/tasks/next")
def claim_task(project_id: PathId, caller: Caller, backend: Service) -> NextTask:
    """Leases the next task to the calling token. Each call leases another."""
    with backend.write() as session:
        claimed = queue.claim(session, project_id, caller)
        if isinstance(claimed, NoTaskReason):
            return NextTask(task=None, reason=claimed)
        return NextTask(task=queue.present_task(session, claimed), reason=None)


@router.get("/projects/{project_id}/tasks")
def list_tasks(
    project_id: PathId, paging: PageQuery, backend: Service, round_id: IdFilter = None, status: TaskStatus | None = None
) -> Page[TaskSummary]:
    with backend.read() as session:
        return project_page(session, Task, project_id, paging, each_as(TaskSummary), round_id=round_id, status=status)


@router.get("/tasks/{task_id}")
def read_task(task_id: PathId, backend: Service) -> TaskRead:
    with backend.read() as session:
        return queue.present_task(session, get(session, Task, task_id))


@router.post("/tasks/{task_id}/submit")
def submit_task(task_id: PathId, submission: Submission, caller: Caller, backend: Service) -> Receipt:
    """A frame's label, or every object whose centre is in a tile. Leaving one out deletes nothing."""
    with backend.write() as session:
        return queue.submit(session, task_id, caller, submission)


@router.post("/tasks/{task_id}/skip")
def skip_task(task_id: PathId, caller: Caller, backend: Service) -> TaskSummary:
    """Gives no answer. The item returns to the pool when its round ends."""
    with backend.write() as session:
        return TaskSummary.model_validate(queue.skip(session, task_id, caller))


@router.post("/tasks/{task_id}/release")
def release_task(task_id: PathId, caller: Caller, backend: Service) -> TaskSummary:
    """Puts it back in the queue."""
    with backend.write() as session:
        return TaskSummary.model_validate(queue.release(session, task_id, caller))


@router.post("/tasks/{task_id}/renew")
def renew_lease(task_id: PathId, caller: Caller, backend: Service) -> TaskSummary:
    with backend.write() as session:
        return TaskSummary.model_validate(queue.renew(session, task_id, caller))
