"""Send one event to one webhook, signed as in the Standard Webhooks specification."""

import json
import socket
from ipaddress import ip_address

import httpx
from standardwebhooks.webhooks import Webhook as Signer

from nextlabel.db.tables import Webhook, now
from nextlabel.errors import Conflict, NotYet
from nextlabel.services import jobs
from nextlabel.services.backend import Backend
from nextlabel.services.rows import get
from nextlabel.services.webhooks import require_allowed
from nextlabel.settings import Settings
from nextlabel_workers.runner import Report

_RETRY_SECONDS = (1, 10, 60, 300, 1800, 7200, 21_600, 57_600)  # about a day in all
_TIMEOUT_SECONDS = 10


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    with backend.read() as session:
        webhook = get(session, Webhook, attempt.arguments["webhook_id"])
    message_id, body, moment = attempt.arguments["message_id"], json.dumps(attempt.arguments["body"]), now()
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Signer(webhook.secret).sign(message_id, moment, body),
    }
    try:
        status = _post(backend.settings, httpx.URL(webhook.url), body, headers)
        problem = None if 200 <= status < 300 else f"answered {status}"
    except (OSError, UnicodeError, httpx.TransportError) as error:
        problem = f"could not be reached ({type(error).__name__})"  # its URL may hold a secret
    if problem and attempt.number <= len(_RETRY_SECONDS):
        raise NotYet(f"Webhook {webhook.id} {problem}", _RETRY_SECONDS[attempt.number - 1])
    if problem:
        raise Conflict(f"Webhook {webhook.id} {problem}, at the last of {attempt.number} tries.")
    with backend.write() as session:
        jobs.succeed(session, attempt).result = {"webhook_id": webhook.id, "event": attempt.arguments["body"]["type"]}


def _post(settings: Settings, url: httpx.URL, body: str, headers: dict[str, str]) -> int:
    """Connects to an address that was checked, so a name cannot be rebound. Follows no redirect, reads no body."""
    host = url.raw_host.decode()
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    for address in addresses:
        require_allowed(settings, ip_address(address))
    headers = headers | {"host": url.netloc.decode()}
    with httpx.Client(trust_env=False, timeout=_TIMEOUT_SECONDS) as http:
        for address in addresses:
            request = http.build_request(
                "POST", url.copy_with(host=address), content=body, headers=headers, extensions={"sni_hostname": host}
            )
            try:
                return http.send(request, stream=True).status_code
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
    raise ConnectionError
