"""A document's revisions: storing, re-chunking, restoring, removing and comparing them.

Parsing and embedding, which can fail, come first. Search then switches to the new revision in one transaction.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile

from django.db import connection, transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from core.errors import Refused
from core.text import counted, one_line, printable, storable
from knowledge.documents import readers
from knowledge.documents.blocks import Passage, Unreadable
from knowledge.documents.chunks import ChunkSettings, cut, qualified
from knowledge.models import Chunk, Document, DocumentRevision, SourceFile
from knowledge.search.entries import index_document
from knowledge.search.index import Progress, prepare
from tenants import audit
from tenants.models import Namespace

MAX_ID_CHARS = 200


# The share of their words that an edited chunk has in common with its old self, if their headings differ.
ALIKE = 0.5
# How many unmatched chunks, around its own place, an old chunk is compared with.
NEARBY = 100
# In longer texts, finding the changed words takes too long for a page.
MAX_COMPARED_WORDS = 2000


@dataclass(frozen=True)
class ParsedDocument:
    """A file, read and cut, with nothing stored."""

    filename: str
    data: bytes = field(repr=False)
    settings: ChunkSettings
    title: str
    passages: list[Passage]
    notes: list[str]


@dataclass(frozen=True)
class StoredDocument:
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


@dataclass(frozen=True)
class RevisionChanges:
    """A chunk that only moved, or stands on another page, is unchanged."""

    added: list[Chunk]
    removed: list[Chunk]
    edited: list[tuple[Chunk, Chunk]]
    unchanged: int


def ingest(
    *,
    namespace: Namespace,
    filename: str,
    data: bytes,
    actor: str,
    doc_id: str = "",
    progress: Progress = lambda done, total: None,
) -> StoredDocument:
    """A new revision is cut with the settings of the last. The same file again changes nothing."""
    doc_id = document_id(doc_id, filename)
    digest = hashlib.sha256(data).hexdigest()
    revisions = DocumentRevision.objects.filter(document__doc_id=doc_id)
    current = revisions.filter(pk__in=Document.objects.values("current")).first()
    if current and current.digest == digest:
        return StoredDocument(current, is_changed=False)
    last = current or revisions.first()
    settings = ChunkSettings.model_validate(last.chunk_settings if last else {})
    parsed = parse_document(filename=filename, data=data, doc_id=doc_id, settings=settings)
    return store(namespace=namespace, doc_id=doc_id, parsed=parsed, actor=actor, progress=progress)


def document_id(given: str, filename: str) -> str:
    doc_id = given.strip() or PurePath(filename).stem.strip()
    if not 0 < len(doc_id) <= MAX_ID_CHARS or re.search(r"[\n\t]", doc_id) or printable(storable(doc_id)) != doc_id:
        raise Refused(
            f"“{one_line(storable(doc_id), 60)}” can't be a document's id, which takes 1 to {MAX_ID_CHARS} printable "
            "characters. Rename the file, or give an id."
        )
    return doc_id


@contextmanager
def refusing_unreadable(filename: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Refused(f"{one_line(storable(filename))} {error}") from error


def parse_document(*, filename: str, data: bytes, doc_id: str, settings: ChunkSettings) -> ParsedDocument:
    filename = storable(filename)
    with refusing_unreadable(filename), NamedTemporaryFile() as file:
        readers.check_file(data, filename)
        Path(file.name).write_bytes(data)
        content = readers.read(Path(file.name), filename)
        if not (passages := cut(content, doc_id=doc_id, settings=settings)):
            raise Unreadable("holds no text. Check that it is the right file.")
    return ParsedDocument(filename, data, settings, content.title, passages, content.notes)


def store(
    *,
    namespace: Namespace,
    doc_id: str,
    parsed: ParsedDocument,
    actor: str,
    progress: Progress = lambda done, total: None,
) -> StoredDocument:
    embedded = prepare(namespace=namespace, chunks=parsed.passages, progress=progress)
    digest, settings = hashlib.sha256(parsed.data).hexdigest(), parsed.settings.model_dump()
    with _locked(namespace):
        document, _ = Document.objects.get_or_create(namespace=namespace, doc_id=doc_id)
        if (current := document.current) and (current.digest, current.chunk_settings) == (digest, settings):
            return StoredDocument(current, is_changed=False)
        source, _ = SourceFile.objects.defer("data").get_or_create(
            namespace=namespace, digest=digest, defaults={"data": parsed.data}
        )
        revision = DocumentRevision.objects.create(
            namespace=namespace,
            document=document,
            number=document.revisions.aggregate(last=Max("number", default=0))["last"] + 1,
            title=parsed.title,
            filename=parsed.filename,
            digest=digest,
            source=source,
            chunk_settings=settings,
            notes=parsed.notes,
            created_by=actor,
        )
        Chunk.objects.bulk_create(_chunks(revision, _kept_apart(doc_id, parsed.passages)), batch_size=500)
        put_in_search(document, revision)
        summary = f"{doc_id}, revision {revision.number}, from {parsed.filename}"
        audit.record(namespace=namespace, actor=actor, action="document.stored", summary=summary)
    return StoredDocument(revision, is_changed=True, embedded=embedded)


def put_in_search(document: Document, revision: DocumentRevision | None) -> None:
    """Call it inside `_locked`, with the revision's chunks embedded."""
    document.chunks.filter(is_current=True).update(is_current=False)
    if revision:
        _require_free(document.doc_id, list(revision.chunks.values_list("chunk_id", flat=True)))
        revision.chunks.update(is_current=True)
        document.title = revision.title
    document.current, document.changed_at = revision, timezone.now()
    document.save()
    index_document(document)


