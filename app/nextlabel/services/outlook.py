"""A project's pool, as the planner sees it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import CloudLayout, LabelledObject, LedgerEntry, ModelVersion, Project, Source, Task
from nextlabel.evaluation.cost import Outcome
from nextlabel.formats.layout import Layout
from nextlabel.geometry.scans import Scan
from nextlabel.planning import Clouds, Outlook
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.reports import Work
from nextlabel.services import model_versions
from nextlabel.services.pool import PoolRows
from nextlabel.services.projects import rates_of, tiling_of

_RECENT_TASKS = 20_000


def outlook_of(
    session: Session, project: Project, model: ModelVersion | None, taken: ColumnElement[bool]
) -> tuple[PoolRows, Outlook]:
    """Items with a label, or with a task that is `taken`, count as labelled."""
    scored, predictions = model_versions.predictions(session, model)
    rows = PoolRows(session, project.id, [*scored, *model_versions.unscored_sources(session, project.id, model)])
    return rows, Outlook(
        rows.covered(taken),
        rows.source_ids(),
        len(project.classes),
        predictions,
        history_of(session, project) if project.draws_boxes else None,
        rates_of(project),
        clouds_of(session, project, rows.sources),
    )


@lru_cache(maxsize=4)
def _kept_for(key: str) -> list[Clouds]:
    """A place for one pool's clouds. A source's tiles, sequence and pose never change under its `items_key`."""
    return []


def clouds_of(session: Session, project: Project, sources: Sequence[Source]) -> Clouds | None:
    if project.kind == Kind.IMAGE:
        return None
    kept = _kept_for(repr((project.id, project.class_sizes, [source.items_key for source in sources])))
    if not kept:
        query = select(CloudLayout.source_id, CloudLayout.content).join(Source).where(Source.project_id == project.id)
        contents = dict(session.execute(query).all())
        layouts = [Layout.from_bytes(contents[source.id]) for source in sources]
        scans = [Scan(source.sequence, source.time, source.pose) for source in sources]
        kept.append(Clouds(layouts, scans, project.class_sizes, tiling_of(project)))
    return kept[0]


def history_of(session: Session, project: Project) -> list[Outcome]:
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
    return rounds or _imported(session, project)


def _imported(session: Session, project: Project) -> list[Outcome]:
    """Before any round, fully labelled sources show how many objects a tile holds."""
    covered = (Source.project_id == project.id, Source.fully_labelled)
    tiles = session.scalar(select(func.sum(Source.item_count)).where(*covered))
    if not tiles:
        return []
    objects = session.scalar(select(func.count()).select_from(LabelledObject).join(Source).where(*covered)) or 0
    tiling = tiling_of(project)
    return [Outcome.of_unscored(int(tiles), objects * (tiling.size / tiling.stride) ** 2)]
