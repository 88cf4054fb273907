"""The corpus that search runs over: a namespace's chunks and questions, each with a keyword index and vectors.

It is cached in memory until the data changes. A dry run lays unsaved chunks and questions over a copy.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from django.db.models import BinaryField, Func, QuerySet

from core.errors import Refused
from facts.languages import ENGLISH, guess_language
from integrations.embeddings import Vectors
from knowledge.models import Chunk, Document, Embedding, SearchIndex
from knowledge.search.index import ChunkContent, current_questions, pieces
from knowledge.search.keywords import KeywordIndex, Scores, is_code, keys, words
from tenants.models import Namespace
from tenants.scoping import require_scope

MAX_DEPTH = 10
BULLETIN_CHUNKS = 10


# The cache's limit for all namespaces in one process. The one searched last is always kept.
MAX_CACHED_BYTES = 512 * 2**20
_PACKED = Func("vector", function="vector_send", output_field=BinaryField())
_locks: dict[int, threading.Lock] = {}
_cache_lock = threading.Lock()


Embed = Callable[[Sequence[str]], Sequence[Vectors]]


@dataclass(frozen=True, slots=True)
class IndexedChunk:
    """A chunk as search knows it. One that was never saved has no `pk`."""

    chunk_id: str
    document_id: str
    title: str
    page: int | None
    text: str
    digest: str = ""
    document_title: str = ""
    pk: int | None = None


class Matrix:
    """Vectors, of which each chunk has any number. `owners` gives each row's chunk, in rising order."""

    def __init__(self, vectors: Vectors, owners: Sequence[int], chunks: int) -> None:
        self.vectors, self.owners, self.chunks = vectors, np.array(owners, dtype=np.intp), chunks
        self._holders, self._starts = np.unique(self.owners, return_index=True)

    def nearest(self, query: Vectors) -> Scores:
        """For each chunk, the cosine of its nearest vector; NaN if it has none."""
        best = np.full(self.chunks, np.nan, dtype=np.float32)
        if len(self.owners):
            # Not `@`, whose threads cost more than they save on a busy machine.
            best[self._holders] = np.maximum.reduceat(np.vecdot(self.vectors, query), self._starts)
        return best

    def rows_of(self, place: int) -> slice:
        return slice(*self.owners.searchsorted([place, place + 1]).tolist())


class Corpus:
    def __init__(self, passages: Sequence[IndexedChunk], matrix: Matrix) -> None:
        self.passages, self.matrix = passages, matrix
        self.places = {passage.chunk_id: place for place, passage in enumerate(passages)}
        self.language_of = [guess_language(passage.text) for passage in passages]
        self.languages = sorted(set(self.language_of), key=lambda language: language.code)
        self.headings = KeywordIndex([passage.title for passage in passages], self.language_of)
        self.bodies = KeywordIndex([passage.text for passage in passages], self.language_of)

    def __contains__(self, key: str) -> bool:
        return key in self.bodies or key in self.headings

    @cached_property
    def model_names(self) -> set[str]:
        """Codes in the name of a whole manual, as in “F150 service manual”. A bulletin may be named for its fault."""
        sizes = Counter((passage.document_id, passage.document_title) for passage in self.passages)
        names = " ".join(" ".join(name) for name, size in sizes.items() if size > BULLETIN_CHUNKS)
        return {key for word in words(names) for key in keys(word, ENGLISH) if is_code(key)}

    @cached_property
    def sections(self) -> dict[str, list[int]]:
        """The chunks under each heading, by each of its names."""
        found: dict[str, list[int]] = {}
        for place, passage in enumerate(self.passages):
            for name in section_names(passage.title):
                found.setdefault(name, []).append(place)
        return found

    def section(self, name: str) -> list[int]:
        """The chunk of that id, or else the chunks under that heading."""
        return [self.places[name]] if name in self.places else self.sections.get(section_key(name), [])


