import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from nextlabel.simulation.synthetic import write_scene
from tests.footage import write_drives

ROOT = Path(__file__).parent.parent
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--production", action="store_true", help="Run the service on PostgreSQL, Redis and S3.")


def pytest_configure():
    # Services, workers and tests share the cores, and a trained model's last digits depend on the thread count.
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs CUDA")
    if item.get_closest_marker("embedded" if item.config.getoption("production") else "production"):
        pytest.skip("is for the other kind of deployment")


def required(path):
    """Missing material skips a test, except in CI."""
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is missing")
    return path


@pytest.fixture(scope="session")
def shared():
    return required(ROOT.parent / "shared")


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("data") / "scene", pool=4, validation=1, test=1, side=45, returns=160)


@pytest.fixture(scope="session")
def drives(tmp_path_factory):
    return write_drives(tmp_path_factory.mktemp("data") / "drives")


def nextlabel(*arguments, fails=False, env=None):
    run = subprocess.run(
        [sys.executable, "-m", "nextlabel.cli", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
    )
    assert bool(run.returncode) == fails, run.stderr
    assert "Traceback" not in run.stderr
    return run.stderr if fails else run.stdout


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))
