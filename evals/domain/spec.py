"""A query as plain data: what is asked, and what a right answer must hold."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    model_serializer,
    model_validator,
)

from core.text import one_line, storable
from evals.domain.conditions import parse_condition
from evals.domain.patterns import compile_pattern
from evals.domain.replies import Message
from facts.follow_ups import in_context

MAX_QUERY_CHARS = 20_000
MAX_FACT_CHARS = 2_000
MAX_ITEMS = 200
MAX_DATA_CHARS = 200_000
MAX_STEPS = 40
MAX_SPARE_CHECKS = 20
MAX_CAUSES = 500
MAX_TURNS = 40
MAX_OWN_CHECKS = 20


class Status(StrEnum):
    PENDING = "pending"
    TRIAL = "trial"
    APPROVED = "approved"
    GOLDEN = "golden"
    RETIRED = "retired"


RUNS_NIGHTLY = (Status.TRIAL, Status.APPROVED, Status.GOLDEN)
OFFICIAL = (Status.APPROVED, Status.GOLDEN)


def _tidy(text: str) -> str:
    if storable(text) != text:
        raise ValueError("holds a NUL character or half a surrogate pair")
    # One kind of line end, so that a file saved on another system changes no query.
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def _listed(value: Any) -> Any:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def _storable_data(data: dict[str, JsonValue]) -> dict[str, JsonValue]:
    text = json.dumps(data, ensure_ascii=False, allow_nan=False)
    _tidy(text.replace("\\\\", "").replace("\\u0000", "\x00"))
    if len(text) > MAX_DATA_CHARS:
        raise ValueError(f"is longer than {MAX_DATA_CHARS:,} characters")
    return data


def _alone_if_single(alternatives: str | tuple[str, ...]) -> str | tuple[str, ...]:
    return alternatives[0] if isinstance(alternatives, tuple) and len(alternatives) == 1 else alternatives


Text = Annotated[str, Field(max_length=MAX_QUERY_CHARS), AfterValidator(_tidy)]
Label = Annotated[str, Field(max_length=200), AfterValidator(_tidy)]
Phrase = Annotated[str, Field(max_length=MAX_FACT_CHARS), AfterValidator(_tidy), AfterValidator(filled)]
# One wording, or alternatives of which one is enough.
Fact = Annotated[
    Phrase | Annotated[tuple[Phrase, ...], Field(min_length=1, max_length=MAX_ITEMS)], AfterValidator(_alone_if_single)
]
Facts = Annotated[tuple[Fact, ...], Field(max_length=MAX_ITEMS), BeforeValidator(_listed)]
Data = Annotated[dict[str, JsonValue], AfterValidator(_storable_data)]
Line = Annotated[Phrase, AfterValidator(lambda text: " ".join(text.split()))]


class WrittenTurn(BaseModel):
    """A message of a query's history."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    role: Literal["user", "assistant", "system"]
    content: Annotated[Text, AfterValidator(filled)]


class PythonCheck(BaseModel):
    """A check that the operator installed, by its name. A bare name stands for one with no arguments."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    args: Data = {}

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        fields = {"name": given} if isinstance(given, str) else given
        name = fields.get("name") if isinstance(fields, dict) else None
        if isinstance(name, str) and not re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII):
            raise ValueError(f"“{one_line(storable(name), 80)}” is not the name of an installed check, such as is_json")
        return fields

    def __str__(self) -> str:
        return f"{self.name} {json.dumps(self.args, ensure_ascii=False, sort_keys=True)}" if self.args else self.name


def _of_one_form(history: tuple[str | WrittenTurn, ...]) -> tuple[str | WrittenTurn, ...]:
    if len(set(map(type, history))) > 1:
        raise ValueError("mixes texts, which are asked live, with messages, which are sent as they are; use one form")
    return history


def _pattern(text: str) -> str:
    """Not stripped, since a space is part of a pattern."""
    if not _tidy(text):
        raise ValueError("is blank")
    compile_pattern(text)
    return text


def _condition(text: str) -> str:
    parse_condition(text)
    return text


_Turn = Annotated[
    Annotated[Text, AfterValidator(filled), Tag("text")] | Annotated[WrittenTurn, Tag("message")],
    Discriminator(lambda turn: "message" if isinstance(turn, dict | WrittenTurn) else "text"),
]
History = Annotated[
    tuple[_Turn, ...], Field(max_length=MAX_TURNS), BeforeValidator(_listed), AfterValidator(_of_one_form)
]
Pattern = Annotated[str, Field(max_length=MAX_FACT_CHARS), AfterValidator(_pattern)]
Patterns = Annotated[tuple[Pattern, ...], Field(max_length=MAX_OWN_CHECKS), BeforeValidator(_listed)]
Condition = Annotated[Phrase, AfterValidator(_condition)]


class Step(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    # One wording, or several of the same check.
    check: Annotated[
        Line | Annotated[tuple[Line, ...], Field(min_length=1, max_length=10)], AfterValidator(_alone_if_single)
    ]
    finding: Phrase
    rules_out: Annotated[tuple[Line, ...], Field(max_length=MAX_CAUSES), BeforeValidator(_listed)] = ()

    @property
    def name(self) -> str:
        return alternatives(self.check)[0]


class Scenario(BaseModel):
    """What a technician would find at each check, in the efficient order, and what is really wrong."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    telemetry: Data = {}
    path: Label = ""
    diagnosis: Line
    # Other words by which the right repair is known.
    repair: Annotated[str, Field(max_length=MAX_FACT_CHARS), AfterValidator(_tidy)] = ""
    repair_confidence: Annotated[float, Field(ge=0, le=1)] = 0.8
    spare_checks: Annotated[int, Field(ge=0, le=MAX_SPARE_CHECKS)] = 0
    steps: Annotated[tuple[Step, ...], Field(max_length=MAX_STEPS)] = ()

    @property
    def ruled_out(self) -> list[str]:
        return list(dict.fromkeys(cause for step in self.steps for cause in step.rules_out))

    @model_serializer
    def _whole(self) -> dict[str, Any]:
        """With its thresholds even where they are the defaults, since a reader of the file needs them."""
        fields = {name: value for name, value in self if value or name != "repair"}
        return fields | {"steps": [dict(step) for step in self.steps]}

    @model_validator(mode="after")
    def _can_be_passed(self) -> Self:
        if len(self.ruled_out) > MAX_CAUSES:
            raise ValueError(f"the steps rule out more than {MAX_CAUSES} causes")
        for number, step in enumerate(self.steps, 1):
            if normalise(self.diagnosis) in map(normalise, step.rules_out):
                raise ValueError(f"step {number} rules out the diagnosis itself")
        return self


