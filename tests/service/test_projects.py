import pytest

from tests.service.conftest import car


def test_a_project_has_defaults_and_no_model(api):
    project = api.post("/projects", name="a", kind="point_cloud", classes=["car"])
    assert api.get(f"/projects/{project['id']}") == project
    assert (project["classes"], project["model_version"]) == (["car"], None)
    assert project["tiling"] == {"size": 12.8, "overlap": 3.2}
    assert project["cost"] == {
        "per_item": 0.12,
        "per_box": 0.04,
        "per_review": 0.04,
        "per_rework": 0.06,
        "double_factor": 1,
        "currency": "units",
    }


def test_tiles_follow_declared_class_sizes(api):
    project = api.project(classes=["car", {"name": "lorry", "size": [10, 2.5, 3.5]}]).get()
    assert project["tiling"] == {"size": 32, "overlap": 8}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": []}, "classes"),
        ({"classes": ["car", "Car"]}, "listed twice"),
        ({"kind": "audio"}, "kind"),
        ({"name": " "}, "name"),
        ({"tiling": {"size": -1}}, "tiling.size"),
        ({"tiling": {"size": 10, "overlap": 10}}, "overlap"),
        ({"cost": {"per_tile": 1}}, "cost.per_tile"),
    ],
)
def test_bad_settings_are_named(api, change, message):
    assert message in api.refused(
        422, "POST", "/projects", json={"name": "a", "kind": "point_cloud", "classes": ["car"]} | change
    )


def test_a_change_leaves_other_settings_alone(api):
    project = api.project(cost={"per_item": 1, "currency": "EUR"}, stop={"rounds": 2, "cost": 9})
    changed = api.call("PATCH", project.path, json={"cost": {"per_box": 2}, "stop": {"rounds": None}})
    assert changed["cost"].items() >= {"per_item": 1, "per_box": 2, "currency": "EUR"}.items()
    assert changed["stop"] == {"score": None, "rounds": None, "cost": 9}


def test_cursors_visit_everything_once(api, flat_cloud):
    project = api.project()
    project.add(flat_cloud(3, 2))
    first = project.get("/tiles", limit=3)
    second = project.get("/tiles", limit=3, cursor=first["next_cursor"])
    assert first["items"] + second["items"] == project.all("/tiles")
    assert (len(second["items"]), second["next_cursor"]) == (3, None)
    api.refused(422, "GET", f"{project.path}/tiles?cursor=nonsense")


def test_deleting_paid_work_must_be_asked_for_and_then_removes_the_files(api, project, stored):
    project.open_round()
    project.submit(project.claim()["task"], car())
    assert "1 submitted" in api.refused(409, "DELETE", project.path)
    api.call("DELETE", project.path, params={"discard_labels": True})
    api.refused(404, "GET", project.path)
    assert stored(project) == []


def test_the_longest_class_allowed_gets_the_largest_tile_allowed(api):
    project = api.project(classes=[{"name": "field", "size": [10_000, 10, 1]}])
    assert project.get()["tiling"] == {"size": 10_000, "overlap": 2500}
