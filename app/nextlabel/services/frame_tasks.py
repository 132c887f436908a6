"""What a frame's task shows, and what becomes of its answer."""

from sqlalchemy.orm import Session

from nextlabel.db.tables import Task
from nextlabel.errors import InvalidInput
from nextlabel.schemas.tasks import Answer, FrameTask, SuggestedClass, TaskDetail
from nextlabel.services import model_versions
from nextlabel.services.classes import class_indices
from nextlabel.services.frames import present_frames


def present_task(session: Session, task: Task, detail: TaskDetail) -> FrameTask:
    item, classes = task.item, task.project.classes
    predictions = model_versions.predictions_for(session, item)
    rows = [predictions["probabilities"][item.ordinal]] if predictions and not detail.draft else []
    return FrameTask(
        **dict(detail),
        frame=present_frames(session, [item])[0].model_copy(update={"label": None}),  # a second labeller works blind
        prelabels=[SuggestedClass(label=classes[row.argmax()], score=round(float(row.max()), 4)) for row in rows],
    )


def read_answer(task: Task, answer: Answer) -> int:
    if answer.label is None or answer.boxes is not None or answer.rectangles is not None:
        raise InvalidInput(f'A frame is answered with "label": one of {", ".join(task.project.classes)}.')
    return class_indices(task.project, [answer.label])[0]


def store_answer(session: Session, task: Task, answer: Answer) -> int:
    task.item.class_index = read_answer(task, answer)
    return 0


def withdraw_answer(session: Session, task: Task) -> None:
    task.item.class_index = None


def agreement(session: Session, task: Task, second: Answer) -> float:
    return float(task.item.class_index == read_answer(task, second))
