"""A document's revisions: storing, re-chunking, restoring and removing them.

Parsing and embedding, which can fail, come first. Search then switches to the new revision in one transaction.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import IO, Literal

from django.conf import settings as site
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from core.errors import Refused
from core.text import counted, one_line, percent, printable, storable
from jobs.tasks import report, start_saving
from knowledge.documents import files, reading, similarity
from knowledge.documents.blocks import Passage, Unreadable
from knowledge.documents.child_process import Limits
from knowledge.documents.chunks import ChunkSettings, cut, qualified
from knowledge.documents.readers import check_file
from knowledge.models import Chunk, Document, DocumentRevision, SourceFile
from knowledge.models.documents import READER_VERSION
from knowledge.search.entries import index_document, locked
from knowledge.search.index import prepare
from tenants import audit
from tenants.models import Namespace

Stage = Literal["reading", "embedding"]
# Reading counts pages, and embedding counts chunks.
Progress = Callable[[Stage, int, int], object]

MAX_ID_CHARS = 200


@dataclass(frozen=True)
class ParsedDocument:
    """A file, read and cut, with nothing stored."""

    filename: str
    # As `reading.pack` gives it.
    content: bytes = field(repr=False)
    settings: ChunkSettings
    title: str
    passages: list[Passage]
    notes: list[str]
    reader_version: int = READER_VERSION


@dataclass(frozen=True)
class StoredDocument:
    revision: DocumentRevision
    is_changed: bool
    embedded: int = 0
    is_superseded: bool = False

    @property
    def summary(self) -> str:
        revision, document = self.revision, self.revision.document
        if self.is_changed:
            chunks = counted(revision.chunks.count(), "chunk")
            parts = [f"Revision {revision.number}: {chunks}, {self.embedded} embedded.", *revision.notes]
        else:
            parts = [f"Unchanged, at revision {revision.number}."]
        if self.is_superseded:
            parts.append(f"This file is an earlier edition. {revision.filename} took its place.")
        if document.similar_to:
            parts.append(offer(document))
        if revision.has_old_reading:
            parts.append("An earlier version read it, less exactly. `planara-eval reread` or its page reads it again.")
        return " ".join(parts)


def _no_progress(stage: Stage, done: int, total: int) -> None:
    pass


def offer(document: Document) -> str:
    other = document.similar_to and document.similar_to.doc_id
    alike = f"It shares {percent(document.similarity)} of its text with {other}"
    if document.is_held:
        return f"{alike} and looks like a new edition, so it is held out of search until a person decides."
    return f"{alike}, and both are in search. If it is a new edition, make it a revision."


def ingest(
    *,
    namespace: Namespace,
    filename: str,
    data: bytes | Path,
    actor: str,
    doc_id: str = "",
    is_id_given: bool = False,
    progress: Progress = _no_progress,
) -> StoredDocument:
    """A new revision is cut with the settings of the last. The same file again changes nothing.

    A new edition of another document is held out of search, unless a person chose its id.
    """
    doc_id = merged_id(document_id(doc_id, filename))
    with on_disk(data, filename) as path, path.open("rb") as file:
        digest = files.digest_of(file)
        if stored := already_stored(doc_id, digest, is_id_given=is_id_given):
            return stored
        settings = chunk_settings(doc_id)
        found = parse_document(filename=filename, data=path, doc_id=doc_id, settings=settings, progress=progress)
        return store(
            namespace=namespace,
            doc_id=doc_id,
            parsed=found,
            file=(file, digest),
            actor=actor,
            may_hold=not is_id_given,
            progress=progress,
        )


def read_again(*, document: Document, actor: str, progress: Progress = _no_progress) -> StoredDocument:
    """A new revision from the stored file, by the present readers."""
    revision, doc_id = current_revision(document), document.doc_id
    with files.local_copy(revision.source) as path:
        content = read(path, revision.filename, progress=progress)
    return store(
        namespace=document.namespace,
        doc_id=doc_id,
        parsed=parsed(revision.filename, content, doc_id=doc_id, settings=chunk_settings(doc_id)),
        file=revision.source,
        actor=actor,
        replaces=revision,
        progress=progress,
    )


def with_old_reading() -> QuerySet[Document]:
    """The documents in search that an earlier version of the readers read."""
    old = Document.objects.filter(current__reader_version__lt=READER_VERSION)
    return old.exclude(current__filename__iendswith=".jsonl")


def already_stored(doc_id: str, digest: str, *, is_id_given: bool) -> StoredDocument | None:
    if not (document := Document.objects.filter(doc_id=doc_id).first()):
        return None
    if not (latest := document.revisions.first() if document.is_held else document.current):
        return None
    if latest.digest == digest:
        return StoredDocument(latest, is_changed=False)
    # A folder may still hold the old edition beside the new. Ingesting it again must not undo a person's decision.
    earlier = document.revisions.filter(digest=digest).exclude(filename=latest.filename)
    if not is_id_given and Document.objects.filter(merged_into=document).exists() and earlier.exists():
        return StoredDocument(latest, is_changed=False, is_superseded=True)
    return None


def merged_id(doc_id: str) -> str:
    return Document.objects.filter(doc_id=doc_id).values_list("merged_into__doc_id", flat=True).first() or doc_id


def chunk_settings(doc_id: str) -> ChunkSettings:
    revisions = DocumentRevision.objects.filter(document__doc_id=doc_id)
    last = revisions.filter(pk__in=Document.objects.values("current")).first() or revisions.first()
    return ChunkSettings.model_validate(last.chunk_settings if last else {})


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


def read(path: Path, filename: str, *, progress: Progress, longest_s: float = inf) -> bytes:
    limits = Limits(seconds=min(site.PLANARA_READING_MINUTES * 60, longest_s), megabytes=site.PLANARA_READING_MEMORY_MB)
    with refusing_unreadable(filename):
        return reading.read(path, storable(filename), limits=limits, progress=partial(progress, "reading"))


def parsed(filename: str, content: bytes, *, doc_id: str, settings: ChunkSettings) -> ParsedDocument:
    found = reading.unpack(content)
    with refusing_unreadable(filename):
        if not (passages := cut(found, doc_id=doc_id, settings=settings)):
            raise Unreadable(" ".join(["holds no text. Check that it is the right file.", *found.notes]))
    return ParsedDocument(storable(filename), content, settings, found.title, passages, found.notes)


def parse_document(
    *, filename: str, data: bytes | Path, doc_id: str, settings: ChunkSettings, progress: Progress = _no_progress
) -> ParsedDocument:
    with on_disk(data, filename) as path:
        return parsed(filename, read(path, filename, progress=progress), doc_id=doc_id, settings=settings)


def store(
    *,
    namespace: Namespace,
    doc_id: str,
    parsed: ParsedDocument,
    file: SourceFile | tuple[IO[bytes], str],
    actor: str,
    may_hold: bool = False,
    replaces: DocumentRevision | None = None,
    progress: Progress = _no_progress,
    before_commit: Callable[[StoredDocument], object] = lambda stored: None,
) -> StoredDocument:
    """`file` is a stored one, or an open one with its digest. If `replaces` is given, it must still be in search."""
    embedded = prepare(namespace=namespace, chunks=parsed.passages, progress=partial(progress, "embedding"))
    hashes = similarity.fingerprint(passage.text for passage in parsed.passages)
    is_new = not replaces and not Document.objects.filter(doc_id=doc_id).exclude(current=None).exists()
    about = {"doc_id": doc_id, "title": parsed.title}
    alike = similarity.most_similar(**about, passages=parsed.passages, hashes=hashes) if is_new else None
    with transaction.atomic():
        # Before the lock, since a large file takes a while.
        source = file if isinstance(file, SourceFile) else files.save(namespace, file[0], digest=file[1])
        with locked(namespace.pk):
            content = files.save(namespace, io.BytesIO(parsed.content))
            document, _ = Document.objects.get_or_create(namespace=namespace, doc_id=doc_id)
            current, settings = document.current, parsed.settings.model_dump()
            if replaces and current != replaces:
                raise Refused(f"{doc_id} got another revision meanwhile, or was removed from search. Try again.")
            same = {"source": source, "content": content, "chunk_settings": settings}
            if current and document.revisions.filter(pk=current.pk, reader_version=parsed.reader_version, **same):
                before_commit(stored := StoredDocument(current, is_changed=False))
                return stored
            revision = DocumentRevision.objects.create(
                namespace=namespace,
                document=document,
                number=document.revisions.aggregate(last=Max("number", default=0))["last"] + 1,
                title=parsed.title,
                filename=parsed.filename,
                digest=source.digest,
                reader_version=parsed.reader_version,
                fingerprint=hashes,
                notes=parsed.notes,
                created_by=actor,
                **same,
            )
            # `ingest --doc-id OLD NEW_FILE` is also a person's decision that the file is a new edition.
            held = Document.objects.filter(similar_to=document, current=None, revisions__digest=source.digest)
            for edition in () if may_hold or replaces else held.distinct():
                merge(edition, into=document, actor=actor)
            Chunk.objects.bulk_create(_chunks(revision, _kept_apart(doc_id, parsed.passages)), batch_size=500)
            if not current:
                document.title = revision.title
                document.similar_to, document.similarity = (alike.document, alike.similarity) if alike else (None, 0)
            is_held = may_hold and alike and alike.is_same_product and not (current or revision.is_prechunked)
            put_in_search(document, None if is_held else revision)
            summary = f"{doc_id}, revision {revision.number}, from {parsed.filename}"
            audit.record(namespace=namespace, actor=actor, action="document.stored", summary=summary)
            before_commit(stored := StoredDocument(revision, is_changed=True, embedded=embedded))
    return stored


def merge(document: Document, *, into: Document, actor: str) -> None:
    """Take it out of search, and send later files with its id to the other. Call it inside `locked`."""
    document.similar_to, document.merged_into = None, into
    put_in_search(document, None)
    Document.objects.filter(merged_into=document).update(merged_into=into)
    Document.objects.filter(similar_to=document).exclude(pk=into.pk).update(similar_to=into)
    Document.objects.filter(similar_to=document).update(similar_to=None)
    summary = f"{document.doc_id}, as a revision of {into.doc_id}"
    audit.record(namespace=document.namespace, actor=actor, action="document.merged", summary=summary)


def put_in_search(document: Document, revision: DocumentRevision | None) -> None:
    """Call it inside `locked`, with the revision's chunks embedded."""
    document.chunks.filter(is_current=True).update(is_current=False)
    if revision:
        _require_free(document.doc_id, list(revision.chunks.values_list("chunk_id", flat=True)))
        revision.chunks.update(is_current=True)
        document.title, document.merged_into = revision.title, None
    document.current, document.changed_at = revision, timezone.now()
    document.save()
    index_document(document)


