"""Each person's work, quality and pay."""

from sqlalchemy import case, func, select
from sqlalchemy.orm import Session, aliased

from nextlabel.db.tables import Annotation, LedgerEntry, Project, Task, User
from nextlabel.schemas.reports import AnnotatorRow, AnnotatorsReport, Work
from nextlabel.schemas.tasks import AnnotationKind
from nextlabel.services.ledger import COST
from nextlabel.services.rows import get


def annotators_report(session: Session, project_id: int) -> AnnotatorsReport:
    project, in_project = get(session, Project, project_id), Task.project_id == project_id
    paid = (
        select(
            User.id,
            User.name,
            func.count(case((LedgerEntry.work.in_([Work.LABEL, Work.DOUBLE]), 1))),
            func.sum(LedgerEntry.boxes),
            func.count(case((LedgerEntry.work == Work.REVIEW, 1))),
            COST,
        )
        .join(LedgerEntry)
        .where(LedgerEntry.project_id == project_id)
    )
    timed = select(Annotation.user_id, func.sum(Annotation.active_seconds), func.sum(Annotation.lease_seconds)).join(
        Task
    )
    timed = timed.where(in_project, Annotation.kind != AnnotationKind.DRAFT).group_by(Annotation.user_id)
    times = {row[0]: row[1:] for row in session.execute(timed)}

    # A verdict is on the last submission before it, which need not be the task's present author's.
    answer = aliased(Annotation)
    judged = select(answer.user_id).where(answer.task_id == Annotation.task_id, answer.id < Annotation.id)
    author = (
        judged.where(answer.kind == AnnotationKind.SUBMISSION).order_by(answer.id.desc()).limit(1).scalar_subquery()
    )
    verdicts = select(
        author.label("user_id"), case((Annotation.kind == AnnotationKind.REJECT, 1.0), else_=0.0).label("rejected")
    )
    is_verdict = Annotation.kind.in_([AnnotationKind.ACCEPT, AnnotationKind.FIX, AnnotationKind.REJECT])
    listed = verdicts.join_from(Annotation, Task).where(in_project, is_verdict).subquery()
    rejections = dict(
        session.execute(select(listed.c.user_id, func.avg(listed.c.rejected)).group_by(listed.c.user_id)).all()
    )

    double = aliased(Task)
    pairs = select(Task.author_id, func.avg(double.agreement)).join(
        double, (double.item_id == Task.item_id) & (double.round_id == Task.round_id) & double.is_double
    )
    agreements = dict(session.execute(pairs.where(in_project, Task.has_twin).group_by(Task.author_id)).all())
    return AnnotatorsReport(
        currency=project.cost["currency"],
        annotators=[
            AnnotatorRow(
                name=name,
                items=items,
                boxes=boxes,
                reviews=reviews,
                active_seconds=times[user_id][0],
                lease_seconds=times[user_id][1],
                rejection_rate=rejections.get(user_id),
                agreement=agreements.get(user_id),
                earned=round(earned, 6),
            )
            for user_id, name, items, boxes, reviews, earned in session.execute(
                paid.group_by(User.id).order_by(User.name)
            )
        ],
    )
