"""A field's value as a spreadsheet's cell holds it, and back."""

import ast
import json
import re
from contextlib import suppress
from typing import Any, get_origin

from evals.queries.formats.columns import EXPORTED
from evals.queries.spec import QuerySpec, as_line
from tenants.errors import Refused
from tenants.structured import parse_json

LIST_FIELDS = {name for name, field in QuerySpec.model_fields.items() if get_origin(field.annotation) is tuple}

_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)])\s+(?=\S)")
_OR = re.compile(r"(?<!\S)\|(?!\S)")
# What a spreadsheet would take for a number or a date, and save as something else: 0042, 1.50, 3-5, 1/2.
_REWRITTEN = re.compile(r"(?![1-9]\d{0,9}\Z|0\Z)\d[\d .,/:%eE+-]*")
_LONGEST_PYTHON_VALUE = 20_000
_OPENS_PYTHON_VALUE = re.compile(r"""[\[{][\[\s]*['"]""")
# A string or the end of a list, and the space after it where another item follows with no comma.
_PYTHON_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|\]|\.\.\.)(\s*(?=['"\[.]))?""", re.DOTALL)


def read_list(text: str, *, field: str) -> list[Any]:
    """Facts stand one to a line, with ` | ` between alternatives. A list in JSON holds whatever that can't."""
    if isinstance(items := written_as_data(text), list):
        return items
    lines = [line.strip() for line in re.split(r"[\r\n,;]" if field == "tags" else r"[\r\n]", text) if line.strip()]
    if field == "tags":
        return lines
    if len(lines) > 1 and all(map(_BULLET.match, lines)):
        lines = [_BULLET.sub("", line, count=1) for line in lines]
    if field == "optional_claims":
        return lines
    choices = ([part.strip() for part in _OR.split(line) if part.strip()] or [line] for line in lines)
    return [parts if len(parts) > 1 else parts[0] for parts in choices]


def written_as_data(text: str) -> Any:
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


def as_cells(query: dict[str, Any], *, keeps_text: bool) -> list[str]:
    """One exported query, under the headings EXPORTED. Only xlsx can tell a spreadsheet to keep text as it is."""
    return [as_cell(query[name], name, keeps_text=keeps_text) if name in query else "" for name in EXPORTED]


def as_cell(value: Any, field: str, *, keeps_text: bool) -> str:
    if isinstance(value, str):
        return value
    if field in LIST_FIELDS:
        text = ", ".join(value) if field == "tags" else "\n".join(map(as_line, value))
        if read_list(text, field=field) == value and (keeps_text or not _REWRITTEN.fullmatch(text)):
            return text
    return json.dumps(value, ensure_ascii=False)
