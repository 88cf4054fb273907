"""Writes a chat request in the form that one provider takes. “OpenAI-compatible” servers differ, so the form is learned
from the provider's replies, which works behind any gateway."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from django.conf import settings
from pydantic import BaseModel

from integrations.provider import is_openai

Messages = Sequence[Mapping[str, Any]]

# Azure's strict mode refuses these. They are sent where they can be, since they keep a small model from running on.
LIMITS = (
    *("minLength", "maxLength", "pattern", "format"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)


@dataclass(frozen=True)
class Dialect:
    # Ollama ignores the newer name without a word. A model that needs the newer name refuses the older, and says so.
    cap_key: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    response_format: Literal["whole", "without_limits", "none"] = "whole"
    schema_in_prompt: bool = False

    @classmethod
    def first_guess(cls) -> Self:
        if is_openai():
            return cls(cap_key="max_completion_tokens")
        return cls(schema_in_prompt=urlsplit(settings.OPENAI_BASE_URL).hostname == "api.anthropic.com")

    def request(self, *, model: str, messages: Messages, shape: type[BaseModel] | None, cap: int) -> dict[str, Any]:
        request: dict[str, Any] = {"model": model, "messages": list(messages), self.cap_key: cap}
        if shape and self.response_format != "none":
            schema = _strict(shape.model_json_schema(), with_limits=self.response_format == "whole")
            named = {"name": shape.__name__, "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        if shape and self.schema_in_prompt:
            request["messages"] = _with_schema(messages, shape)
        if is_openai():
            request["store"] = False
        return request

    def after_refusal(self, said: str, *, may_change_prompt: bool) -> Self | None:
        """The form to try next, if the provider's message blames a part of this one."""
        if self.cap_key == "max_tokens" and "max_completion_tokens" in said and "support" in said:
            return replace(self, cap_key="max_completion_tokens")
        if "response_format" not in said and "schema" not in said:
            return None
        if self.response_format == "whole":
            return replace(self, response_format="without_limits")
        if self.response_format == "without_limits" and may_change_prompt:
            return replace(self, response_format="none", schema_in_prompt=True)
        return None


def _strict(schema: dict[str, Any], *, with_limits: bool) -> dict[str, Any]:
    """Strict mode wants every key required, no others allowed, and no defaults. Changes the schema in place."""
    schema.pop("default", None)
    if "properties" in schema:
        schema.update(required=list(schema["properties"]), additionalProperties=False)
    if not with_limits and (limits := [f"{name}: {schema.pop(name)}" for name in LIMITS if name in schema]):
        schema["description"] = f"{schema.get('description', '')} ({', '.join(limits)})".strip()
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for part in filter(None, [*inner, schema.get("items")]):
        _strict(part, with_limits=with_limits)
    return schema


def _with_schema(messages: Messages, shape: type[BaseModel]) -> list[Mapping[str, Any]]:
    schema = json.dumps(_strict(shape.model_json_schema(), with_limits=True), separators=(",", ":"))
    first, *rest = messages
    asked = f"{first['content']}\n\nReply with one JSON object and nothing else. It must fit this JSON Schema: {schema}"
    return [{**first, "content": asked}, *rest]
