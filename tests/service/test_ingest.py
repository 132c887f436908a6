import io

import laspy
import numpy as np
import pyproj
import pytest
from pypcd4 import PointCloud

from tests.service.conftest import CORNER, car, until

HEADER = "cloud,label,x,y,z,length,width,height,yaw,ignore\n"


def row(cloud="flat", label="car", x=5.0):
    return f"{cloud},{label},{CORNER[0] + x},{CORNER[1] + 5},1200.8,4.0,1.8,1.6,0.3,0\n"


def test_tiles_have_exact_origins_and_their_points_download(api, flat_cloud):
    project, file = api.project(), flat_cloud(3)
    project.add(file)
    tiles = project.all("/tiles")
    assert [(tile["source_name"], tile["size"], tile["state"]) for tile in tiles] == [("flat", 12.8, "unlabelled")] * 3
    np.testing.assert_allclose(
        [t["origin"] for t in tiles], CORNER + [[x, 4.8, 0] for x in (4.8, 14.4, 24)], atol=1e-6, rtol=0
    )

    url, original = api.url + tiles[1]["points_url"], laspy.read(file).xyz
    points = np.load(io.BytesIO(api.http.get(url, params={"format": "npy"}).content))
    np.testing.assert_array_equal(PointCloud.from_fileobj(io.BytesIO(api.http.get(url).content)).numpy(), points)
    expected = original[np.abs(original[:, 0] - tiles[1]["origin"][0]) <= 6.4]
    np.testing.assert_allclose(np.sort(points[:, :3] + tiles[1]["origin"], 0), np.sort(expected, 0), atol=1e-4, rtol=0)
    assert len(np.load(io.BytesIO(api.http.get(url, params={"format": "npy", "margin": True}).content))) > len(points)


@pytest.mark.parametrize(("damage", "cause"), [(lambda data: data[:-400], "truncated"), (lambda data: b"hello", "LAS")])
def test_a_bad_cloud_fails_its_job_and_leaves_nothing(api, flat_cloud, stored, damage, cause):
    project, file = api.project(), flat_cloud(3)
    job = api.finished(project.send("/sources", "flat.laz", damage(file.read_bytes()))["job_id"])
    assert job["status"] == "failed"
    assert "flat.laz" in job["error"]
    assert cause in job["error"]
    assert project.all("/sources") == project.all("/tiles") == []
    project.add(file)  # its name is free again
    until(lambda: len(stored(project)) == 3)  # the upload, its points and their index


@pytest.mark.parametrize(
    ("name", "content", "form", "status", "message"),
    [
        ("a.laz", b"", {}, 422, "a.laz is empty"),
        ("a.docx", b"x", {}, 422, ".laz"),
        ("a.laz", b"x", {"split": "train"}, 422, "split"),
        ("flat.las", b"x", {}, 409, "already has a source called 'flat'"),
    ],
)
def test_uploads_that_cannot_work_are_refused_at_once(api, project, stored, name, content, form, status, message):
    before = stored(project)
    assert message in api.refused(status, "POST", f"{project.path}/sources", files={"file": (name, content)}, data=form)
    assert stored(project) == before


def test_a_file_name_is_only_a_name(api, flat_cloud):
    project = api.project()
    project.add(flat_cloud(1), name="../../=plot 1.LAZ")
    assert project.all("/tiles")[0]["source_name"] == "=plot 1"


def test_feet_are_metres_inside_and_feet_again_in_the_export(api, tmp_path):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.add_crs(pyproj.CRS.from_epsg(2992))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = [10_000.0], [20_000.0], [100.0]
    cloud.write(tmp_path / "feet.las")
    project = api.project()
    project.add(tmp_path / "feet.las")
    project.open_round()
    task = project.claim()["task"]
    x, y, _ = np.array([3048, 6096, 0]) - task["tile"]["origin"]
    project.submit(task, car(x, y, z=3.048, length=3.048))
    [box] = project.export()
    assert [float(box[name]) for name in ("x", "y", "z", "length")] == pytest.approx(
        [10_000, 20_000, 110, 10], abs=1e-3
    )


def test_imported_labels_are_free_exported_unchanged_and_never_doubled(project):
    for _ in range(2):
        assert project.import_labels(HEADER + row() + row(x=5.1))["status"] == "succeeded"
    assert [(box["x"], box["yaw"]) for box in project.export()] == [("607694.6", "0.3"), ("607694.7", "0.3")]
    assert project.get("/reports/cost")["spent"] == {"items": 0, "boxes": 0, "cost": 0}


def test_an_import_covers_the_sources_it_names_and_trains_on_them(api, project, flat_cloud):
    project.add(flat_cloud(2, name="other.laz"))
    api.succeeded(project.import_labels(HEADER + row())["result"]["train_job_id"])
    assert project.get()["model_version"] == 1
    assert project.get("/reports/progress")["items"] == {"unlabelled": 2, "in_round": 0, "labelled": 3}
    assert len(project.select(size=99)["items"]) == 2
    project.import_labels(HEADER, also_covers="other")
    assert project.select(size=99)["items"] == []


def test_a_partial_import_leaves_tiles_on_offer_and_shows_its_boxes_in_them(project):
    project.import_labels(HEADER + row(x=14.4), covers="none")
    assert project.open_round(strategy="random")["tasks"]["pending"] == 3
    assert sum(len(project.claim(another=True)["task"]["existing"]) for _ in range(3)) == 3


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(row(label="boat"), "line 3: unknown class 'boat'"), (row("lost"), "'lost'"), (row(label="a\0b"), r"a\x00b")],
)
def test_one_bad_row_fails_the_whole_import(project, bad, cause):
    job = project.import_labels(HEADER + row() + bad)
    assert job["status"] == "failed"
    assert cause in job["error"]
    assert project.export() == []
    assert not project.all("/sources")[0]["fully_labelled"]


def test_a_label_file_past_the_limit_is_refused_at_once(api, project):
    assert "500,000 bytes" in api.refused(
        413, "POST", f"{project.path}/labels", files={"file": ("a.csv", bytes(500_001))}
    )


def test_a_source_can_be_moved_or_deleted_until_it_has_tasks(api, project, flat_cloud):
    spare = project.add(flat_cloud(2, name="spare.laz"))
    assert api.call("PATCH", f"/sources/{spare}", json={"split": "test"})["split"] == "test"
    project.open_round()
    busy = project.all("/sources", split="pool")[0]["id"]
    api.refused(409, "DELETE", f"/sources/{busy}")
    api.refused(409, "PATCH", f"/sources/{busy}", json={"split": "validation"})
    api.call("DELETE", f"/sources/{spare}")
    assert len(project.all("/tiles")) == 3
