import json
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime

import pytest
from alembic import command
from kombu.exceptions import OperationalError as BrokerError
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import JSON, MetaData, insert, select

from nextlabel.broker import Broker
from nextlabel.db import tables
from nextlabel.db.engine import for_writing, open_engine
from nextlabel.errors import Conflict
from nextlabel.settings import Settings
from nextlabel_migrations import alembic_config, migrate
from tests.conftest import nextlabel
from tests.service.conftest import Api, Project, car, until
from tests.service.stacks import Deployment, free_ports, once_up, program


def test_readiness_and_metrics(api, project):
    assert api.http.get(f"{api.url}/ready").json() == {"database": True, "broker": True, "storage": True}
    families = text_string_to_metric_families(api.http.get(f"{api.url}/metrics").text)
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert samples["nextlabel_request_seconds_count", "POST", "/api/v1/projects/{project_id}/sources", "202"] >= 1
    assert samples["nextlabel_jobs", "ingest", "succeeded"] >= 1


def test_logs_are_json_with_request_ids_and_no_secrets(deployment, flat_cloud, capfd):
    with deployment.serve(NEXTLABEL_LOG_LEVEL="info") as service:
        api = Api(service.url, service.token)
        api.project().add(flat_cloud(1))
        second = api.user().token
        reply = api.http.get("/projects", params={"token": second}, headers={"x-request-id": "abc-1"})
    log = capfd.readouterr().err
    lines = [json.loads(line) for line in log.splitlines()]
    assert reply.headers["x-request-id"] == "abc-1"
    assert [(line["route"], line["status"]) for line in lines if line.get("request_id") == "abc-1"] == [
        ("/api/v1/projects", 200)
    ]
    assert any(line.get("kind") == "ingest" and "job_id" in line for line in lines)
    assert not any(secret in log for secret in (service.token, second, "only-for-tests"))


@pytest.mark.slow
def test_a_backup_of_a_busy_service_restores_whole_and_across_kinds_of_database(
    deployment, servers, flat_cloud, tmp_path
):
    with deployment.serve() as service:
        api = Api(service.url, service.token)
        project = api.project()
        project.add(flat_cloud(12, 12))
        project.open_round(size=1)
        api.succeeded(project.submit(project.claim()["task"], car())["job_id"])
        project.open_round(strategy="random")
        done = threading.Event()

        def work():
            while not done.wait(0.15):
                project.submit(project.claim()["task"], car())

        before, worker = project.export(), threading.Thread(target=work)
        worker.start()
        nextlabel("backup", tmp_path / "backup", env=deployment.settings)
        done.set()
        worker.join()
        tile = project.all("/tiles")[0]
        points = api.http.get(api.url + tile["points_url"]).content
    assert "not empty" in nextlabel("restore", tmp_path / "backup", env=deployment.settings, fails=True)

    # From this kind of stack to the embedded one, and from there back again.
    embedded, target = Deployment(None, tmp_path / "embedded"), Deployment(servers, tmp_path / "target")
    nextlabel("restore", tmp_path / "backup", env=embedded.settings)
    nextlabel("backup", tmp_path / "again", env=embedded.settings)
    ledger = tmp_path / "again/tables/ledger.jsonl"
    whole = ledger.read_bytes()
    ledger.write_bytes(whole[:-5])
    assert "damaged" in nextlabel("restore", tmp_path / "again", env=target.settings, fails=True)
    ledger.write_bytes(whole)
    nextlabel("restore", tmp_path / "again", env=target.settings)
    (target.data_dir / "admin-token").write_text(service.token)
    with target.serve() as service:
        api = Api(service.url, service.token)
        project = Project(api, project.id)
        assert project.export()[: len(before)] == before
        assert (
            len(project.export())
            == project.spent()["boxes"]
            == project.get("/reports/progress")["tasks"]["submitted"]
            > 1
        )
        assert api.http.get(api.url + tile["points_url"]).content == points
        assert project.select(strategy="fnn", size=1)["model_version"] == 1
        assert project.submit(project.claim()["task"], car())["new_boxes"] == 1


