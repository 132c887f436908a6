import os
from pathlib import Path

import pytest
from hypothesis import settings

from nextlabel.simulation.synthetic import write_scene

ROOT = Path(__file__).parent.parent
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
    return write_scene(tmp_path_factory.mktemp("data") / "scene", pool=4, validation=1, test=1, side=45)
