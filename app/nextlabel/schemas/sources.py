from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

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


Linear = Literal["metre", "foot", "us_survey_foot", "centimetre", "millimetre"]


def _split_numbers(value: Any) -> Any:
    """A form sends a list as one text."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        return value[0].strip("[] ").replace(",", " ").split()
    return value


class Intake(Request):
    """How to take in a file."""

    split: Split = Split.POOL
    sample_rate: float | None = Field(
        None, ge=0, le=10_000, description="Frames a second; 0 takes all. By default 2 for video, and all images."
    )
    unit: Linear | Literal["degree"] | None = Field(None, description="Of x and y. It overrules the file.")
    z_unit: Linear | None = Field(None, description="By default the file's own, or else that of x and y.")
    survey: Name | None = Field(None, description="Sheets of one survey become one source, tiled across their seams.")
    sequence: Name | None = Field(None, description="The recording that a scan is part of.")
    time: float | None = Field(None, ge=-1e13, le=1e13, description="A scan's, in seconds.")
    pose: Annotated[list[float], BeforeValidator(_split_numbers)] | None = Field(
        None, description="From a scan to its sequence's map: x y z yaw, x y z qw qx qy qz, or a matrix row by row."
    )


class Formats(Reply):
    """What a project takes and gives."""

    sources: list[str] = Field(description="The endings of files.")
    imports: list[str]
    exports: list[str]
    packages: list[str]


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
    sheet_names: list[str] = Field(description="A survey's.")
    aliases: list[str] = Field(description="Other names under which the same file was sent.")
    sequence: str | None
    time: float | None
    pose: list[float] | None = Field(description="A 3 x 4 matrix, row by row.")
    sample_rate: float | None = Field(description="Frames a second taken from a drive. 0 is every frame.")
    notes: list[str] = Field(description="What was skipped or assumed while reading it.")
    job_id: int | None
    created_at: datetime
