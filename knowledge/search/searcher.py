"""Searches a namespace's documents, as they are or with the unsaved changes of a dry run."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from django.db import connection, transaction

from core.database import in_database
from core.errors import Refused
from core.text import storable
from integrations.embeddings import Vectors, embed
from knowledge.models import SearchIndex
from knowledge.search.candidates import Candidates, Sought, find_candidates
from knowledge.search.corpus import Corpus
from knowledge.search.index import require_model
from knowledge.search.overlay import Overlay, UnsavedChunk, draft_changes
from knowledge.search.ranking import Hit, ParsedQuery, QueryParser, Ranking, SearchResults
from knowledge.tuning.schema import Association, FaultCode, Retrieval, Tuning
from knowledge.tuning.versions import current_tuning
from tenants.models import Namespace

MAX_QUERY_CHARS = 10_000
# What one `Searcher` may keep of its candidates' measures.
MAX_KEPT_BYTES = 32 * 2**20


def search(query: str, k: int | None = None, *, namespace: Namespace) -> SearchResults:
    """The best `k` chunks, by default the tuning's `top_k`. Raises `Refused`. For dry runs, see `Searcher`."""
    return Searcher(namespace).search(query, k)


async def search_async(query: str, *, namespace: Namespace) -> SearchResults:
    """`search`, with the embedding model kept off the database thread, which other namespaces share."""
    searcher = Searcher(namespace, embeds=False)
    while True:
        try:
            return await in_database(searcher.search, query)
        except _NotEmbedded as missing:
            await asyncio.to_thread(searcher.embed, missing.texts)


class _NotEmbedded(Exception):
    def __init__(self, texts: list[str]) -> None:
        self.texts = texts


class Searcher:
    """Many searches in one namespace. It embeds and measures each once, so trying one change after another is quick.

    A dry run may pass a `tuning`, extra `questions` by chunk id, and replacement `chunks` by document id. None of
    them is saved.
    """

    def __init__(self, namespace: Namespace, *, embeds: bool = True) -> None:
        self.namespace = namespace
        self._embeds = embeds
        self._vectors: dict[str, Vectors] = {}
        self._corpus: Corpus | None = None
        self._found: dict[tuple[object, Sought], Candidates] = {}
        self._kept_bytes = 0

    def search(
        self,
        query: str,
        k: int | None = None,
        *,
        tuning: Tuning | None = None,
        questions: Mapping[str, Sequence[str]] | None = None,
        chunks: Mapping[str, Sequence[UnsavedChunk]] | None = None,
    ) -> SearchResults:
        return self.search_many([query], k, tuning=tuning, questions=questions, chunks=chunks)[0]

    def search_many(
        self,
        queries: Sequence[str],
        k: int | None = None,
        *,
        tuning: Tuning | None = None,
        questions: Mapping[str, Sequence[str]] | None = None,
        chunks: Mapping[str, Sequence[UnsavedChunk]] | None = None,
    ) -> list[SearchResults]:
        if any(len(query) > MAX_QUERY_CHARS for query in queries):
            raise Refused(f"A query is over the limit of {MAX_QUERY_CHARS:,} characters. Shorten it.")
        version = None
        if tuning is None:
            version, tuning = current_tuning()
        settings = tuning.retrieval
        index = SearchIndex.objects.first()
        require_model(self.namespace, index)

        def vectors_of(texts: Sequence[str]) -> list[Vectors]:
            if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
                if not self._embeds:
                    raise _NotEmbedded(new)
                self.embed(new)
            if texts:
                require_model(self.namespace, index, self._vectors[texts[0]][None])
            return [self._vectors[text] for text in texts]

        chunks = chunks or {}
        corpus = self._remembered(Corpus.open(self.namespace, without=chunks))
        drafts = draft_changes(corpus, chunks, (settings.question_weight > 0 and questions) or {}, vectors_of)
        overlay = Overlay(corpus, drafts)
        parser = QueryParser(overlay, tuning)
        readings = [parser.parse(query) for query in queries]
        asked = {parsed: None for parsed in readings if parsed.text and overlay.size}
        vectors_of([parsed.text for parsed in asked])

        with _snapshot():
            if (now := self._remembered(Corpus(self.namespace, without=chunks))) is not corpus:
                # The documents changed while the model was at work.
                overlay = Overlay(now, drafts)
                for parsed in list(asked)[:1]:
                    require_model(self.namespace, SearchIndex.objects.first(), self._vectors[parsed.text][None])
            overlay.look_up(_keys_of(readings))
            hits = {
                parsed: self._hits(overlay, parsed, settings, settings.top_k if k is None else k) for parsed in asked
            }
            return [
                _results(query, parsed, hits.get(parsed, []), overlay, version)
                for query, parsed in zip(queries, readings, strict=True)
            ]

    def embed(self, texts: Sequence[str]) -> None:
        self._vectors.update(zip(texts, embed([storable(text) for text in texts]), strict=True))

    def _remembered(self, corpus: Corpus) -> Corpus:
        """The last corpus, with all that it has read, if nothing has changed since."""
        if self._corpus is None or self._corpus.stamp != corpus.stamp:
            self._corpus = corpus
        return self._corpus

    def _hits(self, overlay: Overlay, parsed: ParsedQuery, settings: Retrieval, k: int) -> list[Hit]:
        ranking, vector = Ranking(overlay, parsed, settings), self._vectors[parsed.text]
        key = (overlay.corpus.stamp, ranking.sought)
        if key not in self._found:
            if self._kept_bytes > MAX_KEPT_BYTES:
                self._found, self._kept_bytes = {}, 0
            self._found[key] = find_candidates(overlay.corpus, ranking.sought, vector)
            self._kept_bytes += self._found[key].bytes
        return ranking.top(overlay.laid_over(self._found[key], ranking.sought.keys, vector), k)


@contextmanager
def _snapshot() -> Iterator[None]:
    """A transaction whose statements all see the same data, so that a revision stored meanwhile is not half seen."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        if is_outermost:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def _keys_of(readings: Collection[ParsedQuery]) -> set[str]:
    groups = [terms for parsed in readings for terms in (parsed.terms, *(added.terms for added in parsed.expansions))]
    return {key for terms in groups for term in terms for key in term.keys}


def _results(query: str, parsed: ParsedQuery, hits: list[Hit], corpus: Overlay, version: int | None) -> SearchResults:
    entries = [added.entry for added in parsed.expansions]
    return SearchResults(
        query=query,
        hits=list(hits),
        terms=tuple(term.word for term in parsed.terms),
        missing_terms=tuple(term.word for term in parsed.terms if not corpus.holders(term.keys)),
        codes=tuple(term.word for term in parsed.terms if term.is_code),
        associations=tuple(entry for entry in entries if isinstance(entry, Association)),
        fault_codes=tuple(entry for entry in entries if isinstance(entry, FaultCode)),
        tuning_version=version,
    )
