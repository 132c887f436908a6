import io
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
from PIL import Image

from nextlabel.client import Client
from nextlabel.edge import Picker, Spool, Uploader
from tests.conftest import ROOT, nextlabel, table
from tests.footage import CLASSES, encoded, pictures
from tests.service.conftest import Api, Project

FRAMES = pictures(40, seed=9)


def push(api, stream, number):
    files, form = {"file": ("frame.png", encoded(FRAMES[number]))}, {"frame": number, "time": number / 10}
    return api.call("POST", f"/streams/{stream['id']}/frames", files=files, data=form)


def numbers(frames):
    return [frame["frame"] for frame in frames]


@pytest.mark.parametrize("scenario", ["stream", "stream_batch"])
def test_a_live_stream_keeps_what_the_device_picker_keeps(api, trained_frames, device_model, scenario):
    stream = api.post(f"{trained_frames.path}/streams", name=scenario, scenario=scenario, fraction=0.2)
    replies = [push(api, stream, number) for number in range(40)]
    closed = api.post(f"/streams/{stream['id']}/close")
    api.call("DELETE", f"/sources/{closed['source_id']}")

    picker = Picker(device_model, fraction=0.2, scenario=scenario)
    picks = [pick for number, frame in enumerate(FRAMES) for pick in picker.push(frame, number / 10)] + picker.finish()
    assert numbers(closed["kept"]) == [pick.frame for pick in picks]
    assert len(picks) == pytest.approx(8, abs=3 * (scenario == "stream"))
    if scenario == "stream":
        assert [reply for reply in replies if reply["decision"] != "drop"] == closed["kept"]


def test_kept_frames_form_a_priced_selection_that_opens_as_a_round(api, stored):
    project = api.project(kind="image", classes=CLASSES)
    request = {"name": "live", "strategy": "random", "scenario": "stream_batch", "size": 3}
    stream = api.post(f"{project.path}/streams", **request)
    assert api.post(f"{project.path}/streams", **request) == stream
    for number in range(30):
        assert push(api, stream, number) == push(api, stream, number)
    assert api.get(f"/streams/{stream['id']}")["frames_seen"] == 30
    assert len(stored(project, "streams")) == 3

    closed = api.post(f"/streams/{stream['id']}/close")
    assert api.post(f"/streams/{stream['id']}/close") == closed
    assert closed["selection"]["cost_estimate"]["cost"] == 0.36
    api.post(f"{project.path}/rounds", selection_id=closed["selection"]["id"])
    for kept in closed["kept"]:
        frame = project.claim(another=True)["task"]["frame"]
        assert (frame["source_name"], frame["frame"], frame["time"]) == ("live", kept["frame"], kept["time"])
        served = Image.open(io.BytesIO(api.http.get(api.url + frame["image_url"]).content))
        np.testing.assert_array_equal(served, FRAMES[kept["frame"]])


def test_bad_streams_and_pushes_are_explained(api):
    project = api.project(kind="image", classes=CLASSES)
    for change, status, message in [
        ({"strategy": "tpl"}, 409, "no model yet"),
        ({"strategy": "badge"}, 422, "only once"),
        ({"fraction": None, "size": 5}, 422, "expected number of frames"),
    ]:
        assert message in api.refused(
            status, "POST", f"{project.path}/streams", json={"name": "a", "fraction": 0.5} | change
        )
    stream = api.post(f"{project.path}/streams", name="a", fraction=0.5)
    url, form = f"/streams/{stream['id']}/frames", {"frame": 0, "time": 0}
    assert "x.png is not" in api.refused(422, "POST", url, files={"file": ("x.png", b"x")}, data=form)
    assert api.post(f"/streams/{stream['id']}/close")["selection"] is None
    assert "closed" in api.refused(409, "POST", url, files={"file": ("x.png", encoded(FRAMES[0]))}, data=form)
    stream = api.post(f"{project.path}/streams", name="b", fraction=0.5)
    push(api, stream, 0)
    url = f"/streams/{stream['id']}/frames"
    assert "another picture" in api.refused(409, "POST", url, files={"file": ("x.png", encoded(FRAMES[1]))}, data=form)
    assert "stream called 'b'" in api.refused(409, "POST", f"{project.path}/sources", files={"file": ("b.png", b"x")})


