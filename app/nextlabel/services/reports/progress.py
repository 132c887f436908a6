"""How far the work and the model have come."""

from datetime import timedelta

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, LabelledObject, LedgerEntry, ModelVersion, Project, Round, Source, Task
from nextlabel.evaluation.advice import advise
from nextlabel.evaluation.curves import area_under
from nextlabel.schemas.items import ItemState
from nextlabel.schemas.jobs import JobKind
from nextlabel.schemas.reports import ModelRead, ProgressReport, Work
from nextlabel.schemas.rounds import RoundStatus
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services import jobs
from nextlabel.services.leases import LABELLING
from nextlabel.services.rounds import count_tasks
from nextlabel.services.rows import get
from nextlabel.services.stopping import counted_rounds, stop_reason

_RECENT_ANSWERS = 500
_LONGEST_PAUSE = timedelta(minutes=15)


def progress_report(session: Session, project_id: int) -> ProgressReport:
    project = get(session, Project, project_id)
    versions = select(ModelVersion).where(ModelVersion.project_id == project_id).order_by(ModelVersion.version)
    models = [ModelRead.model_validate(model) for model in session.scalars(versions)]
    curve: list[float] = []
    spends = []
    validated = any(model.validation for model in models)  # one curve never mixes the two kinds of score
    for model in models:
        if (score := model.validation if validated else model.held_out) and score.mean is not None:
            curve.append(score.mean)
            spends.append(model.spent)
            model.score, model.gain, model.area_under_curve = curve[-1], curve[-1] - curve[0], area_under(curve)
    labels = [each.boxes if project.draws_boxes else each.items for each in spends]
    objects = select(func.count()).select_from(LabelledObject).join(Source)
    doubles = select(func.count(Task.agreement), func.avg(Task.agreement)).where(
        Task.project_id == project_id, Task.has_twin
    )
    double_labelled, agreement = session.execute(doubles).one()
    reason = stop_reason(session, project)
    tasks, pace = count_tasks(session, Round.project_id == project_id), _tasks_per_hour(session, project_id)
    return ProgressReport(
        items=count_items(session, project_id),
        tasks=tasks,
        tasks_per_hour=pace,
        hours_to_finish=round(sum(tasks[status] for status in LABELLING) / pace, 2) if pace else None,
        populated_items=count_populated(session, project_id),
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
        advice=advise(labels, [each.cost for each in spends], curve),
        stopped=reason is not None,
        stop_reason=reason,
    )


def count_items(session: Session, project_id: int) -> dict[ItemState, int]:
    """It reads the labelled items only: those that wait in rounds are known by number."""
    in_pool = (Source.project_id == project_id, Source.split == Split.POOL)
    pool = session.scalar(select(func.sum(Source.item_count)).where(*in_pool)) or 0
    answered = (Task.status == TaskStatus.SUBMITTED, Task.holds_item)
    done = select(func.count()).where(Task.round_id == Round.id, *answered).scalar_subquery()
    labelled = in_round = 0
    for status, items, count in session.execute(
        select(Round.status, Round.item_count, done).filter_by(project_id=project_id)
    ):
        labelled, in_round = labelled + count, in_round + (items - count) * (status == RoundStatus.OPEN)
    # Items that have their label whether or not a task gave it.
    holder = select(Task.status).where(Task.item_id == Item.id, Task.holds_item).scalar_subquery()
    sources = select(Source.id).where(*in_pool)
    for known in (
        Item.source_id.in_(sources.where(Source.fully_labelled)),
        (Item.project_id == project_id) & (Item.class_index >= 0) & Item.source.has(split=Split.POOL),
    ):
        holders = select(holder.label("status")).select_from(Item).where(known).subquery()
        for status, count in session.execute(select(holders.c.status, func.count()).group_by(holders.c.status)):
            labelled += count * (status != TaskStatus.SUBMITTED)
            in_round -= count * (status not in (None, TaskStatus.SUBMITTED))
    return {
        ItemState.UNLABELLED: int(pool) - labelled - in_round,
        ItemState.IN_ROUND: in_round,
        ItemState.LABELLED: labelled,
    }


def count_populated(session: Session, project_id: int) -> int:
    return session.scalar(select(func.count()).where(Task.project_id == project_id, Task.populated)) or 0


def _tasks_per_hour(session: Session, project_id: int) -> float | None:
    """The whole team's, over its latest answers. Nights and breaks do not count as time."""
    answers = select(LedgerEntry.created_at).filter_by(project_id=project_id).where(LedgerEntry.work != Work.REVIEW)
    moments = sorted(session.scalars(answers.order_by(LedgerEntry.id.desc()).limit(_RECENT_ANSWERS)))
    gaps = np.diff([moment.timestamp() for moment in moments])
    at_work = gaps[gaps <= _LONGEST_PAUSE.total_seconds()]
    return round(3600 / float(at_work.mean()), 1) if at_work.any() else None
