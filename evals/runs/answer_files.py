"""Reads a file of recorded answers, in any format that queries come in."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from core.errors import Refused
from core.parsing import check_size
from core.text import storable
from evals.domain.replies import Message, Reply, Source
from evals.queries.formats import FORMATS, columns, format_of
from evals.queries.formats.base import MAX_ROWS, BadValue, Cell, Notes, RawRow, UnreadableCell, listed, quoted, some
from evals.queries.formats.values import as_data, as_text, parse_literal, shaped
from evals.targets.sources import read_passages, read_sources

MAX_PROBLEMS = 20
# For each field, the names that tools give it. The first that a file has is used.
ALIASES = {
    "sources": "sources source citations source_documents retrieved_sources retrieved_documents documents",
    # DeepEval and Ragas keep what was retrieved beside what should have been, which DeepEval calls `context`.
    "context": "retrieval_context retrieved_contexts retrieved_context contexts context",
    "confidence": "confidence",
    "latency_ms": "latency_ms response_time_ms duration_ms",
    "answer": "actual_output actual_answer actual_response generated_answer generated_response generated_output "
    "model_output model_response assistant_answer assistant_response bot_answer bot_response ai_response llm_output "
    "llm_response",
}
# Where a file has two of these, one may be the right answer, and grading that would pass everything.
VAGUE_ANSWERS = ("answer", "response", "output", "completion", "prediction", "reply")
# As LangSmith, Langfuse and promptfoo save a call: the question and the answer are each inside an object.
WRAPPERS = {"inputs", "input", "outputs", "output", "response"}
ASKED = ("id", "query", "history", "vars")


@dataclass(frozen=True, slots=True)
class AnswerRow:
    place: str
    id: str
    query: str
    history: tuple[Message, ...]
    vars: dict[str, Any]
    reply: Reply
    # The fields that it has a column or key for, even an empty one.
    given: frozenset[str]


def read_answers(data: bytes, *, filename: str, notes: Notes) -> list[AnswerRow]:
    check_size(data, filename=filename)
    rows: list[AnswerRow] = []
    problems: dict[str, list[str]] = {}
    for record in FORMATS[format_of(filename)].read(data, filename, notes):
        try:
            rows.append(answer_row(record))
        except BadValue as error:
            problems.setdefault(str(error), []).append(record.place)
            if sum(map(len, problems.values())) >= MAX_PROBLEMS:
                break
        if len(rows) > MAX_ROWS:
            raise Refused(f"{filename} is over the limit of {MAX_ROWS:,} rows. Split it into smaller files.")
    if problems:
        lines = (f"{filename}, {some(places)}{text}" for text, places in problems.items())
        raise Refused("\n".join(["Nothing was graded.", *lines]))
    if not rows:
        raise Refused(f"{filename} holds no answers. Give it rows of `query` (or `id`) and `answer`.")
    return rows


def answer_row(record: RawRow) -> AnswerRow:
    """Raises `BadValue`."""
    return _row(_unwrapped(record))


def _unwrapped(record: RawRow) -> RawRow:
    fields: list[tuple[str, Any]] = []
    for name, value in zip(record.names, record.values, strict=False):
        if name.lower() in WRAPPERS:
            inner = parse_literal(value) if isinstance(value, Cell) else value
            if isinstance(inner, dict) and _columns(tuple(map(str, inner))):
                fields += [(str(key), part) for key, part in inner.items()]
                continue
        fields.append((name, value))
    # A sheet's row ends at its last filled cell.
    fields += [(name, "") for name in record.names[len(record.values) :]]
    return RawRow(record.place, tuple(name for name, _ in fields), [value for _, value in fields])


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> dict[str, list[int]]:
    """The places of the columns that give each field."""
    names = tuple(re.sub(r"^(?:inputs?|outputs?)\.", "", name) for name in names)
    spelled = [columns.plain(name) for name in names]
    found: dict[str, list[int]] = {}
    for field, aliases in ALIASES.items():
        if alias := next((one for one in map(columns.plain, aliases.split()) if one in spelled), None):
            found[field] = [spelled.index(alias)]
    if vague := [place for place, name in enumerate(spelled) if name in VAGUE_ANSWERS]:
        found.setdefault("answer", vague)
    for place, role in enumerate(columns.roles(names)):
        if role in (*ASKED, columns.VARIABLE):
            found.setdefault(role, []).append(place)
    return found


def _row(record: RawRow) -> AnswerRow:
    places = _columns(record.names)
    if "query" not in places and "id" not in places:
        raise BadValue("", f"nothing here names the query. Found: {listed(record.names)}. Add “query” or “id”.")
    if "answer" not in places:
        raise BadValue("", f"nothing here could be the answer. Found: {listed(record.names)}. Name it “answer”.")
    if len(places["answer"]) > 1:
        both = listed(record.names[place] for place in places["answer"])
        raise BadValue("", f"each of {both} could be the answer. Rename the assistant's to “actual_output”.")

    def each(field: str, read: Callable[[Any], Any]) -> Iterator[tuple[str, Any]]:
        for place in places.get(field, ()):
            name, value = record.names[place], record.values[place]
            if isinstance(value, UnreadableCell):
                raise BadValue(name, value.reason)
            if value not in (None, "", []):
                try:
                    yield name, read(value)
                except ValueError as error:
                    raise BadValue(name, str(error)) from error

    def one(field: str, read: Callable[[Any], Any] = _text, default: Any = "") -> Any:
        return next((value for _, value in each(field, read)), default)

    key, query, answer = one("id").strip(), one("query").strip(), one("answer")
    if not key and not query:
        raise BadValue("", "its query and id are blank. Fill in one, or remove the row.")
    reply = Reply(
        answer=answer,
        sources=_together(one("sources", _sources, ()), one("context", _passages, ())),
        confidence=one("confidence", _confidence, None),
        latency_ms=one("latency_ms", _milliseconds, None),
        error="" if answer.strip() else f"The recorded answer is blank ({record.place}).",
    )
    history = tuple(message for _, turns in each("history", _messages) for message in turns)
    variables = one("vars", _variables, {})
    variables |= {name.partition(".")[2]: value for name, value in each(columns.VARIABLE, as_data)}
    return AnswerRow(record.place, key, query, history, variables, reply, frozenset(places))


def _text(value: Any) -> str:
    return storable(as_text(value))


def _messages(value: Any) -> list[Message]:
    turns = shaped(value, "history")
    return [Message("user", turn) if isinstance(turn, str) else Message(**turn) for turn in turns]


def _variables(value: Any) -> dict[str, Any]:
    if not isinstance(variables := shaped(value, "vars"), dict):
        raise ValueError('must be a mapping, such as {"model": "F150"}.')
    return variables


def _listed(value: Any) -> Any:
    """A cell may spell out a list, as JSON or as Python prints one."""
    if not isinstance(value, Cell):
        return as_data(value)
    if (items := parse_literal(value)) is not None:
        return as_data(items)
    if re.match(r"\[\s*\{", value):
        raise ValueError("starts like a JSON list, but is not valid. Correct it.")
    return str(value)


def _sources(value: Any) -> tuple[Source, ...]:
    items = _listed(value)
    return read_sources(items.splitlines() if isinstance(value, Cell) and isinstance(items, str) else items, storable)


def _passages(value: Any) -> tuple[Source, ...]:
    return read_passages(_listed(value), storable)


def _together(sources: tuple[Source, ...], passages: tuple[Source, ...]) -> tuple[Source, ...]:
    """One column may have the documents' names, and another their passages."""
    if len(sources) != len(passages) or any(source.text for source in sources):
        return sources or passages
    pairs = zip(sources, passages, strict=True)
    return tuple(replace(source, text=passage.text, is_snippet=passage.is_snippet) for source, passage in pairs)


def _is_missing(value: Any) -> bool:
    """As pandas and people write a figure that they don't have."""
    return as_text(value).strip().lower() in ("nan", "n/a", "na", "none", "null", "-")


def _confidence(value: Any) -> float | None:
    if _is_missing(value):
        return None
    if not 0 <= (number := shaped(value, "min_confidence")) <= 1:
        raise ValueError(f"{quoted(as_text(value))} is not from 0 to 1. Correct it, or rename the column.")
    return number


def _milliseconds(value: Any) -> int | None:
    if _is_missing(value):
        return None
    if isinstance(value, Cell) and re.fullmatch(r"\d{1,2}\.\d{3}", value):
        raise ValueError(f"the point in {quoted(value)} may mark thousands. Write whole milliseconds, such as 1200.")
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(?:ms)?", as_text(value).strip())):
        raise ValueError(f"{quoted(as_text(value))} is not a number of milliseconds. Write one such as 1200.")
    return round(float(found[1]))
