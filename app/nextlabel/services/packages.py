"""A round as a zip for a desktop tool, and the finished labels from that zip."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from pydantic import ValidationError
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Project
from nextlabel.errors import InvalidInput
from nextlabel.formats import labels
from nextlabel.formats.archives import Member, safe_name, zip_stream
from nextlabel.formats.images import image_bytes
from nextlabel.formats.labels.named import NamedBox, NamedClass, look_up, to_objects
from nextlabel.formats.point_files import bin_bytes, npy_bytes, pcd_bytes
from nextlabel.geometry.boxes import BOX_FIELDS
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.tasks import Answer, DrawnBox, TaskRead, TileTask
from nextlabel.services import frames, tiles
from nextlabel.services.backend import backend_of
from nextlabel.services.classes import class_names
from nextlabel.services.exports import Export
from nextlabel.services.rows import get

UNSORTED = "_unsorted"
_TASK_NAME = re.compile(r"task-(\d{1,18})")


def package_formats(project: Project) -> list[str]:
    if project.kind == Kind.POINT_CLOUD:
        return [name for name, each in labels.BOX_FORMATS.items() if each.cloud_path]
    return [] if project.rectangles else ["cvat_images", labels.CLASS_FOLDERS]


def package(session: Session, project: Project, round_id: int, tasks: Sequence[TaskRead], kind: str) -> Export:
    members = (_tiles if project.kind == Kind.POINT_CLOUD else _frames)(session, project, tasks, kind)
    return Export(f"round-{round_id}-{kind}.zip", zip_stream(members))


def _tiles(session: Session, project: Project, tasks: Sequence[TaskRead], kind: str) -> Iterator[Member]:
    chosen, clouds = labels.BOX_FORMATS[kind], []
    assert chosen.write is not None
    assert chosen.cloud_path is not None
    for task in tasks:
        assert isinstance(task, TileTask)
        name, boxes = f"task-{task.id}", [*(task.starting_answer().boxes or []), *task.existing]
        path = chosen.cloud_path.format(name)
        points = tiles.tile_points(session, get(session, Item, task.item_id), with_margin=True)
        yield (
            path,
            {"pcd": pcd_bytes, "npy": npy_bytes, "bin": bin_bytes}[path[-3:]](points),
        )
        clouds.append((name, [NamedBox(b.label, [getattr(b, field) for field in BOX_FIELDS], b.ignore) for b in boxes]))
    yield from chosen.write(clouds, project.classes)


def _frames(session: Session, project: Project, tasks: Sequence[TaskRead], kind: str) -> Iterator[Member]:
    named = [NamedClass(task.starting_answer().label or "", image=f"task-{task.id}.jpg", score=0) for task in tasks]
    for task, each in zip(tasks, named, strict=True):
        item = get(session, Item, task.item_id)
        [picture] = frames.pictures(backend_of(session), item.source, [item.ordinal])
        folder = safe_name(each.label or UNSORTED) if kind == labels.CLASS_FOLDERS else "images"
        yield f"{folder}/{each.image}", image_bytes(picture, "jpeg")
    if kind == labels.CLASS_FOLDERS:
        yield from ((f"{safe_name(name)}/", b"") for name in project.classes)
    elif write := labels.CLASS_FORMATS[kind].write:
        yield from write(named, project.classes)


def read_package(project: Project, path: Path, filename: str, stated: str | None) -> dict[int, Answer]:
    """Each task's answer. Anything wrong with the file refuses all of it."""
    answers: dict[int, Answer] = {}
    if project.kind == Kind.IMAGE:
        for each in labels.read_classes(path, filename, stated):
            if each.label != UNSORTED:
                label = project.classes[look_up(class_names(project), each.label, each.where)]
                if answers.setdefault(_task_id(each.image), Answer(label=label)).label != label:
                    raise InvalidInput(f"{each.where}: the frame already has another label.")
        return answers
    for name, named in labels.read_boxes(path, filename, stated).items():
        objects = to_objects(named, class_names(project))
        rows = zip(objects.boxes.tolist(), objects.classes, objects.ignore.tolist(), strict=True)
        try:
            boxes = [
                DrawnBox(label=project.classes[c], ignore=i, **dict(zip(BOX_FIELDS, box, strict=True)))
                for box, c, i in rows
            ]
            answers[_task_id(name)] = Answer(boxes=boxes)
        except ValidationError as error:
            raise InvalidInput(f"{name}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None
    return answers


def _task_id(name: str) -> int:
    found = _TASK_NAME.search(PurePosixPath(name).name)
    if found is None:
        raise InvalidInput(f"'{name}' is not from a round's package, whose files are called task-1, task-2 and so on.")
    return int(found[1])
