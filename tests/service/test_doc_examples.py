"""The manual's examples, run as they are written, in the folder of a service that the README's own line starts.

Only the service's address is changed. An example is known by its page and heading, and by its number if it is not the
first under that heading.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from nextlabel.formats.clouds import open_cloud
from nextlabel.simulation.local_service import local_service
from nextlabel.simulation.synthetic import write_las
from tests.conftest import table
from tests.footage import CLASSES, label_of, pictures
from tests.service.conftest import Api, Project
from tests.service.stacks import free_ports, once_up
from tests.test_docs import FENCE, PAGES, headings

NOT_RUN = {
    "README.md#nextlabel": "A make target, which installs. test_commands.py runs the demo.",
    "deployment.md#docker-compose": "It needs Docker. test_compose.py runs the file's commands.",
    "tools.md#label-studio": "It needs a Label Studio host. test_label_studio.py starts one.",
    "tools.md#cvat": "It needs a CVAT host. test_cvat.py has a stand-in.",
    "results.md#tiles": "Hours of simulation on public data.",
    "results.md#tiles 2": "The same.",
    "results.md#frames": "The same.",
}
RUN = set()


def find_examples():
    """Every fenced block but those marked `text`."""
    found = {}
    for name, page in PAGES.items():
        text, places = page.read_text(), []
        for block in FENCE.finditer(text):
            if block[1] != "text":
                places.append(place := f"{name}#{headings(text[: block.start()])[-1]}")
                found[place if places.count(place) == 1 else f"{place} {places.count(place)}"] = block[2]
    return found


EXAMPLES = find_examples()


def example(name):
    RUN.add(name)
    return EXAMPLES[name]


def runs(**names):
    """Hands a test its examples as arguments."""
    return pytest.mark.parametrize(list(names), [pytest.param(*map(example, names.values()), id="as written")])


SERVE, QUICK_START = example("README.md#nextlabel 2"), example("README.md#nextlabel 3")
SET_UP, COMMANDS = example("api.md#setting-up-a-shell"), example("api.md#from-the-command-line")


class Reader:
    """Someone with the manual, a terminal and a folder."""

    def __init__(self, folder):
        [port] = free_ports(1)
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("NEXTLABEL_")} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "NEXTLABEL_PORT": str(port),
            "NEXTLABEL_URL": self.url,
            "no_proxy": "127.0.0.1",
        }
        if weights := os.environ.get("NEXTLABEL_WEIGHTS_DIR"):
            self.environment["NEXTLABEL_WEIGHTS_DIR"] = weights

    def start(self, script, variables, **options):
        return subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script.replace("http://127.0.0.1:8000", self.url)],
            cwd=self.folder,
            env=self.environment | {name: str(value) for name, value in variables.items()},
            text=True,
            start_new_session=True,
            **options,
        )

    def paste(self, script, set_up=SET_UP, **variables):
        """Returns what it printed, and keeps the ids that it set."""
        ids = 'printf "\\n%s %s" "${project:-0}" "${round:-0}"'
        with self.start(set_up + script + ids, variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as shell:
            try:
                output, errors = shell.communicate(timeout=300)
            except BaseException:
                os.killpg(shell.pid, signal.SIGKILL)
                raise
        assert shell.returncode == 0, output + errors
        output, _, last = output.rpartition("\n")
        self.project_id, self.round_id = map(int, last.split())
        return output

    @property
    def project(self):
        return Project(self.api, self.project_id)


@pytest.fixture(scope="module")
def reader(request, scene, tmp_path_factory):
    """After the README's quick start, whose ids hold only on a new service."""
    if request.config.getoption("production"):
        pytest.skip("The examples are of the service with nothing else installed.")
    reader = Reader(tmp_path_factory.mktemp("reader"))
    (reader.folder / "scans").mkdir()
    for name in ("synthetic-02.laz", "synthetic-01.laz"):
        shutil.copy(scene / "clouds" / name, reader.folder / "scans")
    with reader.start(SERVE, {"NEXTLABEL_LOG_LEVEL": "warning"}) as service:
        try:
            reader.api = once_up(lambda: signed_in(reader.url, reader.folder / "nextlabel-data"))
            reader.quick_start = reader.paste(QUICK_START, set_up="")
            yield reader
        finally:
            os.killpg(service.pid, signal.SIGTERM)


def signed_in(url, data_dir):
    api = Api(url, (data_dir / "admin-token").read_text().strip())
    api.get("/me")
    return api


