"""What a frame's task shows, and what becomes of its answer, in a project that labels rectangles."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sqlalchemy.orm import Session, object_session

from nextlabel.db.tables import Task
from nextlabel.errors import InvalidInput
from nextlabel.schemas.tasks import PRELABEL_SCORE, Answer, FrameTask, SuggestedRectangle, TaskDetail
from nextlabel.services import model_versions
from nextlabel.services.backend import backend_of
from nextlabel.services.classes import class_indices
from nextlabel.services.frames import drive_index, present_frames

_FIELDS = ("x", "y", "width", "height")
_SAME_OBJECT_IOU = 0.5


def present_task(session: Session, task: Task, detail: TaskDetail) -> FrameTask:
    outputs, prelabels = model_versions.predictions_for(session, task.item), []
    if outputs and not detail.draft:
        found = outputs.detections_in(task.item.ordinal)
        found = found[found.scores >= PRELABEL_SCORE]
        prelabels = [
            SuggestedRectangle(
                label=task.project.classes[label], score=round(score, 4), **dict(zip(_FIELDS, box, strict=True))
            )
            for box, label, score in zip(found.boxes.tolist(), found.classes, found.scores.tolist(), strict=True)
        ]
    return FrameTask(**dict(detail), frame=present_frames(session, [task.item])[0], prelabels=prelabels)


def read_answer(task: Task, answer: Answer) -> list[list[Any]]:
    drawn, session = answer.rectangles, object_session(task)
    if drawn is None or answer.label is not None or answer.boxes is not None:
        raise InvalidInput('This frame is answered with "rectangles". For no objects, send {"rectangles": []}.')
    assert session is not None
    width, height = drive_index(backend_of(session), task.item.source).size_of(task.item.ordinal)
    for number, each in enumerate(drawn):
        if not (-each.width < each.x < width and -each.height < each.y < height):
            raise InvalidInput(f"rectangles.{number} lies outside the frame, which is {width} x {height} pixels.")
    classes = class_indices(task.project, [each.label for each in drawn])
    return [[index, each.x, each.y, each.width, each.height] for index, each in zip(classes, drawn, strict=True)]


def store_answer(session: Session, task: Task, answer: Answer) -> int:
    task.item.rectangles = read_answer(task, answer)
    task.populated = bool(task.item.rectangles)
    return len(task.item.rectangles)


def withdraw_answer(session: Session, task: Task) -> None:
    task.item.rectangles, task.populated = None, False


def agreement(session: Session, task: Task, second: Answer) -> float:
    """The F1 of matched rectangles. Two empty frames agree."""
    a, b = (np.reshape(each, (-1, 5)) for each in (task.item.rectangles or [], read_answer(task, second)))
    starts, ends = (
        np.maximum(a[:, None, 1:3], b[:, 1:3]),
        np.minimum((a[:, 1:3] + a[:, 3:])[:, None], b[:, 1:3] + b[:, 3:]),
    )
    shared = (ends - starts).clip(0).prod(axis=2)
    union = a[:, None, 3:].prod(axis=2) + b[:, 3:].prod(axis=1) - shared
    same = (shared >= _SAME_OBJECT_IOU * union) & (a[:, :1] == b[:, 0])
    return (
        2 * int(same[linear_sum_assignment(same, maximize=True)].sum()) / (len(a) + len(b)) if len(a) + len(b) else 1.0
    )
