"""A team's own model."""

import json
import subprocess
import sys

import numpy as np
import pytest

from nextlabel.client import JobFailed
from nextlabel.edge import Picker
from nextlabel.errors import InvalidInput
from tests.conftest import ROOT
from tests.footage import CLASSES, label_of, pictures
from tests.service.conftest import car

BOX = [0, 0, 0.8, 4, 1.8, 1.6, 0]


@pytest.fixture
def frames(api, drives):
    def make(**settings):
        project = api.project(kind="image", classes=CLASSES, external=True, **settings)
        project.add(drives / "drives/one.mp4", sample_rate=0)
        return project, np.array([frame["id"] for frame in project.all("/frames")])

    return make


def test_the_example_runs_a_whole_loop_and_we_never_train(api, frames):
    project, _ = frames()
    for version in (1, 2):
        project.open_round(12)
        while task := project.claim()["task"]:
            assert api.post(f"/tasks/{task['id']}/submit", label=label_of(task["frame"]["frame"]))["job_id"] is None
        example = [sys.executable, ROOT / "examples/own_model.py", api.url, str(project.id)]
        subprocess.run(example, env={"NEXTLABEL_TOKEN": api.token}, check=True)
        assert project.get()["model_version"] == version
    right = [row["label"] == label_of(int(row["frame"])) for row in project.export(predictions=True)]
    assert np.mean(right) > 0.8
    assert {job["kind"] for job in project.all("/jobs")} == {"ingest", "outputs"}
    assert "is external" in api.refused(409, "POST", f"{project.path}/models")


def test_every_strategy_whose_inputs_are_there_picks_only_from_the_part_that_was_scored(api, client, frames):
    (project, ids), rng = frames(), np.random.default_rng(0)
    some = rng.permutation(ids)[:30]
    outputs = {
        "embeddings": rng.normal(size=(30, 8)),
        "probabilities": rng.dirichlet([1] * 3, 30),
        "losses": rng.random(30),
    }
    client.project(project.id).upload_outputs(item_ids=some, validation_score=0.5, **outputs)
    for strategy in api.get("/strategies"):
        request = {"strategy": strategy["name"], "size": 8}
        if set(strategy["needs"]) - {*outputs, "times"}:
            assert "can run now" in api.refused(409, "POST", f"{project.path}/selections", json=request)
        elif strategy["name"] not in ("random", "fixed_step"):
            selection = project.select(**request)
            assert len({item["id"] for item in selection["items"]} & set(some)) == 8, strategy
            assert (selection["cost_estimate"]["cost"], selection["notes"][0][:8]) == (0.96, "20 items")
    assert project.select(strategy="loss", size=1)["items"][0]["id"] == some[outputs["losses"].argmax()]
    assert (project.get("/reports/progress")["score"], len(project.get("/embedding-map")["points"])) == (0.5, 30)


def test_detections_of_tiles_are_merged_priced_and_suggested(api, client, flat_cloud):
    project = api.project(external=True)
    project.add(flat_cloud(3))
    west, middle, east = (tile["id"] for tile in project.all("/tiles"))
    boxes = np.add(BOX, [[4.8, 0, 0, 0, 0, 0, 0], [-4.8, 0, 0, 0, 0, 0, 0], [1, 2, 0, 0, 0, 0, 0]])
    found = {"detection_item_ids": [west, middle, middle], "boxes": boxes, "scores": [0.9] * 3, "classes": [0, 0, 1]}
    client.project(project.id).upload_outputs(item_ids=[west, middle, east], **found)
    compared = api.post(f"{project.path}/selections/compare", strategies=["auto", "entropy"], size=2, fill=True)[
        "selections"
    ]
    assert [each["items"][0]["id"] for each in compared] == [middle] * 2
    assert compared[0]["cost_estimate"]["boxes"] == pytest.approx(2, abs=0.1)
    assert compared[0]["shared_items"]["entropy"] >= 1
    assert [row["label"] for row in project.export(predictions=True)] == ["car", "van"]
    api.post(f"{project.path}/rounds", selection_id=compared[0]["id"])
    task = project.claim()["task"]
    assert [(box["label"], box["x"]) for box in task["prelabels"]] == [("car", pytest.approx(-4.8)), ("van", 1)]
    project.submit(task, car(1, 2))
    [(labelled, file)] = client.project(project.id).items(labelled=True)
    assert (labelled.item.id, labelled.answer.boxes[0].y, np.load(file).shape[1]) == (middle, 2, 4)


def test_rectangles_are_priced_per_box_and_export_as_coco(api, client, frames):
    project, ids = frames(rectangles=True)
    found = {"boxes": [[1, 2, 30, 20], [40, 5, 10, 10]], "scores": [0.9, 0.8], "classes": [1, 0]}
    client.project(project.id).upload_outputs(item_ids=ids, detection_item_ids=[ids[7]] * 2, **found)
    assert project.select(size=1)["cost_estimate"]["boxes"] == pytest.approx(1.95)
    assert len(project.select(size=5, scenario="stream_batch")["items"]) == 5
    project.open_round(1)
    task = project.claim()["task"]
    assert (task["item_id"], task["frame"]["size"], task["prelabels"][0]["width"]) == (ids[7], [64, 48], 30)
    astray = {"rectangles": [task["prelabels"][0] | {"x": 64}]}
    assert "64 x 48 pixels" in api.refused(422, "POST", f"/tasks/{task['id']}/submit", json=astray)
    assert api.post(f"/tasks/{task['id']}/submit", rectangles=task["prelabels"])["cost"] == 0.2
    coco = project.get("/export")
    assert coco["images"] == [{"id": ids[7], "file_name": f"{ids[7]}.jpg", "width": 64, "height": 48}]
    assert [(each["category_id"], each["bbox"]) for each in coco["annotations"]] == [
        (2, [1, 2, 30, 20]),
        (1, [40, 5, 10, 10]),
    ]
    assert [each["count"] for each in project.get("/reports/classes")["classes"]] == [1, 1, 0]
    assert "score" in json.dumps(project.get("/export", predictions=True))


def test_bad_outputs_are_refused_with_the_cause(client, frames):
    project, ids = frames()
    for arrays, message in [
        ({"item_ids": [10**9], "losses": [1]}, "has no item 1000000000"),
        ({"item_ids": ids[[0, 0]], "losses": [1, 2]}, "more than once"),
        ({"item_ids": ids[:2], "losses": [1]}, "a row for each of the 2 item_ids"),
        ({"item_ids": ids[:1], "losses": [np.nan]}, "NaN"),
        ({"item_ids": ids[:1], "probabilities": [[2, -1, 3]]}, "softmax"),
        ({"item_ids": ids[:1], "probabilities": [[0.5, 0.5]]}, "3 columns"),
        ({"item_ids": ids[:1], "embedding": [[1]]}, "called 'embedding'"),
    ]:
        with pytest.raises(JobFailed, match=message):
            client.project(project.id).upload_outputs(**arrays)
    assert project.get()["model_version"] is None


def test_the_device_picker_takes_a_teams_own_outputs():
    picker, picked = Picker(None, outputs=["losses"], strategy="loss", size=2), []
    for number, pixels in enumerate(pictures(10)):
        picked += picker.push(pixels, number / 10, losses=number % 5)
    with pytest.raises(InvalidInput, match="needs losses"):
        picker.push(pixels, 1)
    assert [each.frame for each in picked + picker.finish()] == [4, 9]
