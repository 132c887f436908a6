import subprocess
import sys
from pathlib import Path

import pytest

from tests.footage import CLASSES
from tests.service.conftest import Api, car


@pytest.mark.parametrize(
    "examples",  # the short run is on PostgreSQL, which refuses more values than SQLite does
    [pytest.param(10, marks=[pytest.mark.slow, pytest.mark.production]), pytest.param(25, marks=pytest.mark.long)],
)
def test_schemathesis_finds_no_server_error_or_reply_off_the_schema(deployment, flat_cloud, drives, tmp_path, examples):
    with deployment.serve() as service:
        api = Api(service.url, service.token)
        tiles, frames = api.project(), api.project(kind="image", classes=CLASSES)
        tiles.add(flat_cloud(5, 5))
        frames.add(drives / "drives/first.mp4")
        tiles.open_round(size=1)
        api.succeeded(tiles.submit(tiles.claim()["task"], car())["job_id"])
        for project in (tiles, frames):
            project.open_round(size=3)
        api.post(f"{frames.path}/streams", name="live", fraction=0.5)
    # With no workers, none of the webhooks that it invents is ever called.
    with deployment.serve("--no-workers") as service:
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {service.token}"]
        command += ["--checks", checks, "--max-examples", str(examples), "--seed", "1"]
        command += ["--suppress-health-check", "all", "--phases", "examples,coverage,fuzzing"]
        # Deleting goes last, or the rest would meet only 404 and 401.
        for part in (["--exclude-method", "DELETE"], ["--include-method", "DELETE"]):
            run = subprocess.run([*command, *part], capture_output=True, text=True, cwd=tmp_path)
            assert run.returncode == 0, run.stdout[-20_000:]
