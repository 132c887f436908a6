"""Tasks that are drawn at random and never trained on, so that a project with no validation data has a score."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, ModelVersion, Project, Source, Task
from nextlabel.evaluation.sample_score import sample_accuracy, sample_average_precision
from nextlabel.geometry.arrays import Floats, Ints, Mask
from nextlabel.geometry.boxes import shifted
from nextlabel.geometry.detections import Detections
from nextlabel.geometry.scans import close_to
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Split
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.services import model_versions
from nextlabel.services.backend import backend_of
from nextlabel.services.frames import drive_index
from nextlabel.services.objects import objects_between
from nextlabel.services.outlook import clouds_of
from nextlabel.services.pool import PoolRows
from nextlabel.services.projects import tiling_of
from nextlabel.services.tiles import origin_of

_NEIGHBOUR_SECONDS = 1.0
_FRAME_STEP = 0.45  # at most, so that two frames either way are neighbours however far apart in time
_MAX_GUARDED_SHARE = 1 / 3


class Holdout:
    """An item is guarded if it is held out, or could share an object or a moment with one that is."""

    def __init__(self, session: Session, project: Project, rows: PoolRows) -> None:
        self._session, self._project, self._rows = session, project, rows
        self.held = rows.with_task(Task.held_out & Task.holds_item)

    @cached_property
    def _spots(self) -> Floats:
        sources = self._rows.sources
        if clouds := clouds_of(self._session, self._project, sources):
            return clouds.spots()
        times = [np.array(drive_index(backend_of(self._session), source).times) for source in sources]
        steps = [np.append(2, np.minimum(np.abs(np.diff(each)) / _NEIGHBOUR_SECONDS, _FRAME_STEP)) for each in times]
        return np.cumsum(np.concatenate(steps))[:, None]

    def guarded(self, drawn: Sequence[int] | Ints = ()) -> Mask:
        rows = np.append(np.flatnonzero(self.held), drawn).astype(np.intp)
        return close_to(self._spots, rows) if len(rows) else self.held

    def guarded_among(self, rows: Ints) -> Mask:
        """`guarded()[rows]`, without searching from the rest of the pool."""
        held = np.flatnonzero(self.held)
        if not len(held):
            return self.held[rows]
        return close_to(self._spots[np.append(held, rows)], np.arange(len(held)))[len(held) :]

    def draw(self, taken: Mask, count: int, rng: np.random.Generator) -> Ints:
        """Uniformly from what is clear of training. Fewer, if they would put too much of the pool out of use."""
        if not count or not len(taken):
            return np.empty(0, np.intp)
        clear = ~taken & ~close_to(self._spots, np.flatnonzero(taken & ~self.held))
        drawn = rng.permutation(np.flatnonzero(clear))[:count]
        while len(drawn) and self.guarded(drawn).mean() > _MAX_GUARDED_SHARE:
            drawn = drawn[: len(drawn) * 3 // 4]
        return drawn


def has_validation(session: Session, project_id: int) -> bool:
    labelled = Source.fully_labelled | exists().where(Item.source_id == Source.id, Item.class_index >= 0)
    query = select(Source.id).filter_by(project_id=project_id, split=Split.VALIDATION).where(labelled)
    return session.scalar(query.limit(1)) is not None


def score(session: Session, project: Project, model: ModelVersion) -> dict[str, Any] | None:
    """From the model's predictions for the pool, which hold the held-out items."""
    answered = select(Item).join(Task).where(Task.project_id == project.id, Task.held_out)
    items = session.scalars(answered.where(Task.status == TaskStatus.SUBMITTED).order_by(Item.source_id))
    pairs: list[Any] = []
    for source_id, its_items in groupby(items.all(), lambda item: item.source_id):
        _, predictions = model_versions.predictions(session, model, source_id)
        for item in its_items:
            if not predictions.predicts(item.ordinal):
                continue
            if project.kind == Kind.IMAGE:
                pairs.append((predictions["probabilities"][item.ordinal].argmax(), item.class_index))
                continue
            found, origin, reach = predictions.detections_in(item.ordinal), origin_of(item), tiling_of(project).size
            truth, _ = objects_between(session, source_id, origin - reach, origin + reach)
            local = Detections(shifted(found.boxes, -origin), found.probabilities)
            pairs.append((local, truth.with_boxes(shifted(truth.boxes, -origin))))
    if not pairs:
        return None
    if project.kind == Kind.IMAGE:
        predicted, labels = np.array(pairs).T
        return asdict(sample_accuracy(predicted, labels, project.classes))
    return asdict(sample_average_precision(pairs, tiling_of(project).size, project.classes))
