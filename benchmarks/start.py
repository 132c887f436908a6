"""How long a user waits before anything happens."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx

from benchmarks.measure import COMMAND, Line, Setup, once, timed
from nextlabel.simulation.local_service import local_service


def _until_ready(folder: Path) -> float:
    starting = local_service(folder)
    seconds, _ = once(lambda: httpx.get(f"{starting.__enter__().url}/ready", trust_env=False).raise_for_status())
    starting.__exit__(None, None, None)
    return seconds


def run(setup: Setup) -> Iterator[Line]:
    yield Line("`nextlabel --help`", timed(partial(subprocess.run, [COMMAND, "--help"], capture_output=True))[0])
    yield Line("`nextlabel serve` until `/ready`, the first time", _until_ready(setup.scratch))
    yield Line("`nextlabel serve` until `/ready`, again", _until_ready(setup.scratch))
