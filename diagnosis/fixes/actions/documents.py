"""The actions on documents: ask for a missing one, cut one into other chunks, or index questions beside a chunk."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Annotated, Any, Self

from asgiref.sync import async_to_sync
from pydantic import Field

from core.errors import Refused
from core.text import one_line
from diagnosis.fixes.actions.base import (
    Action,
    DiagnosedFailure,
    Diff,
    ManualAction,
    Values,
    current_chunk,
    distinctive_words,
    last_heading,
    require_chunk,
    stating_chunk,
)
from diagnosis.manuals import Manuals
from integrations.chat import Chat, has_chat_model
from integrations.provider import ModelError
from knowledge.documents.chunks import MAX_CHUNK_CHARS, ChunkSettings
from knowledge.documents.store import preview, rechunk, report_embedding, restore
from knowledge.models import Document, DocumentRevision, Question
from knowledge.questions import write_questions
from knowledge.search.corpus import IndexedChunk
from knowledge.search.index import add_questions, embedded_ahead, prepare, remove_questions
from knowledge.search.keywords import words
from knowledge.tuning.schema import Tuning, Words
from tenants.models import Namespace

MOST_FACTS = 50


class RequestDocument(ManualAction):
    """Asks for a document that states what no manual does."""

    NAME = "request_document"
    EDITABLE = ("topic", "missing")

    topic: Words
    missing: Annotated[tuple[str, ...], Field(max_length=MOST_FACTS)]

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        missing = dict.fromkeys(one.miss.expected for one in (failed, *others) if _is_same_gap(one, failed))
        yield cls(topic=one_line(failed.spec.full_question, 300), missing=tuple(missing)[:MOST_FACTS])

    @classmethod
    def topics(cls, failed: DiagnosedFailure) -> Sequence[str]:
        return failed.miss.expected, *failed.findings.missing_terms

    def covers(self, failed: DiagnosedFailure) -> bool:
        return failed.miss.expected in self.missing

    def describe(self, failed: DiagnosedFailure) -> str:
        return f"No document answers “{self.topic}”"

    def instruction(self) -> str:
        missing = "; ".join(f"“{fact}”" for fact in self.missing)
        return f"Get a document that answers “{self.topic}” ({missing}). Ingest it here, and give it to the assistant."


class RechunkDocument(Action):
    """Cuts a document into larger chunks, or keeps its tables whole."""

    NAME = "rechunk_document"
    EDITABLE = ("size", "whole_tables")

    document_id: str
    size: int = Field(ge=200, le=MAX_CHUNK_CHARS)
    whole_tables: bool

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        if not (place := failed.findings.place):
            return
        doc_id = place.document_id
        now = _settings(_require_revision(doc_id))
        yield cls(document_id=doc_id, size=now.size, whole_tables=True)
        for factor in (2, 4):
            yield cls(document_id=doc_id, size=min(now.size * factor, MAX_CHUNK_CHARS), whole_tables=now.whole_tables)

    @property
    def _how(self) -> str:
        return f"into chunks of up to {self.size:,} characters{', with each table whole' * self.whole_tables}"

    def describe(self, failed: DiagnosedFailure) -> str:
        return f"A cut between two chunks parts what the query needs. Cut {self.document_id} {self._how}."

    def instruction(self) -> str:
        return f"In the assistant's index, cut the document {self.document_id} {self._how}."

    def wanted(self) -> Values:
        return {self.document_id: {"size": self.size, "whole_tables": self.whole_tables}}

    def read(self) -> Values:
        return {self.document_id: (revision := _revision(self.document_id)) and _settings(revision).model_dump()}

    @contextmanager
    def prepared(self, values: Values, *, namespace: Namespace) -> Iterator[None]:
        if (current := _revision(self.document_id)) and values.get(self.document_id):
            settings = ChunkSettings(**values[self.document_id])
            if earlier := _cut_with(current, settings):
                prepare(namespace=namespace, chunks=earlier.chunks.all(), progress=report_embedding)
            else:
                prepare(
                    namespace=namespace,
                    chunks=preview(document=current.document, settings=settings),
                    progress=report_embedding,
                )
        yield

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        current, settings = _require_revision(self.document_id), ChunkSettings(**values[self.document_id])
        if earlier := _cut_with(current, settings):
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
        self._preview()

    def overlay(self, tuning: Tuning) -> dict[str, Any]:
        return self._preview()

    def _preview(self) -> dict[str, Any]:
        settings = ChunkSettings(**self.wanted()[self.document_id])
        return {
            "chunks": {
                self.document_id: preview(document=_require_revision(self.document_id).document, settings=settings)
            }
        }


class AddHypotheticalQuestions(Action):
    """Indexes questions beside a chunk. They are written from the chunk, never from the query."""

    NAME = "add_hypothetical_questions"
    EDITABLE = ("questions",)

    chunk_id: str
    questions: Annotated[tuple[Words, ...], Field(min_length=1, max_length=10)]

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        if failed.miss.outdated_source:
            return
        place, chunk = stating_chunk(failed, manuals)
        if has_chat_model():
            with suppress(ModelError):
                if written := async_to_sync(_model_questions)(manuals.searcher.namespace, chunk):
                    yield cls(chunk_id=chunk.chunk_id, questions=tuple(written))
        heading = last_heading(chunk.title) or chunk.document_title
        for text in (place.quote, chunk.text):
            if subject := ", ".join(distinctive_words(text, failed, manuals, most=8)):
                yield cls(chunk_id=chunk.chunk_id, questions=(f"{heading}: what about {subject}?"[:1000],))

    def describe(self, failed: DiagnosedFailure) -> str:
        return f"Search passes over {failed.miss.stated_in[0].name}, and finds it by a question that it answers."

    def instruction(self) -> str:
        listed = " ".join(f"“{text}”" for text in self.questions)
        return f"In the assistant's index, have these lead to the passage that is {self.chunk_id} here: {listed}"

    def _key(self, text: str) -> str:
        return f"{self.chunk_id} {' '.join(words(text))}"

    def wanted(self) -> Values:
        return {self._key(text): True for text in self.questions}

    def read(self) -> Values:
        held = {self._key(one.text) for one in Question.objects.filter(chunk_id=self.chunk_id).only("text")}
        return {key: key in held for key in self.wanted()}

    def prepared(self, values: Values, *, namespace: Namespace) -> AbstractContextManager[None]:
        return embedded_ahead(text for text in self.questions if values.get(self._key(text)))

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        ours = Question.objects.filter(chunk_id=self.chunk_id, origin="fix").only("text")
        remove_questions([one.pk for one in ours if values.get(self._key(one.text)) is False])
        if chunk := current_chunk(self.chunk_id):
            added = [text for text in self.questions if values.get(self._key(text))]
            add_questions(namespace=namespace, questions={chunk: added}, origin="fix")

    def diff(self) -> Diff:
        held = self.read()
        return [(f"questions of {self.chunk_id}", "+", text) for text in self.questions if not held[self._key(text)]]

    def basis(self) -> Any:
        return [self.read(), (chunk := current_chunk(self.chunk_id)) and chunk.digest]

    def check(self) -> None:
        require_chunk(self.chunk_id)

    def overlay(self, tuning: Tuning) -> dict[str, Any]:
        return {"questions": {self.chunk_id: self.questions}}

    def indexed(self) -> Sequence[str]:
        return self.questions


def _is_same_gap(one: DiagnosedFailure, other: DiagnosedFailure) -> bool:
    """True if both miss the same fact, or share most of the words that the manuals lack."""
    ours, theirs = set(one.findings.missing_terms), set(other.findings.missing_terms)
    return one.miss.expected == other.miss.expected or 2 * len(ours & theirs) > len(ours | theirs)


def _revision(doc_id: str) -> DocumentRevision | None:
    return DocumentRevision.objects.filter(pk__in=Document.objects.filter(doc_id=doc_id).values("current")).first()


def _require_revision(doc_id: str) -> DocumentRevision:
    if revision := _revision(doc_id):
        return revision
    raise Refused(f"{doc_id} is no longer in search. Restore one of its revisions first.")


def _cut_with(current: DocumentRevision, settings: ChunkSettings) -> DocumentRevision | None:
    """Only a revision of the same file and reading, so that a later edition or reading is kept."""
    same_file = current.document.revisions.filter(digest=current.digest, content=current.content)
    return next((one for one in same_file if _settings(one) == settings), None)


def _settings(revision: DocumentRevision) -> ChunkSettings:
    return ChunkSettings.model_validate(revision.chunk_settings)


async def _model_questions(namespace: Namespace, chunk: IndexedChunk) -> list[str]:
    async with Chat(namespace=namespace, purpose="questions") as chat:
        return (await write_questions(chat, heading=chunk.title, text=chunk.text)).kept
