"""What has been paid."""

from sqlalchemy import bindparam, case, func, insert, select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import Annotation, LedgerEntry, Round, Subtotal, Task
from nextlabel.schemas.reports import Spend, Work

# Items and boxes count once each. Review, rework and second labels add only to the cost.
_SUMS = (
    func.sum(case((Subtotal.work == Work.LABEL, Subtotal.entries))),
    func.sum(case((Subtotal.work != Work.DOUBLE, Subtotal.boxes))),
    func.sum(Subtotal.cost),
)
_ENTRIES = select(LedgerEntry).filter_by(task_id=bindparam("task_id"))
_AMOUNTS = ("entries", "boxes", "cost", "active_seconds", "lease_seconds")
_ADD = (
    update(Subtotal)
    .filter_by(round_id=bindparam("round"), user_id=bindparam("user"), work=bindparam("kind"))
    .values({name: getattr(Subtotal, name) + bindparam(f"more_{name}") for name in _AMOUNTS})
)
_RATE_OF = {Work.LABEL: "per_item", Work.DOUBLE: "per_item", Work.REWORK: "per_rework", Work.REVIEW: "per_review"}


def _spend(items: int | None, boxes: int | None, cost: float | None) -> Spend:
    return Spend(items=items or 0, boxes=boxes or 0, cost=round(cost or 0, 6))


def pay(session: Session, task: Task, round_: Round, done: Annotation, work: Work, boxes: int) -> None:
    """The caller holds the round's lock."""
    rates = task.project.cost
    factor = rates["double_factor"] if work == Work.DOUBLE else 1
    per_item, per_box = factor * rates[_RATE_OF[work]], factor * rates["per_box"]
    place = {"project_id": task.project_id, "round_id": task.round_id, "task_id": task.id, "user_id": done.user_id}
    session.add(LedgerEntry(**place, work=work, boxes=boxes, per_item=per_item, per_box=per_box))
    round_.spent += (cost := per_item + per_box * boxes)
    add_to_subtotal(session, task, done, work, entries=1, boxes=boxes, cost=cost)


def add_to_subtotal(session: Session, task: Task, done: Annotation, work: Work, **amounts: float) -> None:
    """The time that it took, and any `amounts`. The caller holds the round's lock."""
    amounts |= {"active_seconds": done.active_seconds or 0, "lease_seconds": done.lease_seconds or 0}
    more = {f"more_{name}": amounts.get(name, 0) for name in _AMOUNTS}
    added = session.connection().execute(_ADD, more | {"round": task.round_id, "user": done.user_id, "kind": work})
    if not added.rowcount:
        place = {"project_id": task.project_id, "round_id": task.round_id, "user_id": done.user_id, "work": work}
        session.execute(insert(Subtotal).values(**place, **amounts))


def total(session: Session, project_id: int) -> Spend:
    return _spend(*session.execute(select(*_SUMS).filter_by(project_id=project_id)).one())


def for_task(session: Session, task_id: int) -> tuple[int, float]:
    """The new boxes that it has been paid for, and all that it has cost."""
    entries = session.scalars(_ENTRIES, {"task_id": task_id}).all()
    cost = sum(each.per_item + each.per_box * each.boxes for each in entries)
    return sum(each.boxes for each in entries if each.work != Work.DOUBLE), round(cost, 6)


def by_round(session: Session, project_id: int) -> dict[int, Spend]:
    query = select(Subtotal.round_id, *_SUMS).filter_by(project_id=project_id).group_by(Subtotal.round_id)
    return {row[0]: _spend(row[1], row[2], row[3]) for row in session.execute(query)}


def by_work(session: Session, project_id: int) -> dict[Work, float]:
    query = select(Subtotal.work, func.sum(Subtotal.cost)).filter_by(project_id=project_id).group_by(Subtotal.work)
    return dict.fromkeys(Work, 0.0) | {work: round(cost, 6) for work, cost in session.execute(query)}
