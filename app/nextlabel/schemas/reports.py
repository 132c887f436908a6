from datetime import datetime
from enum import StrEnum

from pydantic import Field

from nextlabel.schemas.common import Reply
from nextlabel.schemas.items import ItemState
from nextlabel.schemas.rounds import RoundStatus
from nextlabel.schemas.selections import CostEstimate
from nextlabel.schemas.tasks import TaskStatus


class Work(StrEnum):
    LABEL = "label"
    REWORK = "rework"
    REVIEW = "review"
    DOUBLE = "double"


class Spend(Reply):
    items: int
    boxes: int
    cost: float


class RoundCost(Reply):
    round_id: int
    number: int
    status: RoundStatus
    strategy: str
    estimate: CostEstimate
    actual: Spend


class CostReport(Reply):
    currency: str
    spent: Spend
    by_work: dict[Work, float]
    budget: float | None
    reserved: float = Field(description="What is left of the open rounds' high estimates.")
    available: float | None = Field(description="The budget, less what is spent and reserved.")
    rounds: list[RoundCost]


class ScoreRead(Reply):
    mean: float | None
    by_class: dict[str, float]


class ModelRead(Reply):
    version: int
    round_id: int | None
    job_id: int
    validation: ScoreRead | None = Field(description="Null without fully labelled validation sources.")
    test: ScoreRead | None
    spent: Spend = Field(description="The project's spend when training began.")
    device: str
    created_at: datetime


class ProgressReport(Reply):
    items: dict[ItemState, int] = Field(description="Of the pool.")
    tasks: dict[TaskStatus, int]
    populated_items: int = Field(description="Submitted tiles with at least one box.")
    objects: int = Field(description="In the pool, drawn or imported.")
    double_labelled: int
    agreement: float | None = Field(description="Their mean: the share of like labels, or the F1 of matched boxes.")
    rounds: int
    model_version: int | None
    retraining: bool
    score: float | None = Field(description="The latest model's, on the validation split.")
    gain: float | None = Field(description="Since the first model.")
    area_under_curve: float | None
    models: list[ModelRead]
    stopped: bool
    stop_reason: str | None
