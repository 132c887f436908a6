"""Handing out tasks and taking them back."""

from sqlalchemy import BigInteger, Select, bindparam, exists, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Assignment, Member, Project, Task, User, UtcDateTime, now
from nextlabel.schemas.people import Role
from nextlabel.schemas.tasks import NoTaskReason, TaskStatus
from nextlabel.services import budget, leases, rounds
from nextlabel.services.leases import LABELLING
from nextlabel.services.rows import get

# Built once, as building them takes longer than running them.
_USER, _NOW = bindparam("user_id", type_=BigInteger), bindparam("now", type_=UtcDateTime)
_TASKS = select(Task).where(Task.project_id == bindparam("project_id")).limit(1)
_SKIPPED = exists().where(Assignment.task_id == Task.id, Assignment.user_id == _USER, Assignment.skipped)
_ALLOWED, _HAS_LAPSED = ~_SKIPPED & ~leases.has_twin_of(_USER), Task.lease_expires_at <= _NOW
_AWAITING_REVIEW = _TASKS.where(Task.status == TaskStatus.IN_REVIEW)


def _to_lease(query: Select[Task], *, wait: bool = False) -> Select[Task]:
    return query.order_by(Task.id).with_for_update(of=Task, key_share=True, skip_locked=not wait)


_UNFINISHED = _to_lease(_TASKS.where(Task.holder_id == _USER, Task.status == TaskStatus.LEASED), wait=True)
_NEXT = (
    _to_lease(_TASKS.where(Task.holder_id == _USER, Task.status == TaskStatus.REJECTED)),
    _to_lease(_TASKS.where(_HAS_LAPSED, Task.status != TaskStatus.IN_REVIEW, _ALLOWED).order_by(Task.lease_expires_at)),
    _to_lease(_TASKS.where(Task.status == TaskStatus.PENDING, _ALLOWED)),
)


class _Queue:
    """A project's tasks, as one user finds them now."""

    def __init__(self, session: Session, project_id: int, user_id: int) -> None:
        self._session, self._user_id = session, user_id
        self._values = {"project_id": project_id, "user_id": user_id, "now": now()}

    def first(self, query: Select[Task]) -> Task | None:
        return self._session.scalar(query, self._values)

    def lease(self, *queries: Select[Task]) -> Task | None:
        if task := next(filter(None, map(self.first, queries)), None):
            leases.lease(self._session, task, self._user_id)
        return task


def claim(session: Session, project_id: int, user_id: int, *, another: bool = False) -> Task | NoTaskReason:
    """The user's unfinished task, then their rejected ones, then those that lapsed, then the selection's next."""
    queue, project = _Queue(session, project_id, user_id), get(session, Project, project_id)
    if not another and (task := queue.lease(_UNFINISHED)):
        return task
    if budget.is_reached(session, project):
        return NoTaskReason.BUDGET_REACHED
    if task := queue.lease(*_NEXT):
        return task
    if queue.first(_TASKS.where(Task.status == TaskStatus.LEASED)):
        return NoTaskReason.ALL_LEASED
    others = queue.first(_TASKS.where(Task.status.in_(rounds.OPEN_TASKS)))
    return NoTaskReason.LEFT_FOR_OTHERS if others else NoTaskReason.NOTHING_LEFT


def claim_review(session: Session, project_id: int, user_id: int, role: Role) -> Task | NoTaskReason:
    """Only a manager may review their own work."""
    queue = _Queue(session, project_id, user_id)
    if task := queue.lease(_to_lease(_AWAITING_REVIEW.where(Task.holder_id == _USER), wait=True)):
        return task
    if budget.is_reached(session, get(session, Project, project_id)):
        return NoTaskReason.BUDGET_REACHED
    allowed = _AWAITING_REVIEW if role == Role.MANAGER else _AWAITING_REVIEW.where(Task.author_id != _USER)
    if task := queue.lease(_to_lease(allowed.where(Task.holder_id.is_(None) | _HAS_LAPSED))):
        return task
    if queue.first(allowed):
        return NoTaskReason.ALL_LEASED
    return NoTaskReason.LEFT_FOR_OTHERS if queue.first(_AWAITING_REVIEW) else NoTaskReason.NOTHING_LEFT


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
