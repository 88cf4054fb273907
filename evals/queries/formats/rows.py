"""Reads a whole file into valid queries, or refuses it with every row and column that is wrong."""

import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

import facts
from core.errors import Refused
from core.parsing import check_size
from evals.domain.spec import QuerySpec, alternatives, as_line
from evals.queries.formats import FORMATS, columns, deepeval, format_of, promptfoo
from evals.queries.formats.base import (
    MAX_CHARS,
    MAX_ROWS,
    BadValue,
    Cell,
    Notes,
    RawRow,
    UnreadableCell,
    listed,
    quoted,
    some,
)
from evals.queries.formats.values import LIST_FIELDS, as_data, as_list, as_text, shaped, top_level

# An expected text longer than this is prose, which no answer would repeat word for word.
FACT_WORDS = 10
FACT_CHARS = 120
MAX_PROBLEMS = 20
STATED_FIELDS = ("expected_facts", "forbidden_facts", "required_warnings")

# In scripts without spaces, two characters make about a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[\u0e00-\u0eff]{1,5}|[^\s\u3040-\u9fff\u0e00-\u0eff]+")
_PLAIN_WORDS = re.compile(r"(?:[a-z]{2}|\d+(?:\.\d+)? ?[a-z])[a-z\d ,.%-]{0,120}", re.IGNORECASE | re.ASCII)

# Where, and what is wrong there.
Problem = tuple[str, str]


@dataclass(frozen=True, slots=True)
class QueryRow:
    place: str
    # Its spec as JSON, which takes a tenth of the memory, and the parts of it that find its stored query.
    packed: str
    id: str
    match_key: str
    # The fields that the file has a column or key for, even an empty one. `vars.NAME` is one variable, and
    # `expected` an expected text.
    given: frozenset[str]
    revision: str = ""
    # Why its checks were left out, if they were.
    held: str = ""

    @property
    def spec(self) -> QuerySpec:
        return unpack(self.packed)


def pack(spec: QuerySpec) -> str:
    return spec.model_dump_json(exclude_defaults=True)


@lru_cache(maxsize=4)
def unpack(packed: str) -> QuerySpec:
    return QuerySpec.model_validate(json.loads(packed))


def read_rows(data: bytes, *, filename: str, notes: Notes) -> list[QueryRow]:
    check_size(data, filename=filename)
    rows: list[QueryRow] = []
    problems: list[Problem] = []
    ignored: dict[str, None] = {}
    chars = 0
    for record in FORMATS[format_of(filename)].read(data, filename, notes):
        try:
            for ours in _in_our_names(record, notes):
                rows.append(_row(ours, ignored, notes))
                chars += len(rows[-1].packed)
                if len(rows) > MAX_ROWS or chars > MAX_CHARS:
                    limit = f"{MAX_ROWS:,} queries or {MAX_CHARS:,} characters"
                    raise Refused(f"{filename} is over the limit of {limit}. Split it into smaller files.")
        except BadValue as error:
            problems.append((record.place, str(error)))
            if len(problems) > MAX_PROBLEMS:
                break
    unknown = [
        (f"column {quoted(name)}", f": {why}") for name in list(ignored)[:500] if (why := columns.refusal_of(name))
    ]
    refuse_if_any(unknown + problems, filename=filename)
    if not rows:
        raise Refused(f"{filename} holds no queries. Add at least one.")
    if ignored:
        notes.add(f"Ignored these columns: {listed(ignored)}")
    for name in list(ignored)[:50]:
        for meant in difflib.get_close_matches(name.lower(), columns.EXPORTED, n=1, cutoff=0.8):
            notes.add(f"If {quoted(name)} means {meant}, rename it and import again")
    return _merged(rows, filename, notes)


def refuse_if_any(problems: list[Problem], *, filename: str) -> None:
    if problems:
        places: dict[str, list[str]] = {}
        for place, text in problems[:MAX_PROBLEMS]:
            places.setdefault(text, []).append(place)
        lines = [f"{filename}, {some(where, MAX_PROBLEMS)}{text}" for text, where in places.items()]
        more = ["There are more after these."] if len(problems) > MAX_PROBLEMS else []
        raise Refused("\n".join(["Nothing was imported.", *lines, *more]))


def _in_our_names(record: RawRow, notes: Notes) -> Iterable[RawRow]:
    if promptfoo.is_test(record.names):
        return promptfoo.translate(record, notes)
    return [deepeval.translate(record, notes) if deepeval.is_conversation(record.names) else record]


def _row(record: RawRow, ignored: dict[str, None], notes: Notes) -> QueryRow:
    roles = columns.roles(record.names)
    if "query" not in roles:
        advice = columns.NO_QUERY_COLUMN
        raise BadValue("", f"nothing here could be the query. Columns found: {listed(record.names)}. {advice}")
    fields: dict[str, Any] = {"query": ""}
    headings = {"query": record.names[roles.index("query")]}
    for name, role, value in zip(record.names, roles, record.values, strict=False):
        if value is None or value == "" or value == [] or not name:
            continue
        if role is None:
            ignored[name] = None
            continue
        try:
            if role == "rubric" and (best := top_level(value)):
                notes.add("Took the highest of a rubric's score levels as what an answer must meet", record.place)
                value = best
            for field, part in _fields(name, role, value):
                headings[field] = name
                _add(fields, field, part)
        except ValueError as error:
            raise BadValue(name, str(error)) from error
    revision = fields.pop(columns.REVISION, "")
    try:
        spec = QuerySpec.model_validate(fields)
    except ValidationError as error:
        raise _explained(error, headings) from error
    given = _given(record.names, record.covers)
    return QueryRow(record.place, pack(spec), spec.id, spec.match_key, given, revision, record.held)