@pytest.fixture
def engine(deployment):
    engine = open_engine(
        Settings(data_dir=deployment.data_dir, database_url=deployment.settings.get("NEXTLABEL_DATABASE_URL", ""))
    )
    yield engine
    engine.dispose()


def test_slow_readers_leave_a_connection_to_sqlite_for_everyone_else(tmp_path):
    engine = open_engine(Settings(data_dir=tmp_path, database_url=""))
    with ExitStack() as stack:
        stack.callback(engine.dispose)
        assert all(stack.enter_context(engine.connect()).scalar(select(1)) for _ in range(50))


def test_stalled_downloads_are_limited_and_hold_up_no_annotator_and_free_their_places_on_hanging_up(api, flat_cloud):
    project = api.project()
    project.add(flat_cloud(80, 60))  # more than a socket's buffers take
    project.open_round(1)
    with ExitStack() as stalled:
        for _ in range(10):
            stalled.enter_context(api.http.stream("GET", f"{project.path}/items.zip?limit=10000")).raise_for_status()
        assert "10 downloads" in api.refused(503, "GET", f"{project.path}/export")
        project.submit(project.claim()["task"], car())
    until(lambda: api.http.get(f"{project.path}/export").is_success)
    assert len(project.export()) == 1


@pytest.mark.parametrize("table", [tables.Round, tables.Job])
def test_deleting_a_project_waits_for_an_annotator_or_worker_who_is_part_way(api, project, shared_deployment, table):
    project.open_round()
    settings = {name.removeprefix("NEXTLABEL_").lower(): value for name, value in shared_deployment.settings.items()}
    engine = open_engine(Settings(data_dir=settings["data_dir"], database_url=settings.get("database_url", "")))
    with ThreadPoolExecutor(1) as pool, for_writing(engine).begin() as part_way:
        part_way.execute(select(table.id).filter_by(project_id=project.id).with_for_update(key_share=True))
        deleting = pool.submit(api.call, "DELETE", project.path)
        time.sleep(0.3)
        assert part_way.scalar(select(tables.Project.id).filter_by(id=project.id).with_for_update(key_share=True))
    engine.dispose()
    deleting.result()
    api.refused(404, "GET", project.path)


def test_an_sqlite_that_is_too_old_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Conflict, match=r"3\.35 or later"):
        open_engine(Settings(data_dir=tmp_path, database_url=""))


@pytest.mark.production
def test_redis_over_tls_must_show_a_certificate_that_is_trusted(tmp_path):
    [port], key, certificate = free_ports(1), tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=tests", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate, *subject],
        check=True,
    )
    tls = ["--tls-port", str(port), "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"]
    with subprocess.Popen([program("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--save", "", *tls]) as redis:
        try:
            url = f"rediss://127.0.0.1:{port}/0"
            once_up(Broker(Settings(broker_url=f"{url}?ssl_ca_certs={certificate}")).check, 20)
            with pytest.raises(BrokerError, match="CERTIFICATE_VERIFY_FAILED"):
                Broker(Settings(broker_url=url)).check()
        finally:
            redis.kill()


def test_migrations_carry_a_filled_database_forward_to_the_tables_that_the_code_expects(engine):
    samples = {
        int: 1,
        float: 1.5,
        str: "text",
        bool: True,
        bytes: b"\0",
        datetime: datetime.fromisoformat("2026-01-02"),
    }
    migrate(engine, "0001")
    first = MetaData()
    first.reflect(engine)
    tables = [table for table in first.sorted_tables if table.name != "alembic_version"]
    with engine.begin() as connection:
        for table in tables:
            row = {
                c.name: {"a": [1]} if isinstance(c.type, JSON) else samples[c.type.python_type] for c in table.columns
            }
            connection.execute(insert(table), row)
        before = [connection.execute(select(table)).all() for table in tables]

    migrate(engine)
    with engine.connect() as connection:
        assert [connection.execute(select(table)).all() for table in tables] == before
        command.check(alembic_config(connection))  # raises on any difference
