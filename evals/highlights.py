"""Cuts an answer into pieces, so that a page can mark the words that decided each check."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from evals.grading.attempts import Attempt, Check, Grounding

# Each mark with its tone. Where spans overlap, the earliest here shows.
TONES = {"missed": "bad", "unsure": "warn", "unsupported": "info", "met": "good"}
MARKS = {"failed": "missed", "unsure": "unsure", "passed": "met"}


@dataclass(frozen=True)
class Piece:
    text: str
    # One of `TONES`, or blank for words that decided nothing.
    mark: str = ""
    note: str = ""

    @property
    def tone(self) -> str:
        return TONES[self.mark]


def marked(answer: str, checks: Iterable[Check], grounding: Grounding | None = None) -> list[Piece]:
    """The pieces join up to the answer."""
    spans = [
        (check.span, MARKS[check.outcome], check.expected) for check in checks if check.span and check.outcome in MARKS
    ]
    spans += [(span, "unsupported", "no source says this") for span in (grounding.unsupported if grounding else ())]
    spans.sort(key=lambda one: list(TONES).index(one[1]))
    cuts = {0, len(answer)} | {edge for span, *_ in spans for edge in span if 0 < edge < len(answer)}
    pieces = []
    for start, end in pairwise(sorted(cuts)):
        covering = ((mark, note) for span, mark, note in spans if span[0] <= start and end <= span[1])
        pieces.append(Piece(answer[start:end], *next(covering, ("", ""))))
    return pieces


def shown(attempt: Attempt) -> dict[str, Any]:
    """For `evals/parts/answer.html`."""
    pieces = marked(attempt.reply.answer, attempt.checks, attempt.grounding)
    return {"attempt": attempt, "reply": attempt.reply, "pieces": pieces}
