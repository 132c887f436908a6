from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import Field

from nextlabel.schemas.common import Reply


class JobKind(StrEnum):
    INGEST = "ingest"
    BATCH = "batch"  # of sources
    IMPORT = "import"
    PACKAGE = "package"  # finished labels from a desktop tool
    OUTPUTS = "outputs"  # of a team's own model
    TRAIN = "train"
    SCORE = "score"
    DELIVER = "deliver"


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class JobStarted(Reply):
    job_id: int


class JobRead(Reply):
    id: int
    project_id: int
    kind: JobKind
    status: JobStatus
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    error: str | None
    result: dict[str, Any] | None
    attempt: int
    created_at: datetime
    finished_at: datetime | None
