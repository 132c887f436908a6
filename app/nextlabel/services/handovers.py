"""Tasks that are done in another tool: handed over in bulk, and answered in their authors' names."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Assignment, Member, Project, Round, Task, User, now
from nextlabel.errors import Conflict, InvalidInput, NotFound
from nextlabel.formats.names import Names
from nextlabel.geometry.boxes import BOX_FIELDS, iou_3d
from nextlabel.schemas.common import Page
from nextlabel.schemas.tasks import Answer, DrawnBox, Receipt, Relayed, Submission, TaskRead, TileTask
from nextlabel.services import annotations, budget, leases
from nextlabel.services.backend import Backend
from nextlabel.services.classes import class_names
from nextlabel.services.rows import Paging, get, page

_LEASE = timedelta(days=30)
_ROUNDING = 0.011  # CVAT's files keep two decimals
_LEAST_SIZE = 0.02


def hand_over(backend: Backend, round_id: int, user_id: int, paging: Paging) -> Page[TaskRead]:
    """Lease the round's unanswered tasks that no one else holds. Second opinions stay in our own queue."""
    with backend.write() as session:
        round_ = get(session, Round, round_id, lock=True)
        if budget.is_reached(session, get(session, Project, round_.project_id)):
            raise Conflict("The project's budget is spent, so no more tasks go out.")
        free = Task.holder_id.is_(None) | (Task.holder_id == user_id) | (Task.lease_expires_at <= now())
        conditions = (Task.status.in_(leases.LABELLING), ~Task.is_double, free)
        found = page(session, Task, paging, lambda tasks: [task.id for task in tasks], *conditions, round_id=round_id)
        taken = []
        for task in (get(session, Task, task_id, lock=True) for task_id in found.items):
            if not leases.obstacle(session, task, user_id, leases.LABELLING):
                leases.lease(session, task, user_id)
                task.lease_expires_at = now() + _LEASE
                taken.append(task.id)
    with backend.read() as session:
        tasks = [annotations.present_task(session, get(session, Task, task_id), user_id) for task_id in taken]
    with backend.write() as session:
        for each in tasks:
            _remember(leases.assignment(session, get(session, Task, each.id), user_id), each)
    return Page(items=tasks, next_cursor=found.next_cursor)


def _remember(assignment: Assignment, task: TaskRead) -> None:
    """What went out, each time, so that what comes back can be told from it."""
    before = assignment.packaged or {"starts": [], "existing": []}
    existing = [box.model_dump() for box in task.existing] if isinstance(task, TileTask) else []
    now_sent: dict[str, list[Any]] = {"starts": [task.starting_answer().model_dump()], "existing": existing}
    assignment.packaged = {key: before[key] + [x for x in now_sent[key] if x not in before[key]] for key in before}


def _same(a: DrawnBox, b: DrawnBox, names: Names) -> bool:
    """A format may round a box, or write it a quarter turn round."""
    boxes = np.array([[getattr(each, name) for name in BOX_FIELDS] for each in (a, b)])
    if np.abs(boxes[0, :3] - boxes[1, :3]).max() > _ROUNDING or names.index(a.label) != names.index(b.label):
        return False
    boxes[:, 3:6] = np.maximum(boxes[:, 3:6], _LEAST_SIZE)
    return bool(iou_3d(boxes[:1], boxes[1:])[0] > 0.99 - 2 * _ROUNDING * (1 / boxes[0, 3:6]).sum())


def own_work(session: Session, task: Task, user_id: int, answer: Answer) -> tuple[Submission, bool]:
    """The answer without others' objects that came back untouched, and whether it is only what went out."""
    packaged = session.scalar(select(Assignment.packaged).filter_by(task_id=task.id, user_id=user_id))
    existing = [DrawnBox(**box) for box in packaged["existing"]] if packaged else []
    own, names = Submission(**answer.model_dump(exclude={"author", "project_id"})), class_names(task.project)

    def without(boxes: Sequence[DrawnBox], others: Sequence[DrawnBox]) -> list[DrawnBox]:
        return [box for box in boxes if not any(_same(box, other, names) for other in others)]

    def is_start(start: Answer) -> bool:
        if own.boxes is None:
            return start.label is not None and names.index(start.label) == names.index(own.label or "")
        return not without(own.boxes, start.boxes or []) and not without(start.boxes or [], own.boxes)

    if own.boxes is not None:
        own.boxes = without(own.boxes, existing)
    return own, not own.rectangles and any(is_start(Answer(**each)) for each in (packaged or {}).get("starts", []))


def relay(session: Session, task_id: int, sender_id: int, sent: Relayed) -> Receipt | Conflict:
    task = get(session, Task, task_id)
    if sent.project_id not in (None, task.project_id):
        raise NotFound(f"Project {sent.project_id} has no task {task_id}.")
    annotations.check_answer(task, sent)
    own, _ = own_work(session, task, sender_id, sent)
    return annotations.relay(session, task_id, sender_id, _author(session, task.project_id, sent.author), own)


def _author(session: Session, project_id: int, name: str) -> int:
    """Someone who works only in the other tool gets a name here, and no access."""
    user = session.scalar(select(User).filter_by(name=name))
    if user is None:
        session.add(user := User(name=name, active=False))
        session.flush()
    elif user.active and not session.scalar(select(Member.id).filter_by(project_id=project_id, user_id=user.id)):
        raise InvalidInput(f"author: '{name}' is a user who is not a member of project {project_id}.")
    return user.id
