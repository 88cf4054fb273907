"""Puts chunks into search without a file."""

from knowledge.models import Chunk, Document, DocumentRevision, SourceFile
from knowledge.search.entries import index_document
from knowledge.search.index import prepare


def shelve(namespace, sections, doc_id="manual"):
    """`sections` is {chunk id: (heading, text)}. They become the document's next revision, and are returned by id."""
    owned = {"namespace": namespace}
    chunks = [
        Chunk(chunk_id=name, position=at, title=title, text=text, digest=Chunk.digest_of(title, text), **owned)
        for at, (name, (title, text)) in enumerate(sections.items())
    ]
    prepare(namespace=namespace, chunks=chunks)
    document, _ = Document.objects.get_or_create(doc_id=doc_id, title=doc_id.title(), **owned)
    source, _ = SourceFile.objects.get_or_create(digest="none", **owned)
    number = document.revisions.count() + 1
    document.current = DocumentRevision.objects.create(document=document, number=number, source=source, **owned)
    document.save()
    document.chunks.update(is_current=False)
    for chunk in chunks:
        chunk.document, chunk.revision, chunk.is_current = document, document.current, True
    Chunk.objects.bulk_create(chunks)
    index_document(document)
    return {chunk.chunk_id: chunk for chunk in chunks}
