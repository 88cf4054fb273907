"""The namespace's documents as the probes see them: searched under one tuning, and read by the fact grader."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

import facts
from diagnosis.causes.findings import Place
from diagnosis.causes.tables import Head, lost_heads, stray_rows
from knowledge.models import SearchIndex
from knowledge.search.corpus import Passage
from knowledge.search.keywords import rarity
from knowledge.search.loading import load
from knowledge.search.parsing import Parser, Term
from knowledge.search.results import Found
from knowledge.search.searching import MAX_QUERY_CHARS, Searcher
from knowledge.tuning.document import Tuning
from knowledge.tuning.versions import tuning_at
from tenants.models import Namespace
from tenants.text import one_line

# How far down a rank is known, and how many hits of a search the grader reads.
DEPTH, READ = 100, 25
QUOTE_CHARS = 300
_ASKING = """tell know want need please help explain describe wonder wondering question hi hello thanks thank anyone
    someone way ways get give show mean means happen happens possible supposed proper properly correct correctly exactly
    best go going try trying like kindly info information"""
# They stand in many a query and few manuals, and say nothing of what is asked.
ASKING = frozenset(_ASKING.split())

read = lru_cache(maxsize=1024)(facts.read)


class Manuals:
    def __init__(self, namespace: Namespace, tuning_version: int) -> None:
        self.tuning_version, self.tuning = tuning_version, tuning_at(tuning_version)
        self.searcher = Searcher(namespace)
        self.corpus, _ = load(namespace, SearchIndex.objects.first(), with_questions=False)
        self.documents = len({passage.document_id for passage in self.corpus.passages})
        self.terms = lru_cache(maxsize=1024)(Parser(self.corpus, self.tuning).terms)

    def search(self, query: str, tuning: Tuning | None = None) -> Found:
        return self.searcher.search(query[:MAX_QUERY_CHARS], DEPTH, tuning=tuning or self.tuning)

    def subject(self, query: str) -> list[Term]:
        """The query's terms, less the words of asking."""
        return [term for term in self.terms(query[:MAX_QUERY_CHARS]) if term.word not in ASKING]

    def missing_terms(self, query: str) -> tuple[str, ...]:
        return tuple(term.word for term in self.subject(query) if not any(key in self.corpus for key in term.keys))

    def with_words_of(self, text: str) -> list[Passage]:
        """By keywords alone, so that a tuning which is at fault can't hide a chunk from the probes."""
        by_words = Tuning().but(vector_weight=0, question_weight=0, heading_weight=1)
        hits = self.searcher.search(text[:MAX_QUERY_CHARS], READ, tuning=by_words).hits
        return self.chunks(hit.chunk_id for hit in hits if hit.why.words)

    def chunks(self, ids: Iterable[str]) -> list[Passage]:
        places = self.corpus.places
        return [self.corpus.passages[places[chunk_id]] for chunk_id in dict.fromkeys(ids) if chunk_id in places]

    def beside(self, chunk: Passage, step: int) -> Passage | None:
        """The chunk before (-1) or after (1), in the same document."""
        at, passages = self.corpus.places[chunk.chunk_id] + step, self.corpus.passages
        return passages[at] if 0 <= at < len(passages) and passages[at].document_id == chunk.document_id else None

    @cached_property
    def _heads(self) -> dict[Passage, Head]:
        return lost_heads(self.corpus.passages)

    def lost_head(self, chunk: Passage, quote: str) -> Head | None:
        """If the quote is a row whose header is in an earlier chunk."""
        return self._heads.get(chunk) if quote and quote in stray_rows(chunk.text) else None

    def held(self, terms: Iterable[Term], text: str) -> list[Term]:
        keys = {key for term in self.terms(text) for key in term.keys}
        return [term for term in terms if term.keys & keys]

    def place(self, chunk: Passage, found: Found, *, quote: str = "") -> Place:
        terms = self.subject(found.query)
        # A term counts as held where the tuning's words for it are.
        taught = [one.term for one in found.associations if self.held(self.terms(one.expansion), whole(chunk))]
        taught += [one.code for one in found.fault_codes]
        held = self.held(terms, " ".join([whole(chunk), *taught]))
        bodies, headings = self.corpus.bodies, self.corpus.headings
        weights = {term: rarity(bodies.frequency(term.keys) + headings.frequency(term.keys)) for term in terms}
        return Place(
            chunk_id=chunk.chunk_id,
            document_id=chunk.document_id,
            title=chunk.title,
            page=chunk.page,
            quote=one_line(quote or chunk.text, QUOTE_CHARS),
            rank=found.rank_of(chunk.chunk_id),
            coverage=round(sum(weights[term] for term in held) / sum(weights.values()), 3) if terms else 0,
            lacks=tuple(term.word for term in terms if term not in held),
        )


def whole(chunk: Passage) -> str:
    return headed(chunk.title, chunk.text)


def headed(title: str, text: str) -> str:
    """As Markdown, so that the grader lends a heading's words to the sentences under it."""
    return f"# {one_line(title, 1000)}\n\n{text}" if title else text


def around(reading: facts.Reading, span: tuple[int, int] | None) -> str:
    """The whole sentences or rows that a span touches."""
    touched = [one for one in reading.sentences if span and one.start < span[1] and span[0] < one.end]
    return reading.text[touched[0].start : touched[-1].end] if touched else ""
