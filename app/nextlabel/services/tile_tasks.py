"""What a tile's task shows, and what becomes of the boxes drawn in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Task
from nextlabel.errors import InvalidInput
from nextlabel.formats.names import Names
from nextlabel.geometry.arrays import Floats, Ints
from nextlabel.geometry.boxes import BOX_FIELDS, Objects, radii, shifted
from nextlabel.geometry.matching import overlapping
from nextlabel.schemas.tasks import DrawnBox, Prelabel, Submission, TaskSummary, TileTask
from nextlabel.services import model_versions
from nextlabel.services.objects import merge_objects, objects_between
from nextlabel.services.projects import tiling_of
from nextlabel.services.tiles import origin_of, present_tiles

_PRELABEL_SCORE = 0.4
_ALREADY_DRAWN_IOU = 0.25


def present_task(session: Session, task: Task) -> TileTask:
    item, classes = task.item, task.project.classes
    existing, ids = _objects_in_view(session, item)
    return TileTask(
        **dict(TaskSummary.model_validate(task)),
        tile=present_tiles(session, [item])[0],
        classes=classes,
        prelabels=_prelabels(session, item, existing, classes),
        existing=[
            DrawnBox(label=classes[label], ignore=bool(ignore), object_id=int(object_id), **box)
            for box, label, ignore, object_id in zip(
                _from_origin(item, existing.boxes), existing.classes, existing.ignore, ids, strict=True
            )
        ],
    )


def _from_origin(item: Item, boxes: Floats) -> list[dict[str, Any]]:
    return [dict(zip(BOX_FIELDS, box, strict=True)) for box in shifted(boxes, -origin_of(item)).round(6).tolist()]


def _reaches_view(item: Item, boxes: Floats) -> Any:
    """Whether boxes, from the tile's origin, could touch the tile or its margin."""
    tiling = tiling_of(item.source.project)
    return np.abs(boxes[:, :2]).max(axis=1) <= tiling.size / 2 + tiling.margin + radii(boxes)


def _objects_in_view(session: Session, item: Item) -> tuple[Objects, Ints]:
    origin, reach = origin_of(item), 3 * tiling_of(item.source.project).size
    objects, ids = objects_between(session, item.source_id, origin - reach, origin + reach)
    visible = _reaches_view(item, shifted(objects.boxes, -origin))
    return objects[visible], ids[visible]


def _prelabels(session: Session, item: Item, existing: Objects, classes: Sequence[str]) -> list[Prelabel]:
    model = model_versions.current_model(session, item.project_id)
    scored, predictions = model_versions.predictions(session, model, item.source_id)
    if not scored:
        return []
    found = predictions.detections_in(item.ordinal)
    wanted = found.scores >= _PRELABEL_SCORE
    wanted[overlapping(found.boxes, existing.boxes, _ALREADY_DRAWN_IOU)[0]] = False
    found = found[wanted]
    return [
        Prelabel(label=classes[label], score=round(float(score), 4), **box)
        for box, label, score in zip(_from_origin(item, found.boxes), found.classes, found.scores, strict=True)
    ]


def store_answer(session: Session, task: Task, submission: Submission) -> int:
    """Merge the boxes into the source's objects, and return how many were new."""
    boxes = submission.boxes
    if boxes is None or submission.label is not None:
        raise InvalidInput('A tile is answered with "boxes". For no objects, send {"boxes": []}.')
    item, names = task.item, Names("class", task.project.classes)
    try:
        classes = [names.index(box.label) for box in boxes]
    except InvalidInput as error:
        raise InvalidInput(f"boxes: {error}.") from None
    drawn = Objects.of(
        [[getattr(box, name) for name in BOX_FIELDS] for box in boxes], classes, [box.ignore for box in boxes]
    )
    if len(astray := np.flatnonzero(~_reaches_view(item, drawn.boxes))):
        raise InvalidInput(
            f"boxes.{astray[0]} lies outside the tile and its margin. x, y and z are metres from the tile's origin."
        )
    if named := [box.object_id for box in boxes if box.object_id is not None]:
        if len(set(named)) < len(named):
            raise InvalidInput("Two boxes have the same object_id.")
        if unknown := set(named).difference(_objects_in_view(session, item)[1].tolist()):
            raise InvalidInput(f"object_id {min(unknown)} is not one of this task's existing objects.")
    placed = drawn.with_boxes(shifted(drawn.boxes, origin_of(item)))
    return merge_objects(session, item.source_id, placed, [box.object_id for box in boxes])
