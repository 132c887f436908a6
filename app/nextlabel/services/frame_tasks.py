"""What a frame's task shows, and what becomes of its answer."""

from sqlalchemy.orm import Session

from nextlabel.db.tables import Task
from nextlabel.errors import InvalidInput
from nextlabel.formats.names import Names
from nextlabel.schemas.tasks import FrameTask, Submission, SuggestedClass, TaskSummary
from nextlabel.services import model_versions
from nextlabel.services.frames import present_frames


def present_task(session: Session, task: Task) -> FrameTask:
    item, classes = task.item, task.project.classes
    model = model_versions.current_model(session, task.project_id)
    scored, predictions = model_versions.predictions(session, model, item.source_id)
    rows = [predictions["probabilities"][item.ordinal]] if scored else []
    return FrameTask(
        **dict(TaskSummary.model_validate(task)),
        frame=present_frames(session, [item])[0],
        classes=classes,
        prelabels=[SuggestedClass(label=classes[row.argmax()], score=round(float(row.max()), 4)) for row in rows],
    )


def store_answer(session: Session, task: Task, submission: Submission) -> int:
    """Returns the number of boxes to pay for, of which a frame has none."""
    if submission.label is None or submission.boxes is not None:
        raise InvalidInput(f'A frame is answered with "label": one of {", ".join(task.project.classes)}.')
    try:
        task.item.class_index = Names("class", task.project.classes).index(submission.label)
    except InvalidInput as error:
        raise InvalidInput(f"label: {error}.") from None
    return 0
