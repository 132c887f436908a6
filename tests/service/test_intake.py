"""Users' own files: of every kind, many at once, again, and in parts."""

import hashlib
import io
import json

import numpy as np
import pytest

from nextlabel.client import JobFailed
from nextlabel.formats.clouds import SUFFIXES
from nextlabel.formats.point_files import npy_bytes
from nextlabel.schemas.uploads import PART_BYTES
from tests.footage import CLASSES, encoded, pictures, write_zip
from tests.service.conftest import CORNER, Api, car

HEADER = "cloud,label,x,y,z,length,width,height,yaw\n"


def ground(west, east, seed=0):
    xy = np.random.default_rng(seed).uniform([west, 0.1], [east, 9.5], (400, 2))
    return npy_bytes(np.column_stack([xy, np.zeros(len(xy))]) + CORNER)


def test_every_public_cloud_ingests(api, client, shared):
    answers = json.loads((shared / "formats/expected.json").read_text())
    project = api.project()
    with pytest.raises(
        JobFailed, match=r"1 of \d+ files failed, and the others were added. las12_zero_points.las holds no"
    ):
        client.project(project.id).upload(shared / "formats/clouds")
    counts = {source["filename"]: source["point_count"] for source in project.all("/sources")}
    clouds = {name.removeprefix("clouds/"): each for name, each in answers.items() if name.startswith("clouds/")}
    assert counts == {name: each["points"] for name, each in clouds.items() if each["points"]}
    assert all(name.endswith(SUFFIXES) for name in clouds)


def test_the_same_file_again_is_recognised_under_any_name(api, stored):
    project = api.project()
    first = project.send("/sources", "a.npy", ground(0.1, 9))
    api.succeeded(first["job_id"])
    files = stored(project)
    again, renamed = (project.send("/sources", name, ground(0.1, 9)) for name in ("a.npy", "copy.npy"))
    assert (again["id"], again["job_id"], renamed["id"], renamed["aliases"]) == (
        first["id"],
        first["job_id"],
        first["id"],
        ["copy"],
    )
    assert (len(project.all("/tiles")), stored(project)) == (1, files)
    leak = {"files": {"file": ("b.npy", ground(0.1, 9))}, "data": {"split": "test"}}
    assert "whose split is pool" in api.refused(409, "POST", f"{project.path}/sources", **leak)
    project.import_labels(f"{HEADER}copy,car,1,2,3,4,2,1,0\n")
    assert [row["cloud"] for row in project.export()] == ["a"]


def test_a_zip_gives_a_source_for_each_cloud_with_its_scan(api, tmp_path):
    members = {f"{drive}/0.npy": ground(0.1, 9, seed) for seed, drive in enumerate("ab")}
    members |= {"a/0.txt": "a label", "scans.csv": "cloud;sequence;time;x;y;z;yaw\nb-0;trip;1,5;7;8;9;0\n"}
    project = api.project()
    job = api.succeeded(
        project.send("/sources", "all.zip", write_zip(tmp_path / "all.zip", members).read_bytes())["job_id"]
    )
    a, b = project.all("/sources")
    assert (job["result"]["added"], job["result"]["passed_over"]) == ([a["id"], b["id"]], ["a/0.txt"])
    assert (a["name"], b["name"], b["sequence"], b["time"], b["pose"][3::4]) == ("a-0", "b-0", "trip", 1.5, [7, 8, 9])
    alone = project.send("/sources", "c.npy", ground(0.1, 9, 5), sequence="trip", time="2", pose="1, 2, 3, 1, 0, 0, 0")
    assert alone["pose"] == [1, 0, 0, 1, 0, 1, 0, 2, 0, 0, 1, 3]
    assert (
        api.succeeded(project.send("/sources", "x.npy", members["a/0.npy"])["job_id"])["result"]["source_id"] == a["id"]
    )


def test_a_zip_of_videos_gives_a_drive_each(api, drives, tmp_path):
    members = {f"{name}.mp4": (drives / f"drives/{name}.mp4").read_bytes() for name in ("one", "two")}
    project = api.project(kind="image", classes=CLASSES)
    api.succeeded(project.send("/sources", "day.zip", write_zip(tmp_path / "day.zip", members).read_bytes())["job_id"])
    assert [(each["name"], each["item_count"]) for each in project.all("/sources")] == [("one", 10), ("two", 10)]


def test_feet_become_metres_inside_and_feet_again_in_exports(api):
    project, text = api.project(), b"x,y,z\n1000,2000,30\n1001,2001,30\n"
    api.succeeded(project.send("/sources", "a.csv", text, unit="foot", z_unit="metre")["job_id"])
    project.open_round()
    task = project.claim()["task"]
    x, y, z = np.array([304.8, 609.6, 30]) - task["tile"]["origin"]
    project.submit(task, car(x, y, z=z, length=3.048))
    [row] = project.export()
    assert [float(row[name]) for name in ("x", "y", "z", "length", "height")] == pytest.approx(
        [1000, 2000, 30, 10, 1.6]
    )