class Questions:
    """`texts` has one question for each row of the matrix."""

    def __init__(self, corpus: Corpus, texts: Sequence[str], matrix: Matrix) -> None:
        self.texts, self.matrix = texts, matrix
        by_chunk = [""] * len(corpus.passages)
        for place, text in zip(matrix.owners.tolist(), texts, strict=True):
            by_chunk[place] += f"{text}\n"
        self.field = KeywordIndex(by_chunk, corpus.language_of)

    def nearest_text(self, place: int, query: Vectors) -> str:
        rows = self.matrix.rows_of(place)
        return self.texts[rows][int((self.matrix.vectors[rows] @ query).argmax())] if self.texts[rows] else ""


@dataclass
class _CachedCorpus:
    stamp: object
    corpus: Corpus
    questions_stamp: object = None
    questions: Questions | None = None

    @property
    def size(self) -> int:
        vectors = self.corpus.matrix.vectors.nbytes + (self.questions.matrix.vectors.nbytes if self.questions else 0)
        # Text and keyword index together take about as much again as a small vector or two.
        return vectors + 4096 * len(self.corpus.passages)


_cache: dict[int, _CachedCorpus] = {}


class UnsavedChunk(ChunkContent, Protocol):
    """A chunk to try, such as one from a preview of cutting a document again."""

    @property
    def chunk_id(self) -> str: ...
    @property
    def page(self) -> int | None: ...


def section_key(heading: str) -> str:
    return " > ".join(" ".join(part.split()) for part in heading.casefold().split(">"))


def section_names(title: str) -> set[str]:
    """Every run of headings from a chunk's path."""
    path = section_key(title).split(" > ", MAX_DEPTH - 1)
    return {" > ".join(path[start:end]) for end in range(len(path) + 1) for start in range(end)}


def load(namespace: Namespace, index: SearchIndex | None, *, with_questions: bool) -> tuple[Corpus, Questions | None]:
    require_scope(namespace.pk)
    dimensions = index.dimensions if index else 0
    # Stamps are read before the rows. A change in between then causes one extra load, but is never missed.
    stamp = (index and index.vectors_stamp, frozenset(Document.objects.values_list("current_id", flat=True)))
    with _locks.setdefault(namespace.pk, threading.Lock()):
        loaded = _cache.get(namespace.pk)
        if loaded is None or loaded.stamp != stamp:
            loaded = _CachedCorpus(stamp, _corpus(dimensions))
        if index and with_questions and loaded.questions_stamp != index.questions_stamp:
            loaded.questions, loaded.questions_stamp = _questions(loaded.corpus, dimensions), index.questions_stamp
        _keep(namespace.pk, loaded)
        return loaded.corpus, loaded.questions if with_questions else None


def with_chunks(corpus: Corpus, replacements: Mapping[str, Sequence[UnsavedChunk]], embed: Embed) -> Corpus:
    """`replacements` gives all the chunks of each document that it names."""
    passages = [passage for passage in corpus.passages if passage.document_id not in replacements]
    titles = {passage.document_id: passage.document_title for passage in corpus.passages}
    passages += [
        IndexedChunk(new.chunk_id, doc_id, new.title, new.page, new.text, document_title=titles.get(doc_id, ""))
        for doc_id, chunks in replacements.items()
        for new in chunks
    ]
    passages.sort(key=lambda passage: passage.document_id)
    known = {old.digest: corpus.matrix.vectors[corpus.matrix.rows_of(at)] for at, old in enumerate(corpus.passages)}
    digests = [Chunk.digest_of(passage.title, passage.text) for passage in passages]
    new = {
        digest: pieces(passage.title, passage.text)
        for digest, passage in zip(digests, passages, strict=True)
        if digest not in known
    }
    made = iter(embed([text for texts in new.values() for text in texts]))
    known |= {digest: np.array([next(made) for _ in texts]) for digest, texts in new.items()}
    rows = [(place, vector) for place, digest in enumerate(digests) for vector in known[digest]]
    return Corpus(passages, _unsaved_matrix(rows, len(passages)))


