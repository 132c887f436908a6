"""Items laid out for plotting: by place or time, and by embedding."""

import math

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source, Task
from nextlabel.formats.predictions import Predictions
from nextlabel.geometry.arrays import Floats
from nextlabel.schemas.items import ItemMap, ItemState, MapPoint
from nextlabel.schemas.tasks import TaskStatus
from nextlabel.selection.uncertainty import entropy_of
from nextlabel.services import model_versions
from nextlabel.services.items import common_fields
from nextlabel.services.pool import PoolRows
from nextlabel.services.rows import get

_MAX_POINTS = 5000


def _uncertainty(predictions: Predictions) -> Floats:
    """NaN where the model says nothing."""
    if "probabilities" not in predictions.names():
        return np.full(predictions.items, np.nan)
    entropies, shown = entropy_of(predictions["probabilities"]), predictions.shown
    return np.where(predictions.present, entropies if shown is None else shown.astype(bool) @ entropies, np.nan)


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)


def source_map(session: Session, source_id: int) -> ItemMap:
    """A large source is thinned evenly, and keeps the items that rounds have picked."""
    source = get(session, Source, source_id)
    scored, predictions = model_versions.predictions(
        session, model_versions.current_model(session, source.project_id), source_id
    )
    uncertainty = _uncertainty(predictions) if scored else None
    its_items = select(Item).filter_by(source_id=source_id).limit(_MAX_POINTS)
    step = max(math.ceil(source.item_count / _MAX_POINTS), 1)
    picked = set(session.scalars(its_items.join(Task).where(Task.holds_item)))
    items = sorted({*session.scalars(its_items.where(Item.ordinal % step == 0)), *picked}, key=lambda item: item.id)
    return ItemMap(
        total=source.item_count,
        points=[
            MapPoint(
                id=item.id,
                x=item.time if item.x is None else item.x,
                y=item.y,
                state=fields["state"],
                uncertainty=None if uncertainty is None else _rounded(uncertainty[item.ordinal]),
            )
            for item, fields in zip(items, common_fields(session, items), strict=True)
        ],
    )


def embedding_map(session: Session, project_id: int) -> ItemMap:
    """A sample of the scored pool, on the first two principal components of its embeddings."""
    scored, predictions = model_versions.predictions(session, model_versions.current_model(session, project_id))
    if "embeddings" not in predictions.names():
        return ItemMap(total=0, points=[])
    pool = PoolRows(session, project_id, scored)
    labelled, taken = pool.covered(Task.status == TaskStatus.SUBMITTED), pool.covered(Task.holds_item.is_(True))
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(predictions.present))[:_MAX_POINTS])
    centred = predictions["embeddings"][rows].astype(float)
    centred -= centred.mean(axis=0)
    centred = np.pad(centred, ((0, 0), (0, 1)))  # an embedding may have a single number
    places = (centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]).round(4).tolist()
    states = np.select([labelled[rows], taken[rows]], [ItemState.LABELLED, ItemState.IN_ROUND], ItemState.UNLABELLED)
    columns = (pool.item_ids(rows), places, states.tolist(), map(_rounded, _uncertainty(predictions)[rows]))
    return ItemMap(
        total=len(taken),
        points=[
            MapPoint(id=item_id, x=x, y=y, state=state, uncertainty=uncertainty)
            for item_id, (x, y), state, uncertainty in zip(*columns, strict=True)
        ],
    )
