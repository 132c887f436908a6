import io

import numpy as np
import pytest
from PIL import Image

from nextlabel.selection import STRATEGIES
from nextlabel.selection.registry import scenarios_of
from tests.footage import CLASSES, decoded, encoded, label_of, picture, pictures, write_video, write_zip
from tests.service.conftest import Api, until

FOR_FRAMES = [name for name in STRATEGIES if name != "box_disagreement"]


@pytest.fixture
def images(api):
    return api.project(kind="image", classes=CLASSES)


def test_video_is_sampled_twice_a_second_and_each_frame_downloads_exactly(api, images, drives):
    video = drives / "drives/first.mp4"
    source = images.send("/sources", video.name, video.read_bytes())
    assert source["sample_rate"] == 2
    api.succeeded(source["job_id"])
    frames = images.all("/frames")
    assert [(frame["frame"], frame["time"]) for frame in frames] == [(0, 0), (5, 0.5), (10, 1), (15, 1.5)]
    for frame in frames:
        served = Image.open(io.BytesIO(api.http.get(api.url + frame["image_url"]).content))
        np.testing.assert_array_equal(served, decoded(video)[frame["frame"]])
    api.refused(404, "GET", f"/tiles/{frames[0]['id']}/points")
    assert "point_cloud" in api.refused(422, "GET", f"{images.path}/tiles")


def test_odd_drives_go_through_the_whole_loop(api, images, tmp_path):
    (tmp_path / "single.jpg").write_bytes(encoded(picture("bars"), "JPEG"))
    mixed = {"1.png": encoded(picture("dots")), "2.png": b"broken", "3.png": encoded(picture("dots")[:9])}
    images.add(tmp_path / "single.jpg")
    images.add(write_video(tmp_path / "frozen.mp4", pictures(1) * 12), sample_rate=0)
    assert "2.png" in api.get(f"/sources/{images.add(write_zip(tmp_path / 'mixed.zip', mixed))}")["notes"][0]
    images.open_round(size=1)
    api.succeeded(api.post(f"/tasks/{images.claim()['task']['id']}/submit", label="bars")["job_id"])
    for name in FOR_FRAMES:
        assert len(images.select(strategy=name, size=99, fill=True)["items"]) == 14, name
    short = images.select(size=99)
    assert len(short["items"]) <= 4
    assert "near-duplicates" in short["notes"][0]


def test_a_file_that_is_no_video_fails_its_job_by_name(api, images):
    assert "clip.mp4" in api.finished(images.send("/sources", "clip.mp4", b"not a video")["job_id"])["error"]
    assert ".mp4" in api.refused(422, "POST", f"{images.path}/sources", files={"file": ("a.laz", b"x")})
    assert images.all("/sources") == []


def test_imported_labels_follow_the_files_frame_numbers_and_export_again(images, drives):
    images.add(drives / "drives/first.mp4", split="validation")
    assert "frames 0 to 19" in images.import_labels("drive,frame,label\nfirst,5,dots\nfirst,20,dots\n")["error"]
    assert images.export() == []
    result = images.import_labels("drive,frame,label\nfirst,5,dots\nfirst,6,dots\n")["result"]
    assert (result["labels"], result["new_labels"]) == (2, 1)  # frame 6 was not sampled
    assert images.export() == [{"drive": "first", "frame": "5", "label": "dots"}]


@pytest.mark.parametrize("strategy", FOR_FRAMES)
def test_every_strategy_keeps_to_its_scenarios_drives(api, trained_frames, strategy):
    drive_of = {frame["id"]: frame["source_name"] for frame in trained_frames.all("/frames")}
    one = next(source["id"] for source in trained_frames.all("/sources") if source["name"] == "one")
    for scenario in ("pool", "pool_stream", "stream_batch", "stream"):
        request = {"strategy": strategy, "scenario": scenario, "fraction": 0.1, "source_id": one, "fill": True}
        if scenario in scenarios_of(STRATEGIES[strategy]):
            selection = trained_frames.select(**request)
            assert selection["cost_estimate"]["cost"] == selection["cost_estimate"]["high"] == 0.6
            assert {drive_of[item["id"]] for item in selection["items"]} <= (
                {"one", "two"} if scenario == "pool" else {"one"}
            )
        else:
            assert "only once" in api.refused(422, "POST", f"{trained_frames.path}/selections", json=request)


def test_rounds_take_the_drives_in_turn_with_suggested_classes(api, frame_project, drives, stored):
    project = frame_project()
    for version, drive in ((2, "one"), (3, "two")):
        api.post(f"{project.path}/rounds", selection_id=project.select(scenario="stream_batch", fraction=0.1)["id"])
        while task := project.claim()["task"]:
            submit, label = f"/tasks/{task['id']}/submit", label_of(task["frame"]["frame"])
            assert task["frame"]["source_name"] == drive
            assert task["prelabels"][0]["label"] in CLASSES
            assert '"label"' in api.refused(422, "POST", submit, json={"boxes": []})
            assert "unknown class" in api.refused(422, "POST", submit, json={"label": "boat"})
            job_id = api.post(submit, label=label)["job_id"]
        assert api.succeeded(job_id)["result"] == {"model_version": version}
    report = project.get("/reports/progress")
    assert report["score"] > 0.9
    assert report["items"] == {"labelled": 30, "in_round": 0, "unlabelled": 90}
    assert project.get("/reports/cost")["spent"] == {"items": 10, "boxes": 0, "cost": 1.2}
    assert [row["label"] for row in project.export()] == [label_of(int(row["frame"])) for row in project.export()]

    api.succeeded(api.post(f"{project.path}/models")["job_id"])
    assert len(project.all("/models")) == 4
    until(lambda: len(stored(project, "onnx")) == len(stored(project, "weights")) == 3)  # the first is pruned
    later = project.add(drives / "drives/final.mp4")
    api.succeeded(project.all("/jobs", kind="score")[-1]["id"])
    assert len(project.select(strategy="vaal", scenario="pool_stream", source_id=later, size=999)["items"]) == 94


@pytest.mark.embedded
def test_with_no_weights_the_job_says_how_to_get_them(deployment, tmp_path, drives):
    with deployment.serve(HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "hub")) as service:
        api = Api(service.url, service.token)
        project = api.project(kind="image", classes=CLASSES)
        project.add(drives / "drives/first.mp4")
        job = api.finished(project.import_labels("drive,frame,label\nfirst,0,bars\n")["result"]["train_job_id"])
        assert "NEXTLABEL_WEIGHTS_DIR" in job["error"]
        assert "no model" in api.refused(409, "GET", f"{project.path}/model.onnx")
