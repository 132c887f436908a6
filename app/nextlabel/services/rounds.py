"""Accepted selections, from opening to the retraining that closing starts."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, bindparam, exists, func, insert, select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Project, Round, Selection, Source, Task, now
from nextlabel.errors import Conflict, NotFound
from nextlabel.schemas.rounds import RoundRead, RoundStatus
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.schemas.webhooks import Event
from nextlabel.services import budget
from nextlabel.services.jobs import announce
from nextlabel.services.model_versions import retrain
from nextlabel.services.rows import batches, get
from nextlabel.services.stopping import stop_reason

OPEN_TASKS = (TaskStatus.PENDING, TaskStatus.LEASED, TaskStatus.IN_REVIEW, TaskStatus.REJECTED)
_A_TASK = select(Task.id).where(Task.round_id == bindparam("id"), Task.status.in_(bindparam("statuses"))).limit(1)


def open_round(session: Session, project_id: int, selection_id: int) -> Round:
    """Accepting a selection twice gives the same round."""
    project = get(session, Project, project_id, lock=True)
    selection = get(session, Selection, selection_id)
    if selection.project_id != project_id:
        raise NotFound(f"Project {project_id} has no selection {selection_id}.")
    if existing := session.scalar(select(Round).where(Round.selection_id == selection_id)):
        return existing
    if reason := stop_reason(session, project):
        raise Conflict(f"{reason} Change the project's `stop` rules to go on.")
    if not selection.items:
        raise Conflict(f"Selection {selection_id} holds no items.")
    if taken := len(selection.items) - _count_free(session, [item["id"] for item in selection.items]):
        raise Conflict(
            f"{taken:,} of selection {selection_id}'s items have since been taken by another round, labelled "
            "or removed from the pool. Make a new selection."
        )
    budget.require_room(session, project, selection.cost_estimate["high"])
    last = session.scalar(select(func.max(Round.number)).where(Round.project_id == project_id)) or 0
    tasks = list(_tasks(project, selection))
    counts = {"item_count": len(selection.items), "task_count": len(tasks)}
    round_ = Round(project_id=project_id, number=last + 1, selection_id=selection_id, **counts)
    session.add(round_)
    session.flush()
    session.connection().execute(insert(Task).values(project_id=project_id, round_id=round_.id), tasks)
    announce(
        session, project_id, Event.ROUND_OPENED, round_id=round_.id, number=round_.number, items=len(selection.items)
    )
    return round_


def _tasks(project: Project, selection: Selection) -> Iterator[dict[str, Any]]:
    """The samples are unseeded, so that no one can tell which of their tasks will be checked."""
    count = len(selection.items)
    reviewed, doubled = (
        set(random.sample(range(count), math.ceil(round(project.quality[share] * count, 6))))
        for share in ("review_share", "double_share")
    )
    for position, item in enumerate(selection.items):
        task = {
            "item_id": item["id"],
            "evidence": item["evidence"],
            "has_twin": position in doubled,
            "held_out": item["held_out"],
        }
        yield task | {"holds_item": True, "is_double": False, "needs_review": position in reviewed}
        if position in doubled:
            yield task | {"holds_item": False, "is_double": True, "needs_review": False}


def _count_free(session: Session, item_ids: Sequence[int]) -> int:
    held = exists().where(Task.item_id == Item.id, Task.holds_item)
    free = select(func.count()).select_from(Item).join(Source)
    free = free.where(Source.split == Split.POOL, ~Source.fully_labelled, Item.class_index.is_(None), ~held)
    return sum(session.scalar(free.where(Item.id.in_(batch))) or 0 for batch in batches(item_ids))


def _has_task(session: Session, round_id: int, statuses: Sequence[TaskStatus]) -> bool:
    return session.scalar(_A_TASK, {"id": round_id, "statuses": statuses}) is not None


def close_if_finished(session: Session, round_: Round) -> None:
    """The caller holds the round's lock, or two last submits would each miss the other."""
    if round_.status == RoundStatus.OPEN and not _has_task(session, round_.id, OPEN_TASKS):
        end_round(session, round_.id, RoundStatus.CLOSED)


def end_round(session: Session, round_id: int, status: RoundStatus) -> Round:
    """Submitted work is kept, reviewed or not, and the other items return to the pool. Only closing retrains."""
    round_ = get(session, Round, round_id, lock=True)
    if round_.status == status:
        return round_
    if round_.status != RoundStatus.OPEN:
        raise Conflict(f"Round {round_id} is already {round_.status}.")
    round_.status, round_.closed_at = status, now()
    tasks = update(Task).where(Task.round_id == round_id).values(holder_id=None, lease_expires_at=None)
    session.execute(tasks.where(Task.status == TaskStatus.IN_REVIEW).values(status=TaskStatus.SUBMITTED))
    session.execute(tasks.where(Task.status == TaskStatus.SKIPPED).values(holds_item=False))
    session.execute(tasks.where(Task.status.in_(OPEN_TASKS)).values(status=TaskStatus.CANCELLED, holds_item=False))
    if status == RoundStatus.CLOSED and _has_task(session, round_id, [TaskStatus.SUBMITTED]):
        round_.job_id = retrain(session, round_.project_id, round_id)
    announce(
        session,
        round_.project_id,
        Event.ROUND_CLOSED,
        round_id=round_id,
        number=round_.number,
        status=status,
        job_id=round_.job_id,
    )
    return round_


def count_tasks(session: Session, of_rounds: ColumnElement[bool]) -> dict[TaskStatus, int]:
    """Tasks that nobody has touched are most of them, and are not counted but are what is left."""
    touched = [status for status in TaskStatus if status not in (TaskStatus.PENDING, TaskStatus.CANCELLED)]
    columns = [
        select(func.count()).where(Task.round_id == Round.id, Task.status == status).scalar_subquery()
        for status in touched
    ]
    counts = dict.fromkeys(TaskStatus, 0)
    for status, total, *found in session.execute(select(Round.status, Round.task_count, *columns).where(of_rounds)):
        untouched = TaskStatus.PENDING if status == RoundStatus.OPEN else TaskStatus.CANCELLED
        for each, count in zip([*touched, untouched], [*found, total - sum(found)], strict=True):
            counts[each] += count
    return counts


def present_rounds(session: Session, rounds: Sequence[Round]) -> list[RoundRead]:
    fields = RoundRead.model_fields.keys() - {"tasks"}
    return [
        RoundRead(**{name: getattr(round_, name) for name in fields}, tasks=count_tasks(session, Round.id == round_.id))
        for round_ in rounds
    ]
