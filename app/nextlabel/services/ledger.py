"""What has been paid."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import LedgerEntry, Task
from nextlabel.evaluation.cost import Rates
from nextlabel.schemas.reports import Spend

_SUMS = (
    func.count(),
    func.coalesce(func.sum(LedgerEntry.boxes), 0),
    func.coalesce(func.sum(LedgerEntry.per_item + LedgerEntry.per_box * LedgerEntry.boxes), 0),
)


def _spend(items: int, boxes: int, cost: float) -> Spend:
    return Spend(items=items, boxes=boxes, cost=round(cost, 6))


def pay(session: Session, task: Task, boxes: int, rates: Rates) -> None:
    session.add(
        LedgerEntry(
            project_id=task.project_id,
            round_id=task.round_id,
            task_id=task.id,
            boxes=boxes,
            per_item=rates.per_item,
            per_box=rates.per_box,
        )
    )


def total(session: Session, project_id: int) -> Spend:
    return _spend(*session.execute(select(*_SUMS).where(LedgerEntry.project_id == project_id)).one())


def for_task(session: Session, task_id: int) -> Spend:
    return _spend(*session.execute(select(*_SUMS).where(LedgerEntry.task_id == task_id)).one())


def by_round(session: Session, project_id: int) -> dict[int, Spend]:
    query = select(LedgerEntry.round_id, *_SUMS).where(LedgerEntry.project_id == project_id)
    return {row[0]: _spend(row[1], row[2], row[3]) for row in session.execute(query.group_by(LedgerEntry.round_id))}
