from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from nextlabel.schemas.common import Id, Name, Reply, Request, examples
from nextlabel.schemas.sources import Intake

PART_BYTES = 16 * 2**20
MAX_FILES = 100_000


class UploadCreate(Request):
    model_config = examples({"filename": "plot-7.laz", "size": 48_000_000, "sha256": "9f" * 32})

    filename: Name = Field(description="It may have folders, which tell apart files of one name.")
    size: int = Field(gt=0, lt=2**63)
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class UploadRead(Reply):
    id: int
    filename: str
    size: int
    part_bytes: int = Field(description="The length of every part but the last.")
    missing: list[int] = Field(description="The parts to send, from 0. None, if the project has the file already.")


class BatchCreate(Intake):
    model_config = examples({"upload_ids": [1, 2], "survey": "north"}, {"url": "s3://lidar/2026/", "split": "pool"})

    upload_ids: list[Id] | None = Field(None, min_length=1, max_length=MAX_FILES)
    url: Annotated[str, StringConstraints(max_length=2000, pattern=r"^s3://[^\x00-\x1f]+$")] | None = Field(
        None, description="An S3 prefix that the operator has allowed."
    )

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.upload_ids is None) == (self.url is None):
            raise ValueError("give one of upload_ids and url")
        return self
