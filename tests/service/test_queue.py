import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.conftest import car, until


def test_tasks_come_in_the_selections_order_and_the_reason_says_why_none_is_left(api, project):
    assert project.claim() == {"task": None, "reason": "nothing_left"}
    selection = project.select(size=3)
    api.post(f"{project.path}/rounds", selection_id=selection["id"])
    claimed = [project.claim(another=True)["task"] for _ in range(3)]
    assert [task["item_id"] for task in claimed] == [item["id"] for item in selection["items"]]
    assert project.claim(another=True) == {"task": None, "reason": "all_leased"}
    for task in claimed:
        project.submit(task)
    assert project.claim() == {"task": None, "reason": "nothing_left"}


def test_many_annotators_never_share_a_task_and_the_round_retrains_once(api, flat_cloud):
    project = api.project()
    project.add(flat_cloud(10, 8))
    project.open_round()

    def work(annotator):
        done = []
        while task := project.claim(annotator)["task"]:
            done.append(annotator.post(f"/tasks/{task['id']}/submit", boxes=[])["id"])
        return done

    with ThreadPoolExecutor(8) as threads:
        done = [task for each in threads.map(work, [project.member() for _ in range(8)]) for task in each]
    assert len(done) == len(set(done)) == 80
    assert project.spent() == {"items": 80, "boxes": 0, "cost": 9.6}
    [job] = project.all("/jobs", kind="train")
    api.succeeded(job["id"])


def test_an_unfinished_task_comes_back_with_its_draft_and_the_instructions(project):
    project.change(instructions="Include the mirrors.")
    project.open_round()
    annotator = project.member()
    task = project.claim(annotator)["task"]
    assert (task["instructions"], task["draft"]) == ("Include the mirrors.", None)
    for x in (1, 2):
        annotator.call("PUT", f"/tasks/{task['id']}/draft", json={"boxes": [car(x)]})
    again = project.claim(annotator)["task"]
    assert (again["id"], [box["x"] for box in again["draft"]["boxes"]]) == (task["id"], [2])
    assert again["lease_expires_at"] > task["lease_expires_at"]
    assert project.export() == []


def test_a_submit_after_someone_else_took_the_task_is_refused_and_kept_as_a_draft(api, project):
    project.open_round(size=1)
    slow, quick = project.member(), project.member()
    task = project.claim(slow)["task"]
    assert project.claim(quick)["reason"] == "all_leased"
    project.change(lease_seconds=0.01)
    slow.post(f"/tasks/{task['id']}/renew")
    project.change(lease_seconds=600)
    taken = until(lambda: project.claim(quick)["task"])
    assert (taken["annotator"], taken["draft"]) == (quick.name, None)
    assert "someone else" in slow.refused(409, "POST", f"/tasks/{task['id']}/submit", json={"boxes": [car()]})
    quick.post(f"/tasks/{task['id']}/submit", boxes=[], active_seconds=0.001)
    draft, submission = api.get(f"/tasks/{task['id']}/annotations")["items"]
    assert (draft["kind"], draft["author"], len(draft["answer"]["boxes"])) == ("draft", slow.name, 1)
    assert submission["lease_seconds"] > submission["active_seconds"] == 0.001
    assert slow.get(f"/tasks/{task['id']}/annotations")["items"] == [draft]


def test_work_after_a_lease_ran_out_counts_if_no_one_took_the_task(project):
    project.change(lease_seconds=1e-6)
    project.open_round(size=1)
    annotator = project.member()
    assert project.submit(project.claim(annotator)["task"], by=annotator)["status"] == "submitted"


def test_a_skipped_task_goes_to_someone_else_and_back_to_the_pool_once_all_have_skipped(api, project):
    first, second = project.member(), project.member()
    round_ = project.open_round(size=1)
    task = project.claim(first)["task"]
    first.post(f"/tasks/{task['id']}/skip")
    assert project.claim(first)["reason"] == "left_for_others"
    assert project.claim(second)["task"]["id"] == task["id"]
    assert second.post(f"/tasks/{task['id']}/skip")["status"] == "skipped"
    assert api.get(f"/rounds/{round_['id']}")["status"] == "closed"
    assert (len(project.select(size=9)["items"]), project.spent()["cost"]) == (3, 0)


@pytest.mark.parametrize("how", ["own release", "manager's release", "removal", "deactivation"])
def test_a_task_that_is_let_go_of_is_next_in_the_queue(api, project, how):
    project.open_round()
    annotator = project.member()
    task = project.claim(annotator)["task"]
    if "release" in how:
        (annotator if how == "own release" else api).post(f"/tasks/{task['id']}/release")
    elif how == "removal":
        api.call("DELETE", f"{project.path}/members/{annotator.user_id}")
    else:
        api.call("PATCH", f"/users/{annotator.user_id}", json={"active": False})
    assert project.claim()["task"]["id"] == task["id"]


