from datetime import datetime
from enum import StrEnum

from pydantic import Field

from nextlabel.schemas.common import Name, Reply, Request, examples


class Split(StrEnum):
    POOL = "pool"
    VALIDATION = "validation"
    TEST = "test"


class Coverage(StrEnum):
    """Which sources a label file lists every object of."""

    NAMED = "named"
    ALL = "all"
    NONE = "none"


class SourceUpdate(Request):
    model_config = examples({"split": "validation"})

    name: Name | None = None
    split: Split | None = None
    fully_labelled: bool | None = None


class SourceRead(Reply):
    id: int
    project_id: int
    name: str
    filename: str
    split: Split
    ready: bool = Field(description="False until its ingest job has succeeded.")
    fully_labelled: bool = Field(description="Imported labels cover all of it.")
    item_count: int
    point_count: int | None
    unit: str | None = Field(description="The unit of x and y that the file declares.")
    sample_rate: float | None = Field(description="Frames a second taken from a drive. 0 is every frame.")
    notes: list[str] = Field(description="What was skipped or assumed while reading it.")
    job_id: int | None
    created_at: datetime
