"""Calls the chat model for one namespace, within its token cap. It stops calling once the model is unavailable."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import jmespath
from django.conf import settings
from pydantic import BaseModel, ValidationError

from core.database import in_database
from core.errors import Refused, explain
from core.text import storable
from integrations.chat_dialect import Dialect, Messages
from integrations.provider import ModelError, ModelUnavailable, explained, is_openai, new_client, status_of, without_key
from tenants import token_use
from tenants.models import Namespace

if TYPE_CHECKING:
    import openai

Shape = TypeVar("Shape", bound=BaseModel)

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)

HOW_TO_SET = "Set PLANARA_CHAT_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL (any OpenAI-compatible API)."
FAILURES_TO_GIVE_UP = 5
# Fewer, since each of these costs a whole cap of tokens.
CUT_OFFS_TO_GIVE_UP = 3
REPLY_TOKENS = 4000
CHARS_PER_TOKEN = 4
# A 400 with one of these phrases is caused by that one request, not by the settings.
ABOUT_THE_INPUT = ("context", "too long", "content_filter", "content management", "content_policy")


class _WrongShape(ModelError):
    pass


class _Rejected(Exception):
    """The provider refused a request as invalid. Another form of it may be taken."""

    def __init__(self, error: Exception, latency_ms: int) -> None:
        self.error, self.latency_ms = error, latency_ms


@dataclass(frozen=True)
class Completion:
    # As the provider sent it, so it may hold anything.
    envelope: Any
    latency_ms: int
    # Spent on earlier tries at the same call, whose replies were of no use.
    discarded_tokens: int = 0

    def at(self, path: str) -> Any:
        return jmespath.search(path, self.envelope)

    @property
    def model(self) -> str:
        return storable(str(self.at("model") or ""))[:200]

    @property
    def prompt_tokens(self) -> int | None:
        return self._count("usage.prompt_tokens")

    @property
    def completion_tokens(self) -> int | None:
        return self._count("usage.completion_tokens")

    @property
    def cached_tokens(self) -> int | None:
        return self._count("usage.prompt_tokens_details.cached_tokens")

    @property
    def tokens(self) -> int:
        return self._count("usage.total_tokens") or (self.prompt_tokens or 0) + (self.completion_tokens or 0)

    @property
    def reasoning_tokens(self) -> int:
        """Estimated from the reasoning's length where the provider doesn't count them."""
        apart = self.at("choices[0].message.reasoning || choices[0].message.reasoning_content") or ""
        chars = len(str(apart)) + len(self._content) - len(_without_reasoning(self._content))
        return self._count("usage.completion_tokens_details.reasoning_tokens") or chars // CHARS_PER_TOKEN

    @property
    def is_cut_off_by_reasoning(self) -> bool:
        """A provider that hides the reasoning shows only an empty reply."""
        is_cut_off = self.at("choices[0].finish_reason") == "length"
        return is_cut_off and (self.reasoning_tokens > 0 or not _without_reasoning(self._content).strip())

    def misses_shape(self, shape: type[BaseModel]) -> bool:
        """Whether the model gave a whole answer, but in another form."""
        try:
            self.parsed(shape)
        except ModelError as error:
            return isinstance(error, _WrongShape)
        return False

    def text(self) -> str:
        """The model's answer, without its reasoning. Raises `ModelError` if it is missing or cut off."""
        if said := self.at("error.message || error"):
            raise ModelError(f"The model provider reported an error: {without_key(str(said))}")
        if self.at("choices[0].message.refusal"):
            raise ModelError("The model refused to answer.")
        if (ending := self.at("choices[0].finish_reason")) in ("length", "content_filter"):
            raise ModelError(f"The model's reply was cut off (finish_reason: {ending}).")
        if not (text := _without_reasoning(self._content).strip()):
            raise ModelError("The model's reply was empty.")
        return storable(text)

    def parsed(self, shape: type[Shape]) -> Shape:
        text = self.text()
        if not text.startswith("{") and len(fenced := _FENCED.findall(text)) == 1:
            text = fenced[0]
        try:
            return shape.model_validate_json(text.replace("\\u0000", ""))
        except ValidationError as error:
            raise _WrongShape(f"The model's reply is not in the shape asked for ({explain(error)[:200]}).") from None

    @property
    def _content(self) -> str:
        content = self.at("choices[0].message.content")
        return content if isinstance(content, str) else ""

    def _count(self, path: str) -> int | None:
        value = self.at(path)
        return value if type(value) is int and 0 <= value < 2**31 else None