@pytest.fixture
def python(reader, monkeypatch):
    """Runs an example where the shell's set-up has run, and returns its names."""
    monkeypatch.chdir(reader.folder)
    monkeypatch.setenv("NEXTLABEL_URL", reader.url)
    monkeypatch.setenv("NEXTLABEL_TOKEN", reader.api.token)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(code, **names):
        exec(code, names)
        return names

    return run


@pytest.fixture(scope="module")
def streets(reader, scene):
    """The command-line loop's project, with one of its two scans labelled, a model and an open round."""
    header, *rows = (scene / "boxes.csv").read_text().splitlines()
    (reader.folder / "labels").mkdir()
    labelled = [row for row in rows if row.startswith("synthetic-02,")]
    (reader.folder / "labels/boxes.csv").write_text("\n".join([header, *labelled]))
    output = reader.paste(COMMANDS)
    project = reader.project
    project.output, project.round_id, project.imported = output, reader.round_id, len(labelled)
    return project


@pytest.fixture(scope="module")
def fleet(reader, drives):
    """An image project with a model, and a device's token for it."""
    project = reader.api.project(kind="image", classes=CLASSES, training={"steps": 20})
    project.add(drives / "drives/first.mp4", sample_rate=0)
    job = project.import_labels("drive,frame,label\n" + "".join(f"first,{n},{label_of(n)}\n" for n in range(20)))
    reader.api.succeeded(job["result"]["train_job_id"])
    project.token = reader.api.post("/tokens", name="van-7", project_id=project.id, device=True)["token"]
    (reader.folder / "model.onnx").write_bytes(reader.api.http.get(f"{project.path}/model.onnx").content)
    return project


def test_every_example_runs_or_says_why_not():
    assert sorted(EXAMPLES) == sorted([*RUN, *NOT_RUN])


def test_the_readme_ends_with_tasks_to_label(reader):
    project = Project(reader.api, 1)
    assert f"Round 1 is open, with {len(project.all('/tiles'))} tasks" in reader.quick_start
    assert project.claim()["task"]["classes"] == ["car", "van"]
    assert reader.api.http.get(reader.url).headers["content-type"].startswith("text/html")


def test_the_command_line_loop_selects_with_the_model_that_it_waited_for(reader, streets):
    round_ = reader.api.get(f"/rounds/{streets.round_id}")
    selection = reader.api.get(f"/selections/{round_['selection_id']}")
    assert (selection["strategy"], selection["model_version"]) == ("auto", 1)
    assert round_["tasks"]["pending"] == len(selection["items"]) > 0
    assert re.search(r"^\d+ +random +\d+", streets.output, re.MULTILINE)
    with ZipFile(reader.folder / "labels-kitti.zip") as archive:
        assert len(archive.read("training/label_2/synthetic-02.txt").splitlines()) == streets.imported


@runs(script="api.md#with-curl")
def test_the_curl_loop_pays_for_one_box_and_exports_it(reader, scene, script):
    shutil.copy(scene / "clouds/synthetic-00.laz", reader.folder / "scan.laz")
    assert '"status": "succeeded"' in reader.paste(script)
    assert reader.project.spent() == {"items": 1, "boxes": 1, "cost": 0.16}
    assert b"FIELDS x y z intensity" in (reader.folder / "tile.pcd").read_bytes()
    origin = json.loads((reader.folder / "task.json").read_text())["task"]["tile"]["origin"]
    [box] = table(reader.folder / "boxes.csv")
    assert [float(box[axis]) for axis in "xyz"] == pytest.approx(np.add(origin, [2, -1, 0.8]), abs=0.001)


@runs(code="api.md#from-python")
def test_the_python_loop_finishes_a_round(reader, python, capsys, code):
    [round_] = Project(reader.api, python(code)["project"].id).all("/rounds")
    reader.api.post(f"/jobs/{round_['job_id']}/cancel")  # other examples wait for the trainer
    assert (round_["status"], capsys.readouterr().out) == ("closed", "items=20 boxes=0 cost=2.4\n")


@runs(script="api.md#users-and-tokens")
def test_the_new_annotator_can_label_but_not_manage(reader, script):
    annotator = Api(reader.url, reader.paste(script, project=1).split()[-1])
    assert Project(annotator, 1).claim()["task"]["annotator"] == "annotator-1"
    annotator.refused(403, "GET", "/projects/1/reports/cost")


