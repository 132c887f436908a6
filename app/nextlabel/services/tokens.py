"""Bearer tokens. Only their hashes are stored; they are random, so a fast hash is enough."""

import hashlib
import os
import secrets
from pathlib import Path
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from nextlabel.db.tables import Token, User, now

_ADMIN = "admin"


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def new_token(session: Session, user_id: int, name: str, **limits: Any) -> tuple[Token, str]:
    secret = f"nl_{secrets.token_urlsafe(32)}"
    token = Token(user_id=user_id, name=name, digest=digest_of(secret), **limits)
    session.add(token)
    session.flush()
    return token, secret


def has_users(session: Session) -> bool:
    return session.scalar(select(User.id).limit(1)) is not None


def replace_admin_token(session: Session, path: Path) -> str:
    """Give the first user a new token in place of the last one made here, and restore their rights.

    The file is written before the commit, so a crash cannot leave a token that nobody knows.
    """
    user = session.scalar(select(User).order_by(User.id).limit(1)) or User(name=_ADMIN)
    user.admin = user.active = True
    session.add(user)
    session.flush()
    session.execute(update(Token).filter_by(user_id=user.id, name=_ADMIN, revoked_at=None).values(revoked_at=now()))
    _, secret = new_token(session, user.id, _ADMIN)
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{secret}\n")
        file.flush()
        os.fsync(file.fileno())
    return secret
