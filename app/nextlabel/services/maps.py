"""Items laid out for plotting: by place or time, and by embedding."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source, Task
from nextlabel.formats.predictions import Predictions
from nextlabel.geometry.arrays import Ints
from nextlabel.schemas.items import ItemMap, MapPoint
from nextlabel.selection.uncertainty import entropy_of
from nextlabel.services import model_versions
from nextlabel.services.items import id_range, item_states, only_of
from nextlabel.services.pool import PoolRows
from nextlabel.services.rows import get

_MAX_POINTS = 5000


def _uncertainty(predictions: Predictions, rows: Ints) -> list[float | None]:
    """For ascending rows. None where the model says nothing."""
    if "probabilities" not in predictions.names():
        return [None] * len(rows)
    if predictions.shown is None:
        totals = entropy_of(predictions.take("probabilities", rows))
    else:
        shown = predictions.shown[rows]
        detections = np.unique(shown.indices)
        totals = shown[:, detections] @ entropy_of(predictions.take("probabilities", detections))
    pairs = zip(totals.round(4).tolist(), predictions.present[rows], strict=True)
    return [total if present else None for total, present in pairs]


def _points(session: Session, ids: list[int], places: Iterable[Any], uncertainty: list[float | None]) -> list[MapPoint]:
    states = item_states(session, ids)
    return [
        MapPoint(id=item_id, x=x, y=y, state=states[item_id], uncertainty=unsure)
        for item_id, (x, y), unsure in zip(ids, places, uncertainty, strict=True)
    ]


def source_map(session: Session, source_id: int) -> ItemMap:
    """A large source is thinned evenly, and keeps the items that rounds have picked."""
    source = get(session, Source, source_id)
    model = model_versions.current_model(session, source.project_id)
    _, predictions = model_versions.predictions(session, model, source_id)
    its_items = select(Item.ordinal, Item.id, func.coalesce(Item.x, Item.time), Item.y)
    evenly = range(0, source.item_count, max(math.ceil(source.item_count / _MAX_POINTS), 1))
    held = (Task.holds_item, Task.item_id.between(*id_range(session, source_id)), only_of(source_id))
    thinned, picked = (
        its_items.where(Item.source_id == source_id, Item.ordinal.in_(evenly)),
        its_items.join(Task).where(*held),
    )
    rows = sorted(tuple(row) for row in {*session.execute(thinned), *session.execute(picked.limit(_MAX_POINTS))})
    uncertainty = _uncertainty(predictions, np.array([row[0] for row in rows], np.intp))
    points = _points(session, [row[1] for row in rows], (row[2:] for row in rows), uncertainty)
    return ItemMap(total=source.item_count, points=points)


def embedding_map(session: Session, project_id: int) -> ItemMap:
    """A sample of the scored pool, on the first two principal components of its embeddings."""
    scored, predictions = model_versions.predictions(session, model_versions.current_model(session, project_id))
    if "embeddings" not in predictions.names():
        return ItemMap(total=0, points=[])
    present = np.flatnonzero(predictions.present)
    rows = np.sort(np.random.default_rng(0).choice(present, min(len(present), _MAX_POINTS), replace=False))
    centred = predictions.take("embeddings", rows).astype(float)
    centred -= centred.mean(axis=0)
    centred = np.pad(centred, ((0, 0), (0, 1)))  # an embedding may have a single number
    places = (centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]).round(4).tolist()
    ids = PoolRows(session, project_id, scored).item_ids(rows)
    return ItemMap(total=predictions.items, points=_points(session, ids, places, _uncertainty(predictions, rows)))
