"""Timing, memory and the lines of the report."""

import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parent.parent
COMMAND = Path(sys.executable).with_name("nextlabel")
ENVIRONMENTS = ROOT / ".venv-reference"


@dataclass(frozen=True)
class Setup:
    data: Path  # holds the data sets `street`, `forest`, `signs` and `minicar`
    cache: Path  # inputs that take long to make, and are no result
    scratch: Path
    scale: float

    def sized(self, count: int, least: int = 1) -> int:
        return max(round(count * self.scale), least)


@dataclass(frozen=True)
class Line:
    work: str
    ours: float
    against: str = ""
    theirs: float | None = None
    note: str = ""

    def __str__(self) -> str:
        other = ratio = ""
        if self.theirs is not None:
            other = f"{self.against}: {duration(self.theirs)}"
            faster = self.theirs / self.ours
            ratio = f"{faster:.1f}x faster" if faster >= 1 else f"{1 / faster:.2f}x as long"
        return f"| {self.work} | {duration(self.ours)} | {other} | {ratio} | {self.note} |"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def timed(work: Callable[[], Any], enough_seconds: float = 1.5, most_runs: int = 15) -> tuple[float, Any]:
    """The median time and the last result. Quick work is repeated."""
    times: list[float] = []
    while sum(times) < enough_seconds and len(times) < most_runs:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    return timed(work, most_runs=1)


@dataclass
class Peak:
    bytes: int = 0

    def __str__(self) -> str:
        return f"{self.bytes / 1e9:.2f} GB"


@contextmanager
def peak_memory(*processes: psutil.Process) -> Iterator[Peak]:
    """The largest resident size that any of them reaches, mapped files included."""
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            with suppress(psutil.Error):
                peak.bytes = max(peak.bytes, *(process.memory_info().rss for process in processes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
