from enum import StrEnum

from pydantic import Field

from nextlabel.schemas.common import Reply, examples
from nextlabel.schemas.sources import Split


class ItemState(StrEnum):
    UNLABELLED = "unlabelled"
    IN_ROUND = "in_round"
    LABELLED = "labelled"


class ItemRead(Reply):
    id: int
    source_id: int
    source_name: str
    split: Split
    state: ItemState


class TileRead(ItemRead):
    """A square centred on its origin."""

    model_config = examples(
        {
            "id": 41,
            "source_id": 2,
            "source_name": "plot-7",
            "split": "pool",
            "state": "unlabelled",
            "origin": [607684.8, 5503329.6, 1219.4],
            "size": 12.8,
            "margin": 3.2,
            "points_url": "/api/v1/tiles/41/points",
        }
    )

    origin: tuple[float, float, float] = Field(description="Metres in the source's frame, on the ground.")
    size: float
    margin: float = Field(description="How far beyond the edge a task shows points and objects.")
    points_url: str


class FrameRead(ItemRead):
    frame: int = Field(description="Its number in the drive's file, from 0, counting every frame.")
    time: float = Field(description="Seconds from the drive's first frame.")
    size: tuple[int, int] = Field(description="Its width and height in pixels, upright.")
    label: str | None
    image_url: str


class MapPoint(Reply):
    id: int
    x: float = Field(description="A tile's metres, a frame's seconds, or an embedding's first component.")
    y: float | None
    state: ItemState
    uncertainty: float | None = Field(description="The current model's entropy, summed over a tile's detections.")


class ItemMap(Reply):
    total: int = Field(description="How many items the points stand for.")
    points: list[MapPoint]
