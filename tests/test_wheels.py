"""What is installed from a wheel must work with no checkout beside it."""

import subprocess
import sys

import httpx
import pytest

from nextlabel.simulation.local_service import local_service
from tests.conftest import ROOT, nextlabel

pytestmark = pytest.mark.slow


def installed(project, folder):
    """It comes before the checkout on the path."""
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, project], check=True)
    return {"PYTHONPATH": str(folder)}


def test_the_service_migrates_and_serves_its_pages(tmp_path):
    with local_service(tmp_path / "data", installed(ROOT, tmp_path / "site")) as service:
        for page in ("/ready", "/", "/docs", "/static/pages/data.js", "/static/vendor/chart.umd.min.js"):
            assert httpx.get(service.url + page, trust_env=False).status_code == 200, page
    assert {path.name for path in tmp_path.glob("site/*") if (path / "py.typed").exists()} == {
        "nextlabel",
        "nextlabel_migrations",
        "nextlabel_workers",
    }


def test_the_device_package_reads_a_drive(tmp_path, drives):
    settings = installed(ROOT / "packaging/device", tmp_path)
    assert (tmp_path / "nextlabel/edge/picker.py").exists()
    assert "frames: 50" in nextlabel("inspect", drives / "drives/one.mp4", env=settings)
