from nextlabel.api.routing import Caller, PageQuery, PathId, Service, each_as, for_anyone, make_router
from nextlabel.db.tables import Token
from nextlabel.schemas.common import Page
from nextlabel.schemas.people import TokenCreate, TokenCreated, TokenRead
from nextlabel.services import people
from nextlabel.services.rows import page

router = make_router("tokens")


@router.post("/tokens", status_code=201)
@for_anyone
def create_token(request: TokenCreate, caller: Caller, backend: Service) -> TokenCreated:
    with backend.write() as session:
        token, secret = people.create_token(session, caller, request)
        return TokenCreated(**dict(TokenRead.model_validate(token)), token=secret)


@router.get("/tokens")
@for_anyone
def list_tokens(paging: PageQuery, caller: Caller, backend: Service) -> Page[TokenRead]:
    """The caller's own or, for an admin, everyone's."""
    with backend.read() as session:
        return page(session, Token, paging, each_as(TokenRead), user_id=people.token_owner(caller))


@router.delete("/tokens/{token_id}", status_code=204)
@for_anyone
def revoke_token(token_id: PathId, caller: Caller, backend: Service) -> None:
    with backend.write() as session:
        people.revoke_token(session, caller, token_id)
