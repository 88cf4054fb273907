"""Puts a person's verdict in the place of the grader's, on the very answer that they read."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

from evals.grading.attempts import Attempt, Dimension, Reviewed
from evals.queries.spec import digest

# By `answer_digest`. None stands for a verdict that was withdrawn.
Verdicts = Mapping[str, Reviewed | None]
OF_THE_WORDS = (Dimension.FACTS, Dimension.SAFETY, Dimension.DIAGNOSIS)


def answer_digest(attempt: Attempt) -> str:
    """The same words from other sources, or too slow this time, are not the answer that was reviewed."""
    others = [(check.kind, check.passed) for check in attempt.checks if check.dimension not in OF_THE_WORDS]
    return digest([attempt.reply.answer, others, *map(astuple, attempt.reply.turns)])


def reviewed(attempt: Attempt, verdicts: Verdicts) -> Attempt:
    if not verdicts or attempt.reply.error:
        return attempt
    return replace(attempt, review=verdicts.get(answer_digest(attempt)))


def is_reviewed(log: Sequence[Attempt], verdicts: Verdicts) -> bool:
    return any(answer_digest(attempt) in verdicts for attempt in log)
