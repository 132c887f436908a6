import re

import httpx
import pytest

from tests.conftest import nextlabel
from tests.footage import CLASSES
from tests.service.conftest import Api, car, operations, until

# The least that each operation needs, written out here so that a slip in a route shows. The rest need a manager.
OPEN = {"health", "ready"}
NEEDS = {
    "anyone": "read_me list_projects list_strategies create_token list_tokens revoke_token",
    "annotator": "claim_task read_task list_annotations save_draft submit_task skip_task release_task renew_lease "
    "read_tile download_points download_image",
    "reviewer": "claim_review review_task list_tasks list_tiles list_frames read_frame",
    "admin": "create_project create_user list_users update_user metrics",
}
FOR_DEVICES = {
    "upload_source",
    "download_model",
    "open_stream",
    "read_stream",
    "push_frame",
    "list_stream_frames",
    "close_stream",
}
RANKS = ["anyone", "annotator", "reviewer", "manager", "admin"]


def furnish(api, flat_cloud, drives):
    """A tile project and a frame project, with one of everything, and a member of each role in both."""
    tiles, frames = api.project(), api.project(kind="image", classes=CLASSES)
    people = {role: api.user() for role in ("annotator", "reviewer", "manager")}
    ids = {"project_id": tiles.id, "source_id": tiles.add(flat_cloud(3)), "user_id": 987654321, "token_id": 987654321}
    frames.add(drives / "drives/first.mp4")
    for project, item in ((frames, "frame_id"), (tiles, "tile_id")):
        for role, person in people.items():
            api.post(f"{project.path}/members", user=person.name, role=role)
        round_ = project.open_round()
        task = project.claim(people["annotator"])["task"]
        ids |= {
            item: task["item_id"],
            "task_id": task["id"],
            "round_id": round_["id"],
            "selection_id": round_["selection_id"],
        }
    ids["upload_id"] = api.post(f"{tiles.path}/uploads", filename="a.laz", size=1, sha256="0" * 64)["id"]
    ids["number"] = 0
    ids["job_id"] = tiles.all("/jobs")[0]["id"]
    ids["stream_id"] = api.post(f"{frames.path}/streams", name="live", fraction=0.5)["id"]
    ids["webhook_id"] = api.post(f"{tiles.path}/webhooks", url=f"{api.url}/health", events=["budget.reached"])["id"]
    return ids, people, frames


@pytest.mark.parametrize("who", ["stranger", "annotator", "reviewer", "manager", "scoped admin", "device", "admin"])
def test_every_route_with_every_role_and_another_projects_ids(api, schema, flat_cloud, drives, who):
    (own, people, frames), (foreign, _, _) = (furnish(api, flat_cloud, drives) for _ in range(2))
    if who in ("scoped admin", "device"):
        own["project_id"] = frames.id if who == "device" else own["project_id"]
        caller = Api(
            api.url, api.post("/tokens", name=who, project_id=own["project_id"], device=who == "device")["token"]
        )
    else:
        caller = (people | {"stranger": api.user(), "admin": api})[who]
    rank = RANKS.index({"stranger": "anyone", "scoped admin": "manager", "device": "manager"}.get(who, who))
    out_of_scope = {
        "stranger": set(own),
        "scoped admin": {"frame_id", "stream_id"},
        "device": set(own) - {"project_id", "frame_id", "stream_id"},
    }.get(who, set())

    # What deletes comes last, and the project last of all.
    walk = sorted(
        operations(schema), key=lambda each: (each[0] == "delete", each[2]["operationId"] == "delete_project")
    )
    walk.sort(key=lambda each: each[2]["operationId"] in ("delete_source", "delete_project"))
    assert len(walk) > 65
    for method, path, operation in walk:
        name, first_id = operation["operationId"], next(iter(re.findall(r"\{(\w+)\}", path)), None)
        if name in OPEN:
            continue
        assert httpx.request(method, api.url + path.format(**own), trust_env=False, verify=False).status_code == 401, (
            name
        )
        needed = RANKS.index(next((role for role, names in NEEDS.items() if name in names.split()), "manager"))
        in_project = first_id not in (None, "user_id", "token_id")
        if in_project and who != "admin":
            missing = caller.refused(404, method, api.url + path.format(**dict.fromkeys(own, 987654321)))
            detail = caller.refused(404, method, api.url + path.format(**foreign))
            assert detail == missing.replace("987654321", str(foreign[first_id])), name
        response = caller.http.request(
            method, api.url + path.format(**own), json={"name": "x"} if "token" in name else None
        )
        if in_project and first_id in out_of_scope:
            assert response.status_code == 404, name
        elif (
            rank < needed
            or (who == "device" and name not in FOR_DEVICES)
            or (who == "scoped admin" and "token" in name)
        ):
            assert response.status_code == 403, name
        else:
            assert response.status_code in (200, 201, 202, 204, 409, 422) or "987654321" in response.text, name


def test_an_annotator_reaches_only_the_tasks_and_files_that_they_claimed(api, project):
    project.open_round()
    annotator = project.member()
    others, own = project.claim(project.member())["task"], project.claim(annotator)["task"]
    assert annotator.http.get(api.url + own["tile"]["points_url"]).status_code == 200
    annotator.refused(403, "GET", api.url + others["tile"]["points_url"])
    annotator.refused(403, "GET", f"/tasks/{others['id']}")
    annotator.refused(403, "POST", f"/tasks/{others['id']}/submit", json={"boxes": [car()]})
    for spelling in ("+{}", "{}.0", "%20{}", "0_{}"):
        annotator.refused(422, "GET", f"/tasks/{spelling.format(others['id'])}")
    assert [each["id"] for each in annotator.get("/projects")["items"]] == [project.id]
    assert annotator.get("/me")["roles"] == {str(project.id): "annotator"}


def test_tokens_expire_are_revoked_and_never_make_stronger_ones(api, project):
    annotator = project.member()
    brief = annotator.post("/tokens", name="brief", expires_in_days=1)
    assert Api(api.url, brief["token"]).post("/tokens", name="heir")["expires_at"] == brief["expires_at"]
    annotator.refused(403, "POST", "/tokens", json={"name": "x", "user_id": api.get("/me")["id"]})
    annotator.refused(422, "POST", "/tokens", json={"name": "x", "project_id": project.id, "device": True})
    annotator.refused(404, "DELETE", "/tokens/1")
    assert {token["user_id"] for token in annotator.get("/tokens")["items"]} == {annotator.user_id}
    annotator.call("DELETE", f"/tokens/{brief['id']}")
    assert "revoked" in Api(api.url, brief["token"]).refused(401, "GET", "/me")
    fleeting = Api(api.url, annotator.post("/tokens", name="x", expires_in_days=1e-7)["token"])
    until(lambda: "expired" in fleeting.http.get("/me").text)
    api.call("PATCH", f"/users/{annotator.user_id}", json={"active": False})
    annotator.refused(401, "GET", "/me")
    api.refused(409, "PATCH", f"/users/{api.get('/me')['id']}", json={"admin": False})


def test_the_first_token_is_private_stored_hashed_and_replaced_from_the_command_line(deployment):
    with deployment.serve("--no-workers") as service:
        assert (deployment.data_dir / "admin-token").stat().st_mode & 0o777 == 0o600
        nextlabel("backup", deployment.data_dir / "dump", env=deployment.settings)
        assert "nl_" not in (deployment.data_dir / "dump/tables/tokens.jsonl").read_text()
        replacement = nextlabel("admin-token", env=deployment.settings).strip()
        assert Api(service.url, replacement).get("/me")["admin"]
        Api(service.url, service.token).refused(401, "GET", "/me")
