"""Searches a namespace's documents, as they are or with the unsaved changes of a dry run."""

from collections.abc import Mapping, Sequence

from core.errors import Refused
from core.text import storable
from integrations.embeddings import Vectors, embed
from knowledge.models import SearchIndex
from knowledge.search.corpus import UnsavedChunk, load, with_chunks, with_questions
from knowledge.search.index import require_model
from knowledge.search.ranking import QueryParser, Ranking, SearchResults
from knowledge.tuning.schema import Association, FaultCode, Tuning
from knowledge.tuning.versions import current_tuning
from tenants.models import Namespace

MAX_QUERY_CHARS = 10_000


def search(query: str, k: int | None = None, *, namespace: Namespace) -> SearchResults:
    """The best `k` chunks, by default the tuning's `top_k`. Raises `Refused`. For dry runs, see `Searcher`."""
    return Searcher(namespace).search(query, k)


class Searcher:
    """Many searches in one namespace. It embeds each text once, so trying one change after another is quick.

    A dry run may pass a `tuning`, extra `questions` by chunk id, and replacement `chunks` by document id. None of
    them is saved.
    """

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._vectors: dict[str, Vectors] = {}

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
                made = embed([storable(text) for text in new])
                require_model(self.namespace, index, made)
                self._vectors.update(zip(new, made, strict=True))
            return [self._vectors[text] for text in texts]

        saved, asked = load(self.namespace, index, with_questions=settings.question_weight > 0)
        corpus = with_chunks(saved, chunks, vectors_of) if chunks else saved
        if (questions or chunks) and settings.question_weight > 0:
            asked = with_questions(corpus, saved, asked, questions or {}, vectors_of)
        parser = QueryParser(corpus, tuning)
        readings = [parser.parse(query) for query in queries]
        texts = [parsed.text for parsed in readings if parsed.text and corpus.passages]
        vectors = dict(zip(texts, vectors_of(texts), strict=True))

        results = []
        for query, parsed in zip(queries, readings, strict=True):
            hits = []
            if parsed.text in vectors:
                ranking = Ranking(corpus, asked, parsed, vectors[parsed.text], settings)
                hits = ranking.top(settings.top_k if k is None else k)
            entries = [added.entry for added in parsed.expansions]
            found = SearchResults(
                query=query,
                hits=hits,
                terms=tuple(term.word for term in parsed.terms),
                missing_terms=tuple(term.word for term in parsed.terms if not any(key in corpus for key in term.keys)),
                codes=tuple(term.word for term in parsed.terms if term.is_code),
                associations=tuple(entry for entry in entries if isinstance(entry, Association)),
                fault_codes=tuple(entry for entry in entries if isinstance(entry, FaultCode)),
                tuning_version=version,
            )
            results.append(found)
        return results
