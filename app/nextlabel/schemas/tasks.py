from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from nextlabel.schemas.common import Id, Name, Prose, Reply, Request, examples
from nextlabel.schemas.items import FrameRead, TileRead

MAX_BOXES_PER_TASK = 2000
PRELABEL_SCORE = 0.4
_Coordinate = Annotated[float, Field(ge=-1e12, le=1e12)]
_Size = Annotated[float, Field(ge=0, le=10_000)]


class TaskStatus(StrEnum):
    PENDING = "pending"
    LEASED = "leased"
    IN_REVIEW = "in_review"
    REJECTED = "rejected"
    SUBMITTED = "submitted"
    SKIPPED = "skipped"  # by everyone who could take it
    CANCELLED = "cancelled"


class NoTaskReason(StrEnum):
    ALL_LEASED = "all_leased"
    LEFT_FOR_OTHERS = "left_for_others"  # skipped by the caller, in review, or needing a second person
    BUDGET_REACHED = "budget_reached"
    NOTHING_LEFT = "nothing_left"


class Verdict(StrEnum):
    ACCEPT = "accept"
    FIX = "fix"
    REJECT = "reject"


class AnnotationKind(StrEnum):
    DRAFT = "draft"
    SUBMISSION = "submission"
    ACCEPT = "accept"
    FIX = "fix"
    REJECT = "reject"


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


class Rectangle(Reply):
    """Pixels from the upright frame's top left corner to the rectangle's own."""

    model_config = ConfigDict(allow_inf_nan=False)

    label: Name
    x: _Coordinate
    y: _Coordinate
    width: float = Field(gt=0, le=1e6)
    height: float = Field(gt=0, le=1e6)


class SuggestedRectangle(Rectangle):
    score: float


class Answer(Request):
    boxes: list[DrawnBox] | None = Field(
        None, max_length=MAX_BOXES_PER_TASK, description="For a tile. Empty means: no objects here."
    )
    label: Name | None = Field(None, description="For a frame.")
    rectangles: list[Rectangle] | None = Field(
        None, max_length=MAX_BOXES_PER_TASK, description="For a frame, in a project that labels them."
    )

    @property
    def drawn(self) -> list[DrawnBox | Rectangle]:
        return [*(self.boxes or []), *(self.rectangles or [])]


class Submission(Answer):
    model_config = examples(
        {"boxes": [{"label": "car", "x": 2, "y": -1, "z": 0.8, "length": 4, "width": 1.8, "height": 1.6, "yaw": 0.3}]},
        {"boxes": []},
        {"label": "rain", "active_seconds": 2.5},
    )

    active_seconds: float | None = Field(None, ge=0, le=1e7, description="Time at work, as the tool measured it.")

    def answer(self) -> dict[str, Any]:
        return self.model_dump(include={"boxes", "label", "rectangles"})


class Relayed(Submission):
    model_config = examples({"author": "label-studio:ada@example.org", "label": "rain"})

    author: Name = Field(description="Who made it in the other tool. They are listed, and paid, under this name.")
    project_id: Id | None = Field(None, description="Refuse it for a task of any other project.")


class Review(Submission):
    model_config = examples(
        {"verdict": "accept"},
        {"verdict": "reject", "comment": "The van is missing."},
        {"verdict": "fix", "label": "snow"},
    )

    verdict: Verdict
    comment: Prose = ""

    @model_validator(mode="after")
    def _fits_its_verdict(self) -> Self:
        if self.verdict == Verdict.REJECT and not self.comment.strip():
            raise ValueError("a rejection needs a comment")
        if (self.verdict == Verdict.FIX) == (self.boxes is None and self.label is None and self.rectangles is None):
            raise ValueError("a fix, and only a fix, carries the whole corrected answer")
        return self


class AnnotationRead(Reply):
    id: int
    kind: AnnotationKind
    author: str
    answer: Answer | None
    comment: str | None
    active_seconds: float | None
    lease_seconds: float | None = Field(description="From the claim until this was sent.")
    created_at: datetime


class TaskSummary(Reply):
    id: int
    project_id: int
    round_id: int
    item_id: int
    status: TaskStatus
    annotator: str | None = Field(description="Who holds it, or last answered it.")
    lease_expires_at: datetime | None


class TaskDetail(TaskSummary):
    classes: list[str]
    instructions: str
    draft: Answer | None = Field(description="Work to go on from: the caller's draft, or else the latest answer.")
    comment: str | None = Field(description="From its latest rejection.")


class TileTask(TaskDetail):
    tile: TileRead
    prelabels: list[Prelabel] = Field(description="The model's suggestions. There are none once there is a draft.")
    existing: list[DrawnBox] = Field(description="Objects that others have drawn in the tile and its margin.")

    def starting_answer(self) -> Answer:
        return self.draft or Answer.model_construct(boxes=[DrawnBox(**dict(each)) for each in self.prelabels])


class FrameTask(TaskDetail):
    frame: FrameRead
    prelabels: list[SuggestedRectangle] | list[SuggestedClass] = Field(
        description="The model's likeliest class, or its rectangles, unless there is a draft."
    )

    def starting_answer(self) -> Answer:
        rectangles = [Rectangle(**dict(each)) for each in self.prelabels if isinstance(each, Rectangle)]
        label = next((each.label for each in self.prelabels if isinstance(each, SuggestedClass)), None)
        return self.draft or Answer.model_construct(label=label, rectangles=rectangles or None)


TaskRead = TileTask | FrameTask


class NextTask(Reply):
    task: TaskRead | None
    reason: NoTaskReason | None


class Receipt(TaskSummary):
    new_boxes: int = Field(description="Boxes paid for. One that repeats an existing object is free.")
    cost: float = Field(description="All that the task has cost so far.")
    job_id: int | None = Field(description="The retraining job, once the round has closed.")
