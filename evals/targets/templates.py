"""Fills {{placeholders}} in a request. A template is compiled once, and what fills it is never read as one."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from yarl import URL

from core.text import one_line, storable
from evals.domain.replies import Question

PLACEHOLDER = re.compile(r"\{\{\s*([\w.\- ]*?)\s*\}\}")
Filler = Callable[[Question], Any]
# Before a server has issued a session, its key is left out of the body: servers differ on null and "".
_NO_SESSION = object()


class CannotAsk(Exception):
    """The target's request has no place for a part of this question, or needs a part that it lacks."""


def _history(question: Question) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.content} for message in question.history]


_FILLERS: dict[str, Filler] = {
    "query": lambda question: question.text,
    "namespace": lambda question: question.namespace,
    "session_id": lambda question: question.session_id or _NO_SESSION,
    "history": _history,
    "messages": lambda question: [*_history(question), {"role": "user", "content": question.text}],
    "telemetry": lambda question: dict(question.telemetry),
}


def placeholders_in(template: Any) -> set[str]:
    return set(PLACEHOLDER.findall(json.dumps(template)))


def compile_json(template: Any) -> Filler:
    """A placeholder that is a whole string keeps its value's type; among other words it becomes text."""
    if isinstance(template, dict):
        fields = [(key, compile_json(value)) for key, value in template.items()]
        return lambda question: {key: value for key, fill in fields if (value := fill(question)) is not _NO_SESSION}
    if isinstance(template, list):
        items = [compile_json(item) for item in template]
        return lambda question: [value for fill in items if (value := fill(question)) is not _NO_SESSION]
    if not isinstance(template, str):
        return lambda _: template
    whole = PLACEHOLDER.fullmatch(template)
    return _filler(whole[1]) if whole else compile_text(template)


def compile_text(template: str, escape: Callable[[str], str] = str) -> Callable[[Question], str]:
    first, *rest = PLACEHOLDER.split(template)
    if not rest:
        return lambda _: first
    parts = [(_filler(name), after) for name, after in zip(rest[::2], rest[1::2], strict=True)]
    return lambda question: first + "".join(escape(_as_text(fill(question))) + after for fill, after in parts)


def compile_url(template: str) -> Callable[[Question], URL]:
    if not PLACEHOLDER.search(template):
        url = URL(template)
        return lambda _: url
    # Encode the fixed parts now, with the placeholders out of harm's way, so that no value is encoded twice.
    names = iter(found[0] for found in PLACEHOLDER.finditer(template))
    encoded = re.sub("~placeholder~", lambda _: next(names, ""), str(URL(PLACEHOLDER.sub("~placeholder~", template))))
    fill = compile_text(encoded, escape=lambda text: quote(storable(text), safe=""))
    return lambda question: URL(fill(question), encoded=True)


def _filler(name: str) -> Filler:
    if name in _FILLERS:
        return _FILLERS[name]
    variable = name.removeprefix("vars.")
    if variable in ("", name):
        known = ", ".join("{{" + known + "}}" for known in (*_FILLERS, "vars.NAME"))
        raise ValueError("{{" + one_line(name, 40) + "}} is not a placeholder; these are: " + known)

    def fill(question: Question) -> Any:
        if variable not in question.vars:
            raise CannotAsk(f"The target needs vars.{variable}, which this query lacks. Add it to the query.")
        return question.vars[variable]

    return fill


def _as_text(value: Any) -> str:
    if value is _NO_SESSION:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
