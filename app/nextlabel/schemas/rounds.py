from datetime import datetime
from enum import StrEnum

from pydantic import Field

from nextlabel.schemas.common import Id, Reply, Request, examples
from nextlabel.schemas.tasks import TaskStatus


class RoundStatus(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    CANCELLED = "cancelled"


class RoundCreate(Request):
    model_config = examples({"selection_id": 1})

    selection_id: Id


class RoundRead(Reply):
    id: int
    project_id: int
    number: int
    selection_id: int
    status: RoundStatus
    tasks: dict[TaskStatus, int]
    job_id: int | None = Field(description="The retraining that closing it started.")
    created_at: datetime
    closed_at: datetime | None
