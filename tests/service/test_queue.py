import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.conftest import car, until


@pytest.fixture
def tasks(project):
    """All three, claimed, from west to east. Their origins are 9.6 m apart."""
    project.open_round()
    return sorted((project.claim()["task"] for _ in range(3)), key=lambda task: task["tile"]["origin"])


def spent(project):
    return project.get("/reports/cost")["spent"]


def test_tasks_come_in_the_selections_order_and_the_reason_says_why_none_is_left(api, project):
    assert project.claim() == {"task": None, "reason": "nothing_left"}
    selection = project.select(size=3)
    api.post(f"{project.path}/rounds", selection_id=selection["id"])
    claimed = [project.claim()["task"] for _ in range(3)]
    assert [task["item_id"] for task in claimed] == [item["id"] for item in selection["items"]]
    assert project.claim() == {"task": None, "reason": "all_leased"}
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
        done = [task for each in threads.map(work, [api.colleague() for _ in range(8)]) for task in each]
    assert len(done) == len(set(done)) == 80
    assert spent(project) == {"items": 80, "boxes": 0, "cost": 9.6}
    [job] = project.all("/jobs", kind="train")
    api.succeeded(job["id"])


def test_a_lease_keeps_others_out_until_it_runs_out(api, project):
    project.open_round(size=1)
    task, colleague = project.claim()["task"], api.colleague()
    submit = f"/tasks/{task['id']}/submit"
    assert "someone else" in colleague.refused(409, "POST", submit, json={"boxes": []})
    api.call("PATCH", project.path, json={"lease_seconds": 0.01})
    api.post(f"/tasks/{task['id']}/renew")
    api.call("PATCH", project.path, json={"lease_seconds": 600})
    assert until(lambda: project.claim(colleague)["task"])["annotator"] == "colleague"
    api.refused(409, "POST", submit, json={"boxes": []})


def test_a_released_task_is_next_and_a_skipped_one_returns_to_the_pool_unpaid(api, project, tasks):
    assert api.post(f"/tasks/{tasks[0]['id']}/release")["annotator"] is None
    assert project.claim()["task"]["id"] == tasks[0]["id"]
    api.post(f"/tasks/{tasks[0]['id']}/skip")
    assert project.select(size=9)["items"] == []
    project.submit(tasks[1])
    project.submit(tasks[2])
    assert [item["id"] for item in project.select(size=9, strategy="random")["items"]] == [tasks[0]["item_id"]]
    assert spent(project)["items"] == 2


def test_no_objects_is_an_answer_and_a_missing_answer_is_not(api, project, tasks):
    api.refused(422, "POST", f"/tasks/{tasks[0]['id']}/submit", json={})
    assert project.submit(tasks[0])["cost"] == 0.12
    assert api.get(f"/tiles/{tasks[0]['item_id']}")["state"] == "labelled"


def test_a_repeated_submit_has_one_effect_and_a_different_one_is_refused(api, project, tasks):
    assert project.submit(tasks[0], car()) == project.submit(tasks[0], car())
    api.refused(409, "POST", f"/tasks/{tasks[0]['id']}/submit", json={"boxes": []})
    assert spent(project) == {"items": 1, "boxes": 1, "cost": 0.16}


def test_an_object_in_two_tiles_is_shown_to_the_second_and_paid_and_exported_once(api, project, tasks):
    project.submit(tasks[0], car(4.8))
    [shown] = api.get(f"/tasks/{tasks[1]['id']}")["existing"]
    assert shown["x"] == pytest.approx(-4.8)
    assert api.get(f"/tasks/{tasks[2]['id']}")["existing"] == []
    assert project.submit(tasks[1], car(-4.7), car(2))["new_boxes"] == 1
    assert [float(box["x"]) for box in project.export()] == [607_699.3, 607_706.0]
    assert spent(project) == {"items": 2, "boxes": 2, "cost": 0.32}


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
        (car(object_id=987654321), "object_id"),
    ],
)
def test_one_bad_box_refuses_the_submit_and_keeps_the_lease(api, project, tasks, box, message):
    body, headers = json.dumps({"boxes": [car(3), box]}), {"content-type": "application/json"}
    assert message in api.refused(422, "POST", f"/tasks/{tasks[0]['id']}/submit", content=body, headers=headers)
    assert (project.export(), spent(project)["items"]) == ([], 0)
    assert api.get(f"/tasks/{tasks[0]['id']}")["status"] == "leased"


def test_a_new_rate_does_not_reprice_old_work(api, project, tasks):
    project.submit(tasks[0], car(ignore=True))
    api.call("PATCH", project.path, json={"cost": {"per_item": 1, "per_box": 10}})
    project.submit(tasks[2], car())
    report = project.get("/reports/cost")
    assert report["spent"] == report["rounds"][0]["actual"] == {"items": 2, "boxes": 2, "cost": 11.16}
    api.refused(409, "PATCH", project.path, json={"cost": {"currency": "EUR"}})
