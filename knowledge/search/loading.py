"""Reads a namespace's corpus from the database, and keeps it in memory until it changes."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import BinaryField, Func, QuerySet

from integrations.provider.embeddings import Vectors
from knowledge.models import Chunk, Document, Embedding, SearchIndex
from knowledge.search.corpus import Corpus, Matrix, Passage, Questions
from knowledge.search.questions import current_questions
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.scoping import require_scope

# Over all namespaces in one process. The one searched last is kept whatever its size.
MAX_CACHED_BYTES = 512 * 2**20
_PACKED = Func("vector", function="vector_send", output_field=BinaryField())


@dataclass
class Loaded:
    stamp: object
    corpus: Corpus
    questions_stamp: object = None
    questions: Questions | None = None

    @property
    def size(self) -> int:
        vectors = self.corpus.matrix.vectors.nbytes + (self.questions.matrix.vectors.nbytes if self.questions else 0)
        # Text and keyword index together take about as much again as a small vector or two.
        return vectors + 4096 * len(self.corpus.passages)


_cache: dict[int, Loaded] = {}
_locks: dict[int, threading.Lock] = {}
_cache_lock = threading.Lock()


def load(namespace: Namespace, index: SearchIndex | None, *, with_questions: bool) -> tuple[Corpus, Questions | None]:
    require_scope(namespace.pk)
    dimensions = index.dimensions if index else 0
    # Stamps are read before the rows, so a change in between costs one more load and is never missed.
    stamp = (index and index.vectors_stamp, frozenset(Document.objects.values_list("current_id", flat=True)))
    with _locks.setdefault(namespace.pk, threading.Lock()):
        loaded = _cache.get(namespace.pk)
        if loaded is None or loaded.stamp != stamp:
            loaded = Loaded(stamp, _corpus(dimensions))
        if index and with_questions and loaded.questions_stamp != index.questions_stamp:
            loaded.questions, loaded.questions_stamp = _questions(loaded.corpus, dimensions), index.questions_stamp
        _keep(namespace.pk, loaded)
        return loaded.corpus, loaded.questions if with_questions else None


def _keep(key: int, loaded: Loaded) -> None:
    with _cache_lock:
        _cache.pop(key, None)
        while _cache and loaded.size + sum(other.size for other in _cache.values()) > MAX_CACHED_BYTES:
            del _cache[next(iter(_cache))]
        _cache[key] = loaded


def _corpus(dimensions: int) -> Corpus:
    chunks = Chunk.objects.filter(is_current=True).order_by("document__doc_id", "position")
    fields = ("chunk_id", "document__doc_id", "title", "page", "text", "digest", "document__title", "pk")
    passages = [Passage(*row) for row in chunks.values_list(*fields)]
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
