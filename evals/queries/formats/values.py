"""Gives a value from a file the shape that its field takes. The shapes are read from QuerySpec."""

import re
import unicodedata
from collections.abc import Callable
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from evals.queries.formats.cells import LIST_FIELDS, read_list, written_as_data
from evals.queries.formats.records import Cell, quoted
from evals.queries.spec import MAX_FACT_CHARS, MAX_ITEMS, QuerySpec
from tenants.errors import Refused
from tenants.structured import Typed, parse_json

_JSON_LITERAL = re.compile(r"true|false|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?", re.IGNORECASE)
_LEVEL = re.compile(r"(?:score|level|grade)[ _-]?(\d{1,3})(?:[ _-]?description)?", re.IGNORECASE)


def shaped(value: Any, field: str) -> Any:
    """Raises ValueError, with what to do about it."""
    return as_list(value, field) if field in LIST_FIELDS else _SHAPES[field](value)


def as_text(value: Any) -> str:
    if isinstance(value, dict | list | set | tuple | bytes):
        raise ValueError("must be text, and is a list or a mapping. In YAML, put quotes around text with a colon.")
    if value is None:
        raise ValueError("holds an empty item. Remove it.")
    if value is ...:
        raise ValueError("holds a list that was cut short with “...”. Save the whole list.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_list(value: Any, field: str) -> list[Any]:
    if isinstance(value, Cell) or (field == "tags" and isinstance(value, str)):
        if len(value) > MAX_ITEMS * MAX_FACT_CHARS:
            raise ValueError(f"is over the limit of {MAX_ITEMS * MAX_FACT_CHARS:,} characters. Shorten it.")
        value = read_list(value, field=field)
    items = value if isinstance(value, list) else [value]
    if len(items) > MAX_ITEMS:
        raise ValueError(f"has {len(items):,} items, and the limit is {MAX_ITEMS}. Split the query.")
    return [list(map(as_text, item)) if isinstance(item, list) else as_text(item) for item in items]


def as_data(value: Any) -> Any:
    """Numbers and booleans as such, but not those that only YAML sees in 0042, 1:30 or no."""
    if isinstance(value, dict):
        return {as_text(key): as_data(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [as_data(inner) for inner in value]
    if isinstance(value, Typed) and _JSON_LITERAL.fullmatch(value):
        return value.value
    return str(value) if isinstance(value, str) else value


def _structure(value: Any) -> Any:
    try:
        return parse_json(value, filename="") if isinstance(value, Cell) else as_data(value)
    except Refused as error:
        raise ValueError('must be JSON, such as {"model": "F150"}.') from error


def _scenario(value: Any) -> Any:
    try:
        fields = parse_json(value, filename="", as_typed=True) if isinstance(value, Cell) else value
    except Refused:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError('must be a mapping, in a cell as JSON: {"diagnosis": "worn impeller", "steps": [...]}.')
    return _as_typed(fields) | ({"telemetry": as_data(fields["telemetry"])} if fields.get("telemetry") else {})


def _as_typed(value: Any) -> Any:
    """A finding of `no` or `1.50` is those characters."""
    if isinstance(value, dict):
        return {as_text(key): _as_typed(inner) for key, inner in value.items() if inner is not None}
    return list(map(_as_typed, value)) if isinstance(value, list) else as_text(value)


def top_level(rubric: Any) -> str | None:
    """What earns the highest score, if the rubric describes each score as Ragas's do. No answer meets them all."""
    levels = written_as_data(rubric) if isinstance(rubric, Cell) else rubric
    if not isinstance(levels, dict):
        return None
    scores = {int(found[1]): text for key, text in levels.items() if (found := _LEVEL.fullmatch(str(key)))}
    # A table of rows with different scales fills the gaps with nulls.
    described = [score for score, text in scores.items() if text]
    return as_text(scores[max(described)]) if described and len(scores) == len(levels) else None


def _prose(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(inner)}" for key, inner in value.items())
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def _word(value: Any) -> str:
    return unicodedata.normalize("NFKC", as_text(value)).strip().lower()


def _flag(value: Any) -> str:
    return "yes" if (word := _word(value)) in ("x", "✓", "✔") else word


def _whole(value: Any) -> int:
    # 1.000 and 1,000 are one in some countries and a thousand in others.
    if not (found := re.fullmatch(r"(\d{1,12}|\d{1,3}(?: \d{3}){1,3})(?:[.,]00?)?", _word(value))):
        raise ValueError(f"{quoted(as_text(value))} is not a plain whole number. Write digits only, such as 5000.")
    return int(found[1].replace(" ", ""))


def _milliseconds(value: Any) -> int:
    return _whole(_word(value).removesuffix("ms"))


def _decimal(value: Any) -> float:
    text = _word(value).replace(",", ".")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{quoted(as_text(value))} is not a number. Write one such as 0.8.") from None


def _shape_of(annotation: Any) -> Callable[[Any], Any]:
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return _word
    shapes: dict[Any, Callable[[Any], Any]] = {str: as_text, bool: _flag, int: _whole, float: _decimal}
    return shapes.get(annotation, _structure)


_SHAPES = {name: _shape_of(field.annotation) for name, field in QuerySpec.model_fields.items()} | {
    "max_latency_ms": _milliseconds,
    "rubric": _prose,
    "scenario": _scenario,
}
