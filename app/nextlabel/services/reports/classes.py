"""The balance of classes among the pool's labels."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, LabelledObject, ModelVersion, Project, Source, Task
from nextlabel.evaluation.curves import kl_divergence
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.planning import Outlook
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.reports import ClassCount, ClassesReport
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services import model_versions
from nextlabel.services.outlook import outlook_of
from nextlabel.services.reports.progress import count_populated
from nextlabel.services.rows import get


def _count_labels(session: Session, project: Project) -> Ints:
    found: Mapping[Any, int]
    if project.rectangles:
        drawn = select(Item.rectangles).join(Task).where(Task.project_id == project.id, Task.populated)
        found = Counter(row[0] for rows in session.scalars(drawn) for row in rows or [])
    else:
        sources = select(Source.id).where(Source.project_id == project.id, Source.split == Split.POOL)
        index, in_pool = (
            (Item.class_index, (Item.project_id == project.id) & Item.source.has(split=Split.POOL))
            if project.kind == Kind.IMAGE
            else (LabelledObject.class_index, LabelledObject.source_id.in_(sources))
        )
        found = dict(session.execute(select(index, func.count()).where(in_pool, index >= 0).group_by(index)).all())
    return np.array([found.get(each, 0) for each in range(len(project.classes))])


def classes_report(session: Session, project_id: int) -> ClassesReport:
    project, model = get(session, Project, project_id), model_versions.current_model(session, project_id)
    counts, expected = _count_labels(session, project), model.pool_classes if model else None
    in_pool = np.maximum(counts, np.pad(expected, (0, len(counts) - len(expected)))) if expected else None
    return ClassesReport(
        classes=[
            ClassCount(
                name=name,
                count=counts[each],
                share=counts[each] / max(counts.sum(), 1),
                estimated_in_pool=None if in_pool is None else round(in_pool[each], 1),
            )
            for each, name in enumerate(project.classes)
        ],
        populated_items=count_populated(session, project_id),
        kl_to_uniform=kl_divergence(counts, np.ones(len(counts))),
        kl_to_pool=None if in_pool is None else kl_divergence(counts, in_pool),
    )


def estimate_pool_classes(session: Session, model: ModelVersion) -> None:
    """Once each time that it scores, as this reads all of its predictions."""
    project = get(session, Project, model.project_id)
    _, outlook = outlook_of(session, project, model, Task.status == TaskStatus.SUBMITTED)
    if "probabilities" in outlook.predictions.names():
        expected = _expected_in_unlabelled(outlook)
        model.pool_classes = (_count_labels(session, project)[: len(expected)] + expected).tolist()


def _expected_in_unlabelled(outlook: Outlook) -> Floats:
    """For each class that the model knows."""
    predictions = outlook.predictions
    probabilities = predictions["probabilities"]
    if predictions.shown is None:
        unlabelled = ~outlook.labelled[: predictions.items] & predictions.present
        return np.asarray(probabilities[unlabelled].sum(axis=0, dtype=float))
    worth = outlook.evidence.boxes_per_detection(outlook.forecast.rates)
    return np.bincount(probabilities[:, :-1].argmax(axis=1), worth, probabilities.shape[1] - 1).astype(float)
