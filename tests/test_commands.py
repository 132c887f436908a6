import json
import re

import pytest

from tests.conftest import nextlabel, table
from tests.footage import label_of


def test_the_demo_prints_each_rounds_estimate_cost_and_score(scene):
    output = nextlabel("demo", scene, "--steps", 5, "--batch", 10)
    assert len(re.findall(r"Estimated cost +\d.*\n +Actual cost +\d.*\n +Validation AP50 +\d", output)) == 3
    assert "version 3" in output


def test_simulate_shares_its_first_round_pays_once_per_object_and_resumes(scene, tmp_path):
    options = [
        "--strategy",
        "random,entropy_fnn,full",
        "--initial",
        12,
        "--batch",
        "10%",
        "--steps",
        5,
        "--out",
        tmp_path,
    ]
    nextlabel("simulate", scene, *options, "--rounds", 1)
    earlier = table(tmp_path / "results.csv")
    nextlabel("simulate", scene, *options, "--rounds", 2, "--jobs", 2)
    results = table(tmp_path / "results.csv")
    assert [row for row in results if row["round"] != "2"] == earlier
    assert list(results[0])[:9] == [
        "strategy",
        "seed",
        "round",
        "items",
        "boxes",
        "cost",
        "score",
        "score_car",
        "score_van",
    ]
    assert [(row["strategy"], row["round"]) for row in results] == [
        *((name, str(number)) for name in ("random", "entropy_fnn") for number in range(3)),
        ("full", "0"),
    ]
    assert results[0] | {"strategy": ""} == results[3] | {"strategy": ""}
    for row in results:
        assert float(row["cost"]) == pytest.approx(0.12 * int(row["items"]) + 0.04 * int(row["boxes"]))
    pool = {row["cloud"] for row in table(scene / "splits.csv") if row["split"] == "pool"}
    assert int(results[-1]["boxes"]) == sum(box["cloud"] in pool for box in table(scene / "boxes.csv"))

    assert [row["strategy"] for row in table(tmp_path / "summary.csv")] == ["random", "entropy_fnn", "full"]
    drawn = {path.stem for path in tmp_path.glob("figures/*.png") if path.stat().st_size > 10_000}
    assert drawn == {"score", "class_scores", "class_counts", "objects", "kl", "picks"}

    picks = table(tmp_path / "entropy_fnn/1/picks.csv")
    assert len({(pick["cloud"], pick["tile"]) for pick in picks}) == int(results[5]["items"])
    assert {pick["cloud"] for pick in picks} <= pool
    assert (
        (tmp_path / "full/1/predictions.csv")
        .read_text()
        .startswith("cloud,label,x,y,z,length,width,height,yaw,ignore,score")
    )
    assert "another --initial" in nextlabel("simulate", scene, *options, "--initial", 13, fails=True)


def test_simulate_stops_on_cost(scene, tmp_path):
    nextlabel(
        "simulate",
        scene,
        "--strategy",
        "random",
        "--initial",
        10,
        "--batch",
        10,
        "--steps",
        2,
        "--stop-cost",
        2.4,
        "--out",
        tmp_path,
    )
    assert [row["round"] for row in table(tmp_path / "results.csv")] == ["0", "1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--strategy", "best"], "Unknown strategy"), (["--batch", "many"], "--batch"), (["--seeds", "a"], "--seeds")],
)
def test_simulate_names_a_bad_option(scene, tmp_path, options, message):
    assert message in nextlabel("simulate", scene, *options, "--out", tmp_path, fails=True)


def test_a_folder_that_is_no_data_set_is_explained(tmp_path):
    assert "has no clouds" in nextlabel("demo", tmp_path, fails=True)


@pytest.mark.long
def test_the_demo_takes_drives(drives):
    output = nextlabel("demo", drives, "--rounds", 2)
    assert len(re.findall(r"Actual cost +0.60, 5 frames\n +Validation accuracy +\d", output)) == 2


@pytest.mark.slow
def test_simulate_plays_one_round_a_drive(drives, tmp_path):
    nextlabel("simulate", drives, "--strategy", "tegls,ta_vaal,full", "--steps", 50, "--out", tmp_path)
    rows = [(row["strategy"], row["scenario"], row["items"]) for row in table(tmp_path / "results.csv")]
    assert rows == [
        *(("tegls", "stream_batch", items) for items in ("20", "25", "30")),
        *(("ta_vaal", "pool_stream", items) for items in ("20", "25", "30")),
        ("full", "pool", "120"),
    ]
    picks = {(pick["round"], pick["drive"]) for pick in table(tmp_path / "tegls/1/picks.csv")}
    assert picks == {("0", "first"), ("1", "one"), ("2", "two")}
    right = [row["label"] == label_of(int(row["frame"])) for row in table(tmp_path / "full/1/predictions.csv")]
    assert sum(right) / 20 == float(table(tmp_path / "results.csv")[-1]["score"]) > 0.9
    assert "only once" in nextlabel("simulate", drives, "--strategy", "vaal", "--scenario", "stream", fails=True)


def test_inspect_counts_every_frame(drives):
    facts = json.loads(nextlabel("inspect", drives / "drives/one.mp4", "--json"))
    assert (facts["width"], facts["height"], facts["frames"]) == (64, 48, 50)
