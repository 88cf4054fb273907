"""Calls the chat model for one namespace, within its token cap. It stops calling once the model is unavailable."""

import asyncio
import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

import jmespath
from django.conf import settings
from pydantic import BaseModel, ValidationError

from core.database import in_database
from core.errors import Refused, explain
from core.text import storable
from integrations.provider import ModelError, ModelUnavailable, explained, is_openai, new_client, status_of, without_key
from tenants import token_use
from tenants.models import Namespace

if TYPE_CHECKING:
    import openai

Shape = TypeVar("Shape", bound=BaseModel)

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)

HOW_TO_SET = "Set PLANARA_CHAT_MODEL, with OPENAI_API_KEY or OPENAI_BASE_URL (any OpenAI-compatible API)."
FAILURES_TO_GIVE_UP = 5
CHARS_PER_TOKEN = 4
# A 400 with one of these phrases is caused by that one request, not by the settings.
ABOUT_THE_INPUT = ("context", "too long", "content_filter", "content management", "content_policy")


@dataclass(frozen=True)
class Completion:
    # As the provider sent it, so it may hold anything.
    envelope: Any
    latency_ms: int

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

    def text(self) -> str:
        """The model's answer, without its reasoning. Raises `ModelError` if it is missing or cut off."""
        if said := self.at("error.message || error"):
            raise ModelError(f"The model provider reported an error: {without_key(str(said))}")
        if self.at("choices[0].message.refusal"):
            raise ModelError("The model refused to answer.")
        if (ending := self.at("choices[0].finish_reason")) in ("length", "content_filter"):
            raise ModelError(f"The model's reply was cut off (finish_reason: {ending}).")
        content = self.at("choices[0].message.content")
        # Remove the reasoning. Some servers omit the opening tag, and some never close it.
        text = content.rpartition("</think>")[2].partition("<think>")[0].strip() if isinstance(content, str) else ""
        if not text:
            raise ModelError("The model's reply was empty.")
        return storable(text)

    def parsed(self, shape: type[Shape]) -> Shape:
        text = self.text()
        if not text.startswith("{") and len(fenced := _FENCED.findall(text)) == 1:
            text = fenced[0]
        try:
            return shape.model_validate_json(text.replace("\\u0000", ""))
        except ValidationError as error:
            raise ModelError(f"The model's reply is not in the shape asked for ({explain(error)[:200]}).") from None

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

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._client:
            await self._client.close()

    async def complete(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        shape: type[BaseModel] | None = None,
        max_tokens: int = 4000,
        **options: Any,
    ) -> Completion:
        """`options` go into the request as they are, such as `tools`. Raises `ModelError`."""
        request = {"model": self.model, "messages": list(messages), "max_completion_tokens": max_tokens, **options}
        if shape:
            request["response_format"] = _response_format(shape)
        if is_openai():
            request["store"] = False
        async with self._slots:
            # Calls go one at a time until one has worked, so that a wrong setting costs a single call.
            async with nullcontext() if self._has_worked else self._first_call:
                if not self._has_worked:
                    return await self._call(request)
            return await self._call(request)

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
            failure = self._failure(error)
        except (ValueError, RecursionError):
            self._unavailable = "The model provider's reply is not JSON. Does OPENAI_BASE_URL end in /v1?"
            failure = ModelUnavailable(self._unavailable)
        failure.latency_ms = _ms_since(started)
        raise failure

    def _failure(self, error: Exception) -> ModelError:
        status, message = status_of(error), explained(error)
        if status == 413 or (status == 400 and any(sign in str(error).lower() for sign in ABOUT_THE_INPUT)):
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


def _response_format(shape: type[BaseModel]) -> dict[str, Any]:
    """Strict mode wants every key required, no others allowed, and no defaults."""
    schema = shape.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        if "properties" in part:
            part.update(required=list(part["properties"]), additionalProperties=False)
            for field in part["properties"].values():
                field.pop("default", None)
    return {"type": "json_schema", "json_schema": {"name": shape.__name__, "strict": True, "schema": schema}}


def _ms_since(started: float) -> int:
    return round((time.perf_counter() - started) * 1000)
