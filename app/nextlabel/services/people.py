"""Users, their roles in projects, and their tokens."""

from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select, true, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import Member, Project, Task, Token, User, now
from nextlabel.errors import Conflict, Forbidden, InvalidInput, NotFound
from nextlabel.schemas.people import Me, MemberCreate, Role, TokenCreate, UserCreate, UserRead, UserUpdate
from nextlabel.services.access import Caller, role_in
from nextlabel.services.rows import get
from nextlabel.services.tokens import new_token


def _user_named(session: Session, name: str) -> User | None:
    return session.scalar(select(User).filter_by(name=name))


def create_user(session: Session, request: UserCreate) -> User:
    if _user_named(session, request.name):
        raise Conflict(f"There is already a user called '{request.name}'.")
    session.add(user := User(**request.model_dump()))
    session.flush()
    return user


def update_user(session: Session, caller: Caller, user_id: int, request: UserUpdate) -> User:
    user = get(session, User, user_id, lock=True)
    if user_id == caller.user_id and False in (request.admin, request.active):
        raise Conflict("You cannot take away your own access. Ask another admin.")
    if request.name and _user_named(session, request.name) not in (None, user):
        raise Conflict(f"There is already a user called '{request.name}'.")
    for name, value in request.model_dump(exclude_none=True).items():
        setattr(user, name, value)
    if not user.active:
        _end_leases(session, user_id, true())
    return user


def describe(session: Session, caller: Caller) -> Me:
    roles = dict(session.execute(select(Member.project_id, Member.role).filter_by(user_id=caller.user_id)).all())
    visible = {project_id: role for project_id, role in roles.items() if caller.only_project in (None, project_id)}
    return Me(**dict(UserRead.model_validate(get(session, User, caller.user_id))), roles=visible)


def visible_projects(caller: Caller) -> list[ColumnElement[bool]]:
    conditions = [] if caller.only_project is None else [Project.id == caller.only_project]
    joined = Project.id.in_(select(Member.project_id).filter_by(user_id=caller.user_id))
    return conditions if caller.admin else [*conditions, joined]


def set_member(session: Session, project_id: int, request: MemberCreate) -> Member:
    get(session, Project, project_id, lock=True)
    user = _user_named(session, request.user)
    if user is None:
        raise InvalidInput(f"There is no user called '{request.user}'. An admin can create one.")
    place = {"project_id": project_id, "user_id": user.id}
    member = session.scalar(select(Member).filter_by(**place)) or Member(**place)
    member.role = request.role
    session.add(member)
    session.flush()
    return member


def remove_member(session: Session, project_id: int, user_id: int) -> None:
    if not session.scalar(delete(Member).filter_by(project_id=project_id, user_id=user_id).returning(Member.id)):
        raise NotFound(f"Member {user_id} does not exist.")
    _end_leases(session, user_id, Task.project_id == project_id)


def _end_leases(session: Session, user_id: int, where: ColumnElement[bool]) -> None:
    session.execute(update(Task).where(Task.holder_id == user_id, where).values(lease_expires_at=now()))


def create_token(session: Session, caller: Caller, request: TokenCreate) -> tuple[Token, str]:
    """A token can never make one that reaches further, or lasts longer, than itself."""
    _require_unlimited(caller)
    user_id = caller.user_id if request.user_id is None else request.user_id
    if user_id != caller.user_id and not caller.admin:
        raise Forbidden("Only an admin can make a token for someone else.")
    owner = get(session, User, user_id)
    role = None
    if request.project_id is not None:
        role = role_in(session, Caller(owner.id, owner.admin, None, False, None), request.project_id)
        if role is None or session.get(Project, request.project_id) is None:
            raise InvalidInput(f"'{owner.name}' is not a member of project {request.project_id}.")
    if request.device and role != Role.MANAGER:
        raise InvalidInput("A device token needs the project_id of a project that its user manages.")
    asked = now() + timedelta(days=request.expires_in_days) if request.expires_in_days else None
    expires_at = min(filter(None, [asked, caller.expires_at]), default=None)
    return new_token(
        session, user_id, request.name, project_id=request.project_id, device=request.device, expires_at=expires_at
    )


def token_owner(caller: Caller) -> int | None:
    """Whose tokens the caller may list and revoke. None is everyone's."""
    _require_unlimited(caller)
    return None if caller.admin else caller.user_id


def revoke_token(session: Session, caller: Caller, token_id: int) -> None:
    owner, token = token_owner(caller), session.get(Token, token_id)
    if token is None or owner not in (None, token.user_id):
        raise NotFound(f"Token {token_id} does not exist.")
    token.revoked_at = token.revoked_at or now()


def _require_unlimited(caller: Caller) -> None:
    if caller.only_project is not None:
        raise Forbidden("A token that is limited to a project cannot manage tokens.")
