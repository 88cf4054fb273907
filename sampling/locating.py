"""Where the manuals state a fact in answer to a question. "8 Nm" beside another bolt doesn't count."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evals.queries.spec import QuerySpec, alternatives
from knowledge.models import Chunk
from sampling.statements import Statement, quantities, statements, states, terms

Fact = str | tuple[str, ...]
FIELDS = ("expected_facts", "required_warnings")
CHUNKS_READ = 8
# A fact with this many words besides its value says by itself what it is about.
OWN_SUBJECT = 2
# Any other must stand among this share of the question's terms.
ABOUT = 0.4


@dataclass(frozen=True)
class Place:
    chunk: Chunk
    statement: Statement
    # The share of the question's terms that are there. Those elsewhere in the chunk count half.
    fit: float


def expectations(spec: QuerySpec) -> Iterator[tuple[str, Fact]]:
    """What a query expects of the manuals, each with its field."""
    return ((field, fact) for field in FIELDS for fact in getattr(spec, field))


class Shelf:
    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for at, chunk in enumerate(chunks):
            for term in terms(chunk.title) | terms(chunk.text):
                self._holders[term].append(at)

    def locate(self, question: str, fact: Fact) -> Place | None:
        """The place that best fits the question. Among equals, that of the earliest chunk."""
        wordings = alternatives(fact)
        own = frozenset().union(*map(terms, wordings))
        dimensions = {given.dimension for wording in wordings for given in quantities(wording) if given.unit}
        has_subject = any(len(_words(wording)) >= OWN_SUBJECT for wording in wordings)
        chunks = self._nearest(terms(question) | own)
        places = [place for chunk in chunks for place in places_in(chunk, question)]
        rival = 0.0
        for place in sorted(places, key=lambda place: -place.fit):
            if not has_subject and place.fit < max(ABOUT, rival):
                return None
            text = place.statement.in_context
            is_alike = any(given.dimension in dimensions for given in quantities(text))
            if (is_alike or not own.isdisjoint(terms(text))) and states(fact, _headed(place.chunk, text), question):
                return place
            # What fits the question better gives another value.
            rival = max(rival, place.fit if is_alike else 0)
        # A fact in words may run over several sentences.
        for chunk in chunks if has_subject else ():
            if len(own & terms(chunk.text)) >= OWN_SUBJECT and states(fact, _headed(chunk, chunk.text), question):
                return max(places_in(chunk, question), key=lambda p: len(own & terms(p.statement.text)), default=None)
        return None

    def _nearest(self, sought: frozenset[str]) -> list[Chunk]:
        scores: defaultdict[int, float] = defaultdict(float)
        for term in sorted(sought):
            holders = self._holders.get(term, [])
            rarity = math.log1p(len(self.chunks) / (len(holders) or 1))
            for at in holders:
                scores[at] += rarity
        return [self.chunks[at] for at in sorted(heapq.nlargest(CHUNKS_READ, scores, key=lambda at: (scores[at], -at)))]


def places_in(chunk: Chunk, question: str) -> Iterator[Place]:
    asked = terms(question)
    headed = asked & terms(chunk.title)
    anywhere = len(headed | (asked & terms(chunk.text)))
    for statement in statements(chunk.text):
        near = len(headed | (asked & terms(statement.in_context)))
        # Other rows of a table are about other things.
        yield Place(chunk, statement, (near if statement.header else (near + anywhere) / 2) / (len(asked) or 1))


def _headed(chunk: Chunk, text: str) -> str:
    return f"# {chunk.title.rpartition(' > ')[2]}\n{text}"


def _words(fact: str) -> frozenset[str]:
    values = frozenset().union(*(terms(fact[slice(*given.span)]) for given in quantities(fact)))
    return frozenset(term for term in terms(fact) - values if term.isalpha())
