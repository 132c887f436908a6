"""Things break here, so each test has a service of its own. It runs on default settings, leases included."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress

import httpx
import numpy as np
import psutil
import pytest

from nextlabel.simulation.synthetic import write_las
from tests.service.conftest import CORNER, Api, Project, car, until
from tests.service.stacks import Deployment

pytestmark = pytest.mark.slow
A_MINUTE = 60


@contextmanager
def running(deployment, *options):
    with deployment.serve(*options) as service:
        yield Api(service.url, service.token), psutil.Process(service.process.pid)


@contextmanager
def worker(deployment, queue):
    command = [sys.executable, "-m", "nextlabel.cli", "worker", "--queues", queue]
    with subprocess.Popen(command, env=os.environ | deployment.settings) as process:
        try:
            yield process
        finally:
            process.kill()


def start_long_training(api, flat_cloud):
    project = api.project(training={"steps": 100_000})
    project.add(flat_cloud(1))
    project.open_round()
    job_id = project.submit(project.claim()["task"], car())["job_id"]
    until(lambda: api.get(f"/jobs/{job_id}")["stage"] == "Training")
    project.change(training={"steps": 2})
    return project, job_id


def settled(project):
    return until(lambda: all(job["finished_at"] for job in project.all("/jobs")) and project.all("/jobs"), A_MINUTE)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_killing_the_api_mid_submit_loses_no_acknowledged_work_and_ends_its_workers(deployment, flat_cloud):
    acknowledged = []

    def work(project, annotator):
        with suppress(httpx.TransportError):
            while task := project.claim(annotator)["task"]:
                acknowledged.append(project.submit(task, car(), by=annotator)["id"])

    with running(deployment) as (api, service):
        project = api.project()
        project.add(flat_cloud(12, 12))
        project.open_round()
        annotators, children = [project.member() for _ in range(6)], service.children(recursive=True)
        threads = [threading.Thread(target=work, args=(project, each)) for each in annotators]
        for thread in threads:
            thread.start()
        until(lambda: len(acknowledged) > 40)
        service.kill()
        for thread in threads:
            thread.join()
        until(lambda: all(map(has_ended, children)), 20)
    with running(deployment) as (api, _):
        project = Project(api, project.id)
        assert len(children) >= 4
        assert set(acknowledged) <= {task["id"] for task in project.all("/tasks", status="submitted")}
        for annotator in annotators:
            work(project, Api(api.url, annotator.token))
        assert len(project.export()) == 144
        assert project.spent() == {"items": 144, "boxes": 144, "cost": 23.04}
        assert [job["status"] for job in settled(project) if job["kind"] == "train"] == ["succeeded"]


def test_workers_killed_mid_ingest_and_mid_training_have_their_jobs_finished(deployment, flat_cloud, tmp_path):
    points = np.random.default_rng(0).uniform(1, 190, (4_000_000, 4))
    write_las(tmp_path / "large.laz", points + np.append(CORNER, 0))
    with running(deployment, "--no-workers") as (api, _):
        with worker(deployment, "cpu"), worker(deployment, "gpu"):  # both end by kill -9
            project, training = start_long_training(api, flat_cloud)
            ingest = project.send("/sources", "large.laz", (tmp_path / "large.laz").read_bytes())["job_id"]
            until(lambda: api.get(f"/jobs/{ingest}")["status"] == "running")  # and not behind the training
        with worker(deployment, "cpu"), worker(deployment, "gpu"):
            jobs = {job["id"]: (job["status"], job["attempt"]) for job in settled(project)}
        assert jobs[training] == jobs[ingest] == ("succeeded", 2)
        assert (project.get()["model_version"], len(project.export()), len(project.all("/tiles"))) == (1, 1, 401)
        assert len(deployment.files(f"projects/{project.id}/items")) == 4


@pytest.mark.embedded
def test_a_job_that_runs_out_of_memory_fails_alone_and_stopping_the_service_ends_its_workers(deployment, flat_cloud):
    with running(deployment) as (api, service):
        project, job_id = start_long_training(api, flat_cloud)
        max(service.children(recursive=True), key=lambda child: child.memory_info().rss).kill()
        assert "memory" in api.finished(job_id)["error"]
        api.succeeded(api.post(f"{project.path}/models")["job_id"])
        children = service.children(recursive=True)
    until(lambda: all(map(has_ended, children)), 20)


def test_jobs_outlive_a_broker_that_drops_its_queue(deployment, servers, flat_cloud):
    with running(deployment, "--no-workers") as (api, _), worker(deployment, "gpu"):
        project = api.project()
        project.send("/sources", "queued.laz", flat_cloud(1).read_bytes())
        if servers:
            servers.kill_redis()
            project.send("/sources", "unsent.laz", flat_cloud(1).read_bytes())
            assert api.http.get(f"{api.url}/ready").json()["broker"] is False
            servers.start_redis()
        else:
            with closing(sqlite3.connect(deployment.data_dir / "broker.db")) as broker, broker:
                broker.execute("DELETE FROM kombu_message")
        with worker(deployment, "cpu"):
            assert {job["status"] for job in settled(project)} == {"succeeded"}
        project.open_round(size=1)
        project.submit(project.claim()["task"], car())
        assert settled(project)[-1]["result"] == {"model_version": 1}  # by the worker that lost its connection


@pytest.mark.production
def test_training_goes_on_through_a_restart_of_the_database(deployment, servers, flat_cloud):
    name = deployment.settings["NEXTLABEL_DATABASE_URL"].rpartition("/")[2]
    with running(deployment) as (api, _):
        _, job_id = start_long_training(api, flat_cloud)
        servers.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        servers.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
        api.refused(503, "GET", f"/jobs/{job_id}")
        time.sleep(2)
        servers.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        before = api.get(f"/jobs/{job_id}")["progress"]
        job = until(lambda: (job := api.get(f"/jobs/{job_id}"))["progress"] != before and job)
        assert (job["status"], job["attempt"]) == ("running", 1)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_refuses_work_by_name_and_loses_none(servers, small_disk, flat_cloud):
    with running(Deployment(servers, small_disk / "data")) as (api, _):
        project = api.project()
        project.add(flat_cloud(10, 10))
        project.open_round()
        tasks = [project.claim(another=True)["task"] for _ in range(100)]
        project.submit(tasks[0], car())
        training = api.post(f"{project.path}/models")["job_id"]
        with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))

        upload = {"file": ("more.laz", flat_cloud(3).read_bytes())}
        assert "disk is full" in api.refused(507, "POST", f"{project.path}/sources", files=upload)
        assert api.http.get(f"{api.url}/ready").status_code == 503
        statuses = [
            api.http.post(f"/tasks/{task['id']}/submit", json={"boxes": [car()]}).status_code for task in tasks[1:99]
        ]
        assert set(statuses) <= {200, 507}
        assert servers or 507 in statuses  # PostgreSQL has a disk of its own

        (small_disk / "filler").unlink()
        assert len(project.export()) == project.spent()["items"] == 1 + statuses.count(200)
        for task in tasks:
            project.submit(task, car())
        jobs = {job["id"]: job for job in settled(project)}
        assert jobs.pop(training)["error"] in (None, "The disk is full.")
        assert {job["status"] for job in jobs.values()} == {"succeeded"}
        assert (len(project.export()), len(project.all("/sources"))) == (100, 1)
