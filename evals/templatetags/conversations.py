"""Shows a diagnostic conversation, turn by turn."""

from typing import Any

from django import template

from evals.grading.attempts import Attempt

register = template.Library()


@register.inclusion_tag("evals/parts/conversation.html")
def conversation(attempt: Attempt) -> dict[str, Any]:
    turns = [
        (exchange, [note for note in attempt.notes if note.turn == number])
        for number, exchange in enumerate(attempt.reply.turns, 1)
    ]
    return {"turns": turns, "first": attempt.first_fault}
