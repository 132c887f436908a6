from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from nextlabel.geometry.tiling import MAX_TILE_SIZE
from nextlabel.schemas.common import Amount, Length, Name, Prose, Reply, Request, Share, examples


class Kind(StrEnum):
    POINT_CLOUD = "point_cloud"
    IMAGE = "image"


class Backbone(StrEnum):
    RESNET18 = "resnet18"
    RESNET34 = "resnet34"


class ClassSpec(Request):
    name: Name
    size: tuple[Length, Length, Length] | None = Field(None, description="Typical length, width and height.")


def _from_name(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def require_distinct(classes: list[ClassSpec]) -> list[ClassSpec]:
    names = [each.name.casefold() for each in classes]
    if repeated := [each.name for each in classes if names.count(each.name.casefold()) > 1]:
        raise ValueError(f"the class '{repeated[0]}' is listed twice")
    return classes


Classes = Annotated[
    list[Annotated[ClassSpec, BeforeValidator(_from_name, json_schema_input_type=Name | ClassSpec)]],
    Field(min_length=1, max_length=1000),
    AfterValidator(require_distinct),
]
LeaseSeconds = Annotated[float, Field(gt=0, le=30 * 86400, description="How long a claimed task is held.")]


class TilingSpec(Request):
    """What is left out follows the class sizes."""

    size: float | None = Field(None, ge=1, le=MAX_TILE_SIZE, description="Metres along a tile's side.")
    overlap: float | None = Field(None, ge=0, le=MAX_TILE_SIZE / 2, description="Metres shared with each neighbour.")


class CostSpec(Request):
    per_item: Amount = 0.12
    per_box: Amount = 0.04
    per_review: Amount = 0.04
    per_rework: Amount = Field(0.06, description="For answering a rejected task again.")
    double_factor: float = Field(1, ge=0, le=100, description="A second label is paid this times the usual rates.")
    currency: Name = "units"


class QualitySpec(Request):
    """They apply to rounds that open later."""

    review_share: Share = Field(0, description="Of each round's tasks, drawn at random.")
    double_share: Share = Field(
        0, description="Of each round's items, labelled by a second person to measure agreement."
    )


class StopSpec(Request):
    """Once any rule is met, no further round opens."""

    score: float | None = Field(
        None, ge=0, le=1, description="On the validation split, or else the low end of the held-out score."
    )
    rounds: int | None = Field(None, ge=1, le=10**9)
    cost: Amount | None = None


class TrainingSpec(Request):
    """What is left out follows the class sizes and the labels."""

    steps: int | None = Field(None, ge=1, le=10**6)
    voxel_size: Length | None = None
    max_height: Length | None = Field(None, description="Metres above the ground.")
    ensemble: int = Field(1, ge=1, le=10, description="Networks in the detector. Training takes that much longer.")
    seed: int = Field(0, ge=0, lt=2**32)


class ProjectCreate(Request):
    model_config = examples(
        {"name": "Streets", "kind": "point_cloud", "classes": ["car", "person"]},
        {"name": "Weather", "kind": "image", "classes": ["dry", "rain", "snow"]},
        {
            "name": "Forest survey",
            "kind": "point_cloud",
            "classes": [{"name": "tree", "size": [4, 4, 20]}],
            "cost": {"per_item": 0.3, "per_box": 0.1, "currency": "EUR"},
            "stop": {"score": 0.7, "cost": 5000},
        },
    )

    name: Name
    kind: Kind
    classes: Classes
    tiling: TilingSpec | None = Field(None, description="For point clouds.")
    backbone: Backbone | None = Field(None, description="For images. By default, resnet18.")
    external: bool = Field(False, description="The team trains its own model and uploads its outputs.")
    rectangles: bool = Field(False, description="For external image projects: label 2D boxes, not whole frames.")
    cost: CostSpec = CostSpec()
    budget: Amount | None = Field(None, description="A cap on spending.")
    quality: QualitySpec = QualitySpec()
    instructions: Prose = Field("", description="Shown with every task.")
    stop: StopSpec = StopSpec()
    training: TrainingSpec = TrainingSpec()
    lease_seconds: LeaseSeconds = 1800


class ProjectUpdate(Request):
    """Only the fields that are given change, inside groups such as `cost` too."""

    model_config = examples(
        {"cost": {"per_box": 0.05}, "stop": {"rounds": 10}},
        {"add_classes": ["bus"], "rename_classes": {"van": "small lorry"}},
    )

    name: Name | None = None
    cost: CostSpec | None = None
    budget: Amount | None = Field(None, description="Null removes the cap.")
    quality: QualitySpec | None = None
    instructions: Prose | None = None
    add_classes: Classes | None = None
    rename_classes: dict[Name, Name] | None = Field(None, description="Old name to new. Old names stay accepted.")
    stop: StopSpec | None = None
    training: TrainingSpec | None = None
    lease_seconds: LeaseSeconds | None = None


class ProjectBrief(Reply):
    """What every member may see."""

    id: int
    name: str
    kind: Kind
    classes: list[str]
    rectangles: bool


class ProjectRead(ProjectBrief):
    class_sizes: list[tuple[float, float, float] | None]
    tiling: TilingSpec | None
    backbone: Backbone | None
    external: bool
    cost: CostSpec
    budget: float | None
    quality: QualitySpec
    instructions: str
    stop: StopSpec
    training: TrainingSpec
    lease_seconds: float
    model_version: int | None = Field(description="Null until the first model has scored the pool.")
    created_at: datetime

    @property
    def mark(self) -> str:
        """Tells its twin in another tool from that of a project with the same id on another service."""
        return f"[nextlabel {self.id}-{self.created_at:%y%m%d%H%M%S%f}]"
