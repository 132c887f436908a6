from datetime import datetime
from enum import StrEnum

from pydantic import Field, HttpUrl

from nextlabel.schemas.common import Reply, Request, examples


class Event(StrEnum):
    ROUND_OPENED = "round.opened"
    ROUND_CLOSED = "round.closed"
    MODEL_READY = "model.ready"
    RETRAIN_DUE = "model.retrain_due"  # in an external project
    JOB_FAILED = "job.failed"
    BUDGET_REACHED = "budget.reached"


class WebhookCreate(Request):
    model_config = examples({"url": "https://example.org/hooks/nextlabel", "events": ["model.ready"]})

    url: HttpUrl
    events: list[Event] = Field(list(Event), min_length=1, max_length=20)


class WebhookRead(Reply):
    id: int
    project_id: int
    url: str
    events: list[Event]
    created_at: datetime


class WebhookCreated(WebhookRead):
    secret: str = Field(description="For checking signatures. Shown only here.")
