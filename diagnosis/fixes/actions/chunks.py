"""`rechunk_document`: cuts a document into larger chunks, or keeps its tables whole."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from pydantic import Field

from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.actions.base import Action, Case, Diff, Values
from knowledge.documents.chunking import MAX_CHUNK_CHARS, ChunkSettings
from knowledge.documents.revising import preview, rechunk, restore
from knowledge.models import Document, DocumentRevision
from tenants.errors import Refused
from tenants.models import Namespace


class RechunkDocument(Action):
    NAME = "rechunk_document"
    EDITABLE = ("size", "whole_tables")

    document_id: str
    size: int = Field(ge=200, le=MAX_CHUNK_CHARS)
    whole_tables: bool

    @classmethod
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        if not (place := case.findings.place):
            return
        doc_id = place.document_id
        now = _settings(_required(doc_id))
        yield cls(document_id=doc_id, size=now.size, whole_tables=True)
        for factor in (2, 4):
            yield cls(document_id=doc_id, size=min(now.size * factor, MAX_CHUNK_CHARS), whole_tables=now.whole_tables)

    @property
    def _how(self) -> str:
        return f"into chunks of up to {self.size:,} characters{', with each table whole' * self.whole_tables}"

    def describe(self, case: Case) -> str:
        return f"A cut between two chunks parts what the query needs. Cut {self.document_id} {self._how}."

    def instruction(self) -> str:
        return f"In the assistant's index, cut the document {self.document_id} {self._how}."

    def wanted(self) -> Values:
        return {self.document_id: {"size": self.size, "whole_tables": self.whole_tables}}

    def read(self) -> Values:
        return {self.document_id: (revision := _revision(self.document_id)) and _settings(revision).model_dump()}

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        current, settings = _required(self.document_id), ChunkSettings(**values[self.document_id])
        # Only a revision of the same file comes back: an edition that was ingested since must stay.
        same_file = current.document.revisions.filter(digest=current.digest)
        if earlier := next((one for one in same_file if _settings(one) == settings), None):
            restore(revision=earlier, actor=actor)
        else:
            rechunk(document=current.document, settings=settings, actor=actor)

    def diff(self) -> Diff:
        now, wanted = self.read()[self.document_id], self.wanted()[self.document_id]
        return [
            (f"chunks of {self.document_id}", sign, f"{name} = {settings[name]}")
            for name in wanted
            if now and now[name] != wanted[name]
            for sign, settings in (("-", now), ("+", wanted))
        ]

    def basis(self) -> Any:
        return (revision := _revision(self.document_id)) and revision.number

    def check(self) -> None:
        self.overlay()

    def overlay(self) -> dict[str, Any]:
        settings = ChunkSettings(**self.wanted()[self.document_id])
        return {"chunks": {self.document_id: preview(document=_required(self.document_id).document, settings=settings)}}


def _revision(doc_id: str) -> DocumentRevision | None:
    return DocumentRevision.objects.filter(pk__in=Document.objects.filter(doc_id=doc_id).values("current")).first()


def _required(doc_id: str) -> DocumentRevision:
    if revision := _revision(doc_id):
        return revision
    raise Refused(f"{doc_id} is no longer in search. Restore one of its revisions first.")


def _settings(revision: DocumentRevision) -> ChunkSettings:
    return ChunkSettings.model_validate(revision.chunk_settings)
