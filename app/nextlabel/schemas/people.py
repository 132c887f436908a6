from datetime import datetime
from enum import StrEnum

from pydantic import Field

from nextlabel.schemas.common import Id, Name, Reply, Request, examples


class Role(StrEnum):
    """In one project. Each can do all that the roles before it can. An admin is a manager everywhere."""

    ANNOTATOR = "annotator"
    REVIEWER = "reviewer"
    MANAGER = "manager"

    def includes(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


class UserCreate(Request):
    model_config = examples({"name": "annotator-1"})

    name: Name
    admin: bool = False


class UserUpdate(Request):
    model_config = examples({"active": False})

    name: Name | None = None
    admin: bool | None = None
    active: bool | None = Field(None, description="An inactive user's tokens stop working. Their work stays.")


class UserRead(Reply):
    id: int
    name: str
    admin: bool
    active: bool


class MemberCreate(Request):
    model_config = examples({"user": "annotator-1", "role": "annotator"})

    user: Name
    role: Role


class MemberRead(Reply):
    project_id: int
    user: UserRead
    role: Role


class Me(UserRead):
    roles: dict[int, Role] = Field(description="By project id.")


class TokenCreate(Request):
    model_config = examples({"name": "laptop", "user_id": 2}, {"name": "van-7", "project_id": 1, "device": True})

    name: Name
    user_id: Id | None = Field(None, description="By default, the caller. Only an admin may name another.")
    project_id: Id | None = Field(None, description="Limits it to one project.")
    device: bool = Field(False, description="Limits it to uploading drives and streams, and fetching the model.")
    expires_in_days: float | None = Field(None, gt=0, le=36_500)


class TokenRead(Reply):
    id: int
    name: str
    user_id: int
    project_id: int | None
    device: bool
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class TokenCreated(TokenRead):
    token: str = Field(description="Shown only here. The service keeps its hash.")
