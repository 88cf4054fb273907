"""Gets an access token with OAuth client credentials, and keeps it in memory until it expires."""

import asyncio
import time
from collections.abc import Callable
from urllib.parse import urlencode

from pydantic import BaseModel, Field, ValidationError
from yarl import URL

from evals.targets.config import AuthConfig
from integrations.http import Client, TransportError

_MAX_TOKEN_REPLY_BYTES = 100_000
# A token is renewed this long before it expires, or halfway through a shorter life.
_RENEW_MARGIN_S = 60


class _TokenReply(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$", max_length=16_000)
    # With no lifetime, the token is kept until the target refuses it.
    expires_in: float | None = None


class OAuthTokens:
    def __init__(
        self,
        auth: AuthConfig,
        client: Client,
        *,
        timeout_s: float,
        hide: Callable[[str], None],
        excerpt: Callable[[str], str],
    ) -> None:
        """`hide` is told each token before it is used. `excerpt` makes a server's words fit to show."""
        self._auth, self._client, self._timeout_s, self._hide, self._excerpt = auth, client, timeout_s, hide, excerpt
        self._lock = asyncio.Lock()
        self._token = ""
        self._renew_at = 0.0
        self._failure: TransportError | None = None

    async def current(self) -> str:
        """Concurrent callers share one token request, and its failure too."""
        earlier = self._failure
        async with self._lock:
            if time.monotonic() < self._renew_at:
                return self._token
            if self._failure and self._failure is not earlier:
                raise self._failure
            try:
                grant = await self._fetch()
            except TransportError as error:
                # Leave the status out, or the advice for the target's own 401 or 404 would be added.
                message = f"No token could be had from `auth.token_url`: {error}"
                self._failure = type(error)(message, permanent=error.permanent, retry_after=error.retry_after)
                raise self._failure from None
            life = grant.expires_in or float("inf")
            self._token, self._renew_at = grant.access_token, time.monotonic() + life - min(_RENEW_MARGIN_S, life / 2)
            self._hide(self._token)
            return self._token

    def refused(self, token: str) -> None:
        """Drops the token, unless a newer one has already replaced it."""
        if token == self._token:
            self._renew_at = 0.0

    async def _fetch(self) -> _TokenReply:
        auth = self._auth
        form = {"grant_type": "client_credentials", **auth.model_dump(include={"scope", "audience"}, exclude_none=True)}
        headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
        if auth.credentials_in == "body":
            form |= {"client_id": auth.client_id, "client_secret": auth.client_secret}
        else:
            headers["Authorization"] = f"Basic {auth.basic_credentials}"
        async with self._client.request(
            "POST",
            URL(auth.token_url),
            headers=headers,
            body=urlencode(form).encode(),
            timeout_s=self._timeout_s,
            max_bytes=_MAX_TOKEN_REPLY_BYTES,
        ) as response:
            if response.status in (400, 401):
                said = self._excerpt(await response.text()) or "no reason given"
                message = f"HTTP {response.status}: {said} Check the client's id and secret, and `credentials_in`."
                raise TransportError(message, permanent=True)
            response.raise_for_status()
            try:
                return _TokenReply.model_validate_json(await response.text())
            except ValidationError:
                raise TransportError("its reply is not JSON with an `access_token`.", permanent=True) from None
