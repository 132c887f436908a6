"""A source's objects. Each is stored once, however many tiles or files show it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Select, bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import LabelledObject, Source
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.boxes import BOX_FIELDS, Objects, radii
from nextlabel.geometry.matching import MIN_MATCHED_SIZE, match_objects
from nextlabel.services.rows import batches, get

_COLUMNS = [getattr(LabelledObject, name) for name in (*BOX_FIELDS, "class_index", "ignore", "id")]
_OBJECTS = select(*_COLUMNS).where(LabelledObject.source_id == bindparam("source_id")).order_by(LabelledObject.id)
_BETWEEN = _OBJECTS.where(
    LabelledObject.x.between(bindparam("west"), bindparam("east")),
    LabelledObject.y.between(bindparam("south"), bindparam("north")),
)
_INSERT = insert(LabelledObject).returning(LabelledObject.id)


def _loaded(session: Session, query: Select[*tuple[Any, ...]], **values: float) -> tuple[Objects, Ints]:
    rows = session.execute(query, values).all()
    objects = Objects.of([row[:7] for row in rows], [row[7] for row in rows], [row[8] for row in rows])
    return objects, np.array([row[9] for row in rows], np.int64)


def load_objects(session: Session, source_id: int) -> Objects:
    return _loaded(session, _OBJECTS, source_id=source_id)[0]


def objects_between(session: Session, source_id: int, low: Floats, high: Floats) -> tuple[Objects, Ints]:
    """Those whose centre is in the rectangle, and their ids."""
    (west, south), (east, north) = low[:2].tolist(), high[:2].tolist()
    return _loaded(session, _BETWEEN, source_id=source_id, west=west, east=east, south=south, north=north)


def merge_objects(
    session: Session, source_id: int, drawn: Objects, task_id: int | None = None, corrects: Sequence[int | None] = ()
) -> tuple[list[int], int]:
    """Store the boxes. One that repeats an object replaces its shape. Returns their ids, and how many are new.

    corrects: for each box, the id of the object that it replaces, where the sender named one.
    """
    if not len(drawn):
        return [], 0
    get(session, Source, source_id, lock=True)  # two people may be drawing one object in two tiles
    targets = np.array([-1 if each is None else each for each in corrects or [None] * len(drawn)], np.int64)
    reach = 2 * radii(drawn.boxes)[:, None] + MIN_MATCHED_SIZE
    centres = drawn.boxes[:, :2]
    existing, ids = objects_between(session, source_id, (centres - reach).min(axis=0), (centres + reach).max(axis=0))
    unnamed, unclaimed = targets < 0, ~np.isin(ids, targets)
    targets[unnamed] = np.append(ids[unclaimed], -1)[match_objects(drawn[unnamed], existing[unclaimed])]

    histories = _histories(session, targets[targets >= 0].tolist())
    new, changed = [], []
    for target, *shape, box in zip(
        targets.tolist(), drawn.classes.tolist(), drawn.ignore.tolist(), drawn.boxes.tolist(), strict=True
    ):
        # Importing a file again must not lengthen the history.
        history = [each for each in histories.get(target, []) if each[0] != task_id] + [[task_id, *shape, *box]]
        if target in histories:
            changed.append(_columns(history) | {"id": target})
        else:
            new.append(_columns(history) | {"source_id": source_id})
    if changed:
        session.execute(update(LabelledObject), changed)
    new_ids = session.connection().scalars(_INSERT, new).all() if new else []
    return [*histories, *new_ids], len(new)


def withdraw_objects(session: Session, source_id: int, task_id: int, object_ids: Sequence[int]) -> None:
    """Undo a task's boxes: each object takes the last shape that someone else gave it, or goes."""
    get(session, Source, source_id, lock=True)
    for object_id, history in _histories(session, object_ids).items():
        others, its_row = [each for each in history if each[0] != task_id], LabelledObject.id == object_id
        session.execute(
            update(LabelledObject).where(its_row).values(_columns(others))
            if others
            else delete(LabelledObject).where(its_row)
        )


def drawn_only_by(session: Session, task_id: int, object_ids: Sequence[int]) -> list[int]:
    histories = _histories(session, object_ids)
    return [object_id for object_id, history in histories.items() if all(each[0] == task_id for each in history)]


def _histories(session: Session, object_ids: Sequence[int]) -> dict[int, list[Any]]:
    query = select(LabelledObject.id, LabelledObject.history)
    return {
        row[0]: row[1]
        for batch in batches(object_ids)
        for row in session.execute(query.where(LabelledObject.id.in_(batch)))
    }


def _columns(history: list[Any]) -> dict[str, Any]:
    return dict(zip(("class_index", "ignore", *BOX_FIELDS), history[-1][1:], strict=True), history=history)
