"""Converts between a file's values and a query's fields. Each field's type is read from `QuerySpec`."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ValidationError

from core.errors import Refused, explain
from core.parsing import Typed, parse_json, parse_yaml
from evals.domain.spec import MAX_FACT_CHARS, MAX_ITEMS, PythonCheck, QuerySpec, alternatives, as_line
from evals.grading.plugins import function_for
from evals.queries.formats import history
from evals.queries.formats.base import Cell, quoted
from evals.queries.formats.columns import EXPORTED

LIST_FIELDS = {name for name, field in QuerySpec.model_fields.items() if get_origin(field.annotation) is tuple}
# In these a bar or a leading dash is part of the item, so each line is taken whole.
_WHOLE_LINES = ("must_match", "must_not_match", "reply_conditions")

_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)])\s+(?=\S)")
_OR = re.compile(r"(?<!\S)\|(?!\S)")
_ESCAPED_BAR = re.compile(r"(?<!\S)\\\|(?!\S)")
# What a spreadsheet would take for a number or a date, and save as something else: 0042, 1.50, 3-5, 1/2.
_REWRITTEN = re.compile(r"(?![1-9]\d{0,9}\Z|0\Z)\d[\d .,/:%eE+-]*")
_LONGEST_PYTHON_VALUE = 20_000
_OPENS_PYTHON_VALUE = re.compile(r"""[\[{][\[{(\s]*['"]""")
# A string or the end of a list, and the space after it where another item follows with no comma.
_PYTHON_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|\]|\.\.\.)(\s*(?=['"\[.]))?""", re.DOTALL)

_JSON_LITERAL = re.compile(r"true|false|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?", re.IGNORECASE)
_LEVEL = re.compile(r"(?:score|level|grade)[ _-]?(\d{1,3})(?:[ _-]?description)?", re.IGNORECASE)


def shaped(value: Any, field: str) -> Any:
    """Raises ValueError, with what to do about it."""
    if field in _OWN_LISTS:
        return _OWN_LISTS[field](value)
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
        value = _read_list(value, field=field)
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


def top_level(rubric: Any) -> str | None:
    """The text of the highest score, if the rubric describes each score, as Ragas does. No answer can meet all."""
    levels = parse_literal(rubric) if isinstance(rubric, Cell) else rubric
    if not isinstance(levels, dict):
        return None
    scores = {int(found[1]): text for key, text in levels.items() if (found := _LEVEL.fullmatch(str(key)))}
    # A table of rows with different scales fills the gaps with nulls.
    described = [score for score, text in scores.items() if text]
    return as_text(scores[max(described)]) if described and len(scores) == len(levels) else None


def as_cells(query: dict[str, Any], *, keeps_text: bool) -> list[str]:
    """One exported query, under the headings EXPORTED. Only xlsx can tell a spreadsheet to keep text as it is."""
    return [as_cell(query[name], name, keeps_text=keeps_text) if name in query else "" for name in EXPORTED]


def as_cell(value: Any, field: str, *, keeps_text: bool) -> str:
    if isinstance(value, str):
        return value
    if field in _OWN_LISTS:
        text = "\n".join(as_lines(value, field))
        with suppress(ValueError):
            if _read_own_cell(text.strip(), field) == value and not _REWRITTEN.fullmatch(text):
                return text
    elif field in LIST_FIELDS:
        text = ", ".join(value) if field == "tags" else "\n".join(_escaped(item, field) for item in value)
        if _read_list(text, field=field) == value and (keeps_text or not _REWRITTEN.fullmatch(text)):
            return text
    return json.dumps(value, ensure_ascii=False)


def as_lines(items: list[Any], field: str) -> list[str]:
    """A list's items as people write them."""
    if field == "history":
        return history.as_lines(items)
    return [str(PythonCheck.model_validate(item)) if field == "python_checks" else as_line(item) for item in items]


def _escaped(item: Any, field: str) -> str:
    """A bar that is part of a fact gets a backslash, as in a Markdown table."""
    return item if field == "optional_claims" else " | ".join(_OR.sub(r"\\|", one) for one in alternatives(item))


def _read_own_cell(text: str, field: str) -> list[Any]:
    return _named_checks(Cell(text)) if field == "python_checks" else _OWN_LISTS[field](Cell(text))


def _history(value: Any) -> list[Any]:
    if not isinstance(value, str):
        return history.from_items(value if isinstance(value, list) else [value])
    if not isinstance(value, Cell):
        return history.from_text(value) if "\n" in value.strip() else [value]
    if (items := parse_literal(value)) is not None:
        return _history(items)
    if re.match(r"""\[\s*[\[{("']|\{""", value):
        raise ValueError("starts like JSON, but is not valid. Correct it, or write lines such as “User: …”.")
    return history.from_text(value)


def _whole_lines(value: Any) -> list[str]:
    if isinstance(value, Cell):
        # Only a list of texts, since [0] and [] may be a pattern's own brackets.
        items = parse_literal(value) if re.match(r"""\[\s*["']""", value) else None
        value = (
            items if isinstance(items, list) else [line.strip() for line in re.split(r"[\r\n]", value) if line.strip()]
        )
    return [as_text(item) for item in (value if isinstance(value, list) else [value])]


def _python_checks(value: Any) -> list[Any]:
    """A misspelt name or argument is refused here, and not first by tonight's run."""
    for check in (checks := _named_checks(value)):
        function_for(PythonCheck.model_validate(check))
    return checks


def _named_checks(value: Any) -> list[Any]:
    if isinstance(value, Cell):
        value = parse_literal(value) or _whole_lines(value)
    items = value if isinstance(value, list) else [value]
    try:
        checks = [PythonCheck.model_validate(_named_check(item)) for item in items]
    except (Refused, ValidationError) as error:
        why = explain(error) if isinstance(error, ValidationError) else "its arguments can't be read"
        raise ValueError(f'{why}. Write a name and its arguments, such as: max_words {{"limit": 80}}') from None
    return [check.model_dump(mode="json", exclude_defaults=True) for check in checks]


def _named_check(item: Any) -> Any:
    if not isinstance(item, str):
        return as_data(item)
    name, _, arguments = item.strip().partition(" ")
    if not arguments:
        return name
    given = parse_literal(arguments) or parse_yaml(arguments, filename="", as_typed=True)
    return {"name": name, "args": as_data(given)}


def _read_list(text: str, *, field: str) -> list[Any]:
    """A cell has one fact to a line, with ` | ` between alternatives. It may also hold a list in JSON."""
    if isinstance(items := parse_literal(text), list):
        return items
    lines = [line.strip() for line in re.split(r"[\r\n,;]" if field == "tags" else r"[\r\n]", text) if line.strip()]
    if field == "tags":
        return lines
    if len(lines) > 1 and all(map(_BULLET.match, lines)):
        lines = [_BULLET.sub("", line, count=1) for line in lines]
    if field == "optional_claims":
        return lines
    choices = (
        [_ESCAPED_BAR.sub("|", part.strip()) for part in _OR.split(line) if part.strip()] or [line] for line in lines
    )
    return [parts if len(parts) > 1 else parts[0] for parts in choices]


def parse_literal(text: str) -> Any:
    """The list or mapping that the text spells out, or None."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    with suppress(Refused):
        return parse_json(text, filename="", as_typed=True)
    # pandas, and so Ragas, saves a value as Python prints it. NumPy prints no commas, and Python would join the items.
    if _OPENS_PYTHON_VALUE.match(text) and len(text) <= _LONGEST_PYTHON_VALUE:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(_PYTHON_ITEM.sub(_with_comma, text))
    return None


def _with_comma(item: re.Match[str]) -> str:
    return item[0] if item[2] is None else f"{item[1]},"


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
    """Turns every scalar into text, so a finding of `no` or `1.50` stays as it was typed."""
    if isinstance(value, dict):
        return {as_text(key): _as_typed(inner) for key, inner in value.items() if inner is not None}
    return list(map(_as_typed, value)) if isinstance(value, list) else as_text(value)


def _prose(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(inner)}" for key, inner in value.items())
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def _word(value: Any) -> str:
    return unicodedata.normalize("NFKC", as_text(value)).strip().lower()


def _flag(value: Any) -> str:
    return "yes" if (word := _word(value)) in ("x", "✓", "✔") else word


def _whole_number(value: Any) -> int:
    # 1.000 and 1,000 are one in some countries and a thousand in others.
    if not (found := re.fullmatch(r"(\d{1,12}|\d{1,3}(?: \d{3}){1,3})(?:[.,]00?)?", _word(value))):
        raise ValueError(f"{quoted(as_text(value))} is not a plain whole number. Write digits only, such as 5000.")
    return int(found[1].replace(" ", ""))


def _milliseconds(value: Any) -> int:
    return _whole_number(_word(value).removesuffix("ms"))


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
    shapes: dict[Any, Callable[[Any], Any]] = {str: as_text, bool: _flag, int: _whole_number, float: _decimal}
    return shapes.get(annotation, _structure)


# The lists whose items are not facts.
_OWN_LISTS: dict[str, Callable[[Any], list[Any]]] = {
    "history": _history,
    "python_checks": _python_checks,
    **dict.fromkeys(_WHOLE_LINES, _whole_lines),
}
_SHAPES = {name: _shape_of(field.annotation) for name, field in QuerySpec.model_fields.items()} | {
    "max_latency_ms": _milliseconds,
    "rubric": _prose,
    "scenario": _scenario,
}
