"""Reads a chat completion, whatever a provider has put in the envelope."""

import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

import jmespath
from pydantic import BaseModel, ValidationError

from integrations.provider.client import ModelError, without_key
from tenants.errors import explain
from tenants.text import storable

Shape = TypeVar("Shape", bound=BaseModel)

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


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
        """The model's whole answer, without its reasoning. Anything less is a `ModelError`."""
        if said := self.at("error.message || error"):
            raise ModelError(f"The model provider reported an error: {without_key(str(said))}")
        if self.at("choices[0].message.refusal"):
            raise ModelError("The model refused to answer.")
        if (ending := self.at("choices[0].finish_reason")) in ("length", "content_filter"):
            raise ModelError(f"The model's reply was cut off (finish_reason: {ending}).")
        content = self.at("choices[0].message.content")
        # Some servers drop the opening tag, and a block that never closes is reasoning to its end.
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


def response_format(shape: type[BaseModel]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": shape.__name__, "strict": True, "schema": _strict(shape)}}


def as_data(**parts: Any) -> str:
    """Untrusted text for a prompt. Inside JSON strings it can't close a delimiter and speak as the instructions."""
    return json.dumps(parts, ensure_ascii=False, indent=1)


def _strict(shape: type[BaseModel]) -> dict[str, Any]:
    """Strict mode wants every key required, no others allowed, and no defaults."""
    schema = shape.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        if "properties" in part:
            part.update(required=list(part["properties"]), additionalProperties=False)
            for field in part["properties"].values():
                field.pop("default", None)
    return schema
