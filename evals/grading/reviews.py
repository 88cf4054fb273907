"""Puts a person's verdict in the place of the grader's, on the very answer that they read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

from evals.domain.attempts import Attempt, Check, Dimension, Reviewed
from evals.domain.spec import digest
from facts.markup import wording

# By `answer_digest`. None stands for a verdict that was withdrawn.
Verdicts = Mapping[str, Reviewed | None]
OF_THE_WORDS = (Dimension.FACTS, Dimension.SAFETY, Dimension.DIAGNOSIS)
_EMPHASIS = re.compile(r"(?<![^\W_])[*_]+(?=\S)|(?<=\S)[*_]+(?![^\W_])")
# A number is kept whole, so that "1. 5" is not "1.5", and "- 5" is not "-5".
_TOKEN = re.compile(r"-?\d+(?:[.,]\d+)*|\w+|\S")


def answer_digest(attempt: Attempt) -> str:
    """The same for one wording, whatever its spacing, emphasis, citation markers and reasoning.

    The same words from the wrong sources, or too slow this time, are not the answer that was reviewed.
    """
    others = [(check.kind, check.expected, check.outcome) for check in attempt.checks if _is_other_fault(check)]
    turns = [astuple(replace(turn, answer=_wording(turn.answer))) for turn in attempt.reply.turns]
    return digest([_wording(attempt.reply.answer), others, *turns])


def _wording(answer: str) -> str:
    return " ".join(_TOKEN.findall(_EMPHASIS.sub("", wording(answer))))


def _is_other_fault(check: Check) -> bool:
    if check.dimension in OF_THE_WORDS or check.passed or not check.measured:
        return False
    # Sources vary from night to night, and with them whether the model is sure of the same sentence.
    return check.kind != "grounding" or check.outcome == "failed"


def reviewed(attempt: Attempt, verdicts: Verdicts) -> Attempt:
    if not verdicts or attempt.reply.error:
        return attempt
    return replace(attempt, review=verdicts.get(answer_digest(attempt)))


def is_reviewed(log: Sequence[Attempt], verdicts: Verdicts) -> bool:
    return any(answer_digest(attempt) in verdicts for attempt in log)
