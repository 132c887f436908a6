"""Pieces that several resources share."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

MAX_ID = 2**63 - 1
Id = Annotated[int, Field(ge=0, le=MAX_ID)]
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")
]
Prose = Annotated[str, StringConstraints(max_length=20_000, pattern=r"^[^\x00]*$")]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1e12)]
Length = Annotated[float, Field(gt=0, le=10_000, description="Metres.")]
Fraction = Annotated[float, Field(ge=1e-6, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
T = TypeVar("T")


def examples(*values: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(values)})


class Request(BaseModel):
    """A misspelt field is refused, so that it cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page(Reply, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Pass as `cursor` for the next page. Null on the last one.")


class Problem(Reply):
    """An error, as in RFC 9457."""

    model_config = examples(
        {"type": "about:blank", "title": "Not Found", "status": 404, "detail": "Project 7 does not exist."}
    )

    type: str = "about:blank"
    title: str
    status: int
    detail: str
