"""The loop through a real Label Studio."""

import subprocess
import sys

import httpx
import pytest

from nextlabel.formats.labels.label_studio import choice_result
from tests.conftest import nextlabel, required
from tests.footage import CLASSES, encoded, label_of, picture
from tests.service.conftest import until
from tests.service.studio import KEY, PROGRAM, USER, label_studio, running

pytestmark = [pytest.mark.slow, pytest.mark.embedded]


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    required(PROGRAM)
    with label_studio(tmp_path_factory.mktemp("studio")) as http:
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
