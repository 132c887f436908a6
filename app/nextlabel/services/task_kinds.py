"""All that differs between the tasks of tiles, frames and rectangles."""

from typing import Protocol

from sqlalchemy.orm import Session

from nextlabel.db.tables import Task
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.tasks import Answer, TaskDetail, TaskRead
from nextlabel.services import frame_tasks, rectangle_tasks, tile_tasks


class TaskKind(Protocol):
    def present_task(self, session: Session, task: Task, detail: TaskDetail) -> TaskRead: ...

    def read_answer(self, task: Task, answer: Answer) -> object:
        """Raises an error that names what is wrong with it."""

    def store_answer(self, session: Session, task: Task, answer: Answer) -> int:
        """Returns the number of new boxes."""

    def withdraw_answer(self, session: Session, task: Task) -> None: ...

    def agreement(self, session: Session, task: Task, second: Answer) -> float: ...


def kind_of(task: Task) -> TaskKind:
    if task.project.kind == Kind.POINT_CLOUD:
        return tile_tasks
    return rectangle_tasks if task.project.rectangles else frame_tasks