@lru_cache(maxsize=256)
def _given(names: tuple[str, ...], covers: frozenset[str]) -> frozenset[str]:
    given = set(covers)
    for name, role in zip(names, columns.roles(names), strict=True):
        if role == columns.VARIABLE:
            given.add(f"vars.{name.partition('.')[2]}")
        elif role:
            given.add(columns.EXPECTED if role == columns.ACCEPTED else role)
    return frozenset(given)


def _fields(name: str, role: str, value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, UnreadableCell):
        raise ValueError(value.reason)
    if role == columns.VARIABLE:
        return [("vars", {name.partition(".")[2]: as_data(value)})]
    if role == columns.REVISION:
        return [(role, as_text(value))]
    if role in (columns.EXPECTED, columns.ACCEPTED):
        return _expected(value, any_one=role == columns.ACCEPTED)
    return [(role, read_field(value, role))]


def read_field(value: Any, field: str) -> Any:
    """Raises ValueError, with what to do about it."""
    part = shaped(value, field)
    if field in STATED_FIELDS:
        for text in (" | ".join(_wordings(fact)) for fact in part if not _can_be_met(fact)):
            raise ValueError(f"{quoted(text)} has no word or number to look for. Reword it, or leave it out.")
    return part


def _expected(value: Any, *, any_one: bool) -> list[tuple[str, Any]]:
    """A short expected text is a fact; a long one is a reference answer."""
    items = [item for item in as_list(value, "expected_facts") if any(map(str.strip, _wordings(item)))]
    texts = [text for item in items for text in _wordings(item)]
    expected = [texts] if any_one and texts else items
    if all(map(_is_short, texts)) and all(map(_can_be_met, expected)):
        return [("expected_facts", expected)]
    return [("reference_answer", str(value) if isinstance(value, Cell) else "\n".join(map(as_line, items)))]


def _wordings(fact: str | list[str]) -> tuple[str, ...]:
    return alternatives(fact if isinstance(fact, str) else tuple(fact))


def _is_short(text: str) -> bool:
    return len(text) <= FACT_CHARS and len(_WORD.findall(text)) <= FACT_WORDS


def _can_be_met(fact: str | list[str]) -> bool:
    return any(map(_is_checkable, _wordings(fact)))


@lru_cache(maxsize=4096)
def _is_checkable(text: str) -> bool:
    # Plain words need no parsing. Length is QuerySpec's to refuse, and the grader needn't read megabytes first.
    return bool(_PLAIN_WORDS.fullmatch(text)) or facts.is_checkable(text[:2000])


def _add(fields: dict[str, Any], field: str, part: Any) -> None:
    if field in LIST_FIELDS:
        fields[field] = fields.get(field, []) + part
    elif field == "reference_answer" and field in fields:
        fields[field] += "\n" + part
    elif isinstance(part, dict) and isinstance(fields.get(field), dict):
        fields[field] |= part
    else:
        fields[field] = part


def _explained(error: ValidationError, headings: dict[str, str]) -> BadValue:
    problem = error.errors(include_url=False)[0]
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if problem["type"] in ("enum", "bool_parsing"):
        choices = problem.get("ctx", {}).get("expected", "yes or no")
        message = f"{quoted(problem['input'])} should be {choices}"
    if problem["loc"][:1] == ("scenario",) and problem["loc"][1:]:
        message = f"{_place_in_scenario(problem['loc'][1:4])}: {message.lower()}"
    if problem["loc"][:1] == ("history",) and problem["loc"][1:]:
        message = f"turn {int(problem['loc'][1]) + 1}: {message.lower()}"
    return BadValue(headings.get(str(problem["loc"][0]), "") if problem["loc"] else "", f"{message}. Correct it.")


def _place_in_scenario(path: tuple[int | str, ...]) -> str:
    match path:
        case ("steps", int(index), *field):
            return ", ".join([f"step {index + 1}", *(quoted(str(name)) for name in field)])
    return quoted(str(path[0]))


def _merged(rows: list[QueryRow], filename: str, notes: Notes) -> list[QueryRow]:
    """One row for each query: a question that stands twice keeps the checks of both."""
    kept: dict[tuple[bool, str], QueryRow] = {}
    problems = []
    for row in rows:
        identity = (bool(row.id), row.id or row.match_key)
        if (first := kept.setdefault(identity, row)) is row:
            continue
        try:
            kept[identity] = replace(first, packed=pack(_joined(first.spec, row.spec)), given=first.given | row.given)
            notes.add("Merged rows that ask the same question", f"{row.place} into {first.place}")
        except ValidationError:
            problems.append((f"{first.place} and {row.place}", ": one question has too many checks. Remove some."))
        except ValueError as error:
            problems.append((f"{first.place} and {row.place}", f": {error}"))
    refuse_if_any(problems, filename=filename)
    return list(kept.values())


def _joined(first: QuerySpec, second: QuerySpec) -> QuerySpec:
    if first.match_key != second.match_key:
        raise ValueError(f"two questions have the id {quoted(first.id)}. Change or clear one of the ids.")
    fields = first.as_json()
    for name, value in second.as_json().items():
        if name in ("query", "history"):
            continue
        if name in LIST_FIELDS:
            known = fields.get(name, [])
            fields[name] = known + [item for item in value if item not in known]
        elif fields.setdefault(name, value) != value:
            raise ValueError(f"the same question has two values for {name}. Keep one, or give each row its own id.")
    return QuerySpec.model_validate(fields)
