"""An attempt: one reply, with the verdict of each check on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter

from evals.targets.protocol import Reply
from facts import Finding


class Dimension(StrEnum):
    FACTS = "facts"
    RETRIEVAL = "retrieval"
    CITATION = "citation"
    SAFETY = "safety"
    LIMITS = "limits"
    DIAGNOSIS = "diagnosis"


@dataclass(frozen=True, slots=True)
class JudgedBy:
    model: str
    prompt_version: int
    # What the verdict cost when it was first given.
    tokens: int


@dataclass(frozen=True, slots=True)
class Check:
    kind: str
    dimension: Dimension
    expected: str
    # None when it could not be graded, which is never a pass.
    passed: bool | None
    reason: str
    # Where in the answer the deciding words stand.
    span: tuple[int, int] | None = None
    # For a fact or warning: what the rules found, whatever a judge then said.
    finding: Finding | None = None
    judge: JudgedBy | None = None
    # False where the reply can't show it. It then has no verdict, and counts neither way.
    measured: bool = True


@dataclass(frozen=True, slots=True)
class Note:
    """On one turn of a conversation: what it was taken for, or what was wrong with it."""

    turn: int
    text: str
    # The kind of check that it failed.
    fault: str = ""


@dataclass(frozen=True, slots=True)
class Reviewed:
    passed: bool
    reason: str
    reviewer: str


@dataclass(frozen=True, slots=True)
class Attempt:
    reply: Reply
    checks: tuple[Check, ...] = ()
    review: Reviewed | None = None
    notes: tuple[Note, ...] = ()

    @property
    def first_fault(self) -> Note | None:
        return next((note for note in self.notes if note.fault), None)

    @property
    def passed(self) -> bool | None:
        """None if there was no answer or no verdict."""
        return self.review.passed if self.review else self.graded_as

    @property
    def graded_as(self) -> bool | None:
        """The checks' verdict, whatever a reviewer then said. One failed check outranks another's error."""
        return None if self.reply.error else _all_passed(self.checks)

    @property
    def by_dimension(self) -> dict[str, bool | None]:
        dimensions = {check.dimension for check in self.checks}
        if self.passed:
            return dict.fromkeys(dimensions, True)
        if self.review and self.graded_as is not False:
            return {**dict.fromkeys(dimensions, True), Dimension.FACTS: False}
        return {name: _all_passed([check for check in self.checks if check.dimension == name]) for name in dimensions}

    @property
    def misses(self) -> list[Check]:
        """Why it failed, with a reviewer's reason as one more check."""
        missed = [] if self.passed else [check for check in self.checks if check.passed is False]
        if self.review and not self.review.passed:
            reason = f"{self.review.reviewer}: {self.review.reason}"
            missed.append(Check("review", Dimension.FACTS, "a reviewer's approval", False, reason))
        return missed

    @property
    def error(self) -> str:
        if self.passed is not None:
            return ""
        ungraded = (check.reason for check in self.checks if check.passed is None and check.measured)
        return self.reply.error or next(
            ungraded, "The query has only checks that need a judge, and no chat model is set."
        )


def _all_passed(checks: Sequence[Check]) -> bool | None:
    verdicts = {check.passed for check in checks if check.measured}
    if False in verdicts:
        return False
    return True if verdicts == {True} else None


_LOG = TypeAdapter(list[Attempt])


def dump_attempts(attempts: Sequence[Attempt]) -> list[dict[str, Any]]:
    return _LOG.dump_python(list(attempts), mode="json", exclude_defaults=True)


def load_attempts(stored: Any) -> list[Attempt]:
    return _LOG.validate_python(stored)
