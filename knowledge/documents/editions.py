"""A person's decision on a document that resembles another: it is the other's next revision, or a separate one."""

from django.db.models import QuerySet

from core.errors import Refused
from jobs.tasks import start_saving
from knowledge.documents import store
from knowledge.models import Document, Upload
from knowledge.search.entries import locked
from knowledge.search.index import prepare
from tenants import audit


def undecided() -> QuerySet[Document]:
    return Document.objects.exclude(similar_to=None).select_related("similar_to")


def make_revision(*, document: Document, actor: str) -> store.StoredDocument:
    """Store its file as the next revision of the document that it resembles. Later files of its name go there too."""
    older, newest = resembled(document), document.revisions.all()[0]
    revision = document.current or newest
    parsed = store.cut_again(revision, doc_id=older.doc_id, settings=store.chunk_settings(older.doc_id))
    prepare(namespace=document.namespace, chunks=parsed.passages, progress=store.report_embedding)
    start_saving()
    with locked(document.namespace_id):
        is_as_read = resembled(document) == older and document.current in (None, revision)
        if not is_as_read or document.revisions.filter(number__gt=newest.number).exists():
            raise Refused(f"{document.doc_id} changed meanwhile. Look at it again.")
        # First, so that the ids of a file of chunks are free.
        store.merge(document, into=older, actor=actor)
        stored = store.store(
            namespace=document.namespace, doc_id=older.doc_id, parsed=parsed, file=revision.source, actor=actor
        )
        Upload.objects.filter(revision=revision).update(revision=stored.revision, summary=stored.summary)
    return stored


def keep_separate(*, document: Document, actor: str) -> None:
    """Have both in search."""
    older, revision = resembled(document), document.current or document.revisions.all()[0]
    prepare(namespace=document.namespace, chunks=revision.chunks.all(), progress=store.report_embedding)
    start_saving()
    with locked(document.namespace_id):
        resembled(document)
        document.similar_to = None
        store.put_in_search(document, document.current or revision)
        Upload.objects.filter(revision=revision).update(
            summary=f"In search, as a separate document from {older.doc_id}."
        )
        summary = f"{document.doc_id}, beside {older.doc_id}"
        audit.record(namespace=document.namespace, actor=actor, action="document.kept_separate", summary=summary)


def resembled(document: Document) -> Document:
    document.refresh_from_db()
    if not document.similar_to:
        raise Refused(f"Nothing is left to decide for {document.doc_id}. Its page shows where it stands.")
    return document.similar_to