def with_questions(
    corpus: Corpus, saved: Corpus, stored: Questions | None, extra: Mapping[str, Sequence[str]], embed: Embed
) -> Questions:
    """The questions stored for `saved` whose chunk is unchanged in `corpus`, and the extra ones."""
    if unknown := extra.keys() - corpus.places.keys():
        raise Refused(f"There is no chunk “{min(unknown)}” in search to try questions on.")
    added = [(corpus.places[chunk_id], text) for chunk_id, texts in extra.items() for text in texts]
    rows = [(*pair, vector) for pair, vector in zip(added, embed([text for _, text in added]), strict=True)]
    if stored:
        for owner, text, vector in zip(stored.matrix.owners, stored.texts, stored.matrix.vectors, strict=True):
            old = saved.passages[owner]
            place = corpus.places.get(old.chunk_id)
            if place is not None and (new := corpus.passages[place]).title == old.title and new.text == old.text:
                rows.append((place, text, vector))
    rows.sort(key=lambda row: row[0])
    matrix = _unsaved_matrix([(place, vector) for place, _, vector in rows], len(corpus.passages))
    return Questions(corpus, [text for _, text, _ in rows], matrix)


def _keep(key: int, loaded: _CachedCorpus) -> None:
    with _cache_lock:
        _cache.pop(key, None)
        while _cache and loaded.size + sum(other.size for other in _cache.values()) > MAX_CACHED_BYTES:
            del _cache[next(iter(_cache))]
        _cache[key] = loaded


def _corpus(dimensions: int) -> Corpus:
    chunks = Chunk.objects.filter(is_current=True).order_by("document__doc_id", "position")
    fields = ("chunk_id", "document__doc_id", "title", "page", "text", "digest", "document__title", "pk")
    passages = [IndexedChunk(*row) for row in chunks.values_list(*fields)]
    rows_of: dict[str, list[int]] = {}
    stored = Embedding.objects.filter(digest__in={passage.digest for passage in passages} if dimensions else [])
    labels, vectors = _read(stored, ["digest"], dimensions)
    for row, (digest,) in enumerate(labels):
        rows_of.setdefault(digest, []).append(row)
    pairs = [(place, row) for place, passage in enumerate(passages) for row in rows_of.get(passage.digest, ())]
    return Corpus(passages, _matrix(vectors, pairs, len(passages)))


def _questions(corpus: Corpus, dimensions: int) -> Questions:
    labels, vectors = _read(current_questions(), ["chunk_id", "text"], dimensions)
    pairs = sorted((corpus.places[label[0]], row) for row, label in enumerate(labels) if label[0] in corpus.places)
    return Questions(corpus, [labels[row][1] for _, row in pairs], _matrix(vectors, pairs, len(corpus.passages)))


def _matrix(vectors: Vectors, pairs: Sequence[tuple[int, int]], chunks: int) -> Matrix:
    ordered = vectors[[row for _, row in pairs]]
    if not ordered.dtype.isnative:
        ordered = ordered.byteswap(inplace=True).view(np.float32)
    return Matrix(ordered, [place for place, _ in pairs], chunks)


def _read(rows: QuerySet[Any], fields: Iterable[str], dimensions: int) -> tuple[list[list[str]], Vectors]:
    """In pgvector's binary form, four bytes of header and then big-endian floats: parsing its text is far slower."""
    labels, data = [], bytearray()
    for *label, packed in rows.order_by().values_list(*fields, _PACKED).iterator():
        if len(packed) != 4 + 4 * dimensions:
            raise Refused("The documents were being embedded again just now. Search once more.")
        labels.append(label)
        data += packed[4:]
    return labels, np.frombuffer(data, dtype=">f4").reshape(len(labels), dimensions)


def _unsaved_matrix(rows: Sequence[tuple[int, Vectors]], chunks: int) -> Matrix:
    return Matrix(np.array([vector for _, vector in rows], dtype=np.float32), [place for place, _ in rows], chunks)
