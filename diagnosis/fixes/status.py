"""The words of a fix: its statuses, the failures that it is for, and what its trial found."""

from enum import StrEnum
from uuid import UUID

from pydantic import BaseModel

from core.text import counted


class FixStatus(StrEnum):
    PENDING_REVIEW = "pending_review"
    APPROVED = "approved"
    REJECTED = "rejected"
    APPLIED = "applied"
    VERIFIED = "verified"
    ROLLED_BACK = "rolled_back"


OPEN = (FixStatus.PENDING_REVIEW, FixStatus.APPROVED)
IN_FORCE = (FixStatus.APPLIED, FixStatus.VERIFIED)


class FixOutcome(StrEnum):
    """Of the run after a fix."""

    MENDED = "mended"
    UNMENDED = "unmended"
    UNDECIDED = "undecided"
    REGRESSED = "regressed"


class Failure(BaseModel, frozen=True):
    """A fix keeps its own copy, since a diagnosis can be made anew."""

    query_id: UUID
    query: str
    expected: str
    result_id: int
    evidence: str

    @property
    def key(self) -> tuple[UUID, str, str]:
        return self.query_id, self.query, self.expected


class Declined(BaseModel, frozen=True):
    """A failure for which no fix is proposed."""

    query_id: UUID
    query: str
    root_cause: str
    why: str


class DryRunResult(BaseModel, frozen=True):
    mends: dict[UUID, str]
    harms: dict[UUID, str]
    queries: int
    measured: str

    @property
    def summary(self) -> str:
        return f"mends {counted(len(self.mends), 'query', 'queries')}, harms {len(self.harms)} of {self.queries}"
