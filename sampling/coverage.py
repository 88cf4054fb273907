"""Which sections of the manuals a query tests."""

from collections import defaultdict
from dataclasses import dataclass, field

from evals.domain.spec import RUNS_NIGHTLY, Status, alternatives
from evals.models import Query
from knowledge.documents.chunks import as_given
from knowledge.models import Chunk
from sampling.fact_locations import ChunkIndex, expectations


@dataclass
class Section:
    """The chunks of a document that have one title."""

    first: Chunk
    queries: list[Query] = field(default_factory=list)

    @property
    def state(self) -> str:
        if any(query.status in RUNS_NIGHTLY for query in self.queries):
            return "tested"
        return "pending" if self.queries else "untested"


def sections() -> list[Section]:
    """A query tests the sections that state its facts, and those that it names as a source by chunk id or title."""
    current = Chunk.objects.filter(is_current=True).select_related("document")
    chunks = list(current.order_by("document__doc_id", "position"))
    found: dict[tuple[int, str], Section] = {}
    named: defaultdict[str, list[Chunk]] = defaultdict(list)
    for chunk in chunks:
        found.setdefault((chunk.document_id, chunk.title), Section(chunk))
        named[as_given(chunk.chunk_id, chunk.document.doc_id)].append(chunk)
        named[chunk.title].append(chunk)
    index = ChunkIndex(chunks)
    for query in Query.objects.exclude(status=Status.RETIRED) if chunks else ():
        spec = query.spec
        tested = [place.chunk for _, fact in expectations(spec) if (place := index.locate(spec.full_question, fact))]
        tested += [chunk for source in spec.expected_sources for name in alternatives(source) for chunk in named[name]]
        for key in {(chunk.document_id, chunk.title) for chunk in tested}:
            found[key].queries.append(query)
    return list(found.values())
