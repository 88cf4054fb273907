"""Which sections of the manuals a query tests."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import Min, Q

from evals.domain.spec import RUNS_NIGHTLY, Status, alternatives
from evals.models import Query
from knowledge.documents.chunks import as_given, qualified
from knowledge.models import Chunk, Document
from sampling.fact_locations import CurrentChunks, expectations
from tenants.models import Namespace


@dataclass(slots=True)
class Section:
    """The chunks of a document that have one title."""

    document: Document
    title: str
    position: int
    first: Chunk | None = None  # read only for the sections that are shown
    queries: list[Query] = field(default_factory=list)

    @property
    def state(self) -> str:
        if any(query.status in RUNS_NIGHTLY for query in self.queries):
            return "tested"
        return "pending" if self.queries else "untested"


def sections(namespace: Namespace) -> list[Section]:
    """A query tests the sections that state its facts, and those that it names as a source by chunk id or title."""
    current, documents = Chunk.objects.filter(is_current=True), Document.objects.in_bulk()
    starts = current.values_list("document", "title").annotate(start=Min("position"))
    found = {
        (document, title): Section(documents[document], title, start)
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
    for query in queries:
        spec = query.spec
        stating = [place.chunk for _, fact in expectations(spec) if (place := index.locate(spec.full_question, fact))]
        tested = {(chunk.document_id, chunk.title) for chunk in stating}.union(
            *(named[name] for name in sources[query])
        )
        for key in tested & found.keys():
            found[key].queries.append(query)
    return list(found.values())


def read_first_chunks(shown: Iterable[Section]) -> None:
    by_place = {(section.document.pk, section.position): section for section in shown}
    places = Q(*(Q(document=document, position=position) for document, position in by_place), _connector=Q.OR)
    for chunk in Chunk.objects.filter(places, is_current=True).select_related("document") if by_place else ():
        by_place[chunk.document_id, chunk.position].first = chunk
