"""Highlights the words of an answer that decided each check."""

from collections.abc import Iterable
from typing import Any

from evals.domain.attempts import Attempt, Check, Grounding
from facts.highlights import highlight
from facts.layout import Piece

# Where spans overlap, the mark that is listed first wins.
PRIORITY = ("missed", "unsure", "unsupported", "met")
MARKS = {"failed": "missed", "unsure": "unsure", "passed": "met"}


def marked(answer: str, checks: Iterable[Check], grounding: Grounding | None = None) -> list[Piece]:
    """The whole answer, in pieces."""
    marks = [(one.span, (MARKS[one.outcome], one.expected)) for one in checks if one.span and one.outcome in MARKS]
    marks += [(span, ("unsupported", "no source says this")) for span in (grounding.unsupported if grounding else ())]
    marks.sort(key=lambda mark: PRIORITY.index(mark[1][0]))
    return [Piece(text, *label) for text, label in highlight(answer, marks, unmarked=("", ""))]


def shown(attempt: Attempt) -> dict[str, Any]:
    """The context for `evals/parts/answer.html`."""
    pieces = marked(attempt.reply.answer, attempt.checks, attempt.grounding)
    return {"attempt": attempt, "reply": attempt.reply, "pieces": pieces}
