"""What a tile's task shows, and what becomes of the boxes drawn in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Task
from nextlabel.errors import InvalidInput
from nextlabel.geometry.arrays import Floats, Ints, Mask
from nextlabel.geometry.boxes import BOX_FIELDS, Objects, radii, shifted
from nextlabel.geometry.matching import match_objects, overlapping
from nextlabel.schemas.tasks import PRELABEL_SCORE, Answer, DrawnBox, Prelabel, TaskDetail, TileTask
from nextlabel.services import model_versions
from nextlabel.services.classes import class_indices
from nextlabel.services.objects import drawn_only_by, merge_objects, objects_between, withdraw_objects
from nextlabel.services.projects import tiling_of
from nextlabel.services.tiles import origin_of, present_tiles

_ALREADY_DRAWN_IOU = 0.25


def present_task(session: Session, task: Task, detail: TaskDetail) -> TileTask:
    """A second labeller works blind, as the first one's boxes would be among the existing ones."""
    item, classes = task.item, task.project.classes
    existing, ids = _objects_in_view(session, item)
    shown = ~np.isin(ids, drawn_only_by(session, task.id, task.object_ids)) & (not task.is_double)
    existing, ids = existing[shown], ids[shown]
    return TileTask(
        **dict(detail),
        tile=present_tiles(session, [item])[0],
        prelabels=[] if detail.draft else _prelabels(session, item, existing, classes),
        existing=_as_drawn(item, existing, ids),
    )


def objects_of(session: Session, item: Item) -> list[DrawnBox]:
    """Those whose centre the tile holds."""
    origin, reach = origin_of(item), tiling_of(item.source.project).size / 2
    return _as_drawn(item, *objects_between(session, item.source_id, origin - reach, origin + reach))


def _as_drawn(item: Item, objects: Objects, ids: Ints) -> list[DrawnBox]:
    rows = zip(_from_origin(item, objects.boxes), objects.classes, objects.ignore.tolist(), ids.tolist(), strict=True)
    classes = item.source.project.classes
    return [
        DrawnBox(label=classes[label], ignore=ignore, object_id=its_id, **box) for box, label, ignore, its_id in rows
    ]


def _from_origin(item: Item, boxes: Floats) -> list[dict[str, Any]]:
    return [dict(zip(BOX_FIELDS, box, strict=True)) for box in shifted(boxes, -origin_of(item)).round(6).tolist()]


def _reaches_view(item: Item, boxes: Floats) -> Mask:
    """Whether boxes, from the tile's origin, could touch the tile or its margin."""
    tiling = tiling_of(item.source.project)
    return np.asarray(np.abs(boxes[:, :2]).max(axis=1) <= tiling.size / 2 + tiling.margin + radii(boxes))


def _objects_in_view(session: Session, item: Item) -> tuple[Objects, Ints]:
    origin, reach = origin_of(item), 3 * tiling_of(item.source.project).size
    objects, ids = objects_between(session, item.source_id, origin - reach, origin + reach)
    visible = _reaches_view(item, shifted(objects.boxes, -origin))
    return objects[visible], ids[visible]


def _prelabels(session: Session, item: Item, existing: Objects, classes: Sequence[str]) -> list[Prelabel]:
    predictions = model_versions.predictions_for(session, item)
    if predictions is None:
        return []
    found = predictions.detections_in(item.ordinal)
    wanted = found.scores >= PRELABEL_SCORE
    wanted[overlapping(found.boxes, existing.boxes, _ALREADY_DRAWN_IOU)[0]] = False
    found = found[wanted]
    return [
        Prelabel(label=classes[label], score=round(float(score), 4), **box)
        for box, label, score in zip(_from_origin(item, found.boxes), found.classes, found.scores, strict=True)
    ]


def read_answer(task: Task, answer: Answer) -> Objects:
    """The boxes in the source's frame, or an error that names what is wrong with them."""
    boxes = answer.boxes
    if boxes is None or answer.label is not None or answer.rectangles is not None:
        raise InvalidInput('A tile is answered with "boxes". For no objects, send {"boxes": []}.')
    drawn = Objects.of(
        [[getattr(box, name) for name in BOX_FIELDS] for box in boxes],
        class_indices(task.project, [box.label for box in boxes]),
        [box.ignore for box in boxes],
    )
    if len(astray := np.flatnonzero(~_reaches_view(task.item, drawn.boxes))):
        raise InvalidInput(
            f"boxes.{astray[0]} lies outside the tile and its margin. x, y and z are metres from the tile's origin."
        )
    return drawn.with_boxes(shifted(drawn.boxes, origin_of(task.item)))


def store_answer(session: Session, task: Task, answer: Answer) -> int:
    """Merge the boxes into the source's objects, and return how many were new."""
    drawn, corrects = read_answer(task, answer), [box.object_id for box in answer.boxes or []]
    if named := [object_id for object_id in corrects if object_id is not None]:
        if len(set(named)) < len(named):
            raise InvalidInput("Two boxes have the same object_id.")
        # An object can be withdrawn while a task shows it. Its box is then matched like any other.
        in_view = set(_objects_in_view(session, task.item)[1].tolist())
        corrects = [object_id if object_id in in_view else None for object_id in corrects]
    task.object_ids, new = merge_objects(session, task.item.source_id, drawn, task.id, corrects)
    task.populated = bool(len(drawn))
    return new


def withdraw_answer(session: Session, task: Task) -> None:
    withdraw_objects(session, task.item.source_id, task.id, task.object_ids)
    task.object_ids, task.populated = [], False


def agreement(session: Session, task: Task, second: Answer) -> float:
    """The F1 of a second labeller's boxes against the tile's objects. Two empty tiles agree."""
    origin, tiling = origin_of(task.item), tiling_of(task.project)
    first, other = (
        each.shown_by(origin, tiling) for each in (_objects_in_view(session, task.item)[0], read_answer(task, second))
    )
    total = len(first) + len(other)
    return 2 * int(np.count_nonzero(match_objects(other, first) >= 0)) / total if total else 1.0
