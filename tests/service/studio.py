"""A real Label Studio on loopback, with SQLite."""

import os
import subprocess
from contextlib import contextmanager

import httpx

from tests.conftest import ROOT
from tests.service.stacks import free_ports, once_up

PROGRAM = ROOT / ".venv-reference/label-studio/bin/label-studio"
KEY, USER = "0123456789abcdef0123456789abcdef01234567", "labeller@example.org"


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def label_studio(folder):
    [port] = free_ports(1)
    quiet = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    local = {
        "ML_BLOCK_LOCAL_IP": "false",
        "SSRF_PROTECTION_ENABLED": "false",
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
    }
    place = ["--no-browser", "--internal-host", "127.0.0.1", "-p", port, "--data-dir", folder]
    account = ["--username", USER, "--password", "only-for-tests", "--user-token", KEY, "--enable-legacy-api-token"]
    with (
        (folder / "log").open("wb") as log,
        running([PROGRAM, "start", *place, *account], env=os.environ | quiet | local, stdout=log, stderr=log),
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Token {KEY}"}, timeout=60
        ) as http,
    ):
        once_up(lambda: http.get("/api/projects/").raise_for_status(), 300)
        yield http
