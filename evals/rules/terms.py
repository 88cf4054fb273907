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
    CONFIDENCE_DROP = "confidence_drop"
    RUN_FAILED = "run_failed"
    RUN_MISSED = "run_missed"


class Severity(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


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
PASSES_TO_PROMOTE = 3
PASSES_TO_EARN_REFERENCE = 2


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    min_attempts: int = Field(4, ge=1, le=50, description="Failed answers in a row that it takes, at least, to fail.")
    max_attempts: int = Field(12, ge=1, le=50, description="The most that a flaky query is asked in one run.")
    confidence_drop: float = Field(0.15, ge=0, allow_inf_nan=False, description="A fall by more than this alerts.")
    pass_rate_drop: float = Field(0.05, ge=0, le=1, description="A fall by more than this alerts; 0.05 is 5 points.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max_attempts < self.min_attempts:
            raise ValueError("max_attempts is below min_attempts")
        return self
