"""Template filters and tags that show outcomes, figures and diagnostic conversations."""

from typing import Any

from django import template
from django.utils.html import format_html

from core.text import counted, one_line, percent
from evals.domain.attempts import Attempt, Reader
from evals.domain.summary import Tally, wilson_interval
from evals.reports.answers import answer_line

register = template.Library()

TONES = {
    "good": ("passed", "improvement", "resolved", "sent", "current"),
    "bad": ("failed", "regression", "new_failure", "critical", "open"),
    "warn": (
        "flaky",
        "unsure",
        "needs_review",
        "error",
        "confidence_drop",
        "warning",
        "retrying",
        "abandoned",
        "worsened",
    ),
    "info": ("queued", "running", "acknowledged", "edited", "accepted", "staging", "new"),
}
READERS = {
    Reader.RULES: "the rules",
    Reader.MODEL: "the entailment model",
    Reader.JUDGE: "the judge",
    Reader.PERSON: "a person",
}
_TONE_OF = {word: tone for tone, words in TONES.items() for word in words}

register.filter(percent)

register.filter(one_line)

register.filter(answer_line)


@register.filter
def badge(word: str, tone: str = "") -> str:
    if not word or word == "unchanged":
        return ""
    label = word.replace("_", " ")
    return format_html(
        '<span class="pl-badge {}">{}{}</span>', tone or _TONE_OF.get(word, ""), label[0].upper(), label[1:]
    )


@register.filter
def label(word: str) -> str:
    return word.replace("_", " ").capitalize()


@register.filter
def read_by(reader: str) -> str:
    return f"read by {READERS[Reader(reader)]}"


@register.filter
def queries(count: int) -> str:
    return counted(count, "query", "queries")


@register.filter
def interval(tally: Tally) -> str:
    return " to ".join(percent(round(bound, 9)) for bound in wilson_interval(tally.passed, tally.total))


@register.filter
def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "n/a"
    return f"{milliseconds:.0f} ms" if abs(milliseconds) < 1000 else f"{milliseconds / 1000:.1f} s"


@register.filter
def score(confidence: float | None) -> str:
    return "n/a" if confidence is None else f"{confidence:.2f}"


@register.inclusion_tag("evals/parts/conversation.html")
def conversation(attempt: Attempt) -> dict[str, Any]:
    turns = [
        (exchange, [note for note in attempt.notes if note.turn == number])
        for number, exchange in enumerate(attempt.reply.turns, 1)
    ]
    return {"turns": turns, "first": attempt.first_fault}
