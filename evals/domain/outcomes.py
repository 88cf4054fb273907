"""Outcomes, changes and alert types; the run rules; and the outcome that a result's attempts add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from core.errors import ExitCode
from evals.domain.attempts import Attempt

PASSES_TO_PROMOTE = 3
PASSES_TO_EARN_REFERENCE = 2
# A staging run has no next night, so it may ask as much as this many.
STAGING_NIGHTS = 3
CONFIDENCE_ASKS = 3


class Outcome(StrEnum):
    PASSED = "passed"
    FLAKY = "flaky"
    UNSURE = "unsure"
    FAILED = "failed"
    ERROR = "error"


class Change(StrEnum):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    NEW_FAILURE = "new_failure"
    NEEDS_REVIEW = "needs_review"
    NEW = "new"
    CONFIDENCE_DROP = "confidence_drop"
    ERROR = "error"
    UNCHANGED = "unchanged"


class AlertType(StrEnum):
    REGRESSION = "regression"
    NEW_FAILURE = "new_failure"
    PASS_RATE_DROP = "pass_rate_drop"
    UNSUPPORTED_CLAIMS = "unsupported_claims"
    NEEDS_REVIEW = "needs_review"
    STALE_QUERIES = "stale_queries"
    CONFIDENCE_DROP = "confidence_drop"
    RUN_FAILED = "run_failed"
    RUN_MISSED = "run_missed"


class Severity(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


class Unguarded(StrEnum):
    """Why a golden query could break without being named as a regression."""

    NEW = "new"
    QUESTION_EDITED = "question_edited"
    CHECKS_EDITED = "checks_edited"
    NEVER_PASSED = "never_passed"
    UNRELIABLE = "unreliable"

    @property
    def reason(self) -> str:
        return {
            Unguarded.NEW: "it is not in the baseline",
            Unguarded.QUESTION_EDITED: "its question was edited since the baseline",
            Unguarded.CHECKS_EDITED: "the baseline's answers miss its edited checks",
            Unguarded.NEVER_PASSED: "it failed or was unsure in the baseline; only the checks that it met are watched",
            Unguarded.UNRELIABLE: "it passes less than half the time",
        }[self]


# The outcomes in which some answer passed, and those in which answers were graded and none did.
SOME_PASSED = (Outcome.PASSED, Outcome.FLAKY)
NONE_PASSED = (Outcome.FAILED, Outcome.UNSURE)
NO_VERDICT = (Outcome.UNSURE, Outcome.ERROR)
# The changes of a query that passes less often than it did. Its first answer may have passed all the same.
FALLEN = (Change.REGRESSION, Change.NEEDS_REVIEW)


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    lock_answers: int = Field(5, ge=1, le=50, description="The answers that measure a golden query's rate at a lock.")
    min_attempts: int = Field(4, ge=1, le=50, description="The fewest missed answers that name a query.")
    max_attempts: int = Field(20, ge=1, le=50, description="The most that a query is asked in one night.")
    confidence_drop: float = Field(0.15, ge=0, allow_inf_nan=False, description="A fall by more than this alerts.")
    pass_rate_drop: float = Field(0.05, ge=0, le=1, description="A fall by more than this alerts; 0.05 is 5 points.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max_attempts < self.min_attempts:
            raise ValueError("max_attempts is below min_attempts")
        return self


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


QUALITY_ALERTS = {AlertType.REGRESSION, AlertType.NEW_FAILURE, AlertType.PASS_RATE_DROP, AlertType.UNSUPPORTED_CLAIMS}
UNDECIDED_ALERTS = {AlertType.RUN_FAILED, AlertType.NEEDS_REVIEW, AlertType.STALE_QUERIES}


class RaisedAlert(BaseModel):
    type: AlertType
    severity: Severity
    message: str


def exit_code(alerts: Iterable[AlertType]) -> ExitCode:
    kinds = set(alerts)
    if kinds & QUALITY_ALERTS:
        return ExitCode.WORSE
    return ExitCode.COULD_NOT_TELL if kinds & UNDECIDED_ALERTS else ExitCode.OK
