"""Builds one request to a target, sends it and reads the reply. Retries are in `client`."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from pydantic import BaseModel, Field, ValidationError
from yarl import URL

from evals.targets.config import DEFAULT_BODY, AuthConfig, TargetConfig
from evals.targets.protocol import Question, Reply
from evals.targets.replies import ReplyReader, StreamedAnswer
from evals.targets.secrets import compile_cleaner
from evals.targets.templates import compile_json, compile_text, compile_url
from integrations.http import Client, Response, TooLarge, TransportError, Untrusted

_MAX_TOKEN_REPLY_BYTES = 100_000
# A token is renewed this long before it expires, or halfway through a shorter life.
_RENEW_MARGIN_S = 60

# With these the target is up, and rejects only this request. Its own message is shown.
_REJECTED_STATUSES = (400, 409, 413, 414, 422)
_ADVICE = {
    401: " Check the key in the target's `headers`.",
    403: " Check that the key in the target's `headers` may use this API.",
    404: " Check the path in the target's `url`.",
    405: " Check the target's `method` and `url`.",
}
_CONVERSATION_BODY = {name: "{{" + name + "}}" for name in ("query", "session_id", "history", "telemetry")}
_BODY_HEADERS = ("accept", "content-type")
_TOKENS_HIDDEN = 16


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class TargetRequest:
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes | None
    starts_session: bool = False


@dataclass(frozen=True, slots=True)
class ExchangeResult:
    reply: Reply
    # Set when the trouble may be the target's as a whole, and not only this question's.
    failure: TransportError | None = field(default=None, repr=False)


@dataclass(slots=True, repr=False)
class Recording:
    """The response as it came, secrets and all, for a person who is testing the connection."""

    response: Response | None = None

    async def start(self, response: Response) -> None:
        self.response, response.kept = response, []
        # A run has no use for an error's body, but it often says what is wrong with the key.
        if response.status >= 300 and response.status not in _REJECTED_STATUSES:
            await response.text()

    @property
    def body(self) -> str:
        return self.response.decode(b"".join(self.response.kept or ())) if self.response else ""


class Requester:
    def __init__(self, config: TargetConfig, secrets: frozenset[str], client: Client) -> None:
        self._config = config
        self._client = client
        self._secrets = secrets
        self._recent_tokens: deque[str] = deque(maxlen=_TOKENS_HIDDEN)
        self._reader = ReplyReader(config, compile_cleaner(secrets))
        self._tokens = config.auth and OAuthTokens(
            config.auth, client, timeout_s=config.timeout_s, hide=self._hide, excerpt=self._reader.excerpt
        )
        self._url = compile_url(config.url)
        self._body = None if config.body is None else compile_json(config.body)
        self._conversation_body = compile_json(_CONVERSATION_BODY) if config.body == DEFAULT_BODY else self._body
        usual = {"Accept": "text/event-stream, application/json" if config.stream else "application/json, */*"}
        if self._body:
            usual["Content-Type"] = "application/json"
        headers = {name.lower(): (name, value) for name, value in (*usual.items(), *config.headers.items())}
        self._headers = [(name, compile_text(value)) for name, value in headers.values()]

    def clean(self, text: str) -> str:
        return self._reader.clean(text)

    def prepare(self, question: Question) -> TargetRequest:
        question = as_sent(question, self._config)
        fill_body = self._conversation_body if question.in_conversation else self._body
        body = json.dumps(fill_body(question)).encode() if fill_body else None
        headers = {name: fill(question) for name, fill in self._headers}
        return TargetRequest(self._config.method, self._url(question), headers, body)

    def prepare_start(self, question: Question) -> TargetRequest | None:
        """The request that must open a session before this question is asked, if one must."""
        start = self._config.session and self._config.session.start
        if not start or question.issued_session:
            return None
        asking, question = self.prepare(question), as_sent(question, self._config)
        headers = {name: value for name, value in asking.headers.items() if name.lower() not in _BODY_HEADERS}
        body = None if start.body is None else json.dumps(compile_json(start.body)(question)).encode()
        url = asking.url.join(compile_url(start.url)(question))
        return TargetRequest(
            "POST", url, headers | dict.fromkeys(("Accept", "Content-Type"), "application/json"), body, True
        )

    async def send(self, request: TargetRequest, recording: Recording | None = None) -> ExchangeResult:
        result = await self._send(request, recording)
        if request.starts_session and result.reply.error:
            return replace(result, reply=Reply(error=f"No session could be started. {result.reply.error}"))
        return result

    async def _send(self, request: TargetRequest, recording: Recording | None) -> ExchangeResult:
        config = self._config
        stream = StreamedAnswer(self._reader, config.stream) if config.stream and not request.starts_session else None
        try:
            token = await self._tokens.current() if self._tokens else ""
            started = time.perf_counter()
            async with self._client.request(
                request.method,
                request.url,
                headers=request.headers | {"Authorization": f"Bearer {token}"} if token else request.headers,
                body=request.body,
                timeout_s=config.timeout_s,
                max_bytes=config.max_reply_bytes,
            ) as response:
                if recording:
                    await recording.start(response)
                if response.status in _REJECTED_STATUSES:
                    said = self._reader.excerpt(await response.text()) or "no reason given"
                    return ExchangeResult(
                        Reply(error=f"The target rejected the request with HTTP {response.status}: {said}")
                    )
                if response.status == 401 and self._tokens:
                    self._tokens.refused(token)
                response.raise_for_status()
                body = await (stream.receive(response) if stream else response.text())
                latency_ms = round((time.perf_counter() - started) * 1000)
        except TransportError as failure:
            error = self.clean(f"{failure}{self._advice(failure)}")
            reply = stream.reply(error) if stream else Reply(error=error)
            return ExchangeResult(reply, None if isinstance(failure, TooLarge) else failure)
        if stream and body is None:
            reply = stream.reply()
        else:
            reply = self._reader.read(body or "", response.content_type, starts_session=request.starts_session)
        return ExchangeResult(replace(reply, latency_ms=latency_ms))

    def _advice(self, failure: TransportError) -> str:
        if isinstance(failure, TooLarge):
            return " See the target's `max_reply_bytes`."
        if isinstance(failure, Untrusted):
            return " If a private authority signed it, set the target's `ca_certificate`."
        if self._tokens and failure.status in (401, 403):
            return " It refused a new token. Check the `scope` and `audience` in the target's `auth`."
        return _ADVICE.get(failure.status or 0, "")

    def _hide(self, token: str) -> None:
        self._recent_tokens.append(token)
        self._reader.clean = compile_cleaner({*self._secrets, *self._recent_tokens})


def as_sent(question: Question, config: TargetConfig) -> Question:
    """A server that issues its own sessions would refuse ours."""
    return replace(question, session_id=question.issued_session) if config.session else question


class _TokenReply(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$", max_length=16_000)
    # With no lifetime, the token is kept until the target refuses it.
    expires_in: float | None = None


class OAuthTokens:
    """Gets an access token with OAuth client credentials, and keeps it in memory until it expires."""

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
