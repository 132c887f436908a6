"""Labels in and out in other tools' formats, and rounds as packages."""

import csv
import io
import json
from zipfile import ZipFile

import pytest

from nextlabel.client import JobFailed
from tests.conftest import nextlabel, table
from tests.footage import CLASSES, encoded, picture, write_zip
from tests.service.conftest import CORNER, Project, car

ROW = f"flat,van,{CORNER[0] + 5},{CORNER[1] + 5},1201.0,4.0,1.8,1.6,0.3"
HEADER = "cloud,label,x,y,z,length,width,height,yaw\n"


def members(content):
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_every_export_imports_again_as_the_same_objects(api, project, flat_cloud):
    project.add(flat_cloud(2, name="unlabelled.laz"))
    project.import_labels(HEADER + ROW, covers="none")
    before, formats = project.export(), project.get("/formats")
    assert len(formats["exports"]) == 10
    for kind in set(formats["exports"]) - {"geojson"}:
        content = api.http.get(f"{project.path}/export", params={"format": kind}).content
        assert b"unlabelled" not in content
        job = api.succeeded(
            project.send("/labels", "in.csv" if kind == "csv" else "in.zip", content, covers="none")["job_id"]
        )
        assert (job["result"]["labels"], job["result"]["new_labels"], project.export()) == (1, 0, before), kind
    [feature] = project.get("/export", format="geojson")["features"]
    assert feature["properties"]["label"] == "van"
    assert "Choose from: csv, kitti" in api.refused(422, "GET", f"{project.path}/export?format=coco")


def test_public_label_folders_import_with_their_clouds(api, client, shared):
    classes = ["Car", "Truck", "Cyclist", "cat", "bus"]
    for folder, count in (("kitti_object", 3), ("supervisely", 2), ("cvat_datumaro", 1), ("cvat_supervisely", 3)):
        project = client.project(api.project(classes=classes).id)
        project.upload(shared / "formats/labels" / folder, split="validation")
        assert project.import_labels(shared / "formats/labels" / folder).result["new_labels"] == count
        assert {source.fully_labelled for source in project.sources()} == {folder != "kitti_object"}


def test_kitti_labels_leave_the_rest_of_a_scan_unlabelled_unless_they_are_ours_or_said_to_cover_it(
    client, project, tmp_path
):
    project.import_labels(HEADER + ROW, covers="none")
    ours = client.project(project.id)
    with ZipFile(exported := ours.export(tmp_path, format="kitti")) as archive:
        real = write_zip(
            tmp_path / "real.zip", {n: archive.read(n).replace(b"721.5377", b"718.856") for n in archive.namelist()}
        )
    partial = ours.import_labels(real).result
    assert (partial["covered_sources"], "camera" in partial["notes"][0]) == (0, True)
    assert ours.import_labels(real, covers="named").result["covered_sources"] == 1
    assert ours.import_labels(exported).result["covered_sources"] == 1


def test_an_export_into_a_folder_never_replaces_a_file(client, project, tmp_path):
    (tmp_path / "boxes.csv").write_text("the only copy")
    assert client.project(project.id).export(tmp_path).name == "boxes-2.csv"
    assert (tmp_path / "boxes.csv").read_text() == "the only copy"


def test_class_folders_come_in_and_every_frame_format_goes_round(api, drives, tmp_path):
    project = api.project(kind="image", classes=CLASSES)
    folders = write_zip(tmp_path / "set.zip", {f"set/{name}/1.png": encoded(picture(name)) for name in CLASSES})
    project.add(folders, split="validation")
    project.add(drives / "drives/first.mp4", split="validation")
    api.succeeded(project.send("/labels", "set.zip", folders.read_bytes())["job_id"])
    [note] = project.import_labels("drive,frame,label\nfirst,5,dots\nfirst,6,dots\n")["result"]["notes"]
    assert note.startswith("Left out, as their frames were not sampled: 1.")
    before = project.export()
    assert [(row["frame"], row["label"]) for row in before] == [
        ("0", "bars"),
        ("1", "dots"),
        ("2", "plain"),
        ("5", "dots"),
    ]
    for kind, name in (("cvat_images", "a.zip"), ("label_studio", "a.json"), ("class_folders", "a.zip")):
        content = api.http.get(f"{project.path}/export", params={"format": kind}).content
        assert api.succeeded(project.send("/labels", name, content)["job_id"])["result"]["labels"] == 4
        assert project.export() == before
    assert "dots/first_000005.png" in members(content)


def test_predictions_are_marked_and_cannot_pass_for_labels(api, trained_frames, project):
    assert "No model" in api.refused(409, "GET", f"{project.path}/export?predictions=true")
    rows = trained_frames.export(predictions=True)
    assert (len(rows), {row["predicted"] for row in rows}) == (120, {"1"})
    for kind, name in (("csv", "a.csv"), ("cvat_images", "a.zip")):
        content = api.http.get(f"{trained_frames.path}/export", params={"format": kind, "predictions": True}).content
        assert "prediction" in api.finished(trained_frames.send("/labels", name, content)["job_id"])["error"]


