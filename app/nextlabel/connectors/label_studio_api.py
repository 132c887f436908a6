"""Label Studio's REST API, with either kind of token."""

from collections.abc import Iterator
from typing import Any

import httpx

from nextlabel.errors import NextlabelError


class LabelStudioError(NextlabelError):
    pass


class LabelStudioApi:
    def __init__(self, url: str, token: str) -> None:
        self._http, self._token = httpx.Client(base_url=url.rstrip("/"), timeout=300), token.strip()
        self._is_personal = self._token.count(".") == 2  # a JWT, which buys five minutes of access at a time
        self._authorisation = "Bearer none" if self._is_personal else f"Token {self._token}"

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self._http.request(method, path, headers={"Authorization": self._authorisation}, **options)
        if response.status_code == 401 and self._is_personal:
            response = self._http.post("/api/token/refresh/", json={"refresh": self._token})
            if response.is_success:
                self._authorisation = f"Bearer {response.json()['access']}"
                response = self._http.request(method, path, headers={"Authorization": self._authorisation}, **options)
        if not response.is_success:
            is_json = "json" in response.headers.get("content-type", "")
            facts = response.json() if is_json else response.reason_phrase
            detail = facts.get("validation_errors") or facts.get("detail") if isinstance(facts, dict) else facts
            raise LabelStudioError(f"Label Studio answered {method} {path} with {response.status_code}: {detail}")
        return response

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self.request(method, path, **options)
        return response.json() if response.content else None

    def pages(self, path: str, key: str, total: str, **query: Any) -> Iterator[Any]:
        """It answers a page past the end with 404, so the total is counted down."""
        seen, page = 0, 1
        while True:
            reply = self.call("GET", path, params=query | {"page": page, "page_size": 100})
            yield from reply[key]
            seen, page = seen + len(reply[key]), page + 1
            if seen >= reply[total] or not reply[key]:
                return
