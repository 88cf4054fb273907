"""All that a run knows of an assistant: it takes a question and gives a reply."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Protocol
from uuid import uuid4

from evals.domain.conditions import TestedCondition


@dataclass(frozen=True, slots=True)
class Message:
    """An earlier turn of the same conversation."""

    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    namespace: str = ""
    vars: Mapping[str, Any] = field(default_factory=dict)
    session_id: str = field(default_factory=lambda: str(uuid4()))
    history: tuple[Message, ...] = ()
    telemetry: Mapping[str, Any] = field(default_factory=dict)
    # More turns may follow, so the default body carries the session, history and telemetry from the first.
    in_conversation: bool = False
    # The session that the server issued, if it issues its own. It then fills {{session_id}}.
    issued_session: str = ""
    # The history was written in the query, so the assistant has not seen it in this session.
    has_written_history: bool = False
    # To test on the reply's JSON, for `Reply.conditions`.
    conditions: tuple[str, ...] = ()

    def followed_by(self, text: str, *, after: "Reply") -> "Question":
        """The next turn of the same conversation."""
        history = (*self.history, Message("user", self.text), Message("assistant", after.answer))
        issued = after.issued_session or self.issued_session
        return replace(self, text=text, history=history, in_conversation=True, issued_session=issued)


@dataclass(frozen=True, slots=True)
class Source:
    chunk_id: str = ""
    document_id: str = ""
    title: str = ""
    page: int | None = None
    text: str = ""
    # Its text is only a part of what the assistant was shown.
    is_snippet: bool = False

    @property
    def name(self) -> str:
        return self.title or self.document_id or self.chunk_id


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """Where an assistant says that it stands in a diagnosis."""

    path: str | None = None
    check: str | None = None
    # None when it doesn't say, which differs from having none left.
    candidates: tuple[str, ...] | None = None
    repair: str | None = None
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Exchange:
    """One turn of a diagnostic conversation, as it is kept."""

    sent: str
    answer: str = ""
    diagnostic: Diagnostic | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """What a reply cost the target. A figure that it doesn't give is None."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    # By the target's `prices` when it was asked.
    cost: float | None = None

    @classmethod
    def total(cls, parts: Iterable["Usage | None"]) -> "Usage | None":
        known = [astuple(part) for part in parts if part]
        given = ([figure for figure in column if figure is not None] for column in zip(*known, strict=True))
        return cls(*(sum(figures) if figures else None for figures in given)) if known else None


@dataclass(frozen=True, slots=True)
class Reply:
    """Every text in it can be stored as it is, and holds none of the target's secrets."""

    answer: str = ""
    confidence: float | None = None
    sources: tuple[Source, ...] = ()
    latency_ms: int | None = None
    # Why there is no whole answer. `answer` then holds the part that did arrive.
    error: str = ""
    # The target asked for a long wait, so this run must not ask again.
    long_wait: bool = False
    diagnostic: Diagnostic | None = None
    # The version of the namespace's tuning that the assistant says it answered with.
    tuning_version: int | None = None
    issued_session: str = ""
    # For a whole conversation: every turn, ending with this reply. The run fills it, not the assistant.
    turns: tuple[Exchange, ...] = ()
    # For a conversation, the sum over its turns.
    usage: Usage | None = None
    # The chat model that the target says it used.
    model: str = ""
    # For a follow-up that was asked live: the turns before it, with the answers that they got.
    earlier: tuple[Message, ...] = ()
    conditions: tuple[TestedCondition, ...] = ()


class Assistant(Protocol):
    @property
    def concurrency(self) -> int:
        """How many questions it takes at once."""

    async def ask(self, question: Question) -> Reply:
        """Never raises for the target's sake: its trouble comes back as `Reply.error`."""

    def give_another_chance(self) -> None:
        """Try a target that seemed down again. Called before a run's errors get their last try."""
