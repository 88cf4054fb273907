"""Chooses the statement of the manuals that gives a fact for a question. "8 Nm" for another bolt doesn't count."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Count, QuerySet, Sum

from evals.domain.spec import QuerySpec, alternatives, digest
from evals.models import Query
from facts.statements import Statement, statements
from knowledge.fact_locations import quantities, states, subject_terms, terms
from knowledge.models import Chunk, Document
from knowledge.search.candidates import best_by_words, is_large
from knowledge.search.corpus import Corpus
from knowledge.search.keywords import count_keys
from tenants.models import Namespace

Fact = str | tuple[str, ...]
FIELDS = ("expected_facts", "required_warnings")
CHUNKS_FETCHED, CHUNKS_READ = 40, 8
# A fact with this many words besides its value names its own subject.
OWN_SUBJECT = 2
# Any other fact counts only in a statement that has this share of the question's terms.
ABOUT = 0.4


@dataclass(frozen=True)
class StatementLocation:
    chunk: Chunk
    statement: Statement
    # The share of the question's terms in the statement. Those elsewhere in the chunk count half.
    fit: float


def expectations(spec: QuerySpec) -> Iterator[tuple[str, Fact]]:
    """What a query expects of the manuals, each with its field."""
    return ((field, fact) for field in FIELDS for fact in getattr(spec, field))


def namespace_state() -> dict[str, str]:
    """Digests of the documents and the queries. While they stay the same, so does the location of every fact."""
    documents = list(Document.objects.values_list("pk", "current"))
    return {"documents": digest(documents), "queries": digest(Query.objects.aggregate(Count("pk"), Sum("version")))}


class ChunkIndex:
    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        for at, chunk in enumerate(chunks):
            for term in terms(chunk.title) | terms(chunk.text):
                self._postings[term].append(at)

    def locate(self, question: str, fact: Fact) -> StatementLocation | None:
        """The location that best fits the question. The earliest chunk wins a tie."""
        wordings = alternatives(fact)
        own = frozenset().union(*map(terms, wordings))
        dimensions = {given.dimension for wording in wordings for given in quantities(wording) if given.unit}
        has_subject = any(sum(map(str.isalpha, subject_terms(wording))) >= OWN_SUBJECT for wording in wordings)
        chunks = self._nearest(terms(question) | own)
        locations = [location for chunk in chunks for location in _locations_in(chunk, question)]
        rival = 0.0
        for location in sorted(locations, key=lambda location: -location.fit):
            if not has_subject and location.fit < max(ABOUT, rival):
                return None
            text = location.statement.in_context
            is_alike = any(given.dimension in dimensions for given in quantities(text))
            may_state = is_alike or not own.isdisjoint(terms(text))
            if may_state and states(fact, text, question, heading=_heading(location.chunk)):
                return location
            # This statement fits the question better than the rest, and gives another value.
            rival = max(rival, location.fit if is_alike else 0)
        # A fact in words may run over several sentences.
        for chunk in chunks if has_subject else ():
            may_state = len(own & terms(chunk.text)) >= OWN_SUBJECT
            if may_state and states(fact, chunk.text, question, heading=_heading(chunk)):
                return max(
                    _locations_in(chunk, question), key=lambda p: len(own & terms(p.statement.text)), default=None
                )
        return None

    def _nearest(self, sought: frozenset[str]) -> list[Chunk]:
        scores: defaultdict[int, float] = defaultdict(float)
        for term in sorted(sought):
            holders = self._postings.get(term, [])
            rarity = math.log1p(len(self.chunks) / (len(holders) or 1))
            for at in holders:
                scores[at] += rarity
        return [self.chunks[at] for at in sorted(heapq.nlargest(CHUNKS_READ, scores, key=lambda at: (scores[at], -at)))]


class CurrentChunks:
    """Locates facts in the chunks that are in search. Of a large namespace, it reads only those with the best words."""

    def __init__(self, namespace: Namespace) -> None:
        self._corpus = Corpus.open(namespace)
        self._all = None if is_large(self._corpus) else _index_of(Chunk.objects.filter(is_current=True))

    def locate(self, question: str, fact: Fact) -> StatementLocation | None:
        return (self._all or self._near(" ".join([question, *alternatives(fact)]))).locate(question, fact)

    def _near(self, text: str) -> ChunkIndex:
        weights = {key: 1.0 for language in self._corpus.languages for key in count_keys(text, language)}
        return _index_of(Chunk.objects.filter(pk__in=best_by_words(self._corpus, weights, CHUNKS_FETCHED)))


def _index_of(chunks: QuerySet[Chunk]) -> ChunkIndex:
    return ChunkIndex(list(chunks.order_by("document__doc_id", "position")))


def _locations_in(chunk: Chunk, question: str) -> Iterator[StatementLocation]:
    asked = terms(question)
    headed = asked & terms(chunk.title)
    anywhere = len(headed | (asked & terms(chunk.text)))
    for statement in statements(chunk.text):
        near = len(headed | (asked & terms(statement.in_context)))
        # Other rows of a table are about other things.
        yield StatementLocation(
            chunk, statement, (near if statement.header else (near + anywhere) / 2) / (len(asked) or 1)
        )


def _heading(chunk: Chunk) -> str:
    return chunk.title.rpartition(" > ")[2]
