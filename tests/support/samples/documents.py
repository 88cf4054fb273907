"""A document with two revisions, and a refused upload. They have no vectors, which no page of theirs needs."""

from django.utils import timezone

from knowledge.documents.store import put_in_search
from knowledge.models import Chunk, Document, DocumentRevision, FilePart, SourceFile, Upload


def populate(namespace, mark):
    name = f"manual-{Document.objects.count()}"
    document = Document.objects.create(namespace=namespace, doc_id=f"{name} {mark}")
    source = SourceFile.objects.create(namespace=namespace, digest=name, size=1)
    FilePart.objects.create(namespace=namespace, source=source, position=0, data=b"x")
    owned = {"namespace": namespace, "document": document}
    for number in (1, 2):
        texts = {"title": mark, "filename": mark, "created_by": mark, "notes": [mark]}
        revision = DocumentRevision.objects.create(**owned, **texts, number=number, source=source)
        Chunk.objects.create(**owned, revision=revision, chunk_id=name, position=0, title=mark, text=f"{number} {mark}")
    put_in_search(document, revision)
    refused = {"state": "failed", "error": mark, "finished_at": timezone.now()}
    Upload.objects.create(namespace=namespace, doc_id=mark, filename=mark, uploaded_by=mark, **refused)
