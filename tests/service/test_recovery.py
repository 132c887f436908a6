"""Processes die here, so each test has a service of its own."""

import sqlite3
from contextlib import closing, contextmanager

import psutil
import pytest
from alembic import command

from nextlabel.db.engine import open_engine
from nextlabel.settings import Settings
from nextlabel.simulation.local_service import local_service
from nextlabel_migrations import alembic_config, migrate
from tests.service.conftest import Api, Project, car, until


@contextmanager
def running(data_dir):
    with local_service(data_dir, {"NEXTLABEL_JOB_LEASE_SECONDS": "2"}) as service:
        yield Api(service.url, service.token), psutil.Process(service.process.pid)


def start_long_training(api, flat_cloud):
    project = api.project(training={"steps": 100_000})
    project.add(flat_cloud(1))
    project.open_round()
    job_id = project.submit(project.claim()["task"], car())["job_id"]
    until(lambda: api.get(f"/jobs/{job_id}")["stage"] == "Training")
    api.call("PATCH", project.path, json={"training": {"steps": 2}})
    return project, job_id


def all_ended(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, processes))


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_workers_end_with_the_service_and_a_restart_finishes_its_job(tmp_path, flat_cloud, signal):
    with running(tmp_path) as (api, service):
        project, job_id = start_long_training(api, flat_cloud)
        children = service.children(recursive=True)
        assert len(children) >= 4
        getattr(service, signal)()
        until(lambda: all_ended(children), 20)
    with closing(sqlite3.connect(tmp_path / "broker.db")) as broker, broker:
        broker.execute("DELETE FROM kombu_message")
    with running(tmp_path) as (api, _):
        assert api.succeeded(job_id)["attempt"] == 2
        project = Project(api, project.id)
        assert (project.get()["model_version"], len(project.export())) == (1, 1)


def test_ingest_does_not_wait_for_training_and_a_killed_job_fails_alone(tmp_path, flat_cloud):
    with running(tmp_path) as (api, service):
        project, job_id = start_long_training(api, flat_cloud)
        project.add(flat_cloud(1, name="second.laz"))
        max(service.children(recursive=True), key=lambda child: child.memory_info().rss).kill()
        assert "memory" in api.finished(job_id)["error"]
        api.succeeded(api.post(f"{project.path}/models")["job_id"])


def test_the_migrations_build_exactly_the_tables_that_the_code_expects(tmp_path):
    engine = open_engine(Settings(data_dir=tmp_path))
    migrate(engine)
    with engine.connect() as connection:
        command.check(alembic_config(connection))  # raises on any difference
        assert connection.exec_driver_sql("SELECT count(*) FROM projects").scalar() == 0
