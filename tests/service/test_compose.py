"""No images are built here. The file is checked by Compose itself, and its commands run as processes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.footage import CLASSES
from tests.service.conftest import Api, Project, car, until
from tests.service.stacks import AWS, PASSWORD, free_ports, program

pytestmark = pytest.mark.production


def compose(variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


@pytest.fixture
def variables(servers):
    storage = f"s3://compose?endpoint=http://127.0.0.1:{servers.s3_port}"
    return AWS | {"POSTGRES_PASSWORD": PASSWORD, "REDIS_PASSWORD": PASSWORD, "NEXTLABEL_STORAGE_URL": storage}


@pytest.mark.parametrize("secret", ["POSTGRES_PASSWORD", "REDIS_PASSWORD", "AWS_SECRET_ACCESS_KEY"])
def test_no_password_has_a_default(variables, secret):
    run = compose({name: value for name, value in variables.items() if name != secret})
    assert run.returncode
    assert secret in run.stderr


def test_its_commands_run_the_loop_with_two_apis_and_no_shared_disk(servers, variables, flat_cloud, drives, tmp_path):
    services = json.loads(compose(variables).stdout)["services"]
    assert set(services) == {"postgres", "redis", "migrate", "api", "worker", "trainer", "gpu-trainer"}
    assert all("healthcheck" in service for name, service in services.items() if name != "migrate")
    assert "\nUSER nextlabel\n" in (ROOT / "Dockerfile").read_text()
    servers.sql("CREATE DATABASE nextlabel")
    hosts = {"@postgres:5432": f"@127.0.0.1:{servers.postgres_port}", "@redis:6379": f"@127.0.0.1:{servers.redis_port}"}

    def container(name, copy, port=0):
        environment = json.dumps(services[name]["environment"])
        for host, address in hosts.items():
            environment = environment.replace(host, address)
        (home := tmp_path / f"{name}-{copy}").mkdir()
        here = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "NEXTLABEL_HOST": "127.0.0.1",
            "NEXTLABEL_PORT": str(port),
        }
        return {"env": os.environ | json.loads(environment) | here, "cwd": home}

    subprocess.run(services["migrate"]["command"], check=True, **container("migrate", 0))
    ports = free_ports(2)
    with ExitStack() as stack:
        for copy, (name, port) in enumerate([("api", ports[0]), ("api", ports[1]), ("worker", 0), ("trainer", 0)]):
            place = container(name, copy, port)
            stack.callback(stack.enter_context(subprocess.Popen(services[name]["command"], **place)).kill)
            check = services[name]["healthcheck"]["test"][1:]
            until(lambda: not subprocess.run(check, capture_output=True, **place).returncode)  # noqa: B023
        token = subprocess.run(
            ["nextlabel", "admin-token"], capture_output=True, text=True, check=True, **place
        ).stdout.strip()
        one, other = (Api(f"http://127.0.0.1:{port}", token) for port in ports)

        project = one.project()
        project.add(flat_cloud(3))
        Project(other, project.id).open_round(size=1)
        task = project.claim()["task"]
        assert other.http.get(other.url + task["tile"]["points_url"]).content.startswith(b"# .PCD")
        one.succeeded(project.submit(task, car(), by=other)["job_id"])
        assert len(Project(other, project.id).select(strategy="entropy_fnn", size=2)["items"]) == 2

        frames = one.project(kind="image", classes=CLASSES)
        frames.add(drives / "drives/first.mp4")
        one.succeeded(frames.import_labels("drive,frame,label\nfirst,0,bars\n")["result"]["train_job_id"])
        assert len(other.http.get(f"{frames.path}/model.onnx").content) > 40 * 2**20
