"""A chunk with a question, a request for more, and a calibration."""

from diagnosis.models import Calibration
from diagnosis.question_weight import choose_weight
from knowledge.models import Chunk, Document, DocumentRevision, Question, QuestionRequest, SourceFile
from knowledge.search.entries import index_document


def populate(namespace, mark):
    owned, name = {"namespace": namespace}, f"asked {mark}"
    document = Document.objects.create(doc_id=name, title=mark, **owned)
    source = SourceFile.objects.create(digest=f"asked-{document.pk}", **owned)
    document.current = DocumentRevision.objects.create(document=document, number=1, source=source, **owned)
    document.save()
    place = {"document": document, "revision": document.current, "position": 0, "is_current": True}
    chunk = Chunk.objects.create(chunk_id=name, title=mark, text=mark, **place, **owned)
    Question.objects.create(chunk_id=name, chunk_digest=chunk.digest, number=0, text=mark, vector=[1], **owned)
    index_document(document)
    QuestionRequest.objects.create(doc_id=name, requested_by=mark, state="failed", error=mark, **owned)
    result = choose_weight({0: [2] * 20, 1: [1] * 20}, k=5).model_dump()
    Calibration.objects.create(requested_by=mark, state="failed", error=mark, result=result, **owned)