def preview(*, document: Document, settings: ChunkSettings) -> list[Passage]:
    """The chunks that `rechunk` would store."""
    return _recut(current_revision(document), settings).passages


def rechunk(*, document: Document, settings: ChunkSettings, actor: str) -> StoredDocument:
    """A new revision from what was read before. Later files of this document are cut with these settings too."""
    revision = current_revision(document)
    stored = store(
        namespace=document.namespace,
        doc_id=document.doc_id,
        parsed=_recut(revision, settings),
        file=revision.source,
        actor=actor,
        replaces=revision,
    )
    document.refresh_from_db()
    return stored


def report_embedding(done: int, total: int) -> None:
    report("Embedding chunks", done, total)


def restore(*, revision: DocumentRevision, actor: str) -> None:
    """Put this revision back in search, under its own number."""
    document = revision.document
    # The embedding model may have changed since it was last in search.
    prepare(namespace=document.namespace, chunks=revision.chunks.all(), progress=report_embedding)
    start_saving()
    with locked(document.namespace_id):
        document.refresh_from_db()
        if document.is_held:
            document.similar_to = None
        put_in_search(document, revision)
        summary = f"{document.doc_id}, revision {revision.number}"
        audit.record(namespace=document.namespace, actor=actor, action="document.restored", summary=summary)


