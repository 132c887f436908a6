from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.conftest import car


def ids(selection):
    return [item["id"] for item in selection["items"]]


def test_selection_works_before_any_model_and_says_what_its_estimate_rests_on(api, project):
    selection = project.select(size=2)
    estimate = selection["cost_estimate"]
    assert (selection["model_version"], estimate["items"]) == (None, 2)
    assert estimate["cost"] == pytest.approx(0.24 + 0.04 * estimate["boxes"])
    assert estimate["boxes"] == pytest.approx(sum(item["expected_boxes"] for item in selection["items"]), abs=0.01)
    assert estimate["low"] <= estimate["cost"] < estimate["high"]
    assert "published average" in estimate["basis"]
    assert api.get(f"/selections/{selection['id']}") == selection
    assert ids(project.select(size=2)) == ids(selection)


def test_held_out_sources_are_never_offered_and_a_large_batch_gives_what_there_is(project, flat_cloud):
    for columns, split in enumerate(["validation", "test"], start=1):
        project.add(flat_cloud(columns, name=f"{split}.laz"), split=split)
    selection = project.select(size=10**9)
    assert sorted(ids(selection)) == [tile["id"] for tile in project.all("/tiles") if tile["split"] == "pool"]
    assert "Only 3 items" in selection["notes"][0]


def test_a_budget_buys_what_fits(api, flat_cloud):
    project = api.project(cost={"per_item": 1, "per_box": 0})
    project.add(flat_cloud(3, 3))
    assert project.select(budget=4.5)["cost_estimate"]["cost"] == 4
    assert project.select(budget=0.5)["notes"] == ["The budget does not cover one item."]


@pytest.mark.parametrize(
    ("request_", "status", "message"),
    [
        ({"size": 1, "strategy": "best"}, 422, "Unknown strategy 'best'"),
        ({"size": 1, "strategy": "fnn"}, 409, "can run now: "),
        ({"size": 1, "metric": "taxi"}, 422, "metric"),
        ({"size": -1}, 422, "size"),
        ({"size": 1, "scenario": "stream"}, 422, "Only image projects"),
        ({}, 422, "one of size, budget and fraction"),
        ({"size": 1, "budget": 1}, 422, "one of size, budget and fraction"),
    ],
)
def test_bad_selections_are_explained_and_not_stored(api, project, request_, status, message):
    assert message in api.refused(status, "POST", f"{project.path}/selections", json=request_)
    assert project.all("/selections") == []


def test_accepting_twice_gives_one_round_and_an_overtaken_selection_is_refused(api, project):
    first, rival = project.select(size=2), project.select(size=2)
    with ThreadPoolExecutor(4) as threads:
        rounds = list(threads.map(lambda _: api.post(f"{project.path}/rounds", selection_id=first["id"]), range(4)))
    assert len({each["id"] for each in rounds}) == len(project.all("/rounds")) == 1
    assert "since been taken" in api.refused(409, "POST", f"{project.path}/rounds", json={"selection_id": rival["id"]})
    assert set(ids(project.select(size=9))).isdisjoint(ids(first))
    api.refused(409, "DELETE", f"/selections/{first['id']}")
    api.call("DELETE", f"/selections/{rival['id']}")
    api.refused(404, "POST", f"{api.project().path}/rounds", json={"selection_id": first["id"]})


@pytest.mark.parametrize(("action", "status", "retrains"), [("close", "closed", True), ("cancel", "cancelled", False)])
def test_ending_a_round_early_keeps_its_work_and_frees_the_rest(api, project, action, status, retrains):
    round_ = project.open_round()
    project.submit(project.claim()["task"], car())
    unfinished = project.claim()["task"]
    ended = api.post(f"/rounds/{round_['id']}/{action}")
    assert (ended["status"], ended["job_id"] is not None, ended["tasks"]["cancelled"]) == (status, retrains, 2)
    assert api.post(f"/rounds/{round_['id']}/{action}") == ended
    assert "cancelled. Your work has been kept" in api.refused(
        409, "POST", f"/tasks/{unfinished['id']}/submit", json={"boxes": []}
    )
    assert len(project.export()) == 1
    assert project.open_round(strategy="random")["tasks"]["pending"] == 2


@pytest.mark.parametrize(("rule", "cause"), [({"rounds": 1}, "rounds"), ({"cost": 0.16}, "spend")])
def test_a_stopping_rule_holds_back_the_next_round_until_it_is_lifted(api, project, rule, cause):
    api.call("PATCH", project.path, json={"stop": rule})
    project.open_round(size=1)
    project.submit(project.claim()["task"], car())
    assert cause in project.get("/reports/progress")["stop_reason"]
    body = {"selection_id": project.select(size=1, strategy="random")["id"]}
    assert cause in api.refused(409, "POST", f"{project.path}/rounds", json=body)
    api.call("PATCH", project.path, json={"stop": dict.fromkeys(rule)})
    assert api.post(f"{project.path}/rounds", **body)["number"] == 2
