"""A project in CVAT: each round is a task there, and a job's frames come back once it is marked completed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from cvat_sdk import Client, models
from cvat_sdk.core.client import AccessTokenCredentials

from nextlabel.client import Project
from nextlabel.connectors import cvat_annotations
from nextlabel.connectors.bridge import Finished
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.rounds import RoundRead
from nextlabel.schemas.tasks import TaskRead

_FRAME_NAME = re.compile(r"task-(\d{1,18})\.\w+$")
_FRAMES_PER_JOB = 25
_SENDING = " (being sent)"


def sign_in(url: str, credentials: str | tuple[str, str], seconds: float = 300) -> Any:
    """With a token, or a user and a password. The SDK has no setting for a time-out, and would wait for ever."""
    client = Client(url, check_server_version=False)
    request = client.api_client.rest_client.request
    client.api_client.rest_client.request = lambda *arguments, **options: request(
        *arguments, **options | {"_request_timeout": (seconds, seconds)}
    )
    client.check_server_version()
    client.login(AccessTokenCredentials(credentials) if isinstance(credentials, str) else credentials)
    return client


class Cvat:
    """Its project is found again by a mark in the name, and our tasks by the names of their frames."""

    def __init__(self, project: Project, client: Any) -> None:
        self._project, self._client, read = project, client, project.read()
        self._shape = "cuboid" if read.kind == Kind.POINT_CLOUD else "rectangle" if read.rectangles else "tag"
        found = next((each for each in client.projects.list() if each.name.endswith(read.mark)), None)
        labels = [{"name": name, "type": self._shape} for name in read.classes]
        self._theirs = found or client.projects.create({"name": f"{read.name[:100]} {read.mark}", "labels": labels})
        self.id: int = self._theirs.id
        self._frames: dict[int, list[int | None]] = {}  # for each of CVAT's tasks, ours in frame order
        self._read_at: dict[int, object] = {}

    def _task_ids(self, task: Any) -> list[int | None]:
        if task.id not in self._frames:
            found = (_FRAME_NAME.search(frame.name) for frame in task.get_frames_info())
            self._frames[task.id] = [int(each[1]) if each else None for each in found]
        return self._frames[task.id]

    def finished(self, *, everything: bool) -> Iterator[Finished]:
        labels = {label.id: label.name for label in self._theirs.get_labels()}
        for task in self._theirs.get_tasks():
            if task.name.endswith(_SENDING) or not task.size:
                continue
            ours = self._task_ids(task)
            for job in task.get_jobs():
                is_new = everything or self._read_at.get(job.id) != job.updated_date
                if str(job.state) == "completed" and str(job.type) == "annotation" and is_new:
                    yield from self._answers(task, job, ours, labels)
                    self._read_at[job.id] = job.updated_date

    def _answers(self, task: Any, job: Any, ours: Sequence[int | None], labels: dict[int, str]) -> Iterator[Finished]:
        """CVAT records who a job is assigned to, and not who drew each shape."""
        person = job.assignee or task.assignee or task.owner
        shapes, deleted = (
            cvat_annotations.by_frame(job.get_annotations(), job.stop_frame),
            job.get_meta().deleted_frames,
        )
        for frame in range(job.start_frame, job.stop_frame + 1):
            if (task_id := ours[frame]) and frame not in deleted:
                answer = cvat_annotations.answer(shapes.get(frame, []), labels, self._shape)
                yield Finished(task_id, f"cvat:{person.username if person else 'unknown'}", answer)

    def sent(self, round_: RoundRead) -> set[int]:
        return {task_id for ours in self._frames.values() for task_id in ours if task_id}

    def retire(self, round_: RoundRead) -> None:
        """A job may hold work that was never marked completed, so it stays."""

    def send(self, round_: RoundRead, tasks: Sequence[TaskRead]) -> None:
        """A task takes its name last, so one that was cut short is known, and is sent again."""
        name, known = f"Round {round_.number}", {label.name for label in self._theirs.get_labels()}
        for unfinished in (each for each in self._theirs.get_tasks() if each.name == name + _SENDING):
            unfinished.remove()
        if added := [
            models.PatchedLabelRequest(name=each, type=self._shape) for each in tasks[0].classes if each not in known
        ]:
            self._theirs.update(models.PatchedProjectWriteRequest(labels=added))
        spec = {"name": name + _SENDING, "project_id": self.id, "segment_size": _FRAMES_PER_JOB, "overlap": 0}
        with TemporaryDirectory() as folder:
            self._pack(tasks, archive := Path(folder) / "round.zip")
            theirs = self._client.tasks.create_from_data(
                spec=spec, resources=[archive], data_params={"image_quality": 95}
            )
        by_id = {task.id: task for task in tasks}
        in_order = [by_id[task_id or 0] for task_id in self._task_ids(theirs)]
        del self._frames[theirs.id]
        theirs.set_annotations(
            cvat_annotations.prelabels(in_order, {each.name: each.id for each in self._theirs.get_labels()})
        )
        theirs.update({"name": name})
        self._task_ids(theirs)

    def _pack(self, tasks: Sequence[TaskRead], path: Path) -> None:
        fetch = self._project.client.request
        with ZipFile(path, "w") as archive:
            for task in tasks:
                if self._shape == "cuboid":
                    points = fetch("GET", f"/tiles/{task.item_id}/points", params={"margin": True})
                    archive.writestr(f"pointcloud/task-{task.id:09}.pcd", points.content)
                else:
                    picture = fetch("GET", f"/frames/{task.item_id}/image", params={"format": "jpeg"})
                    archive.writestr(f"task-{task.id:09}.jpg", picture.content)
