"""When a query is asked again, and the outcome and change that its answers add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from evals.grading.attempts import Attempt
from evals.rules.terms import Change, Outcome, Rules

CONFIDENCE_ASKS = 3
# The first error, and the one more try at the run's end.
MAX_ERRORS = 2


@dataclass(frozen=True, slots=True)
class Reference:
    outcome: Outcome
    confidence: float | None = None


def graded(log: Sequence[Attempt]) -> list[Attempt]:
    return [attempt for attempt in log if attempt.passed is not None]


def first_answer(log: Sequence[Attempt]) -> Attempt:
    """The attempt that stands for a result: the first graded answer or, failing that, the error with most to show."""
    return next(iter(graded(log)), None) or max(reversed(log), key=_has_words)


def _has_words(attempt: Attempt) -> bool:
    return bool(attempt.reply.answer or attempt.reply.turns[1:])


def best_answer(log: Sequence[Attempt]) -> Attempt:
    """The attempt that stands for a reference: the one that passed, if any did."""
    return next((attempt for attempt in log if attempt.passed), None) or first_answer(log)


def outcome_of(log: Sequence[Attempt], *, failures_needed: int = 1) -> Outcome:
    verdicts = [attempt.passed for attempt in graded(log)]
    if any(verdicts):
        return Outcome.PASSED if verdicts[0] else Outcome.FLAKY
    return Outcome.FAILED if len(verdicts) >= failures_needed else Outcome.ERROR


def outcome_of_stored(log: Sequence[Attempt]) -> Outcome:
    """Where the asking was cut short by an error, a failure is still unconfirmed, unless a person confirms it."""
    cut_short = log[-1].passed is None and not any(attempt.review for attempt in log)
    return outcome_of(log, failures_needed=len(log) if cut_short else 1)


def error_of(log: Sequence[Attempt], outcome: str | None) -> str:
    if outcome != Outcome.ERROR:
        return ""
    return f"A failed answer could not be confirmed. {log[-1].error}" if graded(log) else log[-1].error


def confirms_failures(reference: Reference | None, *, locking: bool) -> bool:
    """Whether a golden query's failure is news, and so has to be confirmed."""
    return locking or reference is None or reference.outcome != Outcome.FAILED


def wants_another_answer(
    log: Sequence[Attempt], reference: Reference | None, *, failures_needed: int, rules: Rules
) -> bool:
    answers = graded(log)
    if not any(attempt.passed for attempt in answers):
        return len(answers) < failures_needed
    return len(answers) < CONFIDENCE_ASKS and _confidence_fell(answers[:1], reference, rules)


def may_try_again(log: Sequence[Attempt]) -> bool:
    errors = [attempt for attempt in log if attempt.passed is None]
    return len(errors) < MAX_ERRORS and not any(attempt.reply.long_wait for attempt in errors)


def change_of(log: Sequence[Attempt], outcome: Outcome, reference: Reference | None, rules: Rules) -> Change:
    if outcome == Outcome.ERROR:
        return Change.ERROR
    if reference is None:
        return Change.NEW_FAILURE if outcome == Outcome.FAILED else Change.NEW
    if reference.outcome == Outcome.FAILED:
        return Change.IMPROVEMENT if outcome == Outcome.PASSED else Change.UNCHANGED
    if outcome == Outcome.FAILED:
        return Change.REGRESSION
    answers = graded(log)
    if len(answers) >= CONFIDENCE_ASKS and _confidence_fell(answers[:CONFIDENCE_ASKS], reference, rules):
        return Change.CONFIDENCE_DROP
    return Change.UNCHANGED


def typical_confidence(answers: Sequence[Attempt]) -> float | None:
    given = [attempt.reply.confidence for attempt in answers if attempt.reply.confidence is not None]
    return median(given) if given else None


def _confidence_fell(answers: Sequence[Attempt], reference: Reference | None, rules: Rules) -> bool:
    if reference is None or reference.outcome != Outcome.PASSED or reference.confidence is None:
        return False
    now = typical_confidence(answers)
    if now is None or not answers[0].passed:
        return False
    # Rounded, since in binary 0.85 - 0.70 is a little over 0.15.
    return round(reference.confidence - now, 9) > rules.confidence_drop
