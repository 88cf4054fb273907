"""What one night's answers to a query add up to, and when an error or a low confidence is worth another."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from evals.grading.attempts import Attempt
from evals.rules.terms import Outcome, Rules

CONFIDENCE_ASKS = 3


@dataclass(frozen=True, slots=True)
class Reference:
    outcome: Outcome
    confidence: float | None = None
    # How many sentences of its first answer no source supports. None if that wasn't measured.
    unsupported: int | None = None
    # A judge passed its answer, and without one that same answer fails.
    needs_judge: bool = False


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


def typical_answer(log: Sequence[Attempt], outcome: str) -> Attempt:
    """The attempt that explains an outcome. A failed result's first answer may have been only unsure."""
    return next((attempt for attempt in graded(log) if attempt.outcome == outcome), None) or first_answer(log)


def dimensions_of(attempt: Attempt) -> dict[str, bool | str | None]:
    """As `by_dimension`, with "unsure" for a dimension whose only misses are unsure."""
    failed = {check.dimension for check in attempt.misses if not check.unsure}
    return {
        name: Outcome.UNSURE.value if passed is False and name not in failed and not attempt.review else passed
        for name, passed in attempt.by_dimension.items()
    }


def unsupported_in(attempt: Attempt) -> int | None:
    return len(attempt.grounding.unsupported) if attempt.grounding else None


def outcome_of(log: Sequence[Attempt]) -> Outcome:
    answers = graded(log)
    if any(attempt.passed for attempt in answers):
        return Outcome.PASSED if answers[0].passed else Outcome.FLAKY
    if not answers:
        return Outcome.ERROR
    return Outcome.UNSURE if 2 * sum(attempt.is_unsure for attempt in answers) > len(answers) else Outcome.FAILED


def outcome_of_entry(stored: Outcome, log: Sequence[Attempt]) -> Outcome:
    """A reference's outcome, once its answers have been graded again or reviewed."""
    outcome = outcome_of(log)
    # A baseline file keeps only the passing answer of a flaky query.
    still_flaky = stored == Outcome.FLAKY and outcome == Outcome.PASSED and len(log) == 1
    return stored if still_flaky or outcome == Outcome.ERROR else outcome


def was_cut_short(log: Sequence[Attempt]) -> bool:
    """Where the asking ended in an error, a failure is still unconfirmed, unless a person confirms it."""
    return log[-1].passed is None and not any(attempt.review for attempt in log)


def error_of(log: Sequence[Attempt], outcome: str | None) -> str:
    if outcome != Outcome.ERROR:
        return ""
    return f"A failed answer could not be confirmed. {log[-1].error}" if graded(log) else log[-1].error


def confirms_failures(log: Sequence[Attempt], reference: Reference | None, *, locking: bool) -> bool:
    """Whether a golden query's misses are news that no record can be tested against, and so have to be confirmed."""
    if locking or reference is None:
        return True
    return reference.outcome == Outcome.UNSURE and not all(attempt.is_unsure for attempt in graded(log))


def may_try_again(log: Sequence[Attempt]) -> bool:
    """An error gets one more try, so two in a row end the asking."""
    return not log[-1].reply.long_wait and (len(log) == 1 or log[-2].passed is not None)


def doubts_confidence(log: Sequence[Attempt], reference: Reference | None, rules: Rules) -> bool:
    answers = graded(log)
    return len(answers) < CONFIDENCE_ASKS and _confidence_fell(answers[:1], reference, rules)


def confidence_dropped(log: Sequence[Attempt], reference: Reference | None, rules: Rules) -> bool:
    answers = graded(log)
    return len(answers) >= CONFIDENCE_ASKS and _confidence_fell(answers[:CONFIDENCE_ASKS], reference, rules)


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
