"""The namespace's documents as the probes use them: searched under one tuning, and matched to a target's sources."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from django.db.models import F, Subquery

from core.text import one_line, without_bars
from diagnosis.findings import FoundChunk
from evals.domain.replies import Source
from knowledge.documents.chunks import qualified
from knowledge.fact_locations import headed, quantities
from knowledge.models import Chunk
from knowledge.search.corpus import Corpus, IndexedChunk, indexed
from knowledge.search.keywords import NAME_PART, label, name_key, words
from knowledge.search.overlay import Overlay
from knowledge.search.ranking import QueryParser, QueryTerm, SearchResults
from knowledge.search.searcher import MAX_QUERY_CHARS, Searcher
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import tuning_at
from tenants.models import Namespace

# A table's header, with the line that introduces the table, if there is one.
_HEADER = re.compile(r"^(?:.*:\n+)?\|.*(?=\n\|[-:| ]+$)", re.MULTILINE)
_ROWS = re.compile(r"(?:\|.*\n?)*")
_REST = re.compile(r"\W")

# How many hits a search ranks, and how many of them the fact rules read.
DEPTH, READ = 100, 25
QUOTE_CHARS = 300
_ASKING = """tell know want need please help explain describe wonder wondering question hi hello thanks thank anyone
    someone way ways get give show mean means happen happens possible supposed proper properly correct correctly exactly
    best go going try trying like kindly info information much many often"""
# Words that many queries and few manuals have. They don't name the subject.
ASKING = frozenset(_ASKING.split())

# Two texts are compared by their sequences of this many words.
RUN = 4
SAME_TEXT = 0.5
MOST_SOURCES = 30


@dataclass(frozen=True)
class TableHeader:
    chunk: IndexedChunk
    words: str  # the heading, the lead-in and the header


@dataclass(frozen=True)
class SourceMatch:
    source: Source
    chunks: Sequence[IndexedChunk]
    # True if only the document is known, or the heading is in several documents.
    is_vague: bool = False


class Manuals:
    def __init__(self, namespace: Namespace, tuning_version: int) -> None:
        self.tuning_version, self.tuning = tuning_version, tuning_at(tuning_version)
        self.searcher = Searcher(namespace)
        self.corpus = Corpus.open(namespace)
        self.documents = len(self.corpus.documents)
        self.terms = lru_cache(maxsize=1024)(QueryParser(Overlay(self.corpus), self.tuning).terms)
        self.beside = lru_cache(maxsize=1024)(_beside)
        self._head_of = lru_cache(maxsize=1024)(self._find_head)

    def search(self, query: str, tuning: Tuning | None = None) -> SearchResults:
        return self.searcher.search(query[:MAX_QUERY_CHARS], DEPTH, tuning=tuning or self.tuning)

    def subject(self, query: str) -> list[QueryTerm]:
        """The query's terms, without words such as “please” and “explain”."""
        return [term for term in self.terms(query[:MAX_QUERY_CHARS]) if term.word not in ASKING]

    def missing_terms(self, query: str) -> tuple[str, ...]:
        """An amount is no term: “3000 VDC” may be printed as “3000VDC” or “3 kV”."""
        spans = [value.span for value in quantities(query) if value.unit]
        amounts = {word for start, end in spans for word in words(query[start:end] + _REST.split(query[end:])[0])}
        absent = [term.word for term in self.subject(query) if not self.corpus.holders(term.keys)]
        return tuple(word for word in absent if word not in amounts and label("part", word) not in self.corpus)

    def share(self, terms: Sequence[QueryTerm], text: str) -> float:
        """How much of the terms the text holds, from 0 to 1. Rare terms count for more."""
        return self._weight(self.held(terms, text)) / self._weight(terms) if terms else 0

    def _weight(self, terms: Sequence[QueryTerm]) -> float:
        self.corpus.look_up(key for term in terms for key in term.keys)
        return sum(self.corpus.rarity(term.keys) for term in terms)

    def with_words_of(self, text: str) -> list[IndexedChunk]:
        """Searches by keywords alone, so that a faulty tuning can't hide a chunk from the probes."""
        by_words = Tuning().but(vector_weight=0, question_weight=0, heading_weight=1)
        hits = self.searcher.search(text[:MAX_QUERY_CHARS], READ, tuning=by_words).hits
        return self.chunks(hit.chunk_id for hit in hits if hit.why.words)

    def chunks(self, ids: Iterable[str]) -> list[IndexedChunk]:
        return self.corpus.by_id(ids)

    def _find_head(self, chunk: IndexedChunk) -> TableHeader | None:
        table = [chunk]
        while stray_rows(table[-1].text) and (before := self.beside(table[-1], -1)):
            table.append(before)
        return _lost_headers(reversed(table)).get(chunk)

    def lost_head(self, chunk: IndexedChunk, quote: str) -> TableHeader | None:
        """The table's header, if the quote is a row whose header is in an earlier chunk."""
        return self._head_of(chunk) if quote and quote in stray_rows(chunk.text) else None

    def held(self, terms: Iterable[QueryTerm], text: str) -> list[QueryTerm]:
        """Those of the terms that the text contains."""
        parts = " ".join(NAME_PART.findall(text.lower()))
        keys = {key for term in (*self.terms(text), *self.terms(parts)) for key in term.keys}
        return [term for term in terms if term.keys & keys]

    def place(self, chunk: IndexedChunk, found: SearchResults, *, quote: str = "") -> FoundChunk:
        terms = self.subject(found.query)
        # A term counts as held where the tuning's words for it are.
        taught = [one.term for one in found.associations if self.held(self.terms(one.expansion), whole(chunk))]
        taught += [one.code for one in found.fault_codes]
        held = self.held(terms, " ".join([whole(chunk), *taught]))
        return FoundChunk(
            chunk_id=chunk.chunk_id,
            document_id=chunk.document_id,
            title=chunk.title,
            page=chunk.page,
            from_ocr=chunk.from_ocr,
            quote=one_line(without_bars(quote) or chunk.text, QUOTE_CHARS),
            rank=found.rank_of(chunk.chunk_id),
            coverage=round(self._weight(held) / self._weight(terms), 3) if terms else 0,
            lacks=tuple(term.word for term in terms if term not in held),
        )


