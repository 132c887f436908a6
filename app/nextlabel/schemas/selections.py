from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from nextlabel.choices import Metric, Scenario
from nextlabel.schemas.common import Amount, Fraction, Id, Name, Reply, Request, Seed, examples


class BatchSpec(Request):
    metric: Metric = Metric.CORRELATION
    size: int | None = Field(None, ge=0, lt=2**63, description="Items to pick.")
    budget: Amount | None = Field(None, description="The most that the batch's expected cost may be.")
    fraction: Fraction | None = Field(None, description="A share of the current drive or, with none, of the pool.")
    seed: Seed = 0
    scenario: Scenario = Field(Scenario.POOL, description="The others are for frames.")
    source_id: Id | None = Field(
        None, description="The current drive. By default, the first in which nothing is labelled or in a round."
    )
    filter_factor: float = Field(2, ge=1, le=1000, description="A hybrid keeps this many times the batch by entropy.")
    absolute_change: bool = Field(False, description="For `tdlc`: count a falling loss like a rising one.")
    fill: bool = Field(False, description="For `auto`: a full batch, even if the rest is not worth its price.")
    held_out: int | None = Field(
        None,
        ge=0,
        lt=2**63,
        description="How many of the items to draw at random and score the model on. By default, a quarter of "
        "`auto`'s first batch in a project with no validation labels.",
    )

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.size, self.budget, self.fraction).count(None) != 2:
            raise ValueError("give one of size, budget and fraction")
        return self


class SelectionCreate(BatchSpec):
    model_config = examples(
        {"size": 200},
        {"scenario": "stream_batch", "fraction": 0.1},
        {"strategy": "entropy_fnn", "metric": "cosine", "budget": 50, "seed": 1},
    )

    strategy: Name | None = Field(None, description="By default, `auto`.")


class ComparisonCreate(BatchSpec):
    model_config = examples({"strategies": ["auto", "random"], "size": 200})

    strategies: list[Name] = Field(min_length=1, max_length=10)


class SelectedItem(Reply):
    id: int
    score: float = Field(description="The strategy's own measure.")
    expected_boxes: float = Field(description="Objects that no labelled or earlier item shows.")
    held_out: bool = Field(description="Drawn at random to score the model, and never trained on.")


class CostEstimate(Reply):
    items: int
    boxes: float
    cost: float
    low: float = Field(description="With `high`, a 90% interval for the cost.")
    high: float
    currency: str
    basis: str = Field(description="What the number of boxes rests on.")


class SelectionSummary(Reply):
    id: int
    project_id: int
    strategy: str
    scenario: Scenario
    metric: Metric
    seed: int
    model_version: int | None
    cost_estimate: CostEstimate
    notes: list[str]
    created_at: datetime


class SelectionRead(SelectionSummary):
    items: list[SelectedItem]


class ComparedSelection(SelectionRead):
    cost_per_box: float | None
    shared_items: dict[str, int] = Field(description="With each of the other strategies' batches.")


class Comparison(Reply):
    selections: list[ComparedSelection]


class StrategyRead(Reply):
    name: str
    summary: str
    needs: list[str]
    scenarios: list[Scenario]
    for_tiles: bool = Field(description="Or for images with rectangles.")
