"""Between our answers and CVAT's tags, shapes and tracks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from cvat_sdk import models

from nextlabel.geometry.boxes import BOX_FIELDS
from nextlabel.schemas.tasks import TaskRead, TileTask

Shape = tuple[str, int, Sequence[float], float]  # its type, label id, points and rotation


def prelabels(tasks: Sequence[TaskRead], label_ids: Mapping[str, int]) -> Any:
    """The tasks are the frames, in order. Others' objects go too, so that they are not drawn twice."""
    tags, shapes = [], []
    for frame, task in enumerate(tasks):
        start, place = task.starting_answer(), {"frame": frame, "source": "auto"}
        if start.label:
            tags.append(models.LabeledImageRequest(label_id=label_ids[start.label], **place))
        for each in start.rectangles or []:
            points = [each.x, each.y, each.x + each.width, each.y + each.height]
            shapes.append(
                models.LabeledShapeRequest("rectangle", label_id=label_ids[each.label], points=points, **place)
            )
        for box in [*(start.boxes or []), *(task.existing if isinstance(task, TileTask) else [])]:
            points = [box.x, box.y, box.z, 0.0, 0.0, box.yaw, box.length, box.width, box.height, *[0.0] * 7]
            shapes.append(models.LabeledShapeRequest("cuboid", label_id=label_ids[box.label], points=points, **place))
    return models.LabeledDataRequest(tags=tags, shapes=shapes, tracks=[])


def _track_shapes(track: Any, last_frame: int) -> Iterator[tuple[int, Shape]]:
    """As CVAT shows it: moving evenly between key frames, and staying to the job's end unless marked outside."""
    keys: list[Any] = sorted(track.shapes, key=lambda shape: shape.frame)
    for key, following in zip_longest(keys, keys[1:]):
        if key.outside:
            continue
        end, points = following.frame if following else last_frame + 1, key.get("points") or []
        target = following.get("points") if following else None
        changes = (
            [b - a for a, b in zip(points, target, strict=True)]
            if target and len(target) == len(points)
            else [0.0] * len(points)
        )
        if str(key.type) == "cuboid":
            changes[3:6] = [math.remainder(turn, math.tau) for turn in changes[3:6]]
        for frame in range(key.frame, min(end, last_frame + 1)):
            share = (frame - key.frame) / (end - key.frame)
            moved = [value + share * change for value, change in zip(points, changes, strict=True)]
            yield frame, (str(key.type), track.label_id, moved, key.get("rotation") or 0)


def by_frame(annotations: Any, last_frame: int) -> dict[int, list[Shape]]:
    found: dict[int, list[Shape]] = {}
    for tag in annotations.tags:
        found.setdefault(tag.frame, []).append(("tag", tag.label_id, [], 0))
    for each in annotations.shapes:
        if not each.get("outside"):
            shape = (str(each.type), each.label_id, each.get("points") or [], each.get("rotation") or 0)
            found.setdefault(each.frame, []).append(shape)
    for track in annotations.tracks:
        for frame, tracked in _track_shapes(track, last_frame):
            found.setdefault(frame, []).append(tracked)
    return found


def answer(shapes: Sequence[Shape], labels: Mapping[int, str], wanted: str) -> dict[str, Any] | str:
    """`wanted` is cuboid, rectangle or tag. A text says why the frame cannot be taken."""
    for kind, _, _, rotation in shapes:
        if kind != wanted or rotation:
            return f"it has a {'rotated ' * bool(rotation)}{kind}, and this project takes only plain {wanted}s."
    if wanted == "tag":
        names = sorted({labels[label] for _, label, _, _ in shapes})
        return {"label": names[0]} if len(names) == 1 else f"it has {len(names)} tags, and a frame has one class."
    if wanted == "rectangle":
        corners = ((labels[label], points) for _, label, points, _ in shapes)
        return {
            "rectangles": [{"label": n, "x": x, "y": y, "width": r - x, "height": b - y} for n, (x, y, r, b) in corners]
        }
    boxes = ((labels[label], [*points[:3], *points[6:9], points[5]]) for _, label, points, _ in shapes)
    return {"boxes": [dict(zip(BOX_FIELDS, box, strict=True), label=name) for name, box in boxes]}
