"""Who holds a task, and who may take it."""

from datetime import timedelta

from sqlalchemy import ColumnElement, bindparam, exists, select
from sqlalchemy.orm import Session, aliased, joinedload

from nextlabel.db.tables import Assignment, Round, Task, now
from nextlabel.errors import Conflict, NotFound
from nextlabel.schemas.tasks import TaskStatus

LABELLING = (TaskStatus.PENDING, TaskStatus.LEASED, TaskStatus.REJECTED)
_TASK = select(Task).where(Task.id == bindparam("id"))
_LOCK_ROUND = (
    select(Round)
    .where(Round.id == _TASK.with_only_columns(Task.round_id).scalar_subquery())
    .with_for_update(of=Round, key_share=True)
    .execution_options(populate_existing=True)
)
_LOCK_TASK = (
    _TASK.options(joinedload(Task.item, innerjoin=True), joinedload(Task.project, innerjoin=True))
    .with_for_update(of=Task, key_share=True)
    .execution_options(populate_existing=True)
)
_ASSIGNMENT = select(Assignment).filter_by(task_id=bindparam("task_id"), user_id=bindparam("user_id"))


def lock_task(session: Session, task_id: int) -> tuple[Task, Round]:
    """The round before the task, in the order that ending a round takes them."""
    round_, task = session.scalar(_LOCK_ROUND, {"id": task_id}), session.scalar(_LOCK_TASK, {"id": task_id})
    if round_ is None or task is None:
        raise NotFound(f"Task {task_id} does not exist.")
    return task, round_


def assignment(session: Session, task: Task, user_id: int) -> Assignment:
    found = session.scalar(_ASSIGNMENT, {"task_id": task.id, "user_id": user_id})
    if found is None:
        session.add(found := Assignment(task_id=task.id, user_id=user_id))
    return found


def lease(session: Session, task: Task, user_id: int) -> None:
    """Start a lease, or extend the user's own."""
    if task.holder_id != user_id or task.status == TaskStatus.REJECTED:
        assignment(session, task, user_id).claimed_at = now()
    task.holder_id, task.lease_expires_at = user_id, now() + timedelta(seconds=task.project.lease_seconds)
    task.status = task.status if task.status == TaskStatus.IN_REVIEW else TaskStatus.LEASED


def move(task: Task, status: TaskStatus) -> None:
    """Into a state in which no one holds it."""
    task.status, task.holder_id, task.lease_expires_at = status, None, None


def has_twin_of(user_id: int | ColumnElement[int]) -> ColumnElement[bool]:
    """Whether the user has had the other task of a double-labelled item."""
    twin = aliased(Task)
    same_item = (twin.item_id == Task.item_id, twin.round_id == Task.round_id, twin.id != Task.id)
    return Task.has_twin & exists().where(*same_item, Assignment.task_id == twin.id, Assignment.user_id == user_id)


def obstacle(session: Session, task: Task, user_id: int, statuses: tuple[TaskStatus, ...]) -> Conflict | None:
    """Why the user cannot act on the task. A lease that ran out is none, so long as no one else took it."""
    if task.status not in statuses:
        return Conflict(f"Task {task.id} is {task.status.replace('_', ' ')}.")
    if task.holder_id != user_id and task.lease_expires_at and task.lease_expires_at > now():
        return Conflict(f"Task {task.id} is leased to someone else.")
    if (
        task.has_twin
        and task.status in LABELLING
        and session.scalar(select(has_twin_of(user_id)).where(Task.id == task.id))
    ):
        return Conflict(f"Task {task.id} is for a second person, as you have had this item already.")
    return None
