"""What has been paid."""

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import LedgerEntry, Round, Task
from nextlabel.schemas.reports import Spend, Work

COST = func.coalesce(func.sum(LedgerEntry.per_item + LedgerEntry.per_box * LedgerEntry.boxes), 0)
# Items and boxes count once each. Review, rework and second labels add only to the cost.
_SUMS = (
    func.count(case((LedgerEntry.work == Work.LABEL, 1))),
    func.coalesce(func.sum(case((LedgerEntry.work != Work.DOUBLE, LedgerEntry.boxes))), 0),
    COST,
)
_RATE_OF = {Work.LABEL: "per_item", Work.DOUBLE: "per_item", Work.REWORK: "per_rework", Work.REVIEW: "per_review"}


def _spend(items: int, boxes: int, cost: float) -> Spend:
    return Spend(items=items, boxes=boxes, cost=round(cost, 6))


def pay(session: Session, task: Task, round_: Round, user_id: int, work: Work, boxes: int) -> None:
    """The caller holds the round's lock."""
    rates = task.project.cost
    factor = rates["double_factor"] if work == Work.DOUBLE else 1
    per_item, per_box = factor * rates[_RATE_OF[work]], factor * rates["per_box"]
    place = {"project_id": task.project_id, "round_id": task.round_id, "task_id": task.id}
    session.add(LedgerEntry(**place, user_id=user_id, work=work, boxes=boxes, per_item=per_item, per_box=per_box))
    round_.spent += per_item + per_box * boxes


def _sum(session: Session, condition: ColumnElement[bool]) -> Spend:
    return _spend(*session.execute(select(*_SUMS).where(condition)).one())


def total(session: Session, project_id: int) -> Spend:
    return _sum(session, LedgerEntry.project_id == project_id)


def for_task(session: Session, task_id: int) -> Spend:
    return _sum(session, LedgerEntry.task_id == task_id)


def by_round(session: Session, project_id: int) -> dict[int, Spend]:
    query = select(LedgerEntry.round_id, *_SUMS).filter_by(project_id=project_id).group_by(LedgerEntry.round_id)
    return {row[0]: _spend(row[1], row[2], row[3]) for row in session.execute(query)}


def by_work(session: Session, project_id: int) -> dict[Work, float]:
    query = select(LedgerEntry.work, COST).filter_by(project_id=project_id).group_by(LedgerEntry.work)
    return dict.fromkeys(Work, 0.0) | {work: round(cost, 6) for work, cost in session.execute(query)}
