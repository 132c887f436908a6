"""Spending so far, and to come."""

import numpy as np
from scipy.optimize import nnls
from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload

from nextlabel.db.tables import Annotation, LedgerEntry, Project, Round, Task
from nextlabel.schemas.items import ItemState
from nextlabel.schemas.reports import CostForecast, CostReport, FittedRates, RoundCost, Spend, Work
from nextlabel.schemas.rounds import RoundStatus
from nextlabel.schemas.selections import CostEstimate
from nextlabel.schemas.tasks import AnnotationKind
from nextlabel.services import budget, ledger
from nextlabel.services.projects import rates_of
from nextlabel.services.reports.progress import count_items
from nextlabel.services.rows import get

_MIN_TIMED_TASKS, _MAX_TIMED_TASKS = 5, 500


def cost_report(session: Session, project_id: int) -> CostReport:
    project, by_round = get(session, Project, project_id), ledger.by_round(session, project_id)
    query = select(Round).filter_by(project_id=project_id).order_by(Round.number).options(joinedload(Round.selection))
    rounds = [
        RoundCost(
            round_id=round_.id,
            number=round_.number,
            status=round_.status,
            strategy=round_.selection.strategy,
            estimate=CostEstimate(**round_.selection.cost_estimate),
            actual=by_round.get(round_.id, Spend(items=0, boxes=0, cost=0)),
        )
        for round_ in session.scalars(query)
    ]
    available = budget.available(session, project)
    return CostReport(
        currency=project.cost["currency"],
        spent=ledger.total(session, project_id),
        by_work=ledger.by_work(session, project_id),
        budget=project.budget,
        reserved=budget.reserved(session, project_id),
        available=available,
        forecast=_forecast(session, project, rounds, available),
        per_item=project.cost["per_item"],
        per_box=project.cost["per_box"],
        fitted_rates=_fitted_rates(session, project),
        rounds=rounds,
    )


def _forecast(session: Session, project: Project, rounds: list[RoundCost], available: float | None) -> CostForecast:
    still_open = [each for each in rounds if each.status == RoundStatus.OPEN]
    to_finish = sum(each.estimate.cost * (1 - each.actual.items / each.estimate.items) for each in still_open)
    last = next((each.actual for each in reversed(rounds) if each not in still_open and each.actual.items), None)
    if last is None:
        return CostForecast(open_rounds=round(to_finish, 2), next_round=None, rounds_affordable=None)
    items = min(last.items, count_items(session, project.id)[ItemState.UNLABELLED])
    next_round = rates_of(project).cost(items, items * last.boxes / last.items)
    affordable = int(available / next_round + 1e-9) if available is not None and next_round else None
    return CostForecast(open_rounds=round(to_finish, 2), next_round=round(next_round, 2), rounds_affordable=affordable)


def _fitted_rates(session: Session, project: Project) -> FittedRates | None:
    """Least squares of each first answer's active time on its new boxes, with neither rate below zero."""
    first_answer = select(func.min(Annotation.id)).filter_by(task_id=Task.id, kind=AnnotationKind.SUBMISSION)
    timed = (
        select(LedgerEntry.boxes, Annotation.active_seconds)
        .join_from(LedgerEntry, Task)
        .join(Annotation, Annotation.id == first_answer.correlate(Task).scalar_subquery())
        .where(LedgerEntry.project_id == project.id, LedgerEntry.work == Work.LABEL, Annotation.active_seconds > 0)
    )
    rows = session.execute(timed.order_by(LedgerEntry.id.desc()).limit(_MAX_TIMED_TASKS)).all()
    if len(rows) < _MIN_TIMED_TASKS:
        return None
    boxes, seconds = np.array(rows, float).T
    # Where every task has as many boxes, nothing tells the two rates apart.
    (per_item, per_box), _ = nnls(np.column_stack([np.ones(len(rows)), boxes * (np.ptp(boxes) > 0)]), seconds)
    pay_per_second = (project.cost["per_item"] + project.cost["per_box"] * boxes.mean()) / seconds.mean()
    return FittedRates(
        tasks=len(rows),
        seconds_per_item=round(per_item, 3),
        seconds_per_box=round(per_box, 3),
        per_item=round(per_item * pay_per_second, 6),
        per_box=round(per_box * pay_per_second, 6),
    )