class QuerySpec(BaseModel):
    """Its fields are those of a line of JSON Lines."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: Label = ""
    query: Annotated[Text, AfterValidator(filled)]
    # Earlier turns: messages that are sent as they are, or texts that are asked live in one session.
    history: History = ()
    vars: Data = {}
    status: Status | None = None
    type: Annotated[Label, AfterValidator(lambda text: text.lower() or "general")] = "general"
    tags: Annotated[
        tuple[Annotated[Label, AfterValidator(filled)], ...], Field(max_length=MAX_ITEMS), BeforeValidator(_listed)
    ] = ()

    expected_facts: Facts = ()
    forbidden_facts: Facts = ()
    required_warnings: Facts = ()
    expected_sources: Facts = ()
    max_source_rank: Annotated[int, Field(ge=1)] | None = None
    check_citations: bool = False
    must_abstain: bool = False
    max_latency_ms: Annotated[int, Field(ge=1)] | None = None
    min_confidence: Annotated[float, Field(allow_inf_nan=False)] | None = None
    reference_answer: Text = ""
    # Claims of the reference answer that a right answer may leave out.
    optional_claims: Annotated[tuple[Text, ...], Field(max_length=MAX_ITEMS), BeforeValidator(_listed)] = ()
    rubric: Text = ""
    scenario: Scenario | None = None
    must_match: Patterns = ()
    must_not_match: Patterns = ()
    reply_conditions: Annotated[tuple[Condition, ...], Field(max_length=MAX_OWN_CHECKS), BeforeValidator(_listed)] = ()
    python_checks: Annotated[tuple[PythonCheck, ...], Field(max_length=MAX_OWN_CHECKS), BeforeValidator(_listed)] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_source_rank and not self.expected_sources:
            raise ValueError("max_source_rank needs expected_sources")
        if self.history and self.scenario:
            raise ValueError("a scenario holds its own conversation, so it can't have a history too")
        return self

    def as_json(self) -> dict[str, Any]:
        """Defaults are left out, so that a field added later changes no stored query."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def changed(self, **fields: Any) -> Self:
        return self.model_validate({**self.as_json(), **fields})

    @property
    def fingerprint(self) -> str:
        """Changes when the question or its checks do, and with it the meaning of earlier results."""
        return digest({name: value for name, value in self.as_json().items() if name not in LABELS})

    @property
    def match_key(self) -> str:
        """The same for one question in any case, spacing or end punctuation."""
        turns = [normalise(one) if isinstance(one, str) else [one.role, normalise(one.content)] for one in self.history]
        return digest([normalise(self.query), self.vars, *turns])

    @property
    def messages(self) -> tuple[Message, ...]:
        """The history as messages. One that is asked live has only the user's side."""
        return tuple(
            Message("user", one) if isinstance(one, str) else Message(one.role, one.content) for one in self.history
        )

    @property
    def is_asked_live(self) -> bool:
        return bool(self.history) and isinstance(self.history[0], str)

    @property
    def full_question(self) -> str:
        """For the grader and for search: the query, with what its history says that it is about."""
        return in_context(self.query, _questions(self.history)) if self.history else self.query

    @property
    def title(self) -> str:
        return title_of(self.query, self.history)

    @property
    def has_rule_checks(self) -> bool:
        """Whether an answer can be graded with no chat model."""
        return bool(self.as_json().keys() & CHECKS - {"rubric"})


LABELS = frozenset({"id", "status", "type", "tags"})
QUESTION = frozenset({"query", "history", "vars"})
OWN_CHECKS = ("must_match", "must_not_match", "reply_conditions", "python_checks")
JUDGED = frozenset({"reference_answer", "rubric"})
CHECKS = frozenset(QuerySpec.model_fields) - LABELS - QUESTION - {"optional_claims"}


def title_of(query: str, history: Sequence[Any] | None) -> str:
    """Names a query in lists and reports, where “and the rear?” alone would say nothing. Takes stored JSON too."""
    if not history:
        return query
    earlier = " → ".join(one_line(text, 120) for text in _questions(history)[-3:])
    return f"{query} (after: {earlier or 'an earlier message'})"


def _questions(history: Sequence[Any]) -> list[str]:
    turns = ({"role": "user", "content": one} if isinstance(one, str) else dict(one) for one in history)
    return [turn["content"] for turn in turns if turn["role"] == "user"]


def alternatives(fact: str | tuple[str, ...]) -> tuple[str, ...]:
    return (fact,) if isinstance(fact, str) else fact


def as_line(fact: str | tuple[str, ...]) -> str:
    return " | ".join(alternatives(fact))


def normalise(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return spaced.rstrip(" ?!.,;:。、؟") or spaced


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