def test_classes_can_be_added_and_renamed_under_work_in_progress(api, project, tasks):
    project.submit(tasks[0], car())
    api.call("PUT", f"/tasks/{tasks[1]['id']}/draft", json={"boxes": [car()]})
    assert project.change(rename_classes={"car": "saloon"}, add_classes=["bus"])["classes"] == ["saloon", "van", "bus"]
    assert api.get(f"/tasks/{tasks[1]['id']}")["draft"]["boxes"][0]["label"] == "saloon"
    project.submit(tasks[1], car())
    api.succeeded(project.submit(tasks[2], car(label="bus"))["job_id"])
    assert [box["label"] for box in project.export()] == ["saloon", "saloon", "bus"]
    for change in ({"add_classes": ["car"]}, {"rename_classes": {"van": "Bus"}}, {"rename_classes": {"tram": "x"}}):
        api.refused(422, "PATCH", project.path, json=change)


def test_open_rounds_reserve_their_high_estimate_and_claims_stop_at_the_budget(api, project):
    high = project.select(size=2)["cost_estimate"]["high"]
    project.change(budget=high + 0.1)
    project.open_round(size=2)
    report = project.get("/reports/cost")
    assert (report["reserved"], report["available"]) == (high, pytest.approx(0.1))
    body = {"selection_id": project.select(size=1)["id"]}
    assert "budget" in api.refused(409, "POST", f"{project.path}/rounds", json=body)
    project.submit(project.claim()["task"], *[car()] * 30)
    assert project.claim() == {"task": None, "reason": "budget_reached"}
    project.change(budget=None)
    assert project.claim()["task"]


def test_no_objects_is_an_answer_and_a_missing_answer_is_not(api, project, tasks):
    api.refused(422, "POST", f"/tasks/{tasks[0]['id']}/submit", json={})
    assert project.submit(tasks[0])["cost"] == 0.12
    assert api.get(f"/tiles/{tasks[0]['item_id']}")["state"] == "labelled"


def test_a_repeated_submit_has_one_effect_and_a_different_one_is_refused(api, project, tasks):
    assert project.submit(tasks[0], car()) == project.submit(tasks[0], car())
    api.refused(409, "POST", f"/tasks/{tasks[0]['id']}/submit", json={"boxes": []})
    assert project.spent() == {"items": 1, "boxes": 1, "cost": 0.16}


def test_an_object_in_two_tiles_is_shown_to_the_second_and_paid_and_exported_once(api, project, tasks):
    project.submit(tasks[0], car(4.8))
    [shown] = api.get(f"/tasks/{tasks[1]['id']}")["existing"]
    assert shown["x"] == pytest.approx(-4.8)
    assert api.get(f"/tasks/{tasks[2]['id']}")["existing"] == []
    assert project.submit(tasks[1], car(-4.7), car(2))["new_boxes"] == 1
    assert [float(box["x"]) for box in project.export()] == [607_699.3, 607_706.0]
    assert project.spent() == {"items": 2, "boxes": 2, "cost": 0.32}


def test_two_people_drawing_one_object_at_once_store_it_once(project, tasks):
    with ThreadPoolExecutor(2) as threads:
        receipts = list(threads.map(project.submit, tasks[:2], [car(4.8), car(-4.8)]))
    assert sorted(receipt["new_boxes"] for receipt in receipts) == [0, 1]


def test_overlapping_boxes_of_one_submit_are_two_objects_and_leaving_them_out_deletes_nothing(project, tasks):
    project.submit(tasks[0], car(4.8), car(4.9))
    project.submit(tasks[1])
    assert len(project.export()) == 2


def test_naming_an_object_corrects_it_however_much_it_changes(api, project, tasks):
    project.submit(tasks[0], car(4.8))
    [shown] = api.get(f"/tasks/{tasks[1]['id']}")["existing"]
    assert project.submit(tasks[1], shown | {"label": "van", "length": 12})["new_boxes"] == 0
    assert [(box["label"], box["length"]) for box in project.export()] == [("van", "12.0")]


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (car(label="boat"), "unknown class 'boat'"),
        (car(length=float("nan")), "boxes.1.length"),
        (car(x=float("inf")), "boxes.1.x"),
        (car(width=-1), "boxes.1.width"),
        (car(height=0), "above 0"),
        (car(607_694.4, 5_503_300.8), "metres from the tile's origin"),
    ],
)
def test_one_bad_box_refuses_the_submit_and_keeps_the_lease(api, project, tasks, box, message):
    body, headers = json.dumps({"boxes": [car(3), box]}), {"content-type": "application/json"}
    assert message in api.refused(422, "POST", f"/tasks/{tasks[0]['id']}/submit", content=body, headers=headers)
    assert (project.export(), project.spent()["items"]) == ([], 0)
    assert api.get(f"/tasks/{tasks[0]['id']}")["status"] == "leased"


def test_a_new_rate_does_not_reprice_old_work(api, project, tasks):
    project.submit(tasks[0], car(ignore=True))
    api.call("PATCH", project.path, json={"cost": {"per_item": 1, "per_box": 10}})
    project.submit(tasks[2], car())
    report = project.get("/reports/cost")
    assert report["spent"] == report["rounds"][0]["actual"] == {"items": 2, "boxes": 2, "cost": 11.16}
    api.refused(409, "PATCH", project.path, json={"cost": {"currency": "EUR"}})
