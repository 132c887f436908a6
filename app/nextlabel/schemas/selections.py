from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from nextlabel.schemas.common import Amount, Name, Reply, Request, examples
from nextlabel.selection.pool import Metric


class SelectionCreate(Request):
    model_config = examples(
        {"size": 200}, {"strategy": "entropy_fnn", "metric": "cosine", "budget": 50, "seed": 1}
    )

    strategy: Name | None = None
    metric: Metric = Metric.CORRELATION
    size: int | None = Field(None, ge=0, lt=2**63, description="Items to pick.")
    budget: Amount | None = Field(None, description="The most that the batch's expected cost may be.")
    seed: int = Field(0, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.size is None) == (self.budget is None):
            raise ValueError("give either size or budget")
        return self


class SelectedItem(Reply):
    id: int
    score: float = Field(description="The strategy's own measure.")
    expected_boxes: float = Field(description="Objects that no labelled or earlier item shows.")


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
    metric: Metric
    seed: int
    model_version: int | None
    cost_estimate: CostEstimate
    notes: list[str]
    created_at: datetime


class SelectionRead(SelectionSummary):
    items: list[SelectedItem]


class StrategyRead(Reply):
    name: str
    summary: str
    needs: list[str]