class Chat:
    """Use it with `async with`, inside the namespace's scope. `purpose` is what its tokens are counted under."""

    def __init__(
        self, *, namespace: Namespace, purpose: str, model: str = "", retries: int = 2, concurrency: int = 8
    ) -> None:
        self.model: str = model or settings.PLANARA_CHAT_MODEL
        self._namespace, self._purpose, self._retries = namespace, purpose, retries
        self._client: openai.AsyncOpenAI | None = None
        self._slots = asyncio.Semaphore(concurrency)
        self._first_call = asyncio.Lock()
        self._has_worked = False
        self._failures_in_a_row = 0
        self._unavailable = ""
        self._dialect = Dialect.first_guess()
        # Not given until it is needed: a model that doesn't reason may refuse so high a cap.
        self._reasoning_room = 0
        self._cut_offs_in_a_row = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._client:
            await self._client.close()

    async def complete(
        self, messages: Messages, *, shape: type[BaseModel] | None = None, reply_tokens: int = REPLY_TOKENS
    ) -> Completion:
        """Asks again if reasoning left no room for the reply, or if the schema was ignored. Raises `ModelError`."""
        discarded = 0
        async with self._turn():
            while True:
                room, had_schema = self._reasoning_room, self._dialect.schema_in_prompt
                completion = await self._ask(messages, shape, cap=reply_tokens + room, room=room)
                if completion.is_cut_off_by_reasoning:
                    if room:
                        raise self._out_of_room(f"It used up {reply_tokens + room:,} tokens. Raise")
                    self._reasoning_room = settings.PLANARA_REASONING_TOKENS
                elif shape and not had_schema and not is_openai() and completion.misses_shape(shape):
                    self._dialect = replace(self._dialect, schema_in_prompt=True)
                else:
                    self._cut_offs_in_a_row = 0
                    return replace(completion, discarded_tokens=discarded)
                discarded += completion.tokens

    async def complete_once(self, messages: Messages, *, shape: type[BaseModel] | None, max_tokens: int) -> Completion:
        """For measuring a model: its first reply, within `max_tokens` for reasoning and answer together."""
        async with self._turn():
            return await self._ask(messages, shape, cap=max_tokens, may_change_prompt=False)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._slots:
            # Calls go one at a time until one has worked, so that a wrong setting costs a single call.
            async with nullcontext() if self._has_worked else self._first_call:
                if not self._has_worked:
                    yield
                    return
            yield

    async def _ask(
        self,
        messages: Messages,
        shape: type[BaseModel] | None,
        *,
        cap: int,
        room: int = 0,
        may_change_prompt: bool = True,
    ) -> Completion:
        """Gets one reply. A request that is refused for its form costs no tokens, and is sent in the next form."""
        dialect = self._dialect
        while True:
            try:
                return await self._call(dialect.request(model=self.model, messages=messages, shape=shape, cap=cap))
            except _Rejected as rejected:
                said = str(rejected.error).lower()
                if following := dialect.after_refusal(said, may_change_prompt=may_change_prompt):
                    self._dialect = dialect = following
                    continue
                if room and "token" in said:
                    self._reasoning_room = 0
                    failure = self._out_of_room(f"{explained(rejected.error).rstrip('.')}. Lower")
                else:
                    failure = self._failure(rejected.error)
                failure.latency_ms = rejected.latency_ms
                raise failure from None

    def _out_of_room(self, advice: str) -> ModelError:
        message = (
            f"The chat model's reasoning left no room for its reply. {advice} PLANARA_REASONING_TOKENS "
            f"(now {settings.PLANARA_REASONING_TOKENS}), or choose a model that reasons less."
        )
        self._cut_offs_in_a_row += 1
        if self._cut_offs_in_a_row >= CUT_OFFS_TO_GIVE_UP:
            self._unavailable = message
        return ModelUnavailable(message) if self._unavailable else ModelError(message)

    async def _call(self, request: dict[str, Any]) -> Completion:
        if self._unavailable:
            raise ModelUnavailable(self._unavailable)
        if (cap := await in_database(token_use.cap_if_reached, self._namespace)) is not None:
            raise ModelUnavailable(f"This namespace has reached its monthly cap of {cap:,} model tokens.")
        # Loading the library in the event loop would count toward the latency of every open request.
        self._client = self._client or await asyncio.to_thread(new_client, retries=self._retries)
        completion = await self._send(self._client, request)
        self._has_worked, self._failures_in_a_row = True, 0
        # A provider that reports no usage must not be a way around the cap.
        used = completion.tokens or len(json.dumps([request["messages"], completion.envelope])) // CHARS_PER_TOKEN
        await in_database(
            token_use.count_call, namespace=self._namespace, purpose=self._purpose, model=self.model[:200], tokens=used
        )
        return completion

    async def _send(self, client: "openai.AsyncOpenAI", request: dict[str, Any]) -> Completion:
        import openai

        started = time.perf_counter()
        try:
            # As plain text: the library's own parsing fails in odd ways on what some providers send.
            body = await client.post("/chat/completions", body=request, cast_to=str)
            return Completion(json.loads(body), _ms_since(started))
        except openai.APIError as error:
            if status_of(error) in (400, 422):
                raise _Rejected(error, _ms_since(started)) from None
            failure = self._failure(error)
        except (ValueError, RecursionError):
            self._unavailable = "The model provider's reply is not JSON. Does OPENAI_BASE_URL end in /v1?"
            failure = ModelUnavailable(self._unavailable)
        failure.latency_ms = _ms_since(started)
        raise failure

    def _failure(self, error: Exception) -> ModelError:
        status, message = status_of(error), explained(error)
        # A refused schema's message says where the fault is with “In context=”.
        said = str(error).lower().replace("in context=", "")
        if status == 413 or (status == 400 and any(sign in said for sign in ABOUT_THE_INPUT)):
            return ModelError(message)
        self._failures_in_a_row += 1
        is_rejection = status is not None and status < 500 and status not in (408, 409, 429)
        if status in (401, 403, 404) or (is_rejection and not self._has_worked):
            self._unavailable = f"The chat model is not set up rightly. {message}"
        elif self._failures_in_a_row >= FAILURES_TO_GIVE_UP:
            self._unavailable = message
        return ModelUnavailable(self._unavailable) if self._unavailable else ModelError(message)


def has_chat_model() -> bool:
    return bool(settings.PLANARA_CHAT_MODEL)


def require_chat_model(what: str) -> None:
    if not has_chat_model():
        raise Refused(f"{what} needs a chat model. {HOW_TO_SET}")


def prompt(instructions: str, data: str) -> list[dict[str, Any]]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": data}]


def as_data(**parts: Any) -> str:
    """Untrusted text for a prompt, as JSON. Inside a JSON string it can't pose as instructions."""
    return json.dumps(parts, ensure_ascii=False, indent=1)


def _without_reasoning(content: str) -> str:
    """Some servers omit the opening tag, and some never close it."""
    return content.rpartition("</think>")[2].partition("<think>")[0]


def _ms_since(started: float) -> int:
    return round((time.perf_counter() - started) * 1000)
