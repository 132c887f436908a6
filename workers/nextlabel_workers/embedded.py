"""The workers of `nextlabel serve`."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from nextlabel.broker import QUEUES
from nextlabel.processes import start_child
from nextlabel.settings import Settings
from nextlabel_workers.worker import run_worker

logger = logging.getLogger(__name__)


@contextmanager
def embedded_workers(settings: Settings) -> Iterator[None]:
    """One for each queue, so that an ingest never waits behind training. Any that dies is replaced."""
    workers = {queue: start_child(run_worker, settings, [queue]) for queue in QUEUES}
    stopping = threading.Event()

    def replace_the_dead() -> None:
        while not stopping.wait(1):
            for queue, worker in workers.items():
                if not worker.is_alive():
                    logger.warning("The %s worker ended (%s). Starting another.", queue, worker.exitcode)
                    workers[queue] = start_child(run_worker, settings, [queue])

    watcher = threading.Thread(target=replace_the_dead, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        # Killing is safe, as an unfinished job starts again; a warm shutdown would wait for training to end.
        for worker in workers.values():
            worker.kill()
            worker.join()
