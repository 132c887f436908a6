"""Handing out tasks and taking them back."""

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Assignment, Member, Project, Task, User, now
from nextlabel.schemas.people import Role
from nextlabel.schemas.tasks import NoTaskReason, TaskStatus
from nextlabel.services import budget, leases, rounds
from nextlabel.services.leases import LABELLING
from nextlabel.services.rows import get


def claim(session: Session, project_id: int, user_id: int, *, another: bool = False) -> Task | NoTaskReason:
    """The user's unfinished task, then their rejected ones, then the next in the selection's order."""
    tasks = _tasks_of(project_id)
    mine = tasks.where(Task.holder_id == user_id)
    if not another and (
        task := _lease_first(session, user_id, mine.where(Task.status == TaskStatus.LEASED), wait=True)
    ):
        return task
    if budget.is_reached(session, get(session, Project, project_id)):
        return NoTaskReason.BUDGET_REACHED
    skipped = exists().where(Assignment.task_id == Task.id, Assignment.user_id == user_id, Assignment.skipped)
    allowed = tasks.where(~skipped, ~leases.has_twin_of(user_id))
    lapsed = allowed.where(Task.status.in_([TaskStatus.LEASED, TaskStatus.REJECTED]), Task.lease_expires_at <= now())
    for query in (
        mine.where(Task.status == TaskStatus.REJECTED),
        lapsed,
        allowed.where(Task.status == TaskStatus.PENDING),
    ):
        if task := _lease_first(session, user_id, query):
            return task
    if session.scalar(tasks.where(Task.status == TaskStatus.LEASED)):
        return NoTaskReason.ALL_LEASED
    others = session.scalar(tasks.order_by(None).where(Task.status.in_(rounds.OPEN_TASKS)))
    return NoTaskReason.LEFT_FOR_OTHERS if others else NoTaskReason.NOTHING_LEFT


def claim_review(session: Session, project_id: int, user_id: int, role: Role) -> Task | NoTaskReason:
    """Only a manager may review their own work."""
    waiting = _tasks_of(project_id).where(Task.status == TaskStatus.IN_REVIEW)
    if task := _lease_first(session, user_id, waiting.where(Task.holder_id == user_id), wait=True):
        return task
    if budget.is_reached(session, get(session, Project, project_id)):
        return NoTaskReason.BUDGET_REACHED
    allowed = waiting if role == Role.MANAGER else waiting.where(Task.author_id != user_id)
    if task := _lease_first(
        session, user_id, allowed.where(Task.holder_id.is_(None) | (Task.lease_expires_at <= now()))
    ):
        return task
    if session.scalar(allowed):
        return NoTaskReason.ALL_LEASED
    return NoTaskReason.LEFT_FOR_OTHERS if session.scalar(waiting) else NoTaskReason.NOTHING_LEFT


def _tasks_of(project_id: int) -> Select[Task]:
    return select(Task).where(Task.project_id == project_id).order_by(Task.id).limit(1)


def _lease_first(session: Session, user_id: int, query: Select[Task], *, wait: bool = False) -> Task | None:
    task = session.scalar(query.with_for_update(of=Task, key_share=True, skip_locked=not wait))
    if task:
        leases.lease(session, task, user_id)
    return task


def renew(session: Session, task_id: int, user_id: int, role: Role) -> Task:
    task, _ = leases.lock_task(session, task_id)
    if obstacle := leases.obstacle(session, task, user_id, _holdable(role)):
        raise obstacle
    leases.lease(session, task, user_id)
    return task


def release(session: Session, task_id: int, user_id: int, role: Role) -> Task:
    """A manager can also release a task that someone else holds."""
    task, _ = leases.lock_task(session, task_id)
    if role == Role.MANAGER:
        task.lease_expires_at = None
    if obstacle := leases.obstacle(session, task, user_id, _holdable(role)):
        raise obstacle
    leases.move(task, task.status if task.status == TaskStatus.IN_REVIEW else TaskStatus.PENDING)
    return task


def _holdable(role: Role) -> tuple[TaskStatus, ...]:
    return rounds.OPEN_TASKS if role.includes(Role.REVIEWER) else LABELLING


def skip(session: Session, task_id: int, user_id: int) -> Task:
    """It goes to someone else. Once every member has skipped it, its item waits to return to the pool."""
    task, round_ = leases.lock_task(session, task_id)
    assignment = leases.assignment(session, task, user_id)
    if assignment.skipped and task.holder_id != user_id:
        return task
    if obstacle := leases.obstacle(session, task, user_id, LABELLING):
        raise obstacle
    assignment.skipped = True
    skippers = select(Assignment.user_id).where(Assignment.task_id == task_id, Assignment.skipped)
    others = (
        select(Member.id).join(User).where(Member.project_id == task.project_id, User.active, User.id.not_in(skippers))
    )
    leases.move(task, TaskStatus.PENDING if session.scalar(others.limit(1)) else TaskStatus.SKIPPED)
    rounds.close_if_finished(session, round_)
    return task
