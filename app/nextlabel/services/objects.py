"""A source's objects. Each is stored once, however many tiles or files show it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, insert, select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import LabelledObject, Source
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.boxes import BOX_FIELDS, Objects, radii
from nextlabel.geometry.matching import MIN_MATCHED_SIZE, match_objects
from nextlabel.services.rows import get

_COLUMNS = [getattr(LabelledObject, name) for name in (*BOX_FIELDS, "class_index", "ignore", "id")]


def load_objects(session: Session, source_id: int, *conditions: ColumnElement[bool]) -> tuple[Objects, Ints]:
    """The objects, and their ids."""
    query = select(*_COLUMNS).where(LabelledObject.source_id == source_id, *conditions).order_by(LabelledObject.id)
    rows = session.execute(query).all()
    objects = Objects.of([row[:7] for row in rows], [row[7] for row in rows], [row[8] for row in rows])
    return objects, np.array([row[9] for row in rows], np.int64)


def objects_between(session: Session, source_id: int, low: Floats, high: Floats) -> tuple[Objects, Ints]:
    """Those whose centre is in the rectangle."""
    in_x = LabelledObject.x.between(float(low[0]), float(high[0]))
    return load_objects(session, source_id, in_x, LabelledObject.y.between(float(low[1]), float(high[1])))


def merge_objects(session: Session, source_id: int, drawn: Objects, corrects: Sequence[int | None] = ()) -> int:
    """Store the new objects and return their number. A box that repeats an object replaces its shape.

    corrects: for each box, the id of the object that it replaces, where the sender named one.
    """
    if not len(drawn):
        return 0
    get(session, Source, source_id, lock=True)  # two people may be drawing one object in two tiles
    targets = np.array([-1 if each is None else each for each in corrects or [None] * len(drawn)], np.int64)
    reach = 2 * radii(drawn.boxes)[:, None] + MIN_MATCHED_SIZE
    centres = drawn.boxes[:, :2]
    existing, ids = objects_between(session, source_id, (centres - reach).min(axis=0), (centres + reach).max(axis=0))
    unnamed, unclaimed = targets < 0, ~np.isin(ids, targets)
    targets[unnamed] = np.append(ids[unclaimed], -1)[match_objects(drawn[unnamed], existing[unclaimed])]

    new: list[dict[str, Any]] = []
    changed: list[dict[str, Any]] = []
    for box, class_index, ignore, target in zip(
        drawn.boxes.tolist(), drawn.classes.tolist(), drawn.ignore.tolist(), targets.tolist(), strict=True
    ):
        values = dict(zip(BOX_FIELDS, box, strict=True), class_index=class_index, ignore=ignore)
        if target < 0:
            new.append(values | {"source_id": source_id})
        else:
            changed.append(values | {"id": target})
    if new:
        session.execute(insert(LabelledObject), new)
    if changed:
        session.execute(update(LabelledObject), changed)
    return len(new)
