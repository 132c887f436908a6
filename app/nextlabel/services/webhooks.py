"""Where events are sent. `jobs.announce` queues them, and a worker delivers them."""

import base64
import secrets
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Webhook
from nextlabel.errors import InvalidInput, TooLarge
from nextlabel.schemas.webhooks import WebhookCreate
from nextlabel.services.backend import backend_of
from nextlabel.settings import Settings

MAX_WEBHOOKS = 20
_NAT64 = ip_network("64:ff9b::/96")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        carried = (
            IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        )
        address = carried or address
    return address.is_global and not address.is_multicast and not address.is_reserved


def require_allowed(settings: Settings, address: IPv4Address | IPv6Address) -> None:
    if not settings.allow_private_webhooks and not is_public(address):
        raise InvalidInput(
            "The webhook's address is private. The operator can allow that with NEXTLABEL_ALLOW_PRIVATE_WEBHOOKS=true."
        )


def create_webhook(session: Session, project_id: int, request: WebhookCreate) -> Webhook:
    """A name is checked at each delivery, as what it resolves to can change."""
    try:
        literal = ip_address((request.url.host or "").strip("[]"))
    except ValueError:
        literal = None
    if literal:
        require_allowed(backend_of(session).settings, literal)
    if (session.scalar(select(func.count()).where(Webhook.project_id == project_id)) or 0) >= MAX_WEBHOOKS:
        raise TooLarge(f"A project has at most {MAX_WEBHOOKS} webhooks.")
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    session.add(webhook := Webhook(project_id=project_id, url=str(request.url), events=request.events, secret=secret))
    session.flush()
    return webhook
