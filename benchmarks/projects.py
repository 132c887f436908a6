"""A running service, and generated projects of any size in it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from nextlabel.client import Client, Project
from nextlabel.geometry.arrays import Floats
from nextlabel.geometry.tiling import Tiling
from nextlabel.schemas.tasks import Submission
from nextlabel.services import annotations
from nextlabel.services.backend import Backend
from nextlabel.settings import Settings
from nextlabel.simulation.local_service import local_service

CLASSES = ["car", "van", "person"]
CARS = [
    {"label": "car", "x": x, "y": 0, "z": 0.8, "length": 4, "width": 1.8, "height": 1.6, "yaw": 1.5} for x in (-2, 2)
]


@dataclass(frozen=True)
class Service:
    client: Client
    url: str
    token: str
    folder: Path
    process: psutil.Process

    def answer(self, project: Project, size: int, **answer: Any) -> None:
        """A round that is done. It is answered without HTTP, to save time."""
        round_ = project.open_round(project.select(strategy="random", size=size).id)
        first = self.client.request("GET", f"{project.path}/tasks", params={"round_id": round_.id}).json()["items"][0]
        backend = Backend(Settings(data_dir=self.folder, database_url="", broker_url="", storage_url=""))
        for start in range(0, size, 200):
            with backend.write() as session:
                for number in range(start, min(start + 200, size)):
                    annotations.submit(session, first["id"] + number, 1, Submission(**answer, active_seconds=9))


@contextmanager
def serving(folder: Path) -> Iterator[Service]:
    with local_service(folder) as service, Client(service.url, service.token, timeout=3600, trust_env=False) as client:
        yield Service(client, service.url, service.token, folder, psutil.Process(service.process.pid))


def ground(tiles: int, points_each: int = 2) -> Floats:
    """x, y, z and intensity, in rows of tiles."""
    rng = np.random.default_rng(0)
    cells = np.column_stack(np.divmod(np.arange(tiles), math.isqrt(tiles))).repeat(points_each, axis=0)
    places = (cells + rng.uniform(0.1, 0.9, cells.shape)) * Tiling().stride + [499_200, 5_395_200]
    return np.column_stack([places, rng.uniform(0, 2, len(places)), np.ones(len(places))])


def tile_project(service: Service, tiles: int, scratch: Path) -> tuple[Project, dict[str, Any]]:
    """With a team's own outputs, which are also returned: 400 numbers a tile, and a detection in every other one."""
    project, rng = (
        service.client.create_project("tiles", "point_cloud", CLASSES, external=True),
        np.random.default_rng(0),
    )
    np.save(cloud := scratch / "ground.npy", ground(tiles))
    project.upload(cloud)
    ids = service.client.request("GET", f"{project.path}/tiles").json()["items"][0]["id"] + np.arange(tiles)
    outputs = {
        "item_ids": ids,
        "embeddings": rng.standard_normal((tiles, 400), np.float32),
        "detection_item_ids": ids[::2],
        "boxes": np.tile([0, 0, 0.8, 4, 1.8, 1.6, 0], (len(ids[::2]), 1)),
        "probabilities": rng.dirichlet(np.ones(len(CLASSES) + 1), len(ids[::2])).astype(np.float32),
    }
    project.upload_outputs(**outputs)
    return project, outputs
