from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from nextlabel.schemas.common import Id, Name, Reply, Request, examples
from nextlabel.schemas.items import FrameRead, TileRead

MAX_BOXES_PER_TASK = 2000
_Coordinate = Annotated[float, Field(ge=-1e12, le=1e12)]
_Size = Annotated[float, Field(ge=0, le=10_000)]


class TaskStatus(StrEnum):
    PENDING = "pending"
    LEASED = "leased"
    SUBMITTED = "submitted"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


class NoTaskReason(StrEnum):
    ALL_LEASED = "all_leased"
    NOTHING_LEFT = "nothing_left"


class Box(Reply):
    """Metres from the tile's origin: centre, full sizes, and radians counter-clockwise from +x."""

    label: Name
    x: _Coordinate
    y: _Coordinate
    z: _Coordinate
    length: _Size
    width: _Size
    height: _Size
    yaw: _Coordinate


class DrawnBox(Box):
    # Other fields are let through, so that a tool can send a pre-label back as it came.
    model_config = ConfigDict(allow_inf_nan=False)

    ignore: bool = Field(False, description="Too faint to train on or to score. Paid like any other.")
    object_id: Id | None = Field(None, description="The existing object that this box corrects.")

    @model_validator(mode="after")
    def _has_volume(self) -> Self:
        if not self.ignore and min(self.length, self.width, self.height) <= 0:
            raise ValueError("length, width and height must be above 0")
        return self


class Prelabel(Box):
    score: float


class SuggestedClass(Reply):
    label: str
    score: float


class Submission(Request):
    model_config = examples(
        {"boxes": [{"label": "car", "x": 2, "y": -1, "z": 0.8, "length": 4, "width": 1.8, "height": 1.6, "yaw": 0.3}]},
        {"boxes": []},
        {"label": "rain"},
    )

    boxes: list[DrawnBox] | None = Field(
        None, max_length=MAX_BOXES_PER_TASK, description="For a tile. Empty means: no objects here."
    )
    label: Name | None = Field(None, description="For a frame.")


class TaskSummary(Reply):
    id: int
    project_id: int
    round_id: int
    item_id: int
    status: TaskStatus
    annotator: str | None = Field(description="The name of the token that holds or finished it.")
    lease_expires_at: datetime | None


class TileTask(TaskSummary):
    tile: TileRead
    classes: list[str]
    prelabels: list[Prelabel] = Field(description="The model's suggestions, less the objects in `existing`.")
    existing: list[DrawnBox] = Field(description="Objects already drawn in the tile and its margin.")


class FrameTask(TaskSummary):
    frame: FrameRead
    classes: list[str]
    prelabels: list[SuggestedClass] = Field(description="The model's likeliest class, if there is a model.")


TaskRead = TileTask | FrameTask


class NextTask(Reply):
    task: TaskRead | None
    reason: NoTaskReason | None


class Receipt(TaskSummary):
    new_boxes: int = Field(description="Boxes that repeat an existing object are free.")
    cost: float
    job_id: int | None = Field(description="The retraining job, once the round has closed.")
