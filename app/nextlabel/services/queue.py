"""Handing out tasks and taking them back."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Round, Task, Token, now
from nextlabel.errors import Conflict
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.tasks import NoTaskReason, Receipt, Submission, TaskRead, TaskStatus, TaskSummary
from nextlabel.services import frame_tasks, ledger, rounds, tile_tasks
from nextlabel.services.projects import rates_of
from nextlabel.services.rows import get

_BY_KIND = {Kind.POINT_CLOUD: tile_tasks, Kind.IMAGE: frame_tasks}


def present_task(session: Session, task: Task) -> TaskRead:
    presented: TaskRead = _BY_KIND[task.project.kind].present_task(session, task)
    return presented


def claim(session: Session, project_id: int, token_id: int) -> Task | NoTaskReason:
    """Lease a task whose lease has run out or, failing that, the next in the selection's order."""
    project = get(session, Project, project_id)
    first = select(Task).where(Task.project_id == project_id).order_by(Task.id).limit(1)
    leased = first.where(Task.status == TaskStatus.LEASED)
    for query in (leased.where(Task.lease_expires_at <= now()), first.where(Task.status == TaskStatus.PENDING)):
        if task := session.scalar(query.with_for_update(skip_locked=True)):
            task.status, task.token_id = TaskStatus.LEASED, token_id
            task.lease_expires_at = now() + timedelta(seconds=project.lease_seconds)
            session.flush()
            return task
    return NoTaskReason.ALL_LEASED if session.scalar(leased) else NoTaskReason.NOTHING_LEFT


def renew(session: Session, task_id: int, token_id: int) -> Task:
    task, _ = _lock(session, task_id)
    _take(session, task, token_id, TaskStatus.LEASED)
    task.lease_expires_at = now() + timedelta(seconds=task.project.lease_seconds)
    return task


def release(session: Session, task_id: int, token_id: int) -> Task:
    task, _ = _lock(session, task_id)
    _take(session, task, token_id, TaskStatus.PENDING)
    task.token = None
    return task


def skip(session: Session, task_id: int, token_id: int) -> Task:
    """Nothing is paid or learnt. The item returns to the pool when its round ends."""
    task, round_ = _lock(session, task_id)
    if task.status != TaskStatus.SKIPPED:
        _take(session, task, token_id, TaskStatus.SKIPPED)
        rounds.close_if_finished(session, round_)
    return task


def submit(session: Session, task_id: int, token_id: int, submission: Submission) -> Receipt:
    """The same submission again has no further effect, so a client can safely retry."""
    task, round_ = _lock(session, task_id)
    answer = submission.model_dump()
    if (task.status, task.token_id, task.answer) != (TaskStatus.SUBMITTED, token_id, answer):
        _take(session, task, token_id, TaskStatus.SUBMITTED)
        new_boxes = _BY_KIND[task.project.kind].store_answer(session, task, submission)
        task.answer, task.populated = answer, bool(submission.boxes)
        ledger.pay(session, task, new_boxes, rates_of(task.project))
        rounds.close_if_finished(session, round_)
    paid = ledger.for_task(session, task_id)
    summary = dict(TaskSummary.model_validate(task))
    return Receipt(**summary, new_boxes=paid.boxes, cost=paid.cost, job_id=round_.job_id)


def _lock(session: Session, task_id: int) -> tuple[Task, Round]:
    """The round before the task, in the order that ending a round takes them."""
    round_ = get(session, Round, get(session, Task, task_id).round_id, lock=True)
    return get(session, Task, task_id, lock=True), round_


def _take(session: Session, task: Task, token_id: int, status: TaskStatus) -> None:
    """Anyone may act on an open task that nobody else holds, so work done after a lease ran out is kept."""
    if task.status not in rounds.OPEN_TASKS:
        raise Conflict(f"Task {task.id} has already been {task.status}.")
    if task.token_id != token_id and task.lease_expires_at and task.lease_expires_at > now():
        raise Conflict(f"Task {task.id} is leased to someone else.")
    task.status, task.token, task.lease_expires_at = status, get(session, Token, token_id), None
