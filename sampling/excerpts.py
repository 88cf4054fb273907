"""Makes an answer that is all JSON readable on a card."""

import json
import re
from collections.abc import Iterator
from typing import Any

_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)


def readable(text: str) -> str:
    """A text that is all JSON, as lines of `name: value`. Any other text is returned as it is."""
    fenced = _FENCED.fullmatch(text.strip())
    try:
        value = json.loads(fenced[1] if fenced else text, parse_float=str, parse_int=str)
        return "\n".join(_lines(value, "")) or text if isinstance(value, dict | list) else text
    except (ValueError, RecursionError):
        return text


def _lines(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lines(inner, f"{name} {key}".strip())
    elif isinstance(value, list):
        for inner in value:
            yield from _lines(inner, name)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)
