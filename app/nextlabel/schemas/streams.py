from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from nextlabel.schemas.common import Fraction, Name, Reply, Request, Seed, examples
from nextlabel.schemas.selections import SelectionRead


class StreamStatus(StrEnum):
    OPEN = "open"
    CLOSING = "closing"
    CLOSED = "closed"


class Decision(StrEnum):
    KEEP = "keep"
    DROP = "drop"
    HOLD = "hold"  # in `stream_batch`: a later frame may take its place


class StreamCreate(Request):
    model_config = examples(
        {"name": "van-7-monday", "fraction": 0.1},
        {"name": "van-7-tuesday", "scenario": "stream_batch", "strategy": "tegls", "size": 100},
    )

    name: Name = Field(description="Its source will have this name. The same request again gives the same stream.")
    strategy: Name | None = None
    scenario: Literal["stream", "stream_batch"] = "stream"
    size: int | None = Field(None, ge=1, le=100_000)
    fraction: Fraction | None = None
    expected_frames: int | None = Field(None, ge=1, le=10**9, description="`stream` needs this with `size`.")
    seed: Seed = 0
    picked_on_device: bool = Field(False, description="A device has chosen already, so every frame is kept.")

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if not self.picked_on_device and (self.size is None) == (self.fraction is None):
            raise ValueError("give either size or fraction")
        return self


class StreamRead(Reply):
    id: int
    project_id: int
    name: str
    strategy: str
    request: StreamCreate
    model_version: int | None = Field(description="Fixed when it opens.")
    status: StreamStatus
    frames_seen: int
    source_id: int | None
    selection_id: int | None
    created_at: datetime


class StreamFrameRead(Reply):
    frame: int
    time: float
    decision: Decision
    score: float | None


class StreamClosed(StreamRead):
    kept: list[StreamFrameRead]
    selection: SelectionRead | None = Field(description="Null if no frame was kept.")
