"""Changes what search sees of a stored document: cut another way, an earlier revision, or nothing."""

from knowledge.documents.blocks import Passage
from knowledge.documents.chunking import ChunkSettings
from knowledge.documents.storing import Draft, Stored, changing, put_in_search, read_draft, store
from knowledge.models import Document, DocumentRevision
from knowledge.search.indexing import prepare
from tenants import audit
from tenants.errors import Refused


def preview(*, document: Document, settings: ChunkSettings) -> list[Passage]:
    """The chunks that `rechunk` would store."""
    return _cut_again(_current(document), settings).passages


def rechunk(*, document: Document, settings: ChunkSettings, actor: str) -> Stored:
    """A new revision from the same file. Later files of this document are cut with these settings too."""
    revision = _current(document)
    draft = _cut_again(revision, settings)
    prepare(namespace=document.namespace, chunks=draft.passages)
    with changing(document.namespace):
        if _current(document) != revision:
            raise Refused(f"{document.doc_id} got another revision meanwhile. Try again.")
        stored = store(namespace=document.namespace, doc_id=document.doc_id, draft=draft, actor=actor)
    document.refresh_from_db()
    return stored


def restore(*, revision: DocumentRevision, actor: str) -> None:
    """Put this revision back in search, under its own number."""
    document = revision.document
    # The embedding model may have changed since it was last in search.
    prepare(namespace=document.namespace, chunks=revision.chunks.all())
    with changing(document.namespace):
        put_in_search(document, revision)
        summary = f"{document.doc_id}, revision {revision.number}"
        audit.record(namespace=document.namespace, actor=actor, action="document.restored", summary=summary)


def remove(*, document: Document, actor: str) -> None:
    """Take it out of search. Its revisions are kept."""
    with changing(document.namespace):
        document.refresh_from_db()
        put_in_search(document, None)
        audit.record(namespace=document.namespace, actor=actor, action="document.removed", summary=document.doc_id)


def _current(document: Document) -> DocumentRevision:
    document.refresh_from_db()
    if not document.current:
        raise Refused(f"{document.doc_id} is not in search. Restore one of its revisions first.")
    return document.current


def _cut_again(revision: DocumentRevision, settings: ChunkSettings) -> Draft:
    if revision.filename.lower().endswith(".jsonl"):
        raise Refused(f"{revision.filename} came already chunked. Cut it again where it was made, and ingest that.")
    data = bytes(revision.source.data)
    return read_draft(filename=revision.filename, data=data, doc_id=revision.document.doc_id, settings=settings)
