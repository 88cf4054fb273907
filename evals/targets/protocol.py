"""All that a run knows of an assistant: it takes a question and gives a reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import uuid4


@dataclass(frozen=True, slots=True)
class Turn:
    """An earlier exchange of the same conversation."""

    query: str
    answer: str


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    namespace: str = ""
    vars: Mapping[str, Any] = field(default_factory=dict)
    session_id: str = field(default_factory=lambda: str(uuid4()))
    history: tuple[Turn, ...] = ()
    telemetry: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Source:
    chunk_id: str = ""
    document_id: str = ""
    title: str = ""
    page: int | None = None
    text: str = ""

    @property
    def name(self) -> str:
        return self.title or self.document_id or self.chunk_id


@dataclass(frozen=True, slots=True)
class Reply:
    """Every text in it can be stored as it is, and holds none of the target's secrets."""

    answer: str = ""
    confidence: float | None = None
    sources: tuple[Source, ...] = ()
    latency_ms: int | None = None
    # Why there is no whole answer. `answer` then holds the part that did arrive.
    error: str = ""
    # The target asked for a long wait, so asking again in this run would be rude as well as useless.
    long_wait: bool = False


class Assistant(Protocol):
    @property
    def concurrency(self) -> int:
        """How many questions it takes at once."""

    async def ask(self, question: Question) -> Reply:
        """Never raises for the target's sake: its trouble comes back as `Reply.error`."""

    def give_another_chance(self) -> None:
        """Forget a verdict that the target is down. Called before a run's errors get their last try."""