def test_downloaded_weights_predict_what_the_service_does(client, trained_frames, drives, tmp_path):
    weights = client.project(trained_frames.id).download_weights(tmp_path)
    nextlabel("predict", drives / "drives/one.mp4", "--weights", weights, "--out", tmp_path / "out.csv")
    served = [row["label"] for row in trained_frames.export(predictions=True) if row["drive"] == "one"]
    assert [row["label"] for row in table(tmp_path / "out.csv")] == served


@pytest.mark.parametrize(
    "kind",
    [
        "kitti",
        "openpcdet",
        "sustechpoints",
        "labelcloud",
        "supervisely",
        "cvat_supervisely",
        "cvat_datumaro",
        "cvat_kitti_raw",
    ],
)
def test_a_package_that_comes_back_untouched_submits_nothing(api, client, project, tmp_path, kind):
    round_id = project.open_round()["id"]
    drawn = [car(x, z=0.81234, ignore=True) for x in (-5.4321, 5.4321)]
    project.submit(project.claim()["task"], *drawn)
    before, package = project.export(), client.package(round_id, kind, tmp_path)
    assert project.claim(project.member()) == {"task": None, "reason": "all_leased"}
    result = client.return_package(round_id, package).result
    assert (result["submitted"], len(result["unchanged"])) == ([], 2)
    assert len(client.return_package(round_id, package, accept_unchanged=True).result["submitted"]) == 2
    assert (project.export(), project.spent()["boxes"], api.get(f"/rounds/{round_id}")["status"]) == (
        before,
        2,
        "closed",
    )


def test_finished_labels_come_back_as_paid_submissions_a_part_at_a_time(api, client, project, tmp_path):
    round_id = project.open_round()["id"]
    files = members(client.package(round_id, "openpcdet", tmp_path).read_bytes())
    first, second, _ = (name for name in files if name.startswith("labels/"))
    assert first.replace("labels", "points").replace("txt", "npy") in files

    def send_back(**changes):
        return client.return_package(round_id, write_zip(tmp_path / "done.zip", files | changes))

    with pytest.raises(JobFailed, match="lies outside the tile"):
        send_back(**{first: "1 2 0.8 4 2 1.5 0 car", second: "100 2 0.8 4 2 1.5 0 car"})
    assert project.spent()["items"] == 0
    for _ in range(2):
        assert len(send_back(**{first: "1 2 0.8 4 2 1.5 0 car"}).result["submitted"]) == 1
    assert project.spent() == {"items": 1, "boxes": 1, "cost": 0.16}
    send_back(**{first: "1 2 0.8 4 2 1.5 0 van"})
    assert ([row["label"] for row in project.export()], project.spent()["cost"]) == (["van"], 0.16)


def test_frames_sorted_into_folders_come_back(api, client, drives, tmp_path):
    project = api.project(kind="image", classes=CLASSES)
    project.add(drives / "drives/first.mp4")
    round_id = project.open_round()["id"]
    files = members(client.package(round_id, "class_folders", tmp_path).read_bytes())
    moved = next(name for name in files if name.startswith("_unsorted/"))
    files[moved.replace("_unsorted", "dots")] = files.pop(moved)
    client.return_package(round_id, write_zip(tmp_path / "done.zip", files))
    assert [row["label"] for row in project.export()] == ["dots"]


def test_a_managers_day_on_the_command_line(api, flat_cloud, tmp_path):
    def run(*arguments, **options):
        return nextlabel(*arguments, env={"NEXTLABEL_URL": api.url, "NEXTLABEL_TOKEN": api.token}, **options)

    project = json.loads(run("create", "[bold]Day", "--classes", "car, van", "--per-item", 1, "--json"))["id"]
    assert "Added 1 sources" in run("upload", project, flat_cloud(3).parent)
    header, *rows = run("select", project, "--size", 2, "--strategy", "auto,random").splitlines()
    assert (header.split()[:3], [row.split()[1:3] for row in rows[:2]]) == (
        ["selection", "strategy", "items"],
        [["auto", "2"], ["random", "2"]],
    )
    assert "with 2 tasks" in run("open-round", project, rows[0].split()[0])
    api.post(f"/tasks/{api.post(f'/projects/{project}/tasks/next')['task']['id']}/submit", boxes=[car()])
    assert "Spent: 1.04 units" in run("status", project)
    saved = json.loads(run("export", project, "--out", tmp_path, "--json"))["file"]
    assert [row["label"] for row in csv.DictReader((tmp_path / saved).read_text().splitlines())] == ["car"]
    assert "Project 987654 does not exist" in run("status", 987654, fails=True)


def test_commands_declare_sizes_close_a_round_early_and_wait_for_its_model(api, flat_cloud):
    def run(*arguments, **options):
        return nextlabel(*arguments, "--server", api.url, "--token", api.token, **options)

    assert "bus=12x2.5x3" in run("create", "p", "--classes", "bus=long", fails=True)
    created = json.loads(run("create", "p", "--classes", "car, bus=10x2.5x3", "--json"))
    assert (created["classes"], created["class_sizes"]) == (["car", "bus"], [None, [10, 2.5, 3]])
    project = Project(api, created["id"])
    project.change(training={"steps": 2})
    project.add(flat_cloud(6))
    round_ = project.open_round()
    project.submit(project.claim()["task"], car())
    assert f"status {project.id} --wait" in run("close-round", round_["id"])
    assert "Model: 1\n" in run("status", project.id, "--wait")
