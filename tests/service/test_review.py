import pytest

from tests.footage import CLASSES
from tests.service.conftest import car


@pytest.fixture
def team(project):
    project.change(quality={"review_share": 1})
    return project.member(), project.member("reviewer")


def next_review(project, reviewer):
    return reviewer.post(f"{project.path}/reviews/next")


def review(reviewer, task, verdict, **more):
    return reviewer.post(f"/tasks/{task['id']}/review", verdict=verdict, **more)


def test_a_rejected_task_is_withdrawn_reworked_first_and_paid_at_the_stated_rates(api, project, team):
    annotator, reviewer = team
    project.open_round(size=2)
    task = project.claim(annotator)["task"]
    assert project.submit(task, car(), by=annotator)["status"] == "in_review"
    shown = next_review(project, reviewer)["task"]
    assert (shown["id"], len(shown["draft"]["boxes"]), shown["existing"]) == (task["id"], 1, [])
    reviewer.refused(422, "POST", f"/tasks/{task['id']}/review", json={"verdict": "reject"})
    assert review(reviewer, task, "reject", comment="One is missing.") == review(
        reviewer, task, "reject", comment="One is missing."
    )
    assert project.export() == []
    assert project.submit(task, car(), by=annotator)["status"] == "rejected"  # a late repeat of the first submit

    assert project.claim(project.member())["task"]["id"] != task["id"]
    rework = project.claim(annotator)["task"]
    assert (rework["id"], rework["comment"], len(rework["draft"]["boxes"])) == (task["id"], "One is missing.", 1)
    project.submit(rework, car(), car(y=3), by=annotator)
    assert review(reviewer, task, "accept")["status"] == "submitted"
    report = project.get("/reports/cost")
    assert report["by_work"] == {"label": 0.16, "rework": 0.1, "review": 0.08, "double": 0}
    assert report["spent"] == {"items": 1, "boxes": 2, "cost": 0.34}
    assert [(each["kind"], each["author"]) for each in api.get(f"/tasks/{task['id']}/annotations")["items"]] == [
        ("submission", annotator.name),
        ("reject", reviewer.name),
        ("submission", annotator.name),
        ("accept", reviewer.name),
    ]


def test_a_fix_replaces_the_answer_and_the_last_review_closes_the_round(project, team):
    annotator, reviewer = team
    project.open_round(size=1)
    task = project.claim(annotator)["task"]
    assert project.submit(task, car(), car(y=3), by=annotator)["job_id"] is None
    assert review(reviewer, task, "fix", boxes=[car(label="van")])["job_id"]
    assert [box["label"] for box in project.export()] == ["van"]
    review(reviewer, task, "fix", boxes=[])  # also after the round has closed
    assert project.export() == []
    assert len(project.all("/jobs", kind="train")) == 1


def test_a_rejection_spares_what_a_neighbour_drew_and_undoes_what_it_changed(api, project, team):
    project.open_round()
    west, middle, _ = sorted((project.claim(another=True)["task"] for _ in range(3)), key=lambda t: t["tile"]["origin"])
    project.submit(west, car(4.8, length=4))
    project.submit(middle, car(-4.8, length=4.4))
    assert [box["length"] for box in project.export()] == ["4.4"]
    review(team[1], middle, "reject", comment="Too long.")
    assert [box["length"] for box in project.export()] == ["4.0"]


def test_reviewers_do_not_review_their_own_work_or_each_others_claims(project, team):
    _, reviewer = team
    project.open_round(size=1)
    task = project.claim(reviewer)["task"]
    project.submit(task, by=reviewer)
    assert next_review(project, reviewer)["reason"] == "left_for_others"
    reviewer.refused(403, "POST", f"/tasks/{task['id']}/review", json={"verdict": "accept"})
    assert next_review(project, project.member("reviewer"))["task"]
    late = project.member("reviewer")
    assert next_review(project, late)["reason"] == "all_leased"
    late.refused(409, "POST", f"/tasks/{task['id']}/review", json={"verdict": "accept"})


def test_a_share_is_reviewed_and_priced_in_and_a_manager_can_close_the_stuck_round(api, flat_cloud):
    project = api.project(quality={"review_share": 0.25}, cost={"per_box": 0})
    project.add(flat_cloud(4, 2))
    assert project.select(size=8)["cost_estimate"]["cost"] == 8 * 0.12 + 2 * 0.04
    round_ = project.open_round()
    statuses = [project.submit(project.claim()["task"])["status"] for _ in range(8)]
    assert statuses.count("in_review") == 2
    assert api.post(f"/rounds/{round_['id']}/close")["tasks"]["submitted"] == 8


def test_a_second_person_labels_blind_and_agreement_is_reported(project):
    project.change(quality={"double_share": 1}, cost={"double_factor": 0.5})
    project.open_round(size=1)
    first, second = project.member(), project.member()
    project.submit(project.claim(first)["task"], car(), car(y=3), by=first)
    assert project.claim(first)["reason"] == "left_for_others"
    task = project.claim(second)["task"]
    assert task["existing"] == []
    assert project.submit(task, car(0.2), by=second)["job_id"]
    report = project.get("/reports/progress")
    assert (report["double_labelled"], report["agreement"]) == (1, pytest.approx(2 / 3))
    assert project.spent() == {"items": 1, "boxes": 2, "cost": 0.2 + 0.08}
    assert len(project.export()) == 2


def test_frames_are_double_labelled_and_rejected_too(api, drives):
    project = api.project(kind="image", classes=CLASSES, quality={"double_share": 1, "review_share": 1})
    project.add(drives / "drives/first.mp4")
    project.open_round(size=2)
    for person, labels in ((project.member(), ["bars", "dots"]), (project.member(), ["bars", "plain"])):
        for label in labels:
            task = project.claim(person)["task"]
            assert task["frame"]["label"] is None
            person.post(f"/tasks/{task['id']}/submit", label=label)
    assert project.get("/reports/progress")["agreement"] == 0.5
    review(api, next_review(project, api)["task"], "reject", comment="Look again.")
    assert [row["label"] for row in project.export()] == ["dots"]
