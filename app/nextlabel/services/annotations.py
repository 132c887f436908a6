"""A task's drafts, answers and reviews. Every version is kept with its author."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Annotation, Round, Task, now
from nextlabel.errors import Conflict, Forbidden
from nextlabel.schemas.people import Role
from nextlabel.schemas.reports import Work
from nextlabel.schemas.tasks import (
    AnnotationKind,
    Answer,
    Receipt,
    Review,
    Submission,
    TaskDetail,
    TaskRead,
    TaskStatus,
    TaskSummary,
    Verdict,
)
from nextlabel.services import budget, leases, ledger, rounds
from nextlabel.services.backend import Backend
from nextlabel.services.classes import class_indices
from nextlabel.services.rows import get
from nextlabel.services.task_kinds import kind_of

_ANSWERS = (AnnotationKind.SUBMISSION, AnnotationKind.FIX)
_ANSWERED = (TaskStatus.IN_REVIEW, TaskStatus.SUBMITTED)
_REWORK_KEPT_FOR_AUTHOR = timedelta(days=1)
_HISTORY = select(Annotation).filter_by(task_id=bindparam("task_id")).order_by(Annotation.id)
_DROP_DRAFT = delete(Annotation).filter_by(
    task_id=bindparam("task_id"), user_id=bindparam("user_id"), kind=AnnotationKind.DRAFT
)


def check_answer(task: Task, answer: Answer) -> None:
    kind_of(task).read_answer(task, answer)


def _history(session: Session, task_id: int) -> Sequence[Annotation]:
    return session.scalars(_HISTORY, {"task_id": task_id}).all()


def _latest(history: Sequence[Annotation], *kinds: AnnotationKind) -> Annotation | None:
    return next((each for each in reversed(history) if each.kind in kinds), None)


def present_task(session: Session, task: Task, user_id: int) -> TaskRead:
    project = task.project
    history = [
        each for each in _history(session, task.id) if each.kind != AnnotationKind.DRAFT or each.user_id == user_id
    ]
    # A reviewer must see the answer under review, whatever they once drafted.
    work = _latest(history, *_ANSWERS, *([] if task.status in _ANSWERED else [AnnotationKind.DRAFT]))
    rejection, draft = _latest(history, AnnotationKind.REJECT), Answer.model_validate(work.answer) if work else None
    labelled: list[Any] = [] if draft is None else draft.drawn if draft.label is None else [draft]
    for each, index in zip(labelled, class_indices(project, [each.label for each in labelled]), strict=True):
        each.label = project.classes[index]  # it may have been renamed
    detail = TaskDetail(
        **dict(TaskSummary.model_validate(task)),
        classes=project.classes,
        instructions=project.instructions,
        draft=draft,
        comment=rejection.comment if rejection else None,
    )
    return kind_of(task).present_task(session, task, detail)


def _record(
    session: Session, task: Task, user_id: int, kind: AnnotationKind, sent: Submission, comment: str = ""
) -> Annotation:
    """It takes the place of its author's draft."""
    session.connection().execute(_DROP_DRAFT, {"task_id": task.id, "user_id": user_id})
    claimed_at = leases.assignment(session, task, user_id).claimed_at
    annotation = Annotation(
        task_id=task.id,
        user_id=user_id,
        kind=kind,
        answer=sent.answer() if kind in (*_ANSWERS, AnnotationKind.DRAFT) else None,
        comment=comment or None,
        active_seconds=sent.active_seconds,
        lease_seconds=(now() - claimed_at).total_seconds() if claimed_at else None,
    )
    session.add(annotation)
    session.flush()
    return annotation


def save_draft(session: Session, task_id: int, user_id: int, draft: Submission) -> Annotation:
    """A draft is kept whatever state the task is in. It renews its author's lease."""
    task = get(session, Task, task_id, lock=True)
    check_answer(task, draft)
    if task.holder_id == user_id:
        leases.lease(session, task, user_id)
    return _record(session, task, user_id, AnnotationKind.DRAFT, draft)


def commit_answer(backend: Backend, send: Callable[[Session], Receipt | Conflict]) -> Receipt:
    """A conflict is raised only after the commit, because the refused work is kept as a draft."""
    with backend.write() as session:
        outcome = send(session)
    if isinstance(outcome, Conflict):
        raise outcome
    return outcome