def test_a_surveys_tiles_and_objects_know_no_seams(api):
    project = api.project()
    for name, sheet in (("west", ground(0.1, 14)), ("east", ground(14, 28, 1))):
        api.succeeded(project.send("/sources", f"{name}.npy", sheet, survey="north")["job_id"])
    [survey], (_, middle, _) = project.all("/sources"), project.all("/tiles")
    assert (survey["name"], survey["sheet_names"], survey["point_count"]) == ("north", ["west", "east"], 800)
    x = np.load(io.BytesIO(api.http.get(f"/tiles/{middle['id']}/points?format=npy").content))[:, 0]
    assert (x.min(), x.max()) == pytest.approx((-6.4, 6.4), abs=0.2)

    box = "car,{},5503300,1201,4,2,1.5,0\n".format
    result = project.import_labels(f"{HEADER}west,{box(CORNER[0] + 13.9)}")["result"]
    assert result["covered_sources"] == 0
    project.open_round()
    assert (
        "tasks" in api.finished(project.send("/sources", "more.npy", ground(28, 40), survey="north")["job_id"])["error"]
    )
    result = project.import_labels(f"{HEADER}west,{box(CORNER[0] + 3)}east,{box(CORNER[0] + 14.2)}")["result"]
    assert (result["new_labels"], result["covered_sources"]) == (1, 1)
    assert [row["cloud"] for row in project.export()] == ["west", "east"]


def test_sheets_in_other_units_are_refused_and_the_survey_stays_whole(api, stored):
    project = api.project()
    api.succeeded(project.send("/sources", "a.npy", ground(0.1, 9), survey="s")["job_id"])
    files = stored(project)
    job = api.finished(project.send("/sources", "b.npy", ground(9, 18), survey="s", unit="foot")["job_id"])
    assert "b.npy differs in its units" in job["error"]
    assert (stored(project), len(project.all("/tiles"))) == (files, 1)


def test_a_broken_upload_resumes_and_a_corrupt_one_is_refused(api, client, tmp_path, stored):
    project, path = api.project(), tmp_path / "big.npy"
    np.save(path, np.random.default_rng(0).uniform(0, 9, (PART_BYTES // 24 + 1000, 3)))
    content = path.read_bytes()
    begin = {"filename": "big.npy", "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    upload = api.post(f"{project.path}/uploads", **begin)
    part = f"/uploads/{upload['id']}/parts/0"
    assert "must be 16,777,216 bytes" in api.refused(422, "PUT", part, files={"file": content[:5]})
    assert api.call("PUT", part, files={"file": bytes(PART_BYTES)})["missing"] == [1]
    assert "lacks 1 parts" in api.refused(
        409, "POST", f"{project.path}/sources/batch", json={"upload_ids": [upload["id"]]}
    )
    with pytest.raises(JobFailed, match="do not have its sha256"):
        client.project(project.id).upload(path)
    assert not stored(project)

    upload = api.post(f"{project.path}/uploads", **begin)
    api.call("PUT", f"/uploads/{upload['id']}/parts/0", files={"file": content[:PART_BYTES]})
    sent = []
    client.project(project.id).upload(path, progress=lambda done, total: sent.append(done))
    assert len(sent) == 2  # before the one missing part, and at the end
    assert api.post(f"{project.path}/uploads", **begin)["missing"] == []
    assert client.project(project.id).upload(path).result["already_there"] == [project.all("/sources")[0]["id"]]


def test_only_an_allowed_prefix_of_a_bucket_can_be_read(api, servers, deployment):
    assert "NEXTLABEL_IMPORT_PREFIXES" in api.refused(
        403, "POST", f"{api.project().path}/sources/batch", json={"url": "s3://a/b"}
    )
    if not servers:
        pytest.skip("needs --production")
    for seed, key in enumerate(["open/2026/a.npy", "open/2026/deep/b.npy", "open/2026x/c.npy", "open-not/d.npy"]):
        servers.s3.put_object(Bucket="first", Key=key, Body=ground(0.1, 9, seed))
    with deployment.serve(
        NEXTLABEL_IMPORT_PREFIXES=f"s3://first/open?endpoint=http://127.0.0.1:{servers.s3_port}"
    ) as service:
        own = Api(service.url, service.token)
        project = own.project()
        for status, url in (
            (403, "s3://first/open-not"),
            (403, "s3://nextlabel/"),
            (422, "s3://first/open/../open-not"),
        ):
            own.refused(status, "POST", f"{project.path}/sources/batch", json={"url": url})
        own.succeeded(own.post(f"{project.path}/sources/batch", url="s3://first/open/2026")["job_id"])
        assert [source["name"] for source in project.all("/sources")] == ["a", "b"]


def test_a_folder_of_images_is_one_drive_and_sending_it_again_adds_nothing(client, tmp_path):
    project, folder = client.create_project("frames", "image", ["a"]), tmp_path / "monday"
    folder.mkdir()
    for number, pixels in enumerate(pictures(12)):
        (folder / f"f{number}.png").write_bytes(encoded(pixels))
    project.upload(str(folder))
    assert project.upload(str(folder)).result["added"] == []
    assert [(source.name, source.item_count) for source in project.sources()] == [("monday", 12)]
    assert project.export(str(tmp_path / "out.csv")).read_text() == "drive,frame,label\n"
