"""A frame project in Label Studio: classes as choices, or rectangles."""

import json
from collections.abc import Iterator, Sequence
from html import escape
from itertools import islice
from operator import itemgetter
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from nextlabel.client import Project
from nextlabel.connectors.bridge import Finished
from nextlabel.connectors.label_studio_api import LabelStudioApi
from nextlabel.errors import InvalidInput
from nextlabel.formats.labels.label_studio import CONTROL, IMAGE, choice_result, chosen
from nextlabel.schemas.projects import Kind, ProjectRead
from nextlabel.schemas.rounds import RoundRead
from nextlabel.schemas.tasks import FrameTask, Rectangle, TaskRead

TASK_KEY = "nextlabel_task"
# Label Studio shows only the one version that its project names, so all of our models go by one name.
VERSION = "nextlabel-model"
_TASKS_PER_REQUEST = 50
_SIDES = ("x", "y", "width", "height")


def _interface(project: ProjectRead, current: str | None = None) -> str:
    """Classes are only ever added: Label Studio refuses to lose one that is in use, and old names still match."""
    kind, option = ("RectangleLabels", "Label") if project.rectangles else ("Choices", "Choice")
    view = fromstring(current) if current else Element("View")
    if (control := view.find(f".//{kind}")) is None:
        SubElement(view, "Image", name=IMAGE, value=f"${IMAGE}")
        settings = {"canRotate": "false"} if project.rectangles else {"choice": "single", "required": "true"}
        control = SubElement(view, kind, settings, name=CONTROL, toName=IMAGE)
    listed = {each.get("value") for each in control}
    for name in (name for name in project.classes if name not in listed):
        SubElement(control, option, value=name)
    return tostring(view, "unicode")


def prediction(task: FrameTask) -> dict[str, Any]:
    start, (width, height) = task.starting_answer(), task.frame.size
    results = choice_result(start.label) if start.label else []
    for each in start.rectangles or []:
        shares = {
            side: 100 * getattr(each, side) / size for side, size in zip(_SIDES, [width, height] * 2, strict=True)
        }
        place = {"from_name": CONTROL, "to_name": IMAGE, "original_width": width, "original_height": height}
        results.append(place | {"type": "rectanglelabels", "value": shares | {"rectanglelabels": [each.label]}})
    return {"result": results, "model_version": VERSION, "score": min((p.score for p in task.prelabels), default=0)}


def _rectangle(result: Any, size: Sequence[int]) -> dict[str, Any]:
    if result["type"] != "rectanglelabels" or result["value"].get("rotation"):
        shape = "rotated rectangle" if result["type"] == "rectanglelabels" else result["type"]
        raise ValueError(f"it has a {shape}, and only upright rectangles can be imported")
    sides = {
        side: round(result["value"][side] * whole / 100, 3) for side, whole in zip(_SIDES, [*size, *size], strict=True)
    }
    return Rectangle(label=result["value"]["rectanglelabels"][0], **sides).model_dump()