def submit(session: Session, task_id: int, user_id: int, submission: Submission) -> Receipt | Conflict:
    task, round_ = leases.lock_task(session, task_id)
    kind = kind_of(task)
    kind.read_answer(task, submission)
    earlier = _latest(
        [each for each in _history(session, task_id) if each.user_id == user_id], AnnotationKind.SUBMISSION
    )
    # After a rejection, the same answer is a new one only if the task has been claimed again.
    if (
        earlier
        and earlier.answer == submission.answer()
        and (task.status, task.holder_id) != (TaskStatus.LEASED, user_id)
    ):
        return _receipt(session, task, round_)
    if obstacle := leases.obstacle(session, task, user_id, leases.LABELLING):
        _record(session, task, user_id, AnnotationKind.DRAFT, submission)
        return Conflict(f"{obstacle} Your work has been kept as a draft.")

    done = _record(session, task, user_id, AnnotationKind.SUBMISSION, submission)
    if task.is_double:
        ledger.pay(session, task, round_, done, Work.DOUBLE, len(submission.drawn))
    elif task.author_id is None:
        ledger.pay(session, task, round_, done, Work.LABEL, kind.store_answer(session, task, submission))
    else:
        ledger.pay(session, task, round_, done, Work.REWORK, _unpaid_boxes(session, task, submission))
    task.author_id = user_id
    leases.move(task, TaskStatus.IN_REVIEW if task.needs_review else TaskStatus.SUBMITTED)
    return _conclude(session, task, round_)


def review(session: Session, task_id: int, user_id: int, role: Role, sent: Review) -> Receipt:
    """Any submitted task can be fixed later, also one that was not drawn for review."""
    task, round_ = leases.lock_task(session, task_id)
    verdict, last = (
        AnnotationKind(sent.verdict),
        _latest(_history(session, task_id), *_ANSWERS, *map(AnnotationKind, Verdict)),
    )
    if last and (last.user_id, last.kind) == (user_id, verdict) and last.answer in (None, sent.answer()):
        return _receipt(session, task, round_)
    reviewable = _ANSWERED if sent.verdict == Verdict.FIX and not task.is_double else (TaskStatus.IN_REVIEW,)
    if obstacle := leases.obstacle(session, task, user_id, reviewable):
        raise obstacle
    if task.author_id == user_id and role != Role.MANAGER:
        raise Forbidden("You cannot review your own work.")

    done = _record(session, task, user_id, verdict, sent, sent.comment)
    if sent.verdict != Verdict.ACCEPT:
        kind_of(task).withdraw_answer(session, task)
    boxes = _unpaid_boxes(session, task, sent) if sent.verdict == Verdict.FIX else 0
    ledger.pay(session, task, round_, done, Work.REVIEW, boxes)
    leases.move(task, TaskStatus.REJECTED if sent.verdict == Verdict.REJECT else TaskStatus.SUBMITTED)
    if sent.verdict == Verdict.REJECT:
        task.holder_id, task.lease_expires_at = task.author_id, now() + _REWORK_KEPT_FOR_AUTHOR
    return _conclude(session, task, round_)


def relay(session: Session, task_id: int, sender_id: int, author_id: int, answer: Submission) -> Receipt | Conflict:
    """An answer from another tool, which may send it many times. A changed one corrects the task."""
    task, round_ = leases.lock_task(session, task_id)
    earlier = _latest([each for each in _history(session, task_id) if each.user_id == author_id], *_ANSWERS)
    if earlier and earlier.answer == answer.answer():
        return _receipt(session, task, round_)
    if task.status in _ANSWERED and task.author_id == author_id:
        return _correct(session, task, round_, answer)
    if task.holder_id == sender_id and task.status in leases.LABELLING:
        task.lease_expires_at = None
    return submit(session, task_id, author_id, answer)


def _correct(session: Session, task: Task, round_: Round, answer: Submission) -> Receipt:
    """Its author changes an answer. That is paid, as rework, only if it adds boxes."""
    assert task.author_id is not None
    done = _record(session, task, task.author_id, AnnotationKind.SUBMISSION, answer)
    kind_of(task).withdraw_answer(session, task)
    if boxes := _unpaid_boxes(session, task, answer):
        ledger.pay(session, task, round_, done, Work.REWORK, boxes)
    else:
        ledger.add_to_subtotal(session, task, done, Work.REWORK)
    return _conclude(session, task, round_)


def _unpaid_boxes(session: Session, task: Task, answer: Answer) -> int:
    """Store a later answer. Redrawing the objects that the task was paid for earns nothing more."""
    new = kind_of(task).store_answer(session, task, answer)
    return max(new - ledger.for_task(session, task.id)[0], 0)


def _conclude(session: Session, task: Task, round_: Round) -> Receipt:
    if task.has_twin:
        _measure_agreement(session, task)
    rounds.close_if_finished(session, round_)
    budget.is_reached(session, task.project)
    return _receipt(session, task, round_)


def _measure_agreement(session: Session, task: Task) -> None:
    """Once, when both have answered, so that it compares the two people and not a reviewer's fix."""
    first, double = session.scalars(
        select(Task).filter_by(item_id=task.item_id, round_id=task.round_id).order_by(Task.id)
    )
    second = _latest(_history(session, double.id), AnnotationKind.SUBMISSION)
    if second and first.status in _ANSWERED and double.agreement is None:
        double.agreement = kind_of(task).agreement(session, first, Answer.model_validate(second.answer))


def _receipt(session: Session, task: Task, round_: Round) -> Receipt:
    boxes, cost = ledger.for_task(session, task.id)
    return Receipt(**dict(TaskSummary.model_validate(task)), new_boxes=boxes, cost=cost, job_id=round_.job_id)
