"""Learning a project's cost estimates from its own rounds."""

from itertools import groupby

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import LabelledObject, LedgerEntry, Project, Source, Task
from nextlabel.evaluation.cost import BoxForecast, Evidence, Outcome
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.reports import Work
from nextlabel.services.projects import tiling_of

_RECENT_TASKS = 20_000


def box_forecast(session: Session, project: Project, evidence: Evidence) -> BoxForecast:
    if project.kind == Kind.IMAGE:
        return BoxForecast.without_boxes()
    paid = (
        select(Task.round_id, Task.evidence, LedgerEntry.boxes)
        .join(LedgerEntry)
        .where(LedgerEntry.project_id == project.id, LedgerEntry.work == Work.LABEL)
    )
    recent = paid.order_by(LedgerEntry.id.desc()).limit(_RECENT_TASKS)
    rounds = []
    for _, rows in groupby(sorted(session.execute(recent), key=lambda row: row[0]), key=lambda row: row[0]):
        _, seen, boxes = zip(*rows, strict=True)
        rounds.append(Outcome(np.array(seen, float), np.array(boxes, float)))
    return BoxForecast.fit(rounds or _imported(session, project), evidence.typical())


def _imported(session: Session, project: Project) -> list[Outcome]:
    """Before any round, fully labelled sources show how many objects a tile holds."""
    covered = (Source.project_id == project.id, Source.fully_labelled)
    tiles = session.scalar(select(func.sum(Source.item_count)).where(*covered))
    if not tiles:
        return []
    objects = session.scalar(select(func.count()).select_from(LabelledObject).join(Source).where(*covered)) or 0
    tiling = tiling_of(project)
    return [Outcome.of_unscored(int(tiles), objects * (tiling.size / tiling.stride) ** 2)]
