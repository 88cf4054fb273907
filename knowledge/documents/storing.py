"""Stores a file as a document's next revision. All that can fail comes first; then search changes over at once."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from django.db import connection, transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from knowledge.documents import readers
from knowledge.documents.blocks import Passage, Unreadable
from knowledge.documents.chunk_ids import qualified
from knowledge.documents.chunking import ChunkSettings, cut
from knowledge.models import Chunk, Document, DocumentRevision, SourceFile
from knowledge.search.indexing import Progress, prepare
from tenants import audit
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.text import counted, one_line, printable, storable

MAX_ID_CHARS = 200


@dataclass(frozen=True)
class Draft:
    """A file, read and cut, with nothing stored."""

    filename: str
    data: bytes = field(repr=False)
    settings: ChunkSettings
    title: str
    passages: list[Passage]
    notes: list[str]


@dataclass(frozen=True)
class Stored:
    revision: DocumentRevision
    is_changed: bool
    embedded: int = 0

    @property
    def summary(self) -> str:
        revision = self.revision
        if not self.is_changed:
            return f"Unchanged, at revision {revision.number}."
        chunks = counted(revision.chunks.count(), "chunk")
        return " ".join([f"Revision {revision.number}: {chunks}, {self.embedded} embedded.", *revision.notes])


def ingest(
    *,
    namespace: Namespace,
    filename: str,
    data: bytes,
    actor: str,
    doc_id: str = "",
    progress: Progress = lambda done, total: None,
) -> Stored:
    """A new revision is cut with the settings of the last. The same file again changes nothing."""
    doc_id = document_id(doc_id, filename)
    digest = hashlib.sha256(data).hexdigest()
    revisions = DocumentRevision.objects.filter(document__doc_id=doc_id)
    current = revisions.filter(pk__in=Document.objects.values("current")).first()
    if current and current.digest == digest:
        return Stored(current, is_changed=False)
    last = current or revisions.first()
    settings = ChunkSettings.model_validate(last.chunk_settings if last else {})
    draft = read_draft(filename=filename, data=data, doc_id=doc_id, settings=settings)
    return store(namespace=namespace, doc_id=doc_id, draft=draft, actor=actor, progress=progress)


def document_id(given: str, filename: str) -> str:
    doc_id = given.strip() or PurePath(filename).stem.strip()
    if not 0 < len(doc_id) <= MAX_ID_CHARS or re.search(r"[\n\t]", doc_id) or printable(storable(doc_id)) != doc_id:
        raise Refused(
            f"“{one_line(storable(doc_id), 60)}” can't be a document's id, which takes 1 to {MAX_ID_CHARS} printable "
            "characters. Rename the file, or give an id."
        )
    return doc_id


@contextmanager
def naming(filename: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Refused(f"{one_line(storable(filename))} {error}") from error


def read_draft(*, filename: str, data: bytes, doc_id: str, settings: ChunkSettings) -> Draft:
    filename = storable(filename)
    with naming(filename):
        content = readers.read(data, filename)
        if not (passages := cut(content, doc_id=doc_id, settings=settings)):
            raise Unreadable("holds no text. Check that it is the right file.")
    return Draft(filename, data, settings, content.title, passages, content.notes)


def store(
    *, namespace: Namespace, doc_id: str, draft: Draft, actor: str, progress: Progress = lambda done, total: None
) -> Stored:
    embedded = prepare(namespace=namespace, chunks=draft.passages, progress=progress)
    digest, settings = hashlib.sha256(draft.data).hexdigest(), draft.settings.model_dump()
    with changing(namespace):
        document, _ = Document.objects.get_or_create(namespace=namespace, doc_id=doc_id)
        if (current := document.current) and (current.digest, current.chunk_settings) == (digest, settings):
            return Stored(current, is_changed=False)
        source, _ = SourceFile.objects.defer("data").get_or_create(
            namespace=namespace, digest=digest, defaults={"data": draft.data}
        )
        revision = DocumentRevision.objects.create(
            namespace=namespace,
            document=document,
            number=document.revisions.aggregate(last=Max("number", default=0))["last"] + 1,
            title=draft.title,
            filename=draft.filename,
            digest=digest,
            source=source,
            chunk_settings=settings,
            notes=draft.notes,
            created_by=actor,
        )
        Chunk.objects.bulk_create(_chunks(revision, _kept_apart(doc_id, draft.passages)), batch_size=500)
        put_in_search(document, revision)
        summary = f"{doc_id}, revision {revision.number}, from {draft.filename}"
        audit.record(namespace=namespace, actor=actor, action="document.stored", summary=summary)
    return Stored(revision, is_changed=True, embedded=embedded)


@contextmanager
def changing(namespace: Namespace) -> Iterator[None]:
    """A transaction in which no other changes this namespace's documents."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"documents {namespace.pk}"])
        yield


def put_in_search(document: Document, revision: DocumentRevision | None) -> None:
    """Call it while `changing`, with the revision's chunks embedded."""
    document.chunks.filter(is_current=True).update(is_current=False)
    if revision:
        _require_free(document.doc_id, list(revision.chunks.values_list("chunk_id", flat=True)))
        revision.chunks.update(is_current=True)
        document.title = revision.title
    document.current, document.changed_at = revision, timezone.now()
    document.save()


def _taken(doc_id: str, chunk_ids: Sequence[str]) -> QuerySet[Chunk]:
    return Chunk.objects.filter(is_current=True, chunk_id__in=chunk_ids).exclude(document__doc_id=doc_id)


def _kept_apart(doc_id: str, passages: list[Passage]) -> list[Passage]:
    taken = set(_taken(doc_id, [one.chunk_id for one in passages]).values_list("chunk_id", flat=True))
    return [
        replace(one, chunk_id=qualified(one.chunk_id, doc_id)) if one.chunk_id in taken else one for one in passages
    ]


def _require_free(doc_id: str, chunk_ids: Sequence[str]) -> None:
    if chunk := _taken(doc_id, chunk_ids).first():
        raise Refused(
            f"{doc_id}: the chunk id “{one_line(chunk.chunk_id)}” is in use by the document {chunk.document.doc_id}. "
            "Ingest the file again, or remove the other from search."
        )


def _chunks(revision: DocumentRevision, passages: list[Passage]) -> Iterator[Chunk]:
    for position, passage in enumerate(passages):
        yield Chunk(
            namespace_id=revision.namespace_id,
            document_id=revision.document_id,
            revision=revision,
            chunk_id=passage.chunk_id,
            position=position,
            title=passage.title,
            page=passage.page,
            text=passage.text,
            digest=Chunk.digest_of(passage.title, passage.text),
        )
