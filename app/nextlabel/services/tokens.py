"""Bearer tokens. Only their hashes are stored; they are random, so a fast hash is enough."""

import hashlib
import os
import secrets
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Token, now
from nextlabel.errors import Conflict, Unauthorised
from nextlabel.services.rows import get


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(session: Session, name: str) -> tuple[Token, str]:
    secret = f"nl_{secrets.token_urlsafe(32)}"
    token = Token(name=name, digest=_digest(secret))
    session.add(token)
    session.flush()
    return token, secret


def create_first_token(session: Session, path: Path) -> None:
    """The file is written before the commit, so a crash cannot leave a token that nobody knows."""
    if session.scalar(select(Token.id).limit(1)) is None:
        _, secret = create_token(session, "admin")
        path.unlink(missing_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"{secret}\n")
            file.flush()
            os.fsync(file.fileno())


def authenticate(session: Session, secret: str) -> int:
    """The token's id."""
    token_id = session.scalar(select(Token.id).where(Token.digest == _digest(secret), Token.revoked_at.is_(None)))
    if token_id is None:
        raise Unauthorised("The token is unknown or has been revoked.")
    return token_id


def revoke_token(session: Session, token_id: int) -> None:
    token = get(session, Token, token_id)
    live = session.scalars(select(Token.id).where(Token.revoked_at.is_(None)).with_for_update()).all()
    if list(live) == [token_id]:
        raise Conflict("This is the last token. Create another before you revoke it.")
    token.revoked_at = token.revoked_at or now()
