from datetime import datetime

from pydantic import Field

from nextlabel.schemas.common import Name, Reply, Request, examples


class TokenCreate(Request):
    model_config = examples({"name": "labelling-tool"})

    name: Name


class TokenRead(Reply):
    id: int
    name: str
    created_at: datetime
    revoked_at: datetime | None


class TokenCreated(TokenRead):
    token: str = Field(description="Shown only here. The service keeps its hash.")
