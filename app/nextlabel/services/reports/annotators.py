"""Each person's work, quality and pay."""

from sqlalchemy import case, exists, func, select
from sqlalchemy.orm import Session, aliased

from nextlabel.db.tables import Annotation, Project, Subtotal, Task, User
from nextlabel.schemas.reports import AnnotatorRow, AnnotatorsReport, Work
from nextlabel.schemas.tasks import AnnotationKind
from nextlabel.services.rows import get


def annotators_report(session: Session, project_id: int) -> AnnotatorsReport:
    project, in_project = get(session, Project, project_id), Task.project_id == project_id
    paid = select(
        User.id,
        User.name,
        func.sum(case((Subtotal.work.in_([Work.LABEL, Work.DOUBLE]), Subtotal.entries), else_=0)).label("items"),
        func.sum(case((Subtotal.work == Work.REVIEW, Subtotal.entries), else_=0)).label("reviews"),
        *(
            func.sum(getattr(Subtotal, name)).label(name)
            for name in ("boxes", "cost", "active_seconds", "lease_seconds")
        ),
    )
    paid = paid.join(Subtotal).where(Subtotal.project_id == project_id).group_by(User.id).order_by(User.name)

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
    listed = verdicts.where(is_verdict, exists().where(Task.id == Annotation.task_id, in_project)).subquery()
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
                name=row["name"],
                items=row["items"],
                boxes=row["boxes"],
                reviews=row["reviews"],
                active_seconds=row["active_seconds"] or None,
                lease_seconds=row["lease_seconds"] or None,
                rejection_rate=rejections.get(row["id"]),
                agreement=agreements.get(row["id"]),
                earned=round(row["cost"], 6),
            )
            for row in session.execute(paid).mappings()
        ],
    )
