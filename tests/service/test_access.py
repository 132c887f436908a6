import re

import httpx
import pytest

from tests.service.conftest import Api


@pytest.fixture(scope="module")
def schema(api):
    return httpx.get(f"{api.url}/openapi.json", trust_env=False).json()


def operations(schema):
    return [(method, path, each) for path, methods in schema["paths"].items() for method, each in methods.items()]


def test_every_route_but_health_needs_a_token(api, schema):
    stranger = Api(api.url, "wrong")
    guarded = [(method, re.sub(r"\{\w+\}", "1", path)) for method, path, _ in operations(schema) if path != "/health"]
    assert len(guarded) > 30
    for method, path in guarded:
        assert "unknown" in stranger.refused(401, method, api.url + path)
        assert httpx.request(method, api.url + path, trust_env=False).status_code == 401
    assert httpx.get(f"{api.url}/health", trust_env=False).json() == {"status": "ok"}


def test_the_first_token_is_private_and_never_stored_in_the_clear(api, data_dir):
    token = (data_dir / "admin-token").read_text().strip()
    assert (data_dir / "admin-token").stat().st_mode & 0o777 == 0o600
    assert all(token.encode() not in path.read_bytes() for path in data_dir.glob("nextlabel.db*"))


def test_a_revoked_token_stops_working(api):
    created = api.post("/tokens", name="temporary")
    temporary = Api(api.url, created["token"])
    assert "token" not in temporary.get("/tokens")["items"][0]
    api.call("DELETE", f"/tokens/{created['id']}")
    temporary.refused(401, "GET", "/projects")


def test_every_json_body_has_examples(schema):
    bodies = [
        each.get("requestBody", {}).get("content", {}).get("application/json") for _, _, each in operations(schema)
    ]
    names = {body["schema"]["$ref"].rpartition("/")[2] for body in bodies if body}
    assert len(names) >= 6
    assert all(schema["components"]["schemas"][name]["examples"] for name in names)


def test_unknown_and_absurd_ids_are_refused_on_every_route(api, schema):
    for method, path, each in operations(schema):
        if "{" in path and "requestBody" not in each:
            assert "does not exist" in api.refused(404, method, api.url + re.sub(r"\{\w+\}", "987654321", path))
            api.refused(422, method, api.url + re.sub(r"\{\w+\}", "9" * 30, path))


def test_bodies_past_the_limit_are_refused_whether_or_not_they_state_their_size(api):
    headers = {"content-type": "application/json"}
    assert "limit" in api.refused(413, "POST", "/projects", content=b" " * 9 * 2**20, headers=headers)
    assert "limit" in api.refused(413, "POST", "/projects", content=iter([b" " * 2**20] * 9), headers=headers)


@pytest.mark.parametrize(
    ("content", "content_type", "message"),
    [("{nope", "application/json", "not valid JSON"), ('{"name": "a"}', "text/plain", "Content-Type")],
)
def test_a_body_that_is_not_json_is_explained(api, content, content_type, message):
    assert message in api.refused(422, "POST", "/projects", content=content, headers={"content-type": content_type})
