"""What Label Studio calls: its ML backend protocol, and a webhook that prompts a sync."""

import io
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import APIRouter, FastAPI

from nextlabel.client import ApiError, Project
from nextlabel.connectors.label_studio import TASK_KEY, VERSION, LabelStudio, prediction
from nextlabel.connectors.label_studio_api import LabelStudioError
from nextlabel.edge.network import Network
from nextlabel.errors import InvalidInput
from nextlabel.formats.images import read_image
from nextlabel.formats.labels.label_studio import IMAGE, choice_result
from nextlabel.schemas.tasks import FrameTask


class _Predictor:
    def __init__(self, project: Project, studio: LabelStudio) -> None:
        self._project, self._studio = project, studio
        self._network: tuple[int | None, Network] | None = None

    def __call__(self, task: Any, version: int | None) -> dict[str, Any] | list[Any]:
        """An empty list where there is nothing to say, which keeps the answers in order."""
        try:
            data = task["data"]
            if isinstance(data.get(TASK_KEY), int):
                ours = self._project.client.get(f"/tasks/{data[TASK_KEY]}", FrameTask)
                predicted = prediction(ours) if ours.project_id == self._project.id else {"result": []}
            else:
                predicted = self._classify(str(data[IMAGE]), version)
        except (ApiError, LabelStudioError, InvalidInput, LookupError, TypeError, AttributeError):
            return []
        return predicted if predicted["result"] else []

    def _classify(self, url: str, version: int | None) -> dict[str, Any]:
        """An image that someone added to this Label Studio project. No other address is fetched."""
        folder, _, name = url.rpartition("/")
        if folder != f"/data/upload/{self._studio.id}" or name.startswith("."):
            return {"result": []}
        if self._network is None or self._network[0] != version:
            with TemporaryDirectory() as scratch:
                model = self._project.client.download("GET", f"{self._project.path}/model.onnx", Path(scratch))
                self._network = version, Network(model)
        picture, network = read_image(io.BytesIO(self._studio.api.request("GET", url).content), name), self._network[1]
        [row] = network.run(picture, ["probabilities"])["probabilities"]
        label = network.description["classes"][row.argmax()]
        return {"result": choice_result(label), "score": float(row.max()), "model_version": VERSION}


def listener(project: Project, studio: LabelStudio, secret: str, wake: threading.Event) -> FastAPI:
    """Label Studio signs nothing, so everything is under a secret path."""
    router, predictor = APIRouter(prefix=f"/{secret}"), _Predictor(project, studio)

    @router.get("/health")
    def health() -> dict[str, str]:
        return {"status": "UP"}

    @router.post("/setup")
    def setup() -> dict[str, str]:
        return {"model_version": VERSION}

    @router.post("/predict")
    def predict(body: dict[str, Any]) -> dict[str, Any]:
        version, tasks = project.read().model_version, body.get("tasks")
        return {"results": [predictor(task, version) for task in (tasks if isinstance(tasks, list) else [])]}

    @router.post("/webhook", status_code=201)
    def webhook() -> dict[str, str]:
        wake.set()
        return {"status": "ok"}

    app = FastAPI(openapi_url=None)
    app.include_router(router)
    return app


def register(studio: LabelStudio, url: str) -> None:
    """Adding a backend also adds its webhook."""
    for each in studio.api.call("GET", "/api/ml/", params={"project": studio.id}):
        if each["title"] == "nextlabel":
            if each["url"] == url:
                return
            studio.api.call("DELETE", f"/api/ml/{each['id']}")
    studio.api.call("POST", "/api/ml/", json={"project": studio.id, "title": "nextlabel", "url": url})
