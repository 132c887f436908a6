"""`nextlabel serve` as a child process, for the demo and for tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from nextlabel.errors import Conflict

_START_SECONDS = 120


@dataclass(frozen=True)
class LocalService:
    url: str
    token: str
    process: "subprocess.Popen[bytes]"


@contextmanager
def local_service(data_dir: Path, settings: Mapping[str, str] = {}, *options: str) -> Iterator[LocalService]:
    """It ignores the caller's `NEXTLABEL_*` URLs, so that a demo never writes to a real deployment."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("NEXTLABEL_") and name.endswith("_URL"))
    }
    command = [
        sys.executable,
        "-m",
        "nextlabel.cli",
        "serve",
        "--data-dir",
        str(data_dir),
        "--port",
        str(port),
        "--host",
        "127.0.0.1",
    ]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [*command, *options], env=environment | {"NEXTLABEL_LOG_LEVEL": "warning"} | dict(settings)
    ) as process:
        try:
            _wait_until_up(process, url)
            yield LocalService(url, (data_dir / "admin-token").read_text().strip(), process)
        finally:
            process.terminate()


def _wait_until_up(process: "subprocess.Popen[bytes]", url: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            try:
                http.get(f"{url}/health")
                return
            except httpx.TransportError:
                time.sleep(0.1)
    raise Conflict("The service did not start.")
