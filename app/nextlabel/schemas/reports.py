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


class CostForecast(Reply):
    open_rounds: float = Field(description="The expected cost of finishing them.")
    next_round: float | None = Field(description="For a round like the last, at today's rates.")
    rounds_affordable: int | None = Field(description="How many of those the budget still has room for.")


class FittedRates(Reply):
    """From the team's measured time. The two rates split the same total pay in proportion to that time."""

    tasks: int
    seconds_per_item: float
    seconds_per_box: float
    per_item: float
    per_box: float


class CostReport(Reply):
    currency: str
    spent: Spend
    by_work: dict[Work, float]
    budget: float | None
    reserved: float = Field(description="What is left of the open rounds' high estimates.")
    available: float | None = Field(description="The budget, less what is spent and reserved.")
    forecast: CostForecast
    per_item: float
    per_box: float
    fitted_rates: FittedRates | None = Field(description="Null until five answers have come with their active time.")
    rounds: list[RoundCost]


class ScoreRead(Reply):
    mean: float | None
    by_class: dict[str, float]


class HeldOutScore(ScoreRead):
    low: float = Field(description="With `high`, a 90% interval for the mean.")
    high: float
    items: int


class Advice(Reply):
    gain: float = Field(description="The likely rise in the score from one more round like the last.")
    cost: float = Field(description="What that round would cost.")
    stop: bool = Field(description="True when the gain is under 0.01, and the last three scores lie within 0.02.")


class ModelRead(Reply):
    version: int
    round_id: int | None
    job_id: int
    validation: ScoreRead | None = Field(description="Null without fully labelled validation sources.")
    test: ScoreRead | None
    held_out: HeldOutScore | None = Field(description="On the tasks that were drawn at random and not trained on.")
    spent: Spend = Field(description="The project's spend when training began.")
    gain: float | None = Field(None, description="In the progress report: since the first model.")
    area_under_curve: float | None = Field(None, description="In the progress report: up to this model.")
    device: str
    created_at: datetime
    score: float | None = Field(None, description="In the progress report: the one that the curve follows.")


class ProgressReport(Reply):
    items: dict[ItemState, int] = Field(description="Of the pool.")
    tasks: dict[TaskStatus, int]
    tasks_per_hour: float | None = Field(description="Over the latest 500 answers, less pauses of over 15 minutes.")
    hours_to_finish: float | None = Field(description="Of work at that pace, to answer the open tasks.")
    populated_items: int = Field(description="Submitted tiles with at least one box.")
    objects: int = Field(description="In the pool, drawn or imported.")
    double_labelled: int
    agreement: float | None = Field(description="Their mean: the share of like labels, or the F1 of matched boxes.")
    rounds: int
    model_version: int | None
    retraining: bool
    score: float | None = Field(description="The latest model's, on the validation split or else on held-out tasks.")
    gain: float | None = Field(description="Since the first model.")
    area_under_curve: float | None
    models: list[ModelRead]
    advice: Advice | None = Field(description="Null until three models with different labels have scores.")
    stopped: bool
    stop_reason: str | None


class ClassCount(Reply):
    name: str
    count: int = Field(description="Objects or frames in the pool, drawn or imported.")
    share: float
    estimated_in_pool: float | None = Field(description="With what the model expects in the unlabelled rest.")


class ClassesReport(Reply):
    classes: list[ClassCount]
    populated_items: int = Field(description="Submitted tiles with at least one box.")
    kl_to_uniform: float | None = Field(description="In nats.")
    kl_to_pool: float | None = Field(description="To `estimated_in_pool`.")


class AnnotatorRow(Reply):
    name: str
    items: int
    boxes: int
    reviews: int
    active_seconds: float | None
    lease_seconds: float | None
    rejection_rate: float | None = Field(description="Of their answers that were reviewed.")
    agreement: float | None = Field(description="The mean over their double-labelled items.")
    earned: float


class AnnotatorsReport(Reply):
    currency: str
    annotators: list[AnnotatorRow]
