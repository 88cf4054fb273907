"""Finds the revisions that nobody has sampled, and samples them: in a worker, or here and now."""

from collections.abc import Iterator

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from knowledge.models import Chunk, Document
from sampling.documents.drawing import Tally, draw
from sampling.models import Sample
from tenants import audit, work
from tenants.errors import Refused
from tenants.leases import claim, renewing, work_through
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within
from tenants.text import one_line, storable

JOB = "sampling.documents.job.sample_due"


def sample_due() -> None:
    with across_namespaces():
        due = list(_unsampled().select_related("namespace"))
    for document in due:
        with within(document.namespace):
            _sample_of(document)
    work_through(JOB, Sample, _take_turn)


def sample_now(*, namespace: Namespace, doc_id: str = "") -> Iterator[tuple[Document, Tally | str]]:
    """Each document with what was added or, if it was not sampled now, why not."""
    documents = Document.objects.exclude(current=None)
    if not (chosen := list(documents.filter(doc_id=storable(doc_id)) if doc_id else documents)):
        if known := ", ".join(documents.values_list("doc_id", flat=True)[:20]):
            raise Refused(f"There is no document “{one_line(doc_id, 60)}” in search. These are: {known}.")
        raise Refused(f"{namespace.slug} has no documents in search. Upload one, or run `planara-eval ingest`.")
    for document in chosen:
        sample = _sample_of(document)
        given_up = Sample.objects.filter(pk=sample.pk, lease=None).exclude(state=Sample.State.DONE)
        given_up.update(state=Sample.State.WAITING, attempts=0, due_at=Now())
        if sample.state == Sample.State.DONE:
            yield document, f"Nothing new. When it was sampled: {sample.summary}"
        elif held := claim(Sample, Q(pk=sample.pk)):
            yield document, _draw_held(held[0])
        else:
            yield document, "It is being sampled elsewhere just now."


@transaction.atomic
def request_section(*, chunk: Chunk, actor: str) -> Sample:
    """Have a worker sample the section that this chunk is in."""
    if not chunk.is_current:
        raise Refused("The document has changed since that page was opened. Choose the section again.")
    chunk.namespace.lock()
    sample, _ = Sample.objects.get_or_create(
        namespace=chunk.namespace, revision=chunk.revision, section=chunk.title, state=Sample.State.WAITING
    )
    audit.record(namespace=chunk.namespace, actor=actor, action="section.sampled", summary=str(sample))
    work.enqueue(JOB)
    return sample


def _unsampled() -> QuerySet[Document]:
    sampled = Sample.objects.filter(section=None).values("revision")
    return Document.objects.exclude(current=None).exclude(current__in=sampled)


def _sample_of(document: Document) -> Sample:
    return Sample.objects.get_or_create(namespace=document.namespace, revision_id=document.current_id, section=None)[0]


def _take_turn(sample: Sample) -> None:
    if sample.revision.document.current_id == sample.revision_id:
        draw(sample)
    else:
        # What was new in it is new in the revision that took its place.
        sample.delete()


def _draw_held(sample: Sample) -> Tally:
    try:
        with renewing(sample):
            return draw(sample)
    finally:
        # After Ctrl-C or a crash. It does nothing once the sample is done.
        sample.hand_back()
