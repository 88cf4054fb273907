"""A run's findings: how its replies, taken together, differ from the baseline's."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from uuid import UUID

from pydantic import BaseModel

from core.text import counted


class FindingKind(StrEnum):
    """Causes come before what they can cause."""

    NEW_EDITION = "new_edition"
    DOCUMENT_GONE = "document_gone"
    DOCUMENT_NEW = "document_new"
    SOURCES = "sources"
    MODEL = "model"
    REFUSALS = "refusals"
    ANSWER_LENGTH = "answer_length"
    INPUT_TOKENS = "input_tokens"
    OUTPUT_TOKENS = "output_tokens"
    LATENCY = "latency"


class RunFinding(BaseModel):
    kind: FindingKind
    message: str
    # The document that it is about, if any.
    document: str = ""
    # A median, a count of queries, a model's name or a document's words.
    before: float | str
    now: float | str
    # The queries whose reply shows it, of those that were compared.
    shown_by: int
    compared: int
    # The queries that regressed or need review, and that it explains.
    query_ids: list[UUID] = []
    # The messages of other shifts that follow from it.
    symptoms: list[str] = []

    def __str__(self) -> str:
        if not self.query_ids:
            return self.message
        return f"{self.message} This explains {counted(len(self.query_ids), 'query', 'queries')} that got worse."


def leading(findings: Iterable[RunFinding], query_ids: Collection[UUID]) -> RunFinding | None:
    """The first finding that explains any of these queries."""
    wanted = set(query_ids)
    return next((finding for finding in findings if not wanted.isdisjoint(finding.query_ids)), None)