def test_killing_the_server_mid_stream_changes_no_decision(deployment):
    request = {"strategy": "random", "fraction": 0.25}
    with deployment.serve() as service:
        api = Api(service.url, service.token)
        project = api.project(kind="image", classes=CLASSES)
        whole, cut = (api.post(f"{project.path}/streams", name=name, **request) for name in ("whole", "cut"))
        expected = [push(api, whole, number) for number in range(40)]
        replies = [push(api, cut, number) for number in range(20)]
        psutil.Process(service.process.pid).kill()
    with deployment.serve() as service:
        api = Api(service.url, service.token)
        assert replies + [push(api, cut, number) for number in range(20, 40)] == expected
        api.post(f"/streams/{cut['id']}/close")
        assert numbers(Project(api, project.id).all("/frames")) == numbers(
            r for r in expected if r["decision"] == "keep"
        )


def test_pick_keeps_its_picks_through_a_lost_connection_and_uploads_them_later(api, device_model, drives, tmp_path):
    project = api.project(kind="image", classes=CLASSES)
    token = api.post("/tokens", name="van", project_id=project.id, device=True)["token"]
    command = ["pick", drives / "drives/one.mp4", "--model", device_model, "--fraction", 0.1, "--out", tmp_path]
    upload = ["--project", project.id, "--token", token, "--patience", 0.5, "--server"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "safe on disk" in nextlabel(*command, *upload, f"http://127.0.0.1:{deaf.getsockname()[1]}", fails=True)
    picks = [int(row["frame"]) for row in table(tmp_path / "picks.csv")]
    assert len(picks) == len(list(tmp_path.glob("*.jpg"))) == 5
    for _ in range(2):
        assert "will cost 0.6" in nextlabel(*command, *upload, api.url)
    assert numbers(project.all("/frames")) == picks
    assert "another" in nextlabel(*command, "--seed", 1, fails=True)


def test_an_uploader_sends_only_what_the_service_lacks(api, device_model, tmp_path):
    project, spool = api.project(kind="image", classes=CLASSES), Spool(tmp_path)
    picker = Picker(device_model, fraction=0.5, scenario="stream", strategy="fixed_step")
    with Client(api.url, api.post("/tokens", name="van")["token"]) as client:
        for part in (FRAMES[:4], FRAMES[4:10]):
            spool.add(pick for frame in part for pick in picker.push(frame, 0))
            with (tmp_path / "picks.csv").open("a") as file:
                file.write("99,0.")  # the power fails
            spool, uploader = (
                Spool(tmp_path),
                Uploader(client, project.id, "van", strategy="fixed_step", scenario="stream"),
            )
            assert uploader.send(spool) == len(part) // 2
        assert len(uploader.finish(spool).selection.items) == 5


@pytest.mark.embedded
@pytest.mark.slow
def test_the_device_package_picks_without_torch_or_the_server(device_model, drives, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    install = [
        "install",
        "--quiet",
        "--no-compile",
        "--constraint",
        ROOT / "constraints.txt",
        ROOT / "packaging/device",
    ]
    subprocess.run([*pip, *install], check=True)
    installed = subprocess.run([*pip, "freeze"], check=True, capture_output=True, text=True).stdout.lower()
    assert not {"torch", "fastapi", "celery", "sqlalchemy"} & {line.partition("=")[0] for line in installed.split()}

    command = tmp_path / "env/bin/nextlabel"
    arguments = [drives / "drives/one.mp4", "--model", device_model, "--fraction", "0.1", "--out", tmp_path / "out"]
    subprocess.run([command, "pick", *arguments], check=True, cwd=tmp_path)
    assert len(table(tmp_path / "out/picks.csv")) == 5
    assert (
        "Install the whole service"
        in subprocess.run([command, "serve"], capture_output=True, text=True, cwd=tmp_path).stderr
    )
