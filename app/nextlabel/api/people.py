from nextlabel.api.routing import (
    Caller,
    PageQuery,
    PathId,
    Service,
    each_as,
    for_admins,
    for_anyone,
    for_managers,
    make_router,
)
from nextlabel.db.tables import Member, User
from nextlabel.schemas.common import Page
from nextlabel.schemas.people import Me, MemberCreate, MemberRead, UserCreate, UserRead, UserUpdate
from nextlabel.services import people
from nextlabel.services.rows import page

router = make_router("people")


@router.get("/me")
@for_anyone
def read_me(caller: Caller, backend: Service) -> Me:
    with backend.read() as session:
        return people.describe(session, caller)


@router.post("/users", status_code=201)
@for_admins
def create_user(request: UserCreate, backend: Service) -> UserRead:
    with backend.write() as session:
        return UserRead.model_validate(people.create_user(session, request))


@router.get("/users")
@for_admins
def list_users(paging: PageQuery, backend: Service) -> Page[UserRead]:
    with backend.read() as session:
        return page(session, User, paging, each_as(UserRead))


@router.patch("/users/{user_id}")
@for_admins
def update_user(user_id: PathId, request: UserUpdate, caller: Caller, backend: Service) -> UserRead:
    with backend.write() as session:
        return UserRead.model_validate(people.update_user(session, caller, user_id, request))


@router.post("/projects/{project_id}/members", status_code=201)
@for_managers
def set_member(project_id: PathId, request: MemberCreate, backend: Service) -> MemberRead:
    """Adds a member, or changes their role."""
    with backend.write() as session:
        return MemberRead.model_validate(people.set_member(session, project_id, request))


@router.get("/projects/{project_id}/members")
@for_managers
def list_members(project_id: PathId, paging: PageQuery, backend: Service) -> Page[MemberRead]:
    with backend.read() as session:
        return page(session, Member, paging, each_as(MemberRead), project_id=project_id)


@router.delete("/projects/{project_id}/members/{user_id}", status_code=204)
@for_managers
def remove_member(project_id: PathId, user_id: PathId, backend: Service) -> None:
    """Their work stays, and the tasks that they hold go to others."""
    with backend.write() as session:
        people.remove_member(session, project_id, user_id)
