"""Which sections of the manuals a query tests. A task measures that, and stores it for the page."""

from collections import defaultdict
from collections.abc import Iterable

from django.db import transaction
from django.db.models import Min, Q
from django.urls import reverse

from evals.domain.spec import RUNS_NIGHTLY, Status, alternatives, digest
from evals.models import Query
from jobs.models import Task
from jobs.tasks import Work, report, request_task, start_saving
from knowledge.documents.chunks import as_given, qualified
from knowledge.models import Chunk, Document
from sampling.fact_locations import CurrentChunks, expectations, namespace_state
from sampling.models import Section
from tenants.models import Namespace

KIND = SUBJECT = "coverage"
QUERIES_NAMED = 3


def is_current() -> bool:
    """False if a document or a query has changed since the sections were measured."""
    if stamp := Section.objects.values_list("stamp", flat=True).first():
        return stamp == digest(namespace_state())
    return not Chunk.objects.filter(is_current=True).exists()


def request_measuring(*, namespace: Namespace, actor: str) -> Task:
    page = reverse("admin:sampling_sample_changelist")
    return request_task(
        namespace=namespace, kind=KIND, subject=SUBJECT, title="Measuring coverage", page=page, actor=actor
    )


def measure(namespace: Namespace) -> None:
    stamp, found = digest(namespace_state()), _sections(namespace)
    for section in found:
        section.stamp = stamp
    start_saving()
    with transaction.atomic():
        namespace.lock()
        Section.objects.all().delete()
        Section.objects.bulk_create(found, batch_size=1000)


def _sections(namespace: Namespace) -> list[Section]:
    """A query tests the sections that state its facts, and those that it names as a source by chunk id or title."""
    report("Reading the manuals")
    current, documents = Chunk.objects.filter(is_current=True), Document.objects.in_bulk()
    starts = current.values_list("document", "title").annotate(start=Min("position"))
    found = {
        (document, title): Section(namespace=namespace, document_id=document, title=title, position=start)
        for document, title, start in starts.order_by("document__doc_id", "start")
    }
    queries = list(Query.objects.exclude(status=Status.RETIRED)) if found else []
    sources = {one: {name for source in one.spec.expected_sources for name in alternatives(source)} for one in queries}
    names = set[str]().union(*sources.values())
    named: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
    for key in found:
        if key[1] in names:
            named[key[1]].add(key)
    may_be_named = current.filter(Q(chunk_id__in=names) | Q(chunk_id__contains=qualified("", "")))
    for chunk_id, document, title in may_be_named.values_list("chunk_id", "document", "title") if names else ():
        named[as_given(chunk_id, documents[document].doc_id)].add((document, title))
    index = CurrentChunks(namespace)
    for done, query in enumerate(queries):
        report("Queries", done, len(queries))
        spec = query.spec
        stating = [place.chunk for _, fact in expectations(spec) if (place := index.locate(spec.full_question, fact))]
        tested = {(chunk.document_id, chunk.title) for chunk in stating}.union(
            *(named[name] for name in sources[query])
        )
        for key in tested & found.keys():
            _count_in(found[key], query)
    return list(found.values())


def _count_in(section: Section, query: Query) -> None:
    section.query_count += 1
    section.query_ids = [*section.query_ids, query.pk][:QUERIES_NAMED]
    if query.status in RUNS_NIGHTLY:
        section.state = Section.State.TESTED
    elif section.state == Section.State.UNTESTED:
        section.state = Section.State.PENDING


def first_chunks(shown: Iterable[Section]) -> dict[Section, Chunk]:
    """A section is left out if its document has changed so that it no longer starts there."""
    by_place = {(section.document_id, section.position, section.title): section for section in shown}
    places = Q(*(Q(document=document, position=position) for document, position, _ in by_place), _connector=Q.OR)
    chunks = Chunk.objects.filter(places, is_current=True) if by_place else ()
    return {one: chunk for chunk in chunks if (one := by_place.get((chunk.document_id, chunk.position, chunk.title)))}


def _measure(task: Task) -> str:
    measure(task.namespace)
    return "Coverage is measured."


TASKS: dict[str, Work] = {KIND: _measure}
