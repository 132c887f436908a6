"""The loop with a model that really learns."""

import numpy as np
import pytest

from nextlabel.formats.dataset import read_dataset
from nextlabel.geometry.boxes import BOX_FIELDS, shifted
from nextlabel.geometry.tiling import Tiling
from tests.service.conftest import until

pytestmark = pytest.mark.embedded  # test_compose.py runs the loop on the servers
PAPER_STRATEGIES = [
    "random",
    "entropy",
    "k_medoids",
    "core_set",
    "fnn",
    "entropy_k_medoids",
    "entropy_core_set",
    "entropy_fnn",
]


def true_boxes(dataset, task):
    origin = np.array(task["tile"]["origin"])
    [cloud] = [cloud for cloud in dataset.clouds if cloud.name == task["tile"]["source_name"]]
    objects = cloud.objects.shown_by(origin, Tiling())
    return [
        dict(zip(BOX_FIELDS, box, strict=True), label=dataset.classes[label], ignore=bool(ignore))
        for box, label, ignore in zip(
            shifted(objects.boxes, -origin).tolist(), objects.classes, objects.ignore, strict=True
        )
    ]


def answer_all(project, dataset):
    while task := project.claim()["task"]:
        receipt = project.submit(task, *true_boxes(dataset, task))
    return receipt["job_id"]


@pytest.fixture(scope="module")
def dataset(scene):
    return read_dataset(scene)


@pytest.fixture(scope="module")
def trained(api, scene, dataset):
    """The last pool cloud is held back, to be added later."""
    project = api.project(training={"steps": 300})
    for cloud in [*dataset.clouds[:3], dataset.clouds[4]]:
        project.add(cloud.path, split=cloud.split)
    header, *rows = (scene / "boxes.csv").read_text().splitlines(keepends=True)
    project.import_labels(header + "".join(row for row in rows if row.startswith(dataset.clouds[4].name)))
    project.open_round(size=50)
    job_id, progress = answer_all(project, dataset), []
    until(lambda: progress.append(api.get(f"/jobs/{job_id}")["progress"]) or progress[-1] == 1)
    assert progress == sorted(progress)
    assert len(set(progress)) > 2
    return project


def test_closing_a_round_gives_a_scored_model_version(trained):
    report = trained.get("/reports/progress")
    assert trained.get()["model_version"] == report["model_version"] == 1
    [model] = report["models"]
    assert model["validation"]["by_class"]["car"] > 0.5
    assert (report["score"], model["test"]) == (model["validation"]["mean"], None)
    assert model["spent"] == trained.get("/reports/cost")["spent"]
    assert report["items"]["labelled"] == 50 > report["populated_items"] > 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
@pytest.mark.parametrize("strategy", PAPER_STRATEGIES)
def test_every_strategy_offers_unlabelled_tiles_by_size_and_by_budget(trained, strategy, metric):
    free = {tile["id"] for tile in trained.all("/tiles") if (tile["split"], tile["state"]) == ("pool", "unlabelled")}
    by_size = trained.select(strategy=strategy, metric=metric, size=8)
    assert len({item["id"] for item in by_size["items"]} & free) == 8
    assert "detections" in by_size["cost_estimate"]["basis"]
    assert 0.7 < trained.select(strategy=strategy, metric=metric, budget=1)["cost_estimate"]["cost"] <= 1


def test_a_later_source_is_scored_and_its_tasks_come_with_good_prelabels(api, trained, dataset):
    source = trained.add(dataset.clouds[3].path)
    api.succeeded(trained.all("/jobs", kind="score")[-1]["id"])
    round_ = trained.open_round(strategy="entropy")
    tasks = [trained.claim(another=True)["task"] for _ in range(round_["tasks"]["pending"])]
    api.post(f"/rounds/{round_['id']}/cancel")
    api.call("DELETE", f"/sources/{source}")
    found = [
        any(np.hypot(box["x"] - guess["x"], box["y"] - guess["y"]) < 1 for guess in task["prelabels"])
        for task in tasks
        if task["tile"]["source_id"] == source
        for box in true_boxes(dataset, task)
    ]
    assert len(found) > 5
    assert np.mean(found) > 0.6


def test_selection_uses_the_previous_version_while_the_next_trains_or_if_it_is_cancelled(api, trained):
    api.call("PATCH", trained.path, json={"training": {"steps": 100_000}})
    job_id = api.post(f"{trained.path}/models")["job_id"]
    until(lambda: api.get(f"/jobs/{job_id}")["stage"] == "Training")
    selection = trained.select(size=3)
    assert api.post(f"/jobs/{job_id}/cancel")["status"] == "cancelled"
    assert selection["model_version"] == 1
    assert "previous version, 1" in selection["notes"][0]
    assert trained.select(size=3, fill=True)["notes"] == []


def test_the_score_rule_stops_a_project(api, trained):
    api.call("PATCH", trained.path, json={"stop": {"score": 0.1}})
    assert "reached the target" in trained.get("/reports/progress")["stop_reason"]
    api.call("PATCH", trained.path, json={"stop": {"score": None}})


def test_labelling_a_real_forest_plot_exports_each_tree_once_and_within_a_millimetre(api, shared):
    forest = read_dataset(shared / "data/forest")
    plot, project = forest.clouds[0], api.project(classes=forest.classes)
    project.add(plot.path)
    project.open_round()
    api.succeeded(answer_all(project, forest))
    exported = np.array([[float(box[name]) for name in BOX_FIELDS] for box in project.export()])
    assert len(exported) == len(plot.objects) == project.get("/reports/cost")["spent"]["boxes"]
    assert np.abs(exported[:, None] - plot.objects.boxes).max(axis=2).min(axis=0).max() < 0.001
