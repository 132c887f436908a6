"""Celery's configuration, shared by senders and workers. A message carries a job's id and nothing else."""

import logging
import sqlite3
import ssl
from contextlib import closing
from pathlib import Path

from celery import Celery
from kombu.transport.sqlalchemy import Transport as SqlTransport

from nextlabel.settings import Settings

RUN_JOB = "nextlabel.run_job"
CPU, GPU = QUEUES = ("cpu", "gpu")  # the second trains and scores, on a GPU where there is one

logger = logging.getLogger(__name__)
# Not a transport option, because this transport hands its options on to SQLAlchemy, which refuses this one.
SqlTransport.polling_interval = 0.1


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._file: Path | None = None if settings.broker_url else settings.prepared_dir() / "broker.db"
        self.celery = Celery("nextlabel", broker=settings.broker_url or f"sqla+sqlite:///{self._file}")
        self.celery.conf.update(
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            worker_cancel_long_running_tasks_on_connection_loss=False,
        )
        if settings.broker_url.startswith("redis"):
            # By default a sender waits for ever for a Redis that is down, and its request with it.
            self.celery.conf.broker_transport_options = {
                "max_retries": 0,
                "socket_connect_timeout": 2,
                "socket_timeout": 5,
            }
        if settings.broker_url.startswith("rediss://"):
            # kombu would accept any certificate. The URL's own `ssl_*` options still win.
            self.celery.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}

    def check(self) -> None:
        with self.celery.connection_for_write() as connection:
            connection.default_channel.queue_declare(CPU)  # type: ignore[attr-defined]

    def prepare(self) -> None:
        """Create the embedded broker's tables and queues, before several processes race to."""
        if self._file:
            with closing(sqlite3.connect(self._file)) as database:
                database.execute("PRAGMA journal_mode=WAL")
            with self.celery.connection_for_write() as connection:
                for queue in QUEUES:
                    connection.default_channel.queue_declare(queue)  # type: ignore[attr-defined]

    def send(self, job_id: int, queue: str) -> None:
        """A lost message loses nothing: the job is in the database, and the sweeper sends it again."""
        try:
            self.celery.send_task(RUN_JOB, [job_id], queue=queue)
        except Exception as error:  # each transport raises errors of its own
            logger.warning("The broker failed with %s. Job %d will be sent again.", type(error).__name__, job_id)

    def prune(self) -> None:
        """kombu's SQL transport never deletes the messages that it has delivered."""
        if self._file:
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("DELETE FROM kombu_message WHERE NOT visible")
