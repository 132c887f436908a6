"""The life of a job. Its row is the record, so a lost message or a dead worker loses nothing.

A job that was given up for dead may still be running. So each attempt writes under a key of its own, and
publishes only in a transaction that finds its attempt to be the current one.
"""

import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, get_args

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from nextlabel.broker import CPU, GPU, QUEUES
from nextlabel.db.tables import Job, Source, Webhook, now
from nextlabel.errors import Conflict, printable
from nextlabel.schemas.jobs import JobKind, JobStatus
from nextlabel.schemas.webhooks import Event
from nextlabel.services.backend import backend_of, delete_after_commit, send_after_commit
from nextlabel.services.projects import project_key
from nextlabel.services.rows import get

Output = Literal["items", "weights", "predictions", "onnx"]
UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING)
QUEUE_OF = {kind: GPU if kind in (JobKind.TRAIN, JobKind.SCORE) else CPU for kind in JobKind}
_MAX_INTERRUPTIONS = 3


@dataclass(frozen=True)
class Attempt:
    job_id: int
    number: int
    project_id: int
    kind: JobKind
    arguments: dict[str, Any]

    def key(self, output: Output) -> str:
        """Where this attempt writes."""
        return f"{project_key(self.project_id)}/{output}/{self.job_id}-{self.number}"

    def all_keys(self) -> list[str]:
        return [self.key(output) for output in get_args(Output)]


def _current_attempt(job: Job) -> Attempt:
    return Attempt(job.id, job.attempt, job.project_id, job.kind, job.arguments)


def enqueue(session: Session, project_id: int, kind: JobKind, **arguments: Any) -> Job:
    """An argument called `file_key` names an upload, which is deleted if the job does not succeed."""
    job = Job(project_id=project_id, kind=kind, arguments=arguments)
    session.add(job)
    session.flush()
    _send(session, job)
    return job


def record_done(session: Session, project_id: int, kind: JobKind, **result: Any) -> Job:
    """For work that turns out to have been done already."""
    done = {"status": JobStatus.SUCCEEDED, "progress": 1.0, "finished_at": now(), "result": result}
    session.add(job := Job(project_id=project_id, kind=kind, arguments={}, **done))
    session.flush()
    return job


def _send(session: Session, job: Job) -> None:
    job.sent_at, job.wait_until = now(), None
    send_after_commit(session, job.id, QUEUE_OF[job.kind])


def announce(session: Session, project_id: int, event: Event, **facts: Any) -> None:
    """Queue a delivery to each webhook that wants the event. It commits with the change that it reports."""
    body = {"type": event, "timestamp": now().isoformat(), "data": {"project_id": project_id} | facts}
    for webhook in session.scalars(select(Webhook).filter_by(project_id=project_id)).all():
        if event in webhook.events:
            enqueue(
                session,
                project_id,
                JobKind.DELIVER,
                webhook_id=webhook.id,
                message_id=f"msg_{uuid.uuid4().hex}",
                body=body,
            )


def has_job(session: Session, project_id: int, kind: JobKind, statuses: tuple[JobStatus, ...] = UNFINISHED) -> bool:
    query = select(Job.id).where(Job.project_id == project_id, Job.kind == kind, Job.status.in_(statuses))
    return session.scalar(query.limit(1)) is not None


def start(session: Session, job_id: int) -> Attempt | None:
    """None when the message is a repeat, or its job has been cancelled or deleted."""
    job = session.get(Job, job_id, with_for_update=True)
    if job is None or job.status != JobStatus.QUEUED or job.wait_until:
        return None
    job.status, job.attempt, job.progress, job.touched_at = JobStatus.RUNNING, job.attempt + 1, 0.0, now()
    return _current_attempt(job)


def _running(session: Session, attempt: Attempt) -> Job | None:
    job = session.get(Job, attempt.job_id, with_for_update=True)
    return job if job and job.status == JobStatus.RUNNING and job.attempt == attempt.number else None


