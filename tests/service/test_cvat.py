"""The CVAT connector, through the real SDK, against a small stand-in for its server on loopback."""

import math
import socket

import pytest
from urllib3.exceptions import MaxRetryError

from nextlabel.connectors.cvat import sign_in
from nextlabel.connectors.cvat_annotations import by_frame
from tests.conftest import nextlabel
from tests.footage import CLASSES
from tests.service.cvat_server import CvatServer, labelled_data


@pytest.fixture
def cvat():
    with CvatServer() as server:
        yield server


def sync(api, cvat, project, **options):
    ours = ["--server", api.url, "--token", api.token]
    return nextlabel(
        "connect", "cvat", project.id, "--url", cvat.url, "--access-token", "x", *ours, "--once", **options
    )


def cuboid(x, yaw=0.3):
    return {"type": "cuboid", "points": [x, 2, -0.9, 0, 0, yaw, 4, 1.8, 1.6, *[0] * 7]}


def test_tiles_go_out_with_prelabels_and_shapes_and_tracks_come_back_under_their_author(api, client, cvat, flat_cloud):
    project = api.project(external=True)
    project.add(flat_cloud(3))
    ids = [tile["id"] for tile in project.all("/tiles")]
    found = {"detection_item_ids": ids[:1], "boxes": [[1, 2, -0.5, 4, 1.5, 2, 0.25]], "scores": [0.9], "classes": [1]}
    client.project(project.id).upload_outputs(item_ids=ids, **found)
    round_ = project.open_round(fill=True)
    assert "Sent 3 tasks" in sync(api, cvat, project)
    [task], car, van = cvat.tasks.values(), *cvat.labels
    assert (task["name"], [name[:16] for name in task["frames"]]) == ("Round 1", ["pointcloud/task-"] * 3)
    [shape] = task["annotations"]["shapes"]
    assert (shape["label_id"], shape["points"]) == (van["id"], [1, 2, -0.5, 0, 0, 0.25, 4, 1.5, 2, *[0] * 7])

    keys = [cuboid(0) | {"frame": 1, "outside": False}, cuboid(0) | {"frame": 2, "outside": True}]
    task["annotations"]["tracks"] = [{"frame": 1, "label_id": car["id"], "shapes": keys}]
    assert "Sent 0 tasks, and received 0" in sync(api, cvat, project)
    task["job"] |= {"state": "completed", "assignee": {"username": "labeller"}}
    assert "received 3" in sync(api, cvat, project)
    assert [(row["label"], row["length"], row["yaw"]) for row in project.export()] == [
        ("van", "4.0", "0.25"),
        ("car", "4.0", "0.3"),
    ]
    [author] = project.get("/reports/annotators")["annotators"]
    assert (author["name"], author["items"], api.get(f"/rounds/{round_['id']}")["status"]) == (
        "cvat:labeller",
        3,
        "closed",
    )


def test_frames_come_back_as_tags_and_other_shapes_are_refused_by_name(api, cvat, drives):
    project = api.project(kind="image", classes=CLASSES)
    project.add(drives / "drives/first.mp4")
    project.open_round(2)
    sync(api, cvat, project)
    [task], dots = cvat.tasks.values(), cvat.labels[1]["id"]
    polygon = {"type": "polygon", "frame": 1, "label_id": dots, "points": [0, 0, 5, 0, 5, 5]}
    task["annotations"] |= {"tags": [{"frame": frame, "label_id": dots} for frame in (0, 1)], "shapes": [polygon]}
    task["job"]["state"] = "completed"
    assert "it has a polygon, and this project takes only plain tags" in sync(api, cvat, project, fails=True)
    assert [row["label"] for row in project.export()] == ["dots"]


def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(MaxRetryError, match="timed out"):
        sign_in(f"http://127.0.0.1:{silent.getsockname()[1]}", "token", seconds=0.05)


def test_a_track_moves_evenly_turns_the_short_way_and_stays_to_the_end():
    keys = [cuboid(0, 3) | {"frame": 1, "outside": False}, cuboid(8, -3) | {"frame": 3, "outside": False}]
    found = by_frame(
        labelled_data({"tags": [], "shapes": [], "tracks": [{"frame": 1, "label_id": 1, "shapes": keys}]}), 4
    )
    assert {frame: (points[0], points[5]) for frame, [(_, _, points, _)] in found.items()} == {
        1: (0, 3),
        2: (4, pytest.approx(math.pi)),
        3: (8, -3),
        4: (8, -3),
    }
