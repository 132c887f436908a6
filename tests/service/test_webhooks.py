"""Deliveries go only to a receiver that the test runs on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest
from standardwebhooks.webhooks import Webhook

from nextlabel.services.webhooks import is_public
from tests.service.conftest import Api, car, until


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(server.statuses.pop() if server.statuses else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_each_event_arrives_signed(api, project, receiver):
    secret = api.post(f"{project.path}/webhooks", url=f"http://localhost:{receiver.server_port}/hook")["secret"]
    assert "secret" not in project.all("/webhooks")[0]
    project.change(budget=0.5)
    project.open_round(size=1)
    project.submit(project.claim()["task"], *[car()] * 20)
    project.claim()
    project.send("/sources", "broken.laz", b"broken")
    until(lambda: len(receiver.received) >= 5 and all(job["finished_at"] for job in project.all("/jobs")))
    events = [Webhook(secret).verify(*each) for each in receiver.received]
    facts = {event["type"]: event["data"] for event in events}
    assert sorted(event["type"] for event in events) == [
        "budget.reached",
        "job.failed",
        "model.ready",
        "round.closed",
        "round.opened",
    ]
    assert (facts["model.ready"]["model_version"], facts["budget.reached"]["spent"]) == (1, 0.92)
    assert "broken.laz" in facts["job.failed"]["error"]


def test_an_external_project_is_told_to_retrain_in_place_of_training(api, flat_cloud, receiver):
    project, url = api.project(external=True), f"http://127.0.0.1:{receiver.server_port}"
    project.add(flat_cloud(1))
    secret = api.post(f"{project.path}/webhooks", url=url, events=["model.retrain_due"])["secret"]
    round_ = project.open_round()
    project.submit(project.claim()["task"], car())
    [delivery] = project.all("/jobs", kind="deliver")
    api.succeeded(delivery["id"])
    [event] = (Webhook(secret).verify(*each) for each in receiver.received)
    assert (event["type"], event["data"]) == ("model.retrain_due", {"project_id": project.id, "round_id": round_["id"]})
    assert project.all("/jobs", kind="train") == []


def test_a_failed_delivery_is_tried_again_under_the_same_id(api, project, receiver):
    receiver.statuses.append(500)
    api.post(f"{project.path}/webhooks", url=f"http://127.0.0.1:{receiver.server_port}", events=["round.opened"])
    project.open_round()
    assert api.succeeded(project.all("/jobs", kind="deliver")[0]["id"])["attempt"] == 2
    first, second = (headers["webhook-id"] for _, headers in receiver.received)
    assert first == second


@pytest.mark.embedded
def test_private_addresses_are_refused_by_default_also_behind_a_name(deployment, receiver):
    with deployment.serve() as service:
        api = Api(service.url, service.token)
        project = api.project()
        body = {"url": f"http://127.0.0.1:{receiver.server_port}"}
        assert "ALLOW_PRIVATE_WEBHOOKS" in api.refused(422, "POST", f"{project.path}/webhooks", json=body)
        api.post(f"{project.path}/webhooks", url=f"http://localhost:{receiver.server_port}")
        project.send("/sources", "broken.laz", b"broken")
        [delivery] = until(lambda: project.all("/jobs", kind="deliver"))
        assert "private" in api.finished(delivery["id"])["error"]
        assert receiver.received == []


@pytest.mark.parametrize("loopback", ["127.0.0.1", "::1", "::ffff:127.0.0.1", "64:ff9b::127.0.0.1", "2002:7f00:1::"])
def test_loopback_is_private_however_it_is_written(loopback):
    assert not is_public(ip_address(loopback))