def heartbeat(session: Session, attempt: Attempt, progress: float, stage: str | None) -> bool:
    """False once this attempt should no longer be working."""
    if job := _running(session, attempt):
        job.progress, job.stage, job.touched_at = max(job.progress, round(progress, 4)), stage, now()
    return job is not None


def succeed(session: Session, attempt: Attempt) -> Job:
    """Call first in the transaction that publishes the attempt's results."""
    job = _running(session, attempt)
    if job is None:
        raise Conflict(f"Job {attempt.job_id} was cancelled or restarted.")
    job.status, job.progress, job.stage = JobStatus.SUCCEEDED, 1.0, None
    job.finished_at = job.touched_at = now()
    return job


def has_succeeded(session: Session, attempt: Attempt) -> bool:
    job = session.get(Job, attempt.job_id)
    return job is not None and job.status == JobStatus.SUCCEEDED and job.attempt == attempt.number


def discard_files(session: Session, attempt: Attempt) -> None:
    for key in attempt.all_keys():
        backend_of(session).storage.delete(key)


def fail(session: Session, attempt: Attempt, error: str) -> Job | None:
    if job := _running(session, attempt):
        _abandon(session, job, JobStatus.FAILED, printable(error))
    return job


def put_back(session: Session, attempt: Attempt, stage: str, seconds: float) -> None:
    """Wait in the queue again, until the sweeper sends it."""
    if job := _running(session, attempt):
        job.status, job.stage, job.progress = JobStatus.QUEUED, stage, 0.0
        job.wait_until = now() + timedelta(seconds=seconds)


def cancel(session: Session, job_id: int) -> Job:
    job = get(session, Job, job_id, lock=True)
    if job.status in UNFINISHED:
        _abandon(session, job, JobStatus.CANCELLED, None)
    elif job.status != JobStatus.CANCELLED:
        raise Conflict(f"Job {job_id} has already {job.status}.")
    return job


def _abandon(session: Session, job: Job, status: JobStatus, error: str | None) -> None:
    """A source that was never ingested goes too, so that its name is free for another try."""
    job.status, job.error, job.stage = status, error, None
    job.finished_at = job.touched_at = now()
    if status == JobStatus.FAILED and job.kind != JobKind.DELIVER:
        announce(session, job.project_id, Event.JOB_FAILED, job_id=job.id, kind=job.kind, error=error)
    session.execute(delete(Source).where(Source.job_id == job.id, Source.items_key.is_(None)))
    delete_after_commit(session, job.arguments.get("file_key"), *_current_attempt(job).all_keys())


def sweep(session: Session, lease: timedelta) -> None:
    """Restart jobs whose worker went silent, and send again those whose message seems lost."""
    jobs, cutoff = select(Job).order_by(Job.id).with_for_update(skip_locked=True, key_share=True), now() - lease
    for queue in QUEUES:
        in_queue = Job.kind.in_([kind for kind, its_queue in QUEUE_OF.items() if its_queue == queue])
        # Queues are first in, first out. So a message is lost if its queue is idle, or a later one got through.
        under_way = select(func.max(Job.sent_at)).where(
            in_queue, Job.status != JobStatus.QUEUED, Job.touched_at >= cutoff
        )
        lost = Job.wait_until.is_(None) & (Job.sent_at < min(session.scalar(under_way) or cutoff, cutoff))
        for job in session.scalars(
            jobs.where(in_queue, Job.status == JobStatus.QUEUED, lost | (Job.wait_until <= now()))
        ).all():
            _send(session, job)
    for job in session.scalars(jobs.where(Job.status == JobStatus.RUNNING, Job.touched_at < cutoff)).all():
        job.interruptions += 1
        if job.interruptions >= _MAX_INTERRUPTIONS:
            _abandon(session, job, JobStatus.FAILED, f"Its worker stopped responding {job.interruptions} times.")
        else:
            job.status, job.stage = JobStatus.QUEUED, "Restarting, as its worker stopped responding"
            delete_after_commit(session, *_current_attempt(job).all_keys())
            _send(session, job)