class SourceIndex:
    """Matches a target's sources to our chunks: by id, by title, or by overlap of text."""

    def __init__(self, manuals: Manuals) -> None:
        self.manuals = manuals
        self._in_documents = lru_cache(maxsize=8)(_in_documents)

    @cached_property
    def documents(self) -> dict[str, tuple[str, ...]]:
        """The documents' ids, by each of their names."""
        found: dict[str, tuple[str, ...]] = {}
        for doc_id, title, _ in self.manuals.corpus.documents:
            for name in {*_keys(doc_id), *_keys(title)}:
                found[name] = (*found.get(name, ()), doc_id)
        return found

    def _under(self, heading: str) -> list[IndexedChunk]:
        corpus = self.manuals.corpus
        chunks = corpus.by_key(corpus.holding(label("heading", name_key(heading))))
        return sorted(chunks.values(), key=lambda chunk: chunk.document_id)

    def match_all(self, sources: Sequence[Source]) -> list[SourceMatch]:
        rest = [SourceMatch(source, []) for source in sources[MOST_SOURCES:]]
        return [*map(self.match, sources[:MOST_SOURCES]), *rest]

    def match(self, source: Source) -> SourceMatch:
        by_id = self.manuals.chunks([qualified(source.chunk_id, source.document_id)])
        by_id = by_id or self.manuals.chunks([source.chunk_id, source.title])
        if source.text:
            # The text decides, since an id such as “12” may be ours by chance.
            same = [chunk for chunk in by_id if _overlap(source.text, chunk.text) >= SAME_TEXT]
            others = [] if same else self.manuals.with_words_of(source.text[:2000])
            return SourceMatch(source, same or [one for one in others if _overlap(source.text, one.text) >= SAME_TEXT])
        if by_id:
            return SourceMatch(source, by_id)
        names = [key for name in (source.document_id, source.title, source.chunk_id) for key in _keys(name)]
        doc_ids = next((self.documents[name] for name in names if name in self.documents), ())
        section = [] if name_key(source.title) in self.documents else self._under(source.title)
        if doc_ids:
            section = [chunk for chunk in section if chunk.document_id == doc_ids[0]]
        chunks = section or self._in_documents(doc_ids)
        if on_page := [chunk for chunk in chunks if source.page and chunk.page == source.page]:
            return SourceMatch(source, on_page)
        is_one_section = len({(chunk.document_id, chunk.title) for chunk in chunks}) == 1
        return SourceMatch(source, chunks, is_vague=not (is_one_section and (section or len(chunks) == 1)))