def preview(*, document: Document, settings: ChunkSettings) -> list[Passage]:
    """The chunks that `rechunk` would store."""
    return _cut_again(_current(document), settings).passages


def rechunk(*, document: Document, settings: ChunkSettings, actor: str) -> StoredDocument:
    """A new revision from the same file. Later files of this document are cut with these settings too."""
    revision = _current(document)
    parsed = _cut_again(revision, settings)
    prepare(namespace=document.namespace, chunks=parsed.passages)
    with _locked(document.namespace):
        if _current(document) != revision:
            raise Refused(f"{document.doc_id} got another revision meanwhile. Try again.")
        stored = store(namespace=document.namespace, doc_id=document.doc_id, parsed=parsed, actor=actor)
    document.refresh_from_db()
    return stored


def restore(*, revision: DocumentRevision, actor: str) -> None:
    """Put this revision back in search, under its own number."""
    document = revision.document
    # The embedding model may have changed since it was last in search.
    prepare(namespace=document.namespace, chunks=revision.chunks.all())
    with _locked(document.namespace):
        put_in_search(document, revision)
        summary = f"{document.doc_id}, revision {revision.number}"
        audit.record(namespace=document.namespace, actor=actor, action="document.restored", summary=summary)


def remove(*, document: Document, actor: str) -> None:
    """Take it out of search. Its revisions are kept."""
    with _locked(document.namespace):
        document.refresh_from_db()
        put_in_search(document, None)
        audit.record(namespace=document.namespace, actor=actor, action="document.removed", summary=document.doc_id)


def compare_revisions(old: DocumentRevision, new: DocumentRevision) -> RevisionChanges:
    before, after = list(old.chunks.all()), list(new.chunks.all())
    shared = {chunk.digest for chunk in before} & {chunk.digest for chunk in after}
    gone = [chunk for chunk in before if chunk.digest not in shared]
    come = [chunk for chunk in after if chunk.digest not in shared]
    edited = _paired(gone, come)
    paired = {chunk for pair in edited for chunk in pair}
    return RevisionChanges(
        added=[chunk for chunk in come if chunk not in paired],
        removed=[chunk for chunk in gone if chunk not in paired],
        edited=sorted(edited, key=lambda pair: pair[1].position),
        unchanged=len(after) - len(come),
    )


def word_by_word(old: str, new: str) -> list[tuple[str, str]]:
    """A word-level diff, as pairs of old and new text. The two are equal where nothing changed."""
    before, after = re.findall(r"\S+\s*", old), re.findall(r"\S+\s*", new)
    if max(len(before), len(after)) > MAX_COMPARED_WORDS:
        return [(old, new)]
    stretches = SequenceMatcher(None, before, after).get_opcodes()
    return [("".join(before[a:b]), "".join(after[c:d])) for _, a, b, c, d in stretches]


@contextmanager
def _locked(namespace: Namespace) -> Iterator[None]:
    """A transaction that holds the lock on this namespace's documents."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"documents {namespace.pk}"])
        yield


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
            from_ocr=passage.from_ocr,
            digest=Chunk.digest_of(passage.title, passage.text),
        )


def _current(document: Document) -> DocumentRevision:
    document.refresh_from_db()
    if not document.current:
        raise Refused(f"{document.doc_id} is not in search. Restore one of its revisions first.")
    return document.current


def _cut_again(revision: DocumentRevision, settings: ChunkSettings) -> ParsedDocument:
    if revision.filename.lower().endswith(".jsonl"):
        raise Refused(f"{revision.filename} came already chunked. Cut it again where it was made, and ingest that.")
    data = bytes(revision.source.data)
    return parse_document(filename=revision.filename, data=data, doc_id=revision.document.doc_id, settings=settings)


def _paired(gone: list[Chunk], come: list[Chunk]) -> list[tuple[Chunk, Chunk]]:
    words = {chunk.pk: set(chunk.text.casefold().split()) for chunk in (*gone, *come)}
    by_id = {chunk.chunk_id: chunk for chunk in come}
    by_title: defaultdict[str, list[Chunk]] = defaultdict(list)
    for chunk in come:
        by_title[chunk.title].append(chunk)

    def likeness(old: Chunk, new: Chunk) -> float:
        common = len(words[old.pk] & words[new.pk])
        share = common / max(len(words[old.pk]) + len(words[new.pk]) - common, 1)
        return share + ALIKE * (old.title == new.title) + 2 * (old.chunk_id == new.chunk_id)

    candidates = []
    for place, old in enumerate(gone):
        start = max(place * len(come) // len(gone) - NEARBY // 2, 0)
        near = [*come[start : start + NEARBY], *by_title[old.title][:NEARBY], by_id.get(old.chunk_id)]
        scores = {new: likeness(old, new) for new in near if new}
        candidates += [(scores[new], old, new) for new in sorted(scores, key=scores.__getitem__, reverse=True)[:3]]
    pairs: list[tuple[Chunk, Chunk]] = []
    taken: set[Chunk] = set()
    for score, old, new in sorted(candidates, key=lambda candidate: -candidate[0]):
        if score >= ALIKE and taken.isdisjoint((old, new)):
            pairs.append((old, new))
            taken |= {old, new}
    return pairs
