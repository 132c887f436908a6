import csv
import random
from collections import Counter

import pytest

from tests.service.conftest import car

HOSTILE = '=<img src=x onerror="alert(1)">'


def as_csv(project, name):
    text = project.api.http.get(f"{project.path}/reports/{name}", params={"format": "csv"}).text
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture(scope="module")
def worked(api, flat_cloud):
    """Six tiles with 0, 1, 2, 0, 1 and 2 cars, at 10 seconds a tile and 5 a box. Then a round of two opens."""
    project = api.project(name=HOSTILE, classes=["car", HOSTILE], budget=10, quality={"review_share": 1})
    project.add(flat_cloud(5, 2))
    project.open_round(size=6)
    annotator, reviewer = project.member(), project.member("reviewer")
    api.call("PATCH", f"/users/{annotator.user_id}", json={"name": f"{HOSTILE}{annotator.user_id}"})
    for number in [*range(6), 0]:
        task, count = project.claim(annotator)["task"], number % 3
        annotator.post(
            f"/tasks/{task['id']}/submit", boxes=[car(y=3 * n) for n in range(count)], active_seconds=10 + 5 * count
        )
        verdict = {"verdict": "reject", "comment": "Again."} if number == 5 else {"verdict": "accept"}
        receipt = reviewer.post(f"/tasks/{task['id']}/review", **verdict)
    api.succeeded(receipt["job_id"])
    project.open_round(size=2, strategy="random")
    return project


def test_an_empty_project_has_every_report(api):
    project = api.project()
    assert [as_csv(project, name) for name in ("cost", "progress", "annotators")] == [[], [], []]
    assert project.get("/reports/classes")["kl_to_uniform"] is None
    assert project.get("/embedding-map") == {"total": 0, "points": []}
    assert "0.00" in api.http.get(f"{project.path}/reports/summary").text


def test_cost_is_forecast_and_rates_are_fitted_to_measured_time(worked):
    report = worked.get("/reports/cost")
    # The six were paid 0.96 for 90 seconds, and the 10 and 5 seconds share that out.
    assert report["fitted_rates"] == pytest.approx(
        {"tasks": 6, "seconds_per_item": 10, "seconds_per_box": 5, "per_item": 0.106667, "per_box": 0.053333}
    )
    assert report["forecast"]["next_round"] == 0.4  # only two tiles are left, each with a box and a review
    assert report["forecast"]["open_rounds"] == pytest.approx(report["rounds"][1]["estimate"]["cost"], abs=0.01)
    assert [(row["estimate_items"], row["actual_cost"]) for row in as_csv(worked, "cost")] == [
        ("6", "1.3"),
        ("2", "0.0"),
    ]


def test_progress_has_a_pace_and_a_time_to_finish(worked):
    report = worked.get("/reports/progress")
    assert report["hours_to_finish"] == round(2 / report["tasks_per_hour"], 2)
    assert [row["version"] for row in as_csv(worked, "progress")] == ["1"]


def test_classes_are_counted_and_compared(worked):
    report = worked.get("/reports/classes")
    assert [(each["count"], each["share"]) for each in report["classes"]] == [(4, 1), (0, 0)]
    assert (report["populated_items"], report["kl_to_uniform"]) == (3, pytest.approx(0.693147))
    assert report["classes"][0]["estimated_in_pool"] >= 4
    assert report["kl_to_pool"] >= 0


def test_each_person_has_their_work_quality_and_pay(worked):
    annotator, reviewer = sorted(worked.get("/reports/annotators")["annotators"], key=lambda each: each["reviews"])
    assert (annotator["items"], annotator["boxes"], annotator["active_seconds"], annotator["earned"]) == (
        6,
        6,
        100,
        1.02,
    )
    assert annotator["rejection_rate"] == pytest.approx(1 / 7)
    assert (reviewer["items"], reviewer["reviews"], reviewer["earned"], reviewer["rejection_rate"]) == (
        0,
        7,
        0.28,
        None,
    )


def test_names_stay_text_in_spreadsheets_and_in_the_clients_report(api, worked):
    assert as_csv(worked, "classes")[1]["name"] == f"'{HOSTILE}"
    assert any(row["name"].startswith(f"'{HOSTILE}") for row in as_csv(worked, "annotators"))
    page = api.http.get(f"{worked.path}/reports/summary").text
    assert "=&lt;img" in page
    assert not any(outside in page for outside in ("<img", "<script", "<link", "http"))


def test_maps_place_every_item_with_its_state(api, worked):
    tiles = worked.all("/tiles")
    points = api.get(f"/sources/{tiles[0]['source_id']}/map")["points"]
    assert [(each["x"], each["y"], each["state"]) for each in points] == [(*t["origin"][:2], t["state"]) for t in tiles]
    embedded = worked.get("/embedding-map")["points"]
    assert [(each["id"], each["state"]) for each in embedded] == [(tile["id"], tile["state"]) for tile in tiles]


@pytest.mark.parametrize("seed", range(4))
def test_the_counts_of_items_and_tasks_agree_with_their_lists_whatever_happens(api, flat_cloud, seed):
    rng, project = random.Random(seed), api.project(external=True, quality={"review_share": 0.3, "double_share": 0.2})
    sources = [project.add(flat_cloud(6 + number, 2), name=f"{number}.laz") for number in range(3)]
    people, rounds = [project.member() for _ in range(2)], []
    for step in range(45):
        person = rng.choice(people)
        if step % 15 == 0:
            rounds.append(project.open_round(size=8, strategy="random", seed=seed))
        elif step in (20, 40):
            api.http.post(f"/rounds/{rng.choice(rounds)['id']}/{rng.choice(['close', 'cancel'])}")
        elif step == 25:
            api.call("PATCH", f"/sources/{rng.choice(sources)}", json={"fully_labelled": True})
        elif task := project.claim(person)["task"]:
            project.submit(task, by=person) if rng.random() < 0.7 else person.post(f"/tasks/{task['id']}/skip")
        report = project.get("/reports/progress")
        assert Counter(report["items"]) == Counter(tile["state"] for tile in project.all("/tiles"))
        assert Counter(report["tasks"]) == Counter(task["status"] for task in project.all("/tasks"))
    assert [len(project.all("/tiles", source_id=each)) for each in sources] == [12, 14, 16]
