"""The balance of classes among the pool's labels."""

from collections import Counter

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, LabelledObject, Project, Source, Task
from nextlabel.evaluation.curves import kl_divergence
from nextlabel.geometry.arrays import Floats
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.reports import ClassCount, ClassesReport
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services import model_versions
from nextlabel.services.outlook import outlook_of
from nextlabel.services.reports.progress import count_populated
from nextlabel.services.rows import get


def classes_report(session: Session, project_id: int) -> ClassesReport:
    project = get(session, Project, project_id)
    index = Item.class_index if project.kind == Kind.IMAGE else LabelledObject.class_index
    query = select(index, func.count()).join(Source).where(Source.project_id == project_id, Source.split == Split.POOL)
    found = dict(session.execute(query.where(index >= 0).group_by(index)).all())
    if project.rectangles:
        drawn = select(Item.rectangles).where(Item.project_id == project_id, Item.rectangles.is_not(None))
        found = Counter(row[0] for rows in session.scalars(drawn) for row in rows or [])
    counts = np.array([found.get(each, 0) for each in range(len(project.classes))])
    unlabelled = _expected_in_unlabelled(session, project)
    in_pool = None if unlabelled is None else counts + np.pad(unlabelled, (0, len(counts) - len(unlabelled)))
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


def _expected_in_unlabelled(session: Session, project: Project) -> Floats | None:
    """By the current model, for each class that it knows."""
    model = model_versions.current_model(session, project.id)
    _, outlook = outlook_of(session, project, model, Task.status == TaskStatus.SUBMITTED)
    predictions = outlook.predictions
    if "probabilities" not in predictions.names():
        return None
    probabilities = predictions["probabilities"]
    if predictions.shown is None:
        unlabelled = ~outlook.labelled[: predictions.items] & predictions.present
        return np.asarray(probabilities[unlabelled].sum(axis=0, dtype=float))
    worth = outlook.evidence.boxes_per_detection(outlook.forecast.rates)
    return np.bincount(probabilities[:, :-1].argmax(axis=1), worth, probabilities.shape[1] - 1).astype(float)