class LabelStudio:
    """Its project is found again by a mark in the description, and our tasks by an id in their data."""

    def __init__(self, project: Project, api: LabelStudioApi) -> None:
        self._project, self.api, read = project, api, project.read()
        if read.kind != Kind.IMAGE:
            raise InvalidInput("Label Studio has no 3D editor. For tiles, connect CVAT or use a package.")
        self._rectangles, mark = read.rectangles, read.mark
        listed = api.pages("/api/projects/", "results", "count", include="id,description")
        found = next((each for each in listed if mark in (each["description"] or "")), None)
        title = f"{read.name[:40]} ({read.id})"
        settings = {
            "title": title,
            "description": mark,
            "label_config": _interface(read),
            "show_collab_predictions": True,
        }
        self.id: int = (found or api.call("POST", "/api/projects/", json=settings))["id"]
        self._sent: set[int] = set()
        self._unanswered: dict[int, object] = {}  # their task's id, and its round's number
        self._people: dict[int, str] = {}
        self._since = ""

    def finished(self, *, everything: bool) -> Iterator[Finished]:
        changed = {
            "filter": "filter:tasks:updated_at",
            "operator": "greater_or_equal",
            "type": "Datetime",
            "value": self._since,
        }
        view = {"filters": {"conjunction": "and", "items": [] if everything or not self._since else [changed]}}
        # Whatever changes while the pages are read is later than this, and so is read next time.
        newest = self.api.call(
            "GET",
            "/api/tasks/",
            params={"project": self.id, "page_size": 1, "query": json.dumps({"ordering": ["-tasks:updated_at"]})},
        )
        for task in self.api.pages(
            "/api/tasks/", "tasks", "total", project=self.id, fields="all", query=json.dumps(view)
        ):
            if isinstance(task_id := task["data"].get(TASK_KEY), int):
                self._sent.add(task_id)
                given = sorted(
                    (each for each in task["annotations"] if not each["was_cancelled"]), key=itemgetter("id")
                )
                self._unanswered[task["id"]] = None if given else task["data"].get("round")
                for person, annotation in {self._person(each["completed_by"]): each for each in given}.items():
                    if answer := self._answer(annotation, task["data"]):
                        yield Finished(task_id, f"label-studio:{person}", answer)
        self._since = newest["tasks"][0]["updated_at"] if newest["tasks"] else ""

    def _answer(self, annotation: Any, data: Any) -> dict[str, Any] | str | None:
        timed = {"active_seconds": annotation.get("lead_time")}
        try:
            if self._rectangles:
                return timed | {"rectangles": [_rectangle(each, data["size"]) for each in annotation["result"]]}
            return timed | {"label": label} if (label := chosen(annotation)) else None
        except (ValueError, LookupError, TypeError) as error:
            return str(error)

    def _person(self, user: Any) -> str:
        if isinstance(user, dict):
            return str(user.get("email") or user["id"])
        if user not in self._people:
            self._people |= {each["id"]: each["email"] for each in self.api.call("GET", "/api/users/")}
        return self._people.get(user, str(user))

    def sent(self, round_: RoundRead) -> set[int]:
        return self._sent

    def retire(self, round_: RoundRead) -> None:
        for their_id in [each for each, number in self._unanswered.items() if number == round_.number]:
            del self._unanswered[their_id]
            if not self.api.call("GET", f"/api/tasks/{their_id}/")["total_annotations"]:
                self.api.call("DELETE", f"/api/tasks/{their_id}/")

    def send(self, round_: RoundRead, tasks: Sequence[TaskRead]) -> None:
        path, read = f"/api/projects/{self.id}", self._project.read()
        interface = _interface(read, self.api.call("GET", path + "/")["label_config"])
        self.api.call(
            "PATCH", path + "/", json={"label_config": interface, "expert_instruction": escape(read.instructions)}
        )
        frames = (task for task in tasks if isinstance(task, FrameTask))
        while some := list(islice(frames, _TASKS_PER_REQUEST)):
            self.api.call("POST", f"{path}/import", json=[self._task(task, round_) for task in some])
            self._sent.update(task.id for task in some)
        if any(task.starting_answer().label or task.prelabels for task in tasks):
            self.api.call("PATCH", path + "/", json={"model_version": VERSION})

    def _task(self, task: FrameTask, round_: RoundRead) -> dict[str, Any]:
        """The picture is stored in Label Studio, behind its own sign-in, so annotators need no access to us."""
        jpeg = self._project.client.request("GET", f"/frames/{task.item_id}/image", params={"format": "jpeg"}).content
        upload = {"params": {"commit_to_project": "false"}, "files": {"file": (f"task-{task.id}.jpg", jpeg)}}
        [upload_id] = self.api.call("POST", f"/api/projects/{self.id}/import", **upload)["file_upload_ids"]
        stored = self.api.call("GET", f"/api/import/file-upload/{upload_id}")["file"]
        frame, url = task.frame, f"/data/upload/{self.id}/{stored.rpartition('/')[2].partition('?')[0]}"
        data = {IMAGE: url, TASK_KEY: task.id, "round": round_.number, "drive": frame.source_name, "frame": frame.frame}
        predicted = prediction(task)
        return {"data": data | {"size": frame.size}, "predictions": [predicted] if predicted["result"] else []}
