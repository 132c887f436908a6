"""Real PostgreSQL, Redis and S3 servers on loopback, and deployments on them or on what `serve` embeds."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import psycopg
import redis

from nextlabel.simulation.local_service import local_service
from tests.conftest import ROOT

PASSWORD = "only-for-tests"
AWS = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": PASSWORD, "AWS_DEFAULT_REGION": "us-east-1"}


def program(name):
    folders = [ROOT / ".tools/bin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1], os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert found, f"{name} is not installed: see docs/contributing.md"
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def once_up(attempt, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


class Servers:
    def __init__(self, folder):
        self._folder, self._numbers, self._processes = folder, itertools.count(), {}
        self.postgres_port, self.redis_port, self.s3_port = free_ports(3)
        self.s3 = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{self.s3_port}",
            aws_access_key_id="tests",
            aws_secret_access_key=PASSWORD,
        )

    def _run(self, name, *arguments, **options):
        with (self._folder / f"{name}.log").open("ab") as log:
            command = [program(name), *map(str, arguments)]
            self._processes[name] = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder, **options)
        return self._processes[name]

    def start(self):
        self._start_s3()
        self._start_postgres()
        self.start_redis()
        once_up(lambda: self.s3.create_bucket(Bucket="first"))
        once_up(lambda: self.s3.put_object(Bucket="first", Key="probe", Body=b"x"))

    def _start_postgres(self):
        data, owner = self._folder / "postgres", {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses root
        data.mkdir()
        if owner:
            shutil.chown(data, "postgres")
        (self._folder / "password").write_text(PASSWORD)
        assert not self._run(
            "initdb", data, "-U", "nextlabel", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N", **owner
        ).wait()
        self._run("postgres", "-D", data, "-p", self.postgres_port, "-h", "127.0.0.1", "-k", data, **owner)
        once_up(lambda: self.sql("SELECT 1"))

    def _start_s3(self):
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": "tests", "secretKey": PASSWORD}],
            "actions": ["Admin"],
        }
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")] + [
            "s3.port.grpc"
        ]
        ports = [f"-{name}={port}" for name, port in zip(names, free_ports(7), strict=True)]
        local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        volumes = [f"-dir={self._folder}", "-volume.max=100", "-master.volumeSizeLimitMB=1024"]
        self._run("weed", "server", "-s3", "-s3.config=s3.json", f"-s3.port={self.s3_port}", *ports, *local, *volumes)

    def start_redis(self):
        """It saves nothing, so a restart drops its queues."""
        options = [
            "--bind",
            "127.0.0.1",
            "--port",
            self.redis_port,
            "--requirepass",
            PASSWORD,
            "--save",
            "",
            "--databases",
            500,
        ]
        self._run("redis-server", *options)
        once_up(redis.Redis("127.0.0.1", self.redis_port, password=PASSWORD).ping)

    def kill_redis(self):
        self._processes["redis-server"].kill()
        self._processes["redis-server"].wait()

    def stop(self):
        for name, process in self._processes.items():
            process.send_signal(3 if name == "postgres" else 9)  # PostgreSQL takes its children with it on SIGQUIT
            process.wait()

    def sql(self, statement):
        with psycopg.connect(self.database_url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def database_url(self, name):
        return f"postgresql://nextlabel:{PASSWORD}@127.0.0.1:{self.postgres_port}/{name}"

    def new_settings(self):
        number = next(self._numbers)
        self.sql(f"CREATE DATABASE test{number}")
        return AWS | {
            "NEXTLABEL_DATABASE_URL": self.database_url(f"test{number}"),
            "NEXTLABEL_BROKER_URL": f"redis://:{PASSWORD}@127.0.0.1:{self.redis_port}/{number + 1}",
            "NEXTLABEL_STORAGE_URL": f"s3://nextlabel/test{number}?endpoint=http://127.0.0.1:{self.s3_port}",
        }


@contextmanager
def production_servers():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        servers = Servers(Path(folder))
        try:
            servers.start()
            yield servers
        finally:
            servers.stop()


class Deployment:
    def __init__(self, servers, data_dir):
        self.servers, self.data_dir = servers, data_dir
        self.settings = {"NEXTLABEL_DATA_DIR": str(data_dir)} | (servers.new_settings() if servers else {})

    def serve(self, *options, **settings):
        return local_service(self.data_dir, self.settings | settings, *options)

    def files(self, under):
        if self.servers:
            prefix = f"{self.settings['NEXTLABEL_DATABASE_URL'].rpartition('/')[2]}/{under}"
            return [
                each["Key"]
                for each in self.servers.s3.list_objects_v2(Bucket="nextlabel", Prefix=prefix).get("Contents", [])
            ]
        return sorted(str(path) for path in (self.data_dir / "storage" / under).rglob("*") if path.is_file())
