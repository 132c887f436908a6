import pytest

from tests.service.conftest import operations


def test_every_json_body_has_examples(schema):
    bodies = [
        each.get("requestBody", {}).get("content", {}).get("application/json") for _, _, each in operations(schema)
    ]
    names = {body["schema"]["$ref"].rpartition("/")[2] for body in bodies if body}
    assert len(names) >= 6
    assert all(schema["components"]["schemas"][name]["examples"] for name in names)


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


def test_a_newcomers_first_mistakes_are_named(api):
    project = api.project()
    assert api.refused(404, "GET", "/project/1").startswith("There is no such route.")
    assert api.refused(405, "GET", f"{project.path}/tasks/next").startswith("This route does not take GET.")
    assert api.refused(422, "POST", f"{project.path}/selections", json={}) == "give one of size, budget and fraction."
    assert project.select(size=5)["notes"] == ["The pool is empty. Upload a source first."]
