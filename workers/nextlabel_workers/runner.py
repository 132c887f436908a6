"""Runs jobs in a child process, so that a crash or running out of memory fails one job and nothing else."""

import errno
import importlib
import logging
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection

from sqlalchemy.exc import OperationalError

from nextlabel.errors import NextlabelError, NotYet, is_disk_full
from nextlabel.logs import configure_logging, context
from nextlabel.processes import CONTEXT, start_child
from nextlabel.schemas.jobs import JobKind
from nextlabel.services import jobs
from nextlabel.services.backend import Backend
from nextlabel.settings import Settings

Report = Callable[[float, str], None]
# By name, so that a `cpu` worker never loads torch.
_MODULES = {
    JobKind.INGEST: "nextlabel_workers.ingest",
    JobKind.BATCH: "nextlabel_workers.ingest_batch",
    JobKind.PACKAGE: "nextlabel_workers.import_package",
    JobKind.OUTPUTS: "nextlabel_workers.import_outputs",
    JobKind.IMPORT: "nextlabel_workers.import_labels",
    JobKind.DELIVER: "nextlabel_workers.deliver",
    JobKind.TRAIN: "nextlabel_workers.train",
    JobKind.SCORE: "nextlabel_workers.score",
}
_SECONDS_BETWEEN_REPORTS = 0.2
_TRIES_IN_AN_OUTAGE = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Progress:
    share: float
    stage: str | None


@dataclass(frozen=True)
class _Ended:
    error: str | None = None
    try_after: float | None = None


class Runner:
    """The child is kept between jobs, as starting one takes far longer than a small job does."""

    def __init__(self, backend: Backend, kinds: Sequence[JobKind]) -> None:
        self._backend, self._kinds = backend, kinds
        self._start_child()

    def _start_child(self) -> None:
        self._pipe, their_end = CONTEXT.Pipe()
        self._child = start_child(_serve_jobs, self._backend.settings, self._kinds, their_end)
        their_end.close()

    def _replace_child(self) -> None:
        self.stop()
        self._start_child()

    def stop(self) -> None:
        self._child.kill()
        self._child.join()
        self._pipe.close()

    def run(self, job_id: int) -> None:
        with self._backend.write() as session:
            attempt = jobs.start(session, job_id)
        if attempt is None:
            return
        if not self._child.is_alive():
            self._replace_child()
        try:
            ended = self._supervise(attempt)
        except BaseException:
            self._child.kill()
            self._child.join()  # or the next job could find it still alive
            raise
        logger.info(ended.error or "The job succeeded.", extra={"facts": {"job_id": job_id, "kind": attempt.kind}})
        if ended.error:
            with self._backend.write() as session:
                if ended.try_after is None:
                    jobs.fail(session, attempt, ended.error)
                else:
                    jobs.put_back(session, attempt, ended.error, ended.try_after)
            with self._backend.read() as session:
                if not jobs.has_succeeded(session, attempt):
                    jobs.discard_files(session, attempt)

    def _supervise(self, attempt: jobs.Attempt) -> _Ended:
        interval = min(self._backend.settings.job_lease_seconds / 4, 0.5)
        progress, due = _Progress(0, None), time.monotonic() + interval
        try:
            self._pipe.send(attempt)
            while True:
                if self._pipe.poll(max(due - time.monotonic(), 0)):
                    message: _Progress | _Ended = self._pipe.recv()
                    if isinstance(message, _Ended):
                        return message
                    progress = message
                if time.monotonic() >= due:
                    due = time.monotonic() + interval
                    if not self._is_wanted(attempt, progress):
                        self._replace_child()
                        return _Ended("It was cancelled.")
        except (EOFError, ConnectionError):
            self._child.join()
            code = self._child.exitcode
            cause = "was killed, most likely for lack of memory" if code == -signal.SIGKILL else f"crashed ({code})"
            return _Ended(f"The job's process {cause}.")

    def _is_wanted(self, attempt: jobs.Attempt, progress: _Progress) -> bool:
        """Work goes on while the database is away. If the job is restarted meanwhile, a later heartbeat says so."""
        try:
            with self._backend.write() as session:
                is_current = jobs.heartbeat(session, attempt, progress.share, progress.stage)
                return is_current or jobs.has_succeeded(session, attempt)
        except OperationalError:
            return True


def _serve_jobs(settings: Settings, kinds: Sequence[JobKind], pipe: Connection) -> None:
    configure_logging(settings.log_level)
    backend = Backend(settings)
    for kind in kinds:
        importlib.import_module(_MODULES[kind])
    last_report = 0.0

    def report(share: float, stage: str) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            pipe.send(_Progress(share, stage))

    while True:
        try:
            attempt: jobs.Attempt = pipe.recv()
        except EOFError:
            return
        context.set({"job_id": attempt.job_id})
        try:
            importlib.import_module(_MODULES[attempt.kind]).run(backend, attempt, report)
            pipe.send(_Ended())
        except NextlabelError as error:
            pipe.send(_Ended(str(error), error.seconds if isinstance(error, NotYet) else None))
        except Exception as error:
            logger.exception("Job %d failed.", attempt.job_id)
            pipe.send(_unexpected(error, attempt))


def _unexpected(error: Exception, attempt: jobs.Attempt) -> _Ended:
    """An outage of the database or of storage is waited out for a while, as failing would drop an upload."""
    if is_disk_full(error):
        return _Ended("The disk is full.")
    cause = error.strerror if isinstance(error, OSError) else str(error).partition("\n")[0]
    is_outage = isinstance(error, OperationalError) or (isinstance(error, OSError) and error.errno == errno.EIO)
    wait = 5 * 2**attempt.number if is_outage and attempt.number < _TRIES_IN_AN_OUTAGE else None
    return _Ended(f"{type(error).__name__}: {cause}", wait)
