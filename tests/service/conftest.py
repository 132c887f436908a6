"""A real `nextlabel serve`, with its database, broker and workers, and shorthands for talking to it."""

import csv
import io
import time
import uuid
from contextlib import nullcontext

import httpx
import numpy as np
import pytest

from nextlabel.client import Client
from nextlabel.simulation.synthetic import write_las
from tests.footage import CLASSES
from tests.service.stacks import Deployment, production_servers

CORNER = np.array([607_689.6, 5_503_296.0, 1200.0])  # on the default grid


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def car(x=0.0, y=0.0, **changes):
    return {"label": "car", "x": x, "y": y, "z": 0.8, "length": 4, "width": 1.8, "height": 1.6, "yaw": 0.3} | changes


class Api:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.http = httpx.Client(
            base_url=f"{url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=120,
            trust_env=False,
            verify=False,
        )

    def call(self, method, path, **options):
        response = self.http.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("GET", path, params=query)

    def post(self, path, **body):
        return self.call("POST", path, json=body)

    def refused(self, status, method, path, **options):
        response = self.http.request(method, path, **options)
        assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
        assert response.json()["status"] == status
        return response.json()["detail"]

    def finished(self, job_id):
        return until(lambda: (job := self.get(f"/jobs/{job_id}"))["finished_at"] and job)

    def succeeded(self, job_id):
        job = self.finished(job_id)
        assert job["status"] == "succeeded", job["error"]
        return job

    def user(self):
        """A new user's view of the API."""
        user = self.post("/users", name=f"user-{uuid.uuid4().hex[:8]}")
        theirs = Api(self.url, self.post("/tokens", name="test", user_id=user["id"])["token"])
        theirs.name, theirs.user_id = user["name"], user["id"]
        return theirs

    def project(self, **settings):
        defaults = {"name": "test", "kind": "point_cloud", "classes": ["car", "van"], "training": {"steps": 2}}
        return Project(self, self.post("/projects", **defaults | settings)["id"])


class Project:
    def __init__(self, api, project_id):
        self.api, self.id, self.path = api, project_id, f"/projects/{project_id}"

    def get(self, path="", **query):
        return self.api.get(self.path + path, **query)

    def all(self, path, **query):
        return self.get(path, limit=10_000, **query)["items"]

    def send(self, path, name, content, **form):
        return self.api.call("POST", self.path + path, files={"file": (name, content)}, data=form)

    def add(self, file, name=None, **form):
        source = self.send("/sources", name or file.name, file.read_bytes(), **form)
        self.api.succeeded(source["job_id"])
        return source["id"]

    def import_labels(self, text, **form):
        return self.api.finished(self.send("/labels", "boxes.csv", text.encode(), **form)["job_id"])

    def select(self, **request):
        return self.api.post(f"{self.path}/selections", **request)

    def open_round(self, size=1000, **request):
        return self.api.post(f"{self.path}/rounds", selection_id=self.select(size=size, **request)["id"])

    def member(self, role="annotator"):
        member = self.api.user()
        self.api.post(f"{self.path}/members", user=member.name, role=role)
        return member

    def change(self, **settings):
        return self.api.call("PATCH", self.path, json=settings)

    def claim(self, by=None, **query):
        return (by or self.api).call("POST", f"{self.path}/tasks/next", params=query)

    def submit(self, task, *boxes, by=None):
        return (by or self.api).post(f"/tasks/{task['id']}/submit", boxes=boxes)

    def spent(self):
        return self.get("/reports/cost")["spent"]

    def export(self, **query):
        return list(csv.DictReader(io.StringIO(self.api.http.get(f"{self.path}/export", params=query).text)))


@pytest.fixture(scope="session")
def servers(request):
    """PostgreSQL, Redis and S3 with --production. Otherwise None, and services run on what they embed."""
    with production_servers() if request.config.getoption("production") else nullcontext() as started:
        yield started


@pytest.fixture
def deployment(servers, tmp_path):
    """An empty database, broker and storage, for a test that runs a service of its own."""
    return Deployment(servers, tmp_path / "data")


@pytest.fixture(scope="session")
def shared_deployment(servers, tmp_path_factory):
    return Deployment(servers, tmp_path_factory.mktemp("service") / "data")


@pytest.fixture(scope="session")
def api(shared_deployment):
    with shared_deployment.serve(
        NEXTLABEL_ALLOW_PRIVATE_WEBHOOKS="true", NEXTLABEL_MAX_LABEL_FILE_BYTES="500000"
    ) as service:
        yield Api(service.url, service.token)


@pytest.fixture
def stored(shared_deployment):
    """Lists a project's files."""
    return lambda project, under="": shared_deployment.files(f"projects/{project.id}/{under}")


@pytest.fixture(scope="session")
def flat_cloud(tmp_path_factory):
    """Makes level ground that fills `columns` x `rows` tiles."""

    def make(columns, rows=1, name="flat.laz"):
        xy = np.random.default_rng(0).uniform(0.1, [9.6 * columns - 0.1, 9.6 * rows - 0.1], (100 * columns * rows, 2))
        path = tmp_path_factory.mktemp("cloud") / name
        write_las(path, np.column_stack([xy + CORNER[:2], np.full(len(xy), CORNER[2]), np.ones(len(xy))]))
        return path

    return make


@pytest.fixture
def project(api, flat_cloud):
    """Three tiles in a row."""
    project = api.project()
    project.add(flat_cloud(3))
    return project


@pytest.fixture(scope="session")
def frame_project(api, drives):
    """Makes an image project whose first model was trained on imported labels."""

    def make():
        project = api.project(kind="image", classes=CLASSES, training={})
        for name, split in (("first", "pool"), ("one", "pool"), ("two", "pool"), ("check", "validation")):
            project.add(drives / f"drives/{name}.mp4", split=split, sample_rate=0)
        lines = (drives / "labels.csv").read_text().splitlines()
        job = project.import_labels("\n".join(line for line in lines if line.startswith(("drive", "first", "check"))))
        api.succeeded(job["result"]["train_job_id"])
        return project

    return make


@pytest.fixture(scope="session")
def trained_frames(frame_project):
    """Shared, so tests must open no round in it."""
    return frame_project()


@pytest.fixture(scope="session")
def device_model(api, trained_frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "model.onnx"
    path.write_bytes(api.http.get(f"{trained_frames.path}/model.onnx").content)
    return path


@pytest.fixture
def tasks(project):
    """All three, claimed, from west to east. Their origins are 9.6 m apart."""
    project.open_round()
    return sorted((project.claim(another=True)["task"] for _ in range(3)), key=lambda task: task["tile"]["origin"])


@pytest.fixture(scope="session")
def schema(api):
    return api.http.get(f"{api.url}/openapi.json").json()


def operations(schema):
    return [(method, path, each) for path, methods in schema["paths"].items() for method, each in methods.items()]


@pytest.fixture(scope="session")
def client(api):
    with Client(api.url, api.token, trust_env=False) as opened:
        yield opened
