"""The words of the nightly run, and the numbers that a namespace may set."""

from enum import IntEnum, StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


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


class ExitCode(IntEnum):
    OK = 0
    REFUSED = 1
    USAGE = 2
    WORSE = 3
    COULD_NOT_TELL = 4


# The outcomes in which some answer passed, and those in which answers were graded and none did.
SOME_PASSED = (Outcome.PASSED, Outcome.FLAKY)
NONE_PASSED = (Outcome.FAILED, Outcome.UNSURE)
NO_VERDICT = (Outcome.UNSURE, Outcome.ERROR)
# The changes of a query that passes less often than it did. Its first answer may have passed all the same.
NAMED = (Change.REGRESSION, Change.NEEDS_REVIEW)
PASSES_TO_PROMOTE = 3
PASSES_TO_EARN_REFERENCE = 2
# A staging run has no next night, so it may ask as much as this many.
STAGING_NIGHTS = 3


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
