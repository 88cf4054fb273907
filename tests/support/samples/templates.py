"""A flagged diagnostic template with a proposed version, a session, and an extraction that failed."""

from django.utils import timezone

from knowledge.models import Chunk, DiagnosticTemplate, Extraction, ReadChunk
from knowledge.troubleshooting.extraction import Suspect, chain
from knowledge.troubleshooting.sessions import Report, record
from knowledge.troubleshooting.templates import save


def populate(namespace, mark):
    chunk = Chunk.objects.get(chunk_id=f"asked {mark}")
    for draft in (False, True):
        tree = chain(mark, [Suspect(mark, mark, f"{mark} {draft}")], source=mark)
        template = save(namespace=namespace, tree=tree, actor=mark, origin=mark, draft=draft, chunk=chunk).template
    steps = [{"check": mark, "finding": mark}]
    report = Report(id=mark, template=template.name, symptom=mark, steps=steps, outcome="wrong", cause=mark)
    record(namespace=namespace, report=report)
    DiagnosticTemplate.objects.filter(pk=template.pk).update(flagged_at=timezone.now(), flag_reason=mark)
    Extraction.objects.create(namespace=namespace, revision=chunk.revision, state="failed", error=mark)
    ReadChunk.objects.create(namespace=namespace, digest=chunk.digest)