def was_returned(chunk: IndexedChunk, matches: Sequence[SourceMatch]) -> bool | None:
    """Whether the chunk was among the target's sources. None if the sources don't show it."""
    verdicts = {_is_this_source(chunk, match) for match in matches}
    return True if True in verdicts else False if verdicts == {False} else None


def stray_rows(text: str) -> str:
    """The rows with which a text starts, if they have no header."""
    rows = _ROWS.match(text.lstrip())
    return rows[0] if rows and not _HEADER.match(rows[0]) else ""


def _beside(chunk: IndexedChunk, step: int) -> IndexedChunk | None:
    """The chunk before (-1) or after (1), in the same document."""
    own = Chunk.objects.filter(pk=chunk.pk or 0).annotate(next=F("position") + step)
    found = Chunk.objects.filter(revision=Subquery(own.values("revision")), position=Subquery(own.values("next")))
    return next(iter(indexed(found)), None)


def _in_documents(doc_ids: tuple[str, ...]) -> list[IndexedChunk]:
    chunks = Chunk.objects.filter(is_current=True, document__doc_id__in=doc_ids)
    return indexed(chunks.order_by("document__doc_id", "position"))


def _lost_headers(chunks: Iterable[IndexedChunk]) -> dict[IndexedChunk, TableHeader]:
    """For each chunk that continues a table, where that table began. The chunks must be in reading order."""
    heads: dict[IndexedChunk, TableHeader] = {}
    head = None
    for chunk in chunks:
        if head and head.chunk.document_id == chunk.document_id and stray_rows(chunk.text):
            heads[chunk] = head
        if not chunk.text.rstrip().rpartition("\n")[2].startswith("|"):
            head = None
        elif (headers := _HEADER.findall(chunk.text)) or chunk not in heads:
            title = chunk.title or (head.chunk.title if head and chunk in heads else "")
            head = TableHeader(chunk, " ".join([title, *headers[-1:]]))
    return heads


def whole(chunk: IndexedChunk) -> str:
    return headed(chunk.title, chunk.text)


def _is_this_source(chunk: IndexedChunk, match: SourceMatch) -> bool | None:
    source = match.source
    if chunk not in match.chunks:
        return False if match.chunks or source.text else None
    if not source.text:
        return None if match.is_vague else True
    # The source has part of our chunk. It may be an excerpt of what the target read, or all that it read.
    is_excerpt = source.chunk_id == chunk.chunk_id or source.text.endswith(("…", "..."))
    return is_excerpt or runs(chunk.text) <= runs(source.text) or None


def _overlap(one: str, other: str) -> float:
    """The share of the shorter text that the longer has too."""
    ours, theirs = runs(one), runs(other)
    return len(ours & theirs) / (min(len(ours), len(theirs)) or 1)


@lru_cache(maxsize=256)
def runs(text: str) -> frozenset[tuple[str, ...]]:
    all_words = words(text)
    return frozenset(tuple(all_words[at : at + RUN]) for at in range(max(len(all_words) - RUN, 0) + 1))


@lru_cache(maxsize=1024)
def _keys(name: str) -> tuple[str, ...]:
    """The name as it is and, for a file path or URL, also without its folders and extension."""
    stem = PurePosixPath(unquote(name).replace("\\", "/").partition("#")[0]).stem
    return tuple(key for key in (name_key(name), name_key(stem)) if key)