@runs(script="formats.md#many-files")
def test_a_folder_of_sheets_becomes_one_survey(reader, scene, script):
    points = np.concatenate(list(open_cloud(scene / "clouds/synthetic-03.laz").chunks()))
    is_west = points[:, 0] < points[:, 0].mean()
    (reader.folder / "sheets").mkdir()
    write_las(reader.folder / "sheets/west.laz", points[is_west])
    write_las(reader.folder / "sheets/east.laz", points[~is_west])
    reader.paste(script, project=reader.api.project().id)
    [survey] = reader.project.all("/sources")
    assert (survey["name"], sorted(survey["sheet_names"])) == ("north", ["east", "west"])
    assert survey["point_count"] == len(points)


@runs(send="tools.md#packages-for-desktop-tools", take_back="tools.md#packages-for-desktop-tools 2")
def test_a_package_comes_back_with_the_box_that_was_drawn(reader, flat_cloud, send, take_back):
    project = reader.api.project()
    project.add(flat_cloud(3))
    round_id = project.open_round()["id"]
    reader.paste(send, round=round_id)
    assert len(list(reader.folder.glob("round/lidar/*.pcd"))) == 3
    parts = {"position": (2, -1, 0.8), "scale": (4, 1.8, 1.6), "rotation": (0, 0, 0.3)}
    box = {"obj_type": "van", "psr": {name: dict(zip("xyz", values, strict=True)) for name, values in parts.items()}}
    min(reader.folder.glob("round/label/*.json")).write_text(json.dumps([box]))
    assert "2 are unchanged" in reader.paste(take_back, round=round_id)
    assert ([row["label"] for row in project.export()], project.spent()["cost"]) == (["van"], 0.16)


@runs(script="tools.md#our-model-elsewhere")
def test_exported_weights_predict_what_the_service_does(reader, streets, script):
    shutil.copy(reader.folder / "scans/synthetic-01.laz", reader.folder / "new.laz")
    reader.paste(script, project=streets.id)
    theirs = table(reader.folder / "predictions.csv")
    ours = [row for row in streets.export(predictions=True) if row["cloud"] == "synthetic-01"]
    best = max(ours, key=lambda row: float(row["score"]))
    assert any(all(abs(float(row[name]) - float(best[name])) < 0.05 for name in ("x", "y", "score")) for row in theirs)


@runs(script="tools.md#on-a-device")
def test_a_device_picks_from_a_video_and_uploads(reader, fleet, drives, script):
    shutil.copy(drives / "drives/one.mp4", reader.folder / "drive.mp4")
    output = reader.paste(f"NEXTLABEL_TOKEN={fleet.token}\n{script}", project=fleet.id)
    picks = table(reader.folder / "picks/picks.csv")
    assert {label_of(int(pick["frame"])) for pick in picks} == set(CLASSES)
    selection = reader.api.get(f"/selections/{re.search(r'Uploaded as selection ([0-9]+)', output)[1]}")
    assert len(picks) == len(list(reader.folder.glob("picks/*.jpg"))) == len(selection["items"]) == 5


@runs(code="tools.md#on-a-device 2")
def test_a_device_picks_from_a_camera_and_uploads(reader, python, fleet, monkeypatch, code):
    monkeypatch.setenv("NEXTLABEL_TOKEN", fleet.token)
    camera = ((pixels, number / 10) for number, pixels in enumerate(pictures(50, seed=7)))
    selection = python(code, camera=camera, project_id=fleet.id)["selection"]
    assert reader.api.post(f"{fleet.path}/rounds", selection_id=selection.id)["tasks"]["pending"] == 5


@runs(script="deployment.md#backup")
def test_a_restored_backup_serves_the_same_labels_and_model_to_the_same_token(reader, streets, script):
    reader.paste(script, set_up="")
    shutil.copy(reader.folder / "nextlabel-data/admin-token", reader.folder / "restored")
    with local_service(reader.folder / "restored", {}, "--no-workers") as service:
        restored = Api(service.url, service.token)
        assert len(Project(restored, streets.id).export()) == streets.imported
        weights = f"{streets.path}/model.safetensors"
        assert restored.http.get(weights).content == reader.api.http.get(weights).content


@runs(code="strategies.md#in-python")
def test_the_selection_example_picks_distinct_unlabelled_rows(code):
    exec(code, names := {})
    assert len(set(names["rows"])) == 20
    assert not names["labelled"][names["rows"]].any()
