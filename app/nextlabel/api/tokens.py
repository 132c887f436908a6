from nextlabel.api.routing import PageQuery, PathId, Service, each_as, make_router
from nextlabel.db.tables import Token
from nextlabel.schemas.common import Page
from nextlabel.schemas.tokens import TokenCreate, TokenCreated, TokenRead
from nextlabel.services import tokens
from nextlabel.services.rows import page

router = make_router("tokens")


@router.post("/tokens", status_code=201)
def create_token(request: TokenCreate, backend: Service) -> TokenCreated:
    """A token has full access to the service. Leases are held by token."""
    with backend.write() as session:
        token, secret = tokens.create_token(session, request.name)
        return TokenCreated(**dict(TokenRead.model_validate(token)), token=secret)


@router.get("/tokens")
def list_tokens(paging: PageQuery, backend: Service) -> Page[TokenRead]:
    with backend.read() as session:
        return page(session, Token, paging, each_as(TokenRead))


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(token_id: PathId, backend: Service) -> None:
    with backend.write() as session:
        tokens.revoke_token(session, token_id)
