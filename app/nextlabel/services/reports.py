"""What has been spent, and what it has bought."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload

from nextlabel.db.tables import Item, LabelledObject, ModelVersion, Project, Round, Source, Task
from nextlabel.evaluation.curves import area_under
from nextlabel.schemas.items import ItemState
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.reports import CostReport, ModelRead, ProgressReport, RoundCost, Spend
from nextlabel.schemas.selections import CostEstimate
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services import budget, jobs, ledger
from nextlabel.services.rounds import count_tasks
from nextlabel.services.rows import get
from nextlabel.services.stopping import counted_rounds, stop_reason


def cost_report(session: Session, project_id: int) -> CostReport:
    project = get(session, Project, project_id)
    spent, by_round = ledger.total(session, project_id), ledger.by_round(session, project_id)
    rounds = select(Round).where(Round.project_id == project_id).order_by(Round.number)
    return CostReport(
        currency=project.cost["currency"],
        spent=spent,
        by_work=ledger.by_work(session, project_id),
        budget=project.budget,
        reserved=budget.reserved(session, project_id),
        available=budget.available(session, project),
        rounds=[
            RoundCost(
                round_id=round_.id,
                number=round_.number,
                status=round_.status,
                strategy=round_.selection.strategy,
                estimate=CostEstimate(**round_.selection.cost_estimate),
                actual=by_round.get(round_.id, Spend(items=0, boxes=0, cost=0)),
            )
            for round_ in session.scalars(rounds.options(joinedload(Round.selection)))
        ],
    )


def progress_report(session: Session, project_id: int) -> ProgressReport:
    project = get(session, Project, project_id)
    versions = select(ModelVersion).where(ModelVersion.project_id == project_id).order_by(ModelVersion.version)
    models = [ModelRead.model_validate(model) for model in session.scalars(versions)]
    curve = [model.validation.mean for model in models if model.validation and model.validation.mean is not None]
    objects = select(func.count()).select_from(LabelledObject).join(Source)
    doubles = select(func.count(Task.agreement), func.avg(Task.agreement)).where(Task.project_id == project_id)
    double_labelled, agreement = session.execute(doubles).one()
    reason = stop_reason(session, project)
    return ProgressReport(
        items=_count_items(session, project_id),
        tasks=count_tasks(session, Task.project_id == project_id),
        populated_items=session.scalar(select(func.count()).where(Task.project_id == project_id, Task.populated)) or 0,
        objects=session.scalar(objects.where(Source.project_id == project_id, Source.split == Split.POOL)) or 0,
        double_labelled=double_labelled,
        agreement=agreement,
        rounds=counted_rounds(session, project_id),
        model_version=project.model_version,
        retraining=jobs.has_job(session, project_id, JobKind.TRAIN),
        score=curve[-1] if curve else None,
        gain=curve[-1] - curve[0] if curve else None,
        area_under_curve=area_under(curve) if curve else None,
        models=models,
        stopped=reason is not None,
        stop_reason=reason,
    )


def _count_items(session: Session, project_id: int) -> dict[ItemState, int]:
    counts = dict.fromkeys(ItemState, 0)
    sizes = select(Source.fully_labelled, func.sum(Source.item_count)).group_by(Source.fully_labelled)
    for complete, count in session.execute(sizes.where(Source.project_id == project_id, Source.split == Split.POOL)):
        counts[ItemState.LABELLED if complete else ItemState.UNLABELLED] += int(count)
    undecided = (Item.project_id == project_id, Source.split == Split.POOL, ~Source.fully_labelled)
    held = select(Task.status, func.count()).join(Item).join(Source).group_by(Task.status)
    classified = select(func.count()).select_from(Item).join(Source).where(*undecided, Item.class_index >= 0)
    tallies = session.execute(held.where(*undecided, Task.holds_item, Item.class_index.is_(None)))
    for status, count in [*tallies, (TaskStatus.SUBMITTED, session.scalar(classified) or 0)]:
        counts[ItemState.LABELLED if status == TaskStatus.SUBMITTED else ItemState.IN_ROUND] += count
        counts[ItemState.UNLABELLED] -= count
    return counts