def remove(*, document: Document, actor: str) -> None:
    """Take it out of search. Its revisions are kept."""
    with locked(document.namespace_id):
        document.refresh_from_db()
        document.similar_to = None
        put_in_search(document, None)
        audit.record(namespace=document.namespace, actor=actor, action="document.removed", summary=document.doc_id)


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


def current_revision(document: Document) -> DocumentRevision:
    document.refresh_from_db()
    if not document.current:
        raise Refused(f"{document.doc_id} is not in search. Restore one of its revisions first.")
    return document.current


def cut_again(revision: DocumentRevision, *, doc_id: str, settings: ChunkSettings) -> ParsedDocument:
    """Cut what was read then. The present readers may read the file differently, and only a person asks for that."""
    if not revision.content:
        raise Refused(
            f"An earlier version read {revision.document.doc_id}, and kept only its chunks. To cut it differently, "
            "first choose “Read again” on its page, or run `planara-eval reread`."
        )
    found = parsed(revision.filename, b"".join(files.parts(revision.content)), doc_id=doc_id, settings=settings)
    return replace(found, reader_version=revision.reader_version)


def _recut(revision: DocumentRevision, settings: ChunkSettings) -> ParsedDocument:
    if revision.is_prechunked:
        raise Refused(f"{revision.filename} came already chunked. Cut it again where it was made, and ingest that.")
    return cut_again(revision, doc_id=revision.document.doc_id, settings=settings)


@contextmanager
def on_disk(data: bytes | Path, filename: str) -> Iterator[Path]:
    """The file's path, once its kind and size are checked."""
    if isinstance(data, bytes):
        with NamedTemporaryFile(prefix="planara-") as file:
            Path(file.name).write_bytes(data)
            with on_disk(Path(file.name), filename) as path:
                yield path
        return
    try:
        with data.open("rb") as opened:
            size = opened.seek(0, io.SEEK_END)
    except OSError as error:
        raise Refused(f"Can't read {data}: {error.strerror or 'it is not a plain file'}. Check the path.") from error
    with refusing_unreadable(filename):
        check_file(filename, size)
    yield data
