"""A Celery worker: it takes one job at a time, and sweeps up after workers that died."""

import logging
import threading
import time
import warnings
from collections.abc import Sequence
from datetime import timedelta

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging

from nextlabel.broker import RUN_JOB
from nextlabel.logs import configure_logging
from nextlabel.services import jobs, resumable
from nextlabel.services.backend import Backend
from nextlabel.settings import Settings
from nextlabel_workers.runner import Runner

logger = logging.getLogger(__name__)


def run_worker(settings: Settings, queues: Sequence[str]) -> None:
    configure_logging(settings.log_level)
    setup_logging.connect(lambda **_: None, weak=False)  # tells Celery to leave logging alone
    backend = Backend(settings)
    runner = Runner(backend, [kind for kind, queue in jobs.QUEUE_OF.items() if queue in queues])
    celery = backend.broker.celery

    @celery.task(name=RUN_JOB)
    def run_job(job_id: int) -> None:
        runner.run(job_id)

    threading.Thread(target=_sweep_forever, args=[backend], daemon=True).start()
    # Celery's warning about root guards against pickled messages, and only JSON is accepted.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    try:
        celery.Worker(
            hostname=f"{'+'.join(queues)}@nextlabel",
            queues=list(queues),
            pool="solo",
            concurrency=1,
            loglevel="WARNING",
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
    finally:
        runner.stop()


def _sweep_forever(backend: Backend) -> None:
    lease = backend.settings.job_lease_seconds
    while True:
        time.sleep(lease / 4)
        try:
            with backend.write() as session:
                jobs.sweep(session, timedelta(seconds=lease))
                resumable.discard_stale(session)
            backend.broker.prune()
        except Exception:
            logger.exception("The sweep failed, and will be tried again.")
