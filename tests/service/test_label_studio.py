"""The loop through a real Label Studio."""

import os
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from nextlabel.formats.labels.label_studio import choice_result
from tests.conftest import ROOT, nextlabel, required
from tests.footage import CLASSES, encoded, label_of, picture
from tests.service.conftest import until
from tests.service.stacks import free_ports, once_up

pytestmark = pytest.mark.slow
KEY, USER = "0123456789abcdef0123456789abcdef01234567", "labeller@example.org"


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    program, [port] = required(ROOT / ".venv-reference/label-studio/bin/label-studio"), free_ports(1)
    folder = tmp_path_factory.mktemp("studio")
    quiet = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    local = {
        "ML_BLOCK_LOCAL_IP": "false",
        "SSRF_PROTECTION_ENABLED": "false",
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
    }
    place = ["--no-browser", "--internal-host", "127.0.0.1", "-p", port, "--data-dir", folder]
    account = ["--username", USER, "--password", "only-for-tests", "--user-token", KEY, "--enable-legacy-api-token"]
    with (
        (folder / "log").open("wb") as log,
        running([program, "start", *place, *account], env=os.environ | quiet | local, stdout=log, stderr=log),
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Token {KEY}"}, timeout=60
        ) as http,
    ):
        once_up(lambda: http.get("/api/projects/").raise_for_status(), 300)
        yield http


def connect(api, studio, project, key=KEY):
    return [
        "connect",
        "label-studio",
        project.id,
        "--url",
        studio.base_url,
        "--api-key",
        key,
        "--server",
        api.url,
        "--token",
        api.token,
    ]


def next_task(studio, their_id):
    reply = studio.get(f"/api/projects/{their_id}/next/")
    return reply.json() if reply.is_success else None


def annotate(studio, task, result):
    reply = studio.post(f"/api/tasks/{task['id']}/annotations/", json={"result": result, "lead_time": 2.5})
    return reply.raise_for_status().json()


def test_rounds_go_out_with_prelabels_and_answers_come_back_with_or_without_the_webhook(api, studio, frame_project):
    project, personal = frame_project(), studio.post("/api/token/").raise_for_status().json()["token"]
    command, first = connect(api, studio, project, personal), project.open_round(4)
    output = nextlabel(*command, "--once")
    their_id = int(output.splitlines()[0].rpartition("/")[2])
    assert "Sent 4 tasks" in output
    while task := next_task(studio, their_id):  # no one is listening, so every webhook is missed
        label = label_of(task["data"]["frame"])
        assert [each["result"][0]["value"]["choices"] for each in task["predictions"]] == [[label]]
        assert studio.get(task["data"]["image"]).content[:3] == b"\xff\xd8\xff"
        annotation, answered = annotate(studio, task, choice_result(label)), task
    assert "Sent 0 tasks, and received 4" in nextlabel(*command, "--once")
    api.succeeded(api.get(f"/rounds/{first['id']}")["job_id"])
    [author] = project.get("/reports/annotators")["annotators"]
    assert (author["name"], author["items"], author["active_seconds"]) == (f"label-studio:{USER}", 4, 10)

    second = project.open_round(2)
    listen = [sys.executable, "-m", "nextlabel.cli", *command, "--port", 0, "--every", 3600]
    with running(listen, stdout=subprocess.PIPE, text=True) as connector:
        lines = [connector.stdout.readline() for _ in range(3)]
        assert "Sent 2 tasks" in lines[2], lines
        for _ in range(2):
            annotate(studio, next_task(studio, their_id), choice_result("dots"))
        until(lambda: api.get(f"/rounds/{second['id']}")["status"] == "closed", 60)

        other = next(name for name in CLASSES if name != label)
        studio.patch(f"/api/annotations/{annotation['id']}/", json={"result": choice_result(other)}).raise_for_status()
        item = api.get(f"/tasks/{answered['data']['nextlabel_task']}")["item_id"]
        until(lambda: api.get(f"/frames/{item}")["label"] == other, 60)
        assert project.spent()["cost"] == pytest.approx(6 * 0.12)

        studio.post(
            f"/api/projects/{their_id}/import", files={"file": ("new.png", encoded(picture("bars", 7)))}
        ).raise_for_status()
        retrieve = {"id": "retrieve_tasks_predictions", "project": their_id}
        studio.post("/api/dm/actions", params=retrieve, json={}).raise_for_status()
        [predicted] = next_task(studio, their_id)["predictions"]
        assert predicted["result"][0]["value"]["choices"] == ["bars"]
        assert httpx.get(lines[1].split()[-1].rpartition("/")[0] + "/health").status_code == 404

    exported = studio.get(f"/api/projects/{their_id}/export", params={"exportType": "JSON"}).content
    result = api.succeeded(project.send("/labels", "export.json", exported)["job_id"])["result"]
    assert (result["labels"], result["new_labels"]) == (6, 0)


def test_rectangles_go_out_and_come_back_in_pixels(api, client, studio, drives):
    project = api.project(kind="image", classes=["a <b>", "c"], external=True, rectangles=True)
    project.add(drives / "drives/first.mp4")
    ids = [frame["id"] for frame in project.all("/frames")]
    found = {"detection_item_ids": ids[:1], "boxes": [[16, 12, 32, 6]], "scores": [0.9], "classes": [0]}
    client.project(project.id).upload_outputs(item_ids=ids, **found)
    round_ = project.open_round(2, fill=True)
    command = connect(api, studio, project)
    their_id = nextlabel(*command, "--once").splitlines()[0].rpartition("/")[2]
    task = next_task(studio, their_id)
    [result] = task["predictions"][0]["result"]
    assert [result["value"][side] for side in ("x", "y", "width", "height")] == [25, 25, 50, 12.5]
    annotate(studio, task, [result])
    nextlabel(*command, "--once")
    assert [each["bbox"] for each in project.get("/export")["annotations"]] == [[16, 12, 32, 6]]
    api.post(f"/rounds/{round_['id']}/close")
    nextlabel(*command, "--once")
    assert studio.get(f"/api/projects/{their_id}/").json()["task_number"] == 1
