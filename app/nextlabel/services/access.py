"""Who is calling, and whether they may."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from nextlabel.db import tables
from nextlabel.db.tables import Assignment, Member, Task, Token, User, now
from nextlabel.errors import Forbidden, NotFound, Unauthorised
from nextlabel.schemas.people import Role
from nextlabel.services.tokens import digest_of

# Each path parameter that names something in a project.
_TABLES: dict[str, Any] = {
    "project_id": tables.Project,
    "source_id": tables.Source,
    "tile_id": tables.Item,
    "frame_id": tables.Item,
    "selection_id": tables.Selection,
    "round_id": tables.Round,
    "task_id": Task,
    "job_id": tables.Job,
    "stream_id": tables.Stream,
    "upload_id": tables.Upload,
    "webhook_id": tables.Webhook,
}


# Every request runs these, and building one takes longer than running it.
_PROJECT_OF = {
    name: select(getattr(table, "project_id", table.id)).where(table.id == bindparam("id"))
    for name, table in _TABLES.items()
}
_HAS_HELD = {
    name: select(Assignment.id).join(Task).where(column == bindparam("id"), Assignment.user_id == bindparam("user_id"))
    for name, column in {"task_id": Task.id, "tile_id": Task.item_id, "frame_id": Task.item_id}.items()
}
_BEARER = (
    select(User.id, User.admin, Token.project_id, Token.device, Token.expires_at)
    .join(Token)
    .where(Token.digest == bindparam("digest"), Token.revoked_at.is_(None), User.active)
)
_ROLE = select(Member.role).filter_by(project_id=bindparam("project_id"), user_id=bindparam("user_id"))


@dataclass(frozen=True)
class Rule:
    """What a route asks of its caller. With neither `role` nor `admin`, any person will do."""

    role: Role | None = None
    admin: bool = False
    devices: bool = False  # device tokens are refused unless this is set


@dataclass(frozen=True)
class Caller:
    user_id: int
    admin: bool
    only_project: int | None
    device: bool
    expires_at: datetime | None
    role: Role = Role.ANNOTATOR  # in the route's project

    @property
    def is_unlimited_admin(self) -> bool:
        return self.admin and self.only_project is None


def authenticate(session: Session, secret: str) -> Caller:
    row = session.execute(_BEARER, {"digest": digest_of(secret)}).first()
    if row is None:
        raise Unauthorised("The token is unknown or has been revoked.")
    if row.expires_at and row.expires_at <= now():
        raise Unauthorised("The token has expired.")
    return Caller(*row)


def authorise(session: Session, caller: Caller, rule: Rule, ids: Mapping[str, int]) -> Caller:
    """What is in a project that the caller is not part of gets the same answer as what does not exist."""
    if rule.role is not None:
        name, row_id = next(iter(ids.items()))
        project_id = session.scalar(_PROJECT_OF[name], {"id": row_id})
        role = role_in(session, caller, project_id) if project_id else None
        if role is None:
            raise NotFound(f"{name.removesuffix('_id').capitalize()} {row_id} does not exist.")
        if not role.includes(rule.role):
            raise Forbidden(f"This needs the role {rule.role}, and yours is {role}.")
        is_limited = role == Role.ANNOTATOR and name in _HAS_HELD
        if is_limited and not session.scalar(_HAS_HELD[name], {"id": row_id, "user_id": caller.user_id}):
            raise Forbidden("An annotator can reach only the tasks that they have claimed.")
        caller = replace(caller, role=role)
    if caller.device and not rule.devices:
        raise Forbidden(
            "A device token can only fetch the model, send picks as `nextlabel pick` does, and POST to /sources."
        )
    if rule.admin and not caller.is_unlimited_admin:
        raise Forbidden("This needs an admin's token that is not limited to a project.")
    return caller


def role_in(session: Session, caller: Caller, project_id: int) -> Role | None:
    if caller.only_project not in (None, project_id):
        return None
    if caller.admin:
        return Role.MANAGER
    return session.scalar(_ROLE, {"project_id": project_id, "user_id": caller.user_id})
