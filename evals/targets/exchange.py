"""Builds one request to a target, sends it and reads the reply. Retries are in `client`."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from yarl import URL

from evals.domain.conditions import evaluate_conditions
from evals.domain.json_paths import TooCostly
from evals.domain.replies import Question, Reply
from evals.targets.config import DEFAULT_BODY, TargetConfig
from evals.targets.oauth import OAuthTokens
from evals.targets.overrides import PROMPT_NOTE, OverrideValue
from evals.targets.replies import ReplyReader, StreamedAnswer
from evals.targets.templates import CannotAsk, compile_json, compile_text, compile_url, placeholders_in
from integrations.http import Client, Response, TooLarge, TransportError, Untrusted

# With these the target is up, and rejects only this request. Its own message is shown.
_REJECTED_STATUSES = (400, 409, 413, 414, 422)
# The body tells a short pause from a used-up quota, so it is shown too.
_RATE_LIMITED = 429
_ADVICE = {
    401: " Check the key in the target's `headers`.",
    403: " Check that the key in the target's `headers` may use this API.",
    404: " Check the path in the target's `url`.",
    405: " Check the target's `method` and `url`.",
}
_CONVERSATION_BODY = {name: "{{" + name + "}}" for name in ("query", "session_id", "history", "telemetry")}
_BODY_HEADERS = ("accept", "content-type")
_TOKENS_HIDDEN = 16
_KEEPS_ITS_OWN = (
    "This target keeps the conversation itself, and can't be sent one. Write the query's history as strings, which "
    "are asked live in one session."
)
_NO_PLACE = (
    "The target's request has no place for the history, so the follow-up was not asked. Put {{history}} or "
    "{{messages}} in its body, or {{session_id}} if the assistant keeps the conversation."
)
_NO_SESSION = "The reply gave no session id, so the follow-up was not asked. Check the target's `session.id`."
_TOO_COSTLY = "A path in the target's settings takes too many steps on this reply. Simplify it."


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class TargetRequest:
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes | None
    starts_session: bool = False
    conditions: tuple[str, ...] = ()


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
        if response.status >= 300 and response.status not in (*_REJECTED_STATUSES, _RATE_LIMITED):
            await response.text()

    @property
    def body(self) -> str:
        return self.response.decode(b"".join(self.response.kept or ())) if self.response else ""


class Requester:
    def __init__(
        self,
        config: TargetConfig,
        secrets: frozenset[str],
        client: Client,
        overridden: Mapping[str, OverrideValue] | None = None,
        product_names: frozenset[str] = frozenset(),
    ) -> None:
        self._config = config
        self._overridden = overridden or {}
        self._client = client
        self._secrets = secrets
        self._recent_tokens: deque[str] = deque(maxlen=_TOKENS_HIDDEN)
        # What the first 429 in a row said. Later ones differ in counts and ids, and reports group errors by their text.
        self._limit = ""
        self._reader = ReplyReader(config, secrets, product_names)
        self._tokens = config.auth and OAuthTokens(
            config.auth, client, timeout_s=config.timeout_s, hide=self._hide, excerpt=self._reader.excerpt
        )
        self._url = compile_url(config.url)
        self._body = None if config.body is None else compile_json(config.body)
        self._conversation_body = compile_json(_CONVERSATION_BODY) if config.body == DEFAULT_BODY else self._body
        body = _CONVERSATION_BODY if config.body == DEFAULT_BODY else config.body
        self._placeholders = placeholders_in([config.url, config.headers, body])
        usual = {"Accept": "text/event-stream, application/json" if config.stream else "application/json, */*"}
        if self._body:
            usual["Content-Type"] = "application/json"
        headers = {name.lower(): (name, value) for name, value in (*usual.items(), *config.headers.items())}
        self._headers = [(name, compile_text(value)) for name, value in headers.values()]

    def clean(self, text: str) -> str:
        return self._reader.clean(text)

    def prepare(self, question: Question) -> TargetRequest:
        """Raises `CannotAsk`."""
        question = as_sent(question, self._config)
        self._require_history(question)
        fill_body = self._conversation_body if question.in_conversation else self._body
        body = json.dumps(self._with_overrides(fill_body(question))).encode() if fill_body else None
        headers = {name: fill(question) for name, fill in self._headers}
        return TargetRequest(self._config.method, self._url(question), headers, body, conditions=question.conditions)

    def _with_overrides(self, body: Any) -> Any:
        """Set after the body is filled, so that a value is never read as a template."""
        for name, value in self._overridden.items():
            (self._config.overrides or {})[name].put(body, value, append=name == PROMPT_NOTE)
        return body

    def _require_history(self, question: Question) -> None:
        """Asked without its history, a follow-up would be graded as if the assistant had forgotten it."""
        if not question.history or self._placeholders & {"history", "messages"}:
            return
        if "session_id" not in self._placeholders:
            raise CannotAsk(_NO_PLACE)
        if question.has_written_history:
            raise CannotAsk(_KEEPS_ITS_OWN)
        if not question.session_id:
            raise CannotAsk(_NO_SESSION)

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
        try:
            result = await self._send(request, recording)
        except TooCostly:
            return ExchangeResult(Reply(error=_TOO_COSTLY))
        if request.starts_session and result.reply.error:
            return replace(result, reply=Reply(error=f"No session could be started. {result.reply.error}"))
        return result

    async def _send(self, request: TargetRequest, recording: Recording | None) -> ExchangeResult:
        config = self._config
        stream = None
        if config.stream and not request.starts_session:
            stream = StreamedAnswer(self._reader, config.stream, keeps_events=bool(request.conditions))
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
                if response.status == _RATE_LIMITED:
                    said = await self._stated_limit(response)
                    self._limit = self._limit or said
                if response.status == 401 and self._tokens:
                    self._tokens.refused(token)
                response.raise_for_status()
                self._limit = ""
                body = await (stream.receive(response) if stream else response.text())
                latency_ms = round((time.perf_counter() - started) * 1000)
        except TransportError as failure:
            error = self.clean(f"{failure}{self._advice(failure)}")
            reply = stream.reply(error) if stream else Reply(error=error)
            return ExchangeResult(reply, None if isinstance(failure, TooLarge) else failure)
        if stream and body is None:
            reply = stream.reply()
            evaluate = partial(evaluate_conditions, request.conditions, stream.documents, self._reader.clean_graded)
        else:
            reply = self._reader.read(body or "", response.content_type, starts_session=request.starts_session)
            evaluate = partial(self._reader.conditions, request.conditions, body or "")
        if request.conditions and not reply.error:
            # In a thread, so that a slow condition never shows up as another's latency.
            reply = replace(reply, conditions=await asyncio.to_thread(evaluate))
        return ExchangeResult(replace(reply, latency_ms=latency_ms))

    async def _stated_limit(self, response: Response) -> str:
        try:
            said = self._reader.excerpt(await response.text())
        except TooLarge:
            return ""
        return f" It says: {said}" if said and response.content_type != "text/html" else ""

    def _advice(self, failure: TransportError) -> str:
        if isinstance(failure, TooLarge):
            return " See the target's `max_reply_bytes`."
        if isinstance(failure, Untrusted):
            return " If a private authority signed it, set the target's `ca_certificate`."
        if failure.status == _RATE_LIMITED:
            return self._limit
        if self._tokens and failure.status in (401, 403):
            return " It refused a new token. Check the `scope` and `audience` in the target's `auth`."
        return _ADVICE.get(failure.status or 0, "")

    def _hide(self, token: str) -> None:
        self._recent_tokens.append(token)
        self._reader.hide({*self._secrets, *self._recent_tokens})


def as_sent(question: Question, config: TargetConfig) -> Question:
    """A server that issues its own sessions would refuse ours."""
    return replace(question, session_id=question.issued_session) if config.session else question
