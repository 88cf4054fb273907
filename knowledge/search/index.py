"""Embeds and stores chunks and hypothetical questions. One model must make all of a namespace's vectors."""

import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from core.errors import Refused
from core.text import storable
from facts.sentences import find_sentences
from integrations.embeddings import Vectors, embed, model_name
from knowledge.models import Chunk, Document, Embedding, Question, SearchIndex
from knowledge.search.entries import index_document, index_questions, locked
from knowledge.search.keywords import words
from tenants.models import Namespace

# A small model reads only the start of a long text, and blurs what it reads.
PIECE_CHARS = 500


Progress = Callable[[int, int], object]
BATCH = 32
PAGE = 500
_ahead: ContextVar[dict[str, Vectors]] = ContextVar("questions embedded ahead")


class ChunkContent(Protocol):
    @property
    def title(self) -> str: ...
    @property
    def text(self) -> str: ...


def pieces(title: str, text: str) -> list[str]:
    """The texts that are embedded for a chunk: runs of whole sentences, each under the chunk's heading."""
    runs = [""]
    # Cut only at the ends of sentences, so that a step keeps its number.
    for before, end in pairwise([0, *(end for _, end in find_sentences(text))]):
        sentence = text[before:end].strip()
        for start in range(0, len(sentence), 2 * PIECE_CHARS):
            part = sentence[start : start + 2 * PIECE_CHARS]
            if runs[-1] and len(runs[-1]) + len(part) > PIECE_CHARS:
                runs.append("")
            runs[-1] += f" {part}"
    return [f"{title}\n{run.strip()}".strip() for run in runs]


def prepare(
    *,
    namespace: Namespace,
    chunks: Iterable[ChunkContent],
    progress: Progress = lambda done, total: None,
    made: Mapping[str, Vectors] | None = None,
) -> int:
    """Embed the chunks whose content is new, and return how many those were.

    Call it before the transaction that makes them current and calls `index_document`. Each batch is saved as it is
    made, so a retry continues where the first try stopped. `made` holds texts' vectors. Raises `Refused`.
    """
    require_model(namespace, SearchIndex.objects.first())
    wanted = {Chunk.digest_of(chunk.title, chunk.text): chunk for chunk in chunks}
    known = set(Embedding.objects.filter(digest__in=wanted, piece=0).values_list("digest", flat=True))
    missing = [(digest, chunk) for digest, chunk in wanted.items() if digest not in known]
    progress(0, len(missing))
    for start in range(0, len(missing), BATCH):
        batch = missing[start : start + BATCH]
        texts = {
            (digest, piece): text
            for digest, chunk in batch
            for piece, text in enumerate(pieces(chunk.title, chunk.text))
        }
        if made and all(text in made for text in texts.values()):
            vectors = np.array([made[text] for text in texts.values()])
        else:
            vectors = embed(list(texts.values()))
        with locked(namespace.pk):
            _require_like_others(namespace, vectors)
            Embedding.objects.bulk_create(_rows(namespace, texts, vectors), ignore_conflicts=True)
            in_search = Chunk.objects.filter(is_current=True, digest__in=[digest for digest, _ in batch])
            for document in Document.objects.filter(pk__in=in_search.values("document")):
                index_document(document)
                SearchIndex.objects.update(vectors_stamp=uuid.uuid4())
        progress(start + len(batch), len(missing))
    return len(missing)


def require_model(namespace: Namespace, index: SearchIndex | None, vectors: Vectors | None = None) -> None:
    if index and (index.model != model_name() or (vectors is not None and vectors.shape[1] != index.dimensions)):
        now = model_name() if vectors is None else f"{model_name()} ({vectors.shape[1]} dimensions)"
        raise Refused(
            f"The documents of {namespace.slug} were embedded with {index}, and the model is now {now}. "
            f"Run `planara-eval reindex --namespace {namespace.slug}`, or set PLANARA_EMBEDDING_MODEL back."
        )


def reindex(*, namespace: Namespace, progress: Progress = lambda done, total: None) -> int:
    """Embed all that is in search with the model now set, and swap the vectors at once. Returns the texts embedded."""
    # The new vectors wait in a temporary file, since those of a large namespace take gigabytes.
    with closing(sqlite3.connect("")) as made:
        made.execute("CREATE TABLE vectors (text TEXT PRIMARY KEY, vector BLOB)")
        while True:
            with locked(namespace.pk):
                # A text may have come in meanwhile. It is embedded with the lock released.
                made.executemany("INSERT OR IGNORE INTO vectors (text) VALUES (?)", ((text,) for text in _all_texts()))
                total, done = made.execute("SELECT count(*), count(vector) FROM vectors").fetchone()
                if done == total:
                    _swap_vectors(namespace, made)
                    return int(total)
            # Rows are numbered from 1, and embedded in that order.
            waiting = "SELECT text FROM vectors WHERE rowid > ? ORDER BY rowid LIMIT ?"
            while batch := [text for (text,) in made.execute(waiting, [done, 8 * BATCH])]:
                vectors = [vector.tobytes() for vector in embed(batch)]
                made.executemany("UPDATE vectors SET vector = ? WHERE text = ?", zip(vectors, batch, strict=True))
                done += len(batch)
                progress(done, total)


def _all_texts() -> Iterator[str]:
    for chunks in _pages(Chunk.objects.filter(is_current=True)):
        yield from (text for chunk in chunks for text in pieces(chunk.title, chunk.text))
    for questions in _pages(Question.objects.defer("vector")):
        yield from (question.text for question in questions)


def _pages(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    last = 0
    while page := list(rows.filter(pk__gt=last).order_by("pk")[:PAGE]):
        yield page
        last = page[-1].pk


def _swap_vectors(namespace: Namespace, made: sqlite3.Connection) -> None:
    def vector_of(text: str) -> Vectors:
        [(packed,)] = made.execute("SELECT vector FROM vectors WHERE text = ?", [text])
        return np.frombuffer(packed, dtype=np.float32)

    if len(sizes := [size for (size,) in made.execute("SELECT DISTINCT length(vector) / 4 FROM vectors")]) > 1:
        raise Refused(f"{model_name()} gave vectors of different lengths. Nothing was changed; try again.")
    Embedding.objects.all().delete()
    for chunks in _pages(Chunk.objects.filter(is_current=True)):
        texts = {(one.digest, piece): text for one in chunks for piece, text in enumerate(pieces(one.title, one.text))}
        Embedding.objects.bulk_create(_rows(namespace, texts, map(vector_of, texts.values())), ignore_conflicts=True)
    for questions in _pages(Question.objects.defer("vector")):
        for question in questions:
            Question.objects.filter(pk=question.pk).update(vector=vector_of(question.text))
    if sizes:
        stamps = {"vectors_stamp": uuid.uuid4(), "questions_stamp": uuid.uuid4()}
        SearchIndex.objects.update_or_create(
            namespace=namespace, defaults={"model": model_name(), "dimensions": sizes[0], **stamps}
        )
    else:
        SearchIndex.objects.all().delete()
    for document in Document.objects.exclude(current=None):
        index_document(document)


def current_questions() -> QuerySet[Question]:
    """The questions whose chunk is in search."""
    parent = Chunk.objects.filter(is_current=True, chunk_id=OuterRef("chunk_id"), digest=OuterRef("chunk_digest"))
    return Question.objects.filter(Exists(parent)).defer("vector")


def add_questions(
    *,
    namespace: Namespace,
    questions: Mapping[Chunk, Sequence[str]],
    origin: str = Question.Origin.GENERATED,
    replace: bool = False,
) -> list[Question]:
    """Embed and store them, all or none, skipping those that a chunk already has. Returns the new rows.

    With `replace`, they take the place of the earlier questions of that origin, for each chunk that is given some.
    To call it inside a transaction, begin that inside `embedded_ahead`.
    """
    asked = [(chunk, storable(text).strip()) for chunk, texts in questions.items() for text in texts if words(text)]
    if not asked:
        return []
    embedded = _embed_questions(text for _, text in asked)
    vectors = np.array([embedded[text] for _, text in asked])
    with locked(namespace.pk):
        _require_like_others(namespace, vectors)
        held: dict[tuple[str, str], dict[int, list[str]]] = {(chunk.chunk_id, chunk.digest): {} for chunk, _ in asked}
        replaced = []
        for old in Question.objects.filter(chunk_id__in={chunk_id for chunk_id, _ in held}).defer("vector"):
            if (parent := (old.chunk_id, old.chunk_digest)) in held:
                if replace and old.origin == origin:
                    replaced.append(old.pk)
                else:
                    held[parent][old.number] = words(old.text)
        rows = []
        for (chunk, text), vector in zip(asked, vectors, strict=True):
            siblings = held[chunk.chunk_id, chunk.digest]
            if words(text) not in siblings.values():
                number = min(set(range(len(siblings) + 1)) - siblings.keys())
                siblings[number] = words(text)
                parent_of = {"chunk_id": chunk.chunk_id, "chunk_digest": chunk.digest, "number": number}
                rows.append(Question(namespace=namespace, text=text, vector=vector, origin=origin, **parent_of))
        Question.objects.filter(pk__in=replaced).delete()
        Question.objects.bulk_create(rows, batch_size=PAGE)
        _questions_changed(chunk_id for chunk_id, _ in held)
        return rows


@contextmanager
def embedded_ahead(questions: Iterable[str]) -> Iterator[None]:
    """Inside it, `add_questions` needs no model for these."""
    token = _ahead.set(_embed_questions(questions))
    try:
        yield
    finally:
        _ahead.reset(token)


def _embed_questions(texts: Iterable[str]) -> dict[str, Vectors]:
    known = _ahead.get({})
    new = [text for text in dict.fromkeys(storable(text).strip() for text in texts) if text not in known]
    return known | dict(zip(new, embed(new), strict=True))


def remove_questions(primary_keys: Iterable[int]) -> None:
    questions = Question.objects.filter(pk__in=list(primary_keys))
    if parents := list(questions.values_list("namespace", "chunk_id")):
        with locked(parents[0][0]):
            questions.delete()
            _questions_changed(chunk_id for _, chunk_id in parents)


def _questions_changed(chunk_ids: Iterable[str]) -> None:
    index_questions(chunk_ids)
    SearchIndex.objects.update(questions_stamp=uuid.uuid4())


def _require_like_others(namespace: Namespace, vectors: Vectors) -> None:
    """Call it inside the `locked` that stores `vectors`."""
    index, _ = SearchIndex.objects.get_or_create(
        namespace=namespace, defaults={"model": model_name(), "dimensions": vectors.shape[1]}
    )
    require_model(namespace, index, vectors)


def _rows(namespace: Namespace, places: Iterable[tuple[str, int]], vectors: Iterable[Vectors]) -> list[Embedding]:
    return [
        Embedding(namespace=namespace, digest=digest, piece=piece, vector=vector)
        for (digest, piece), vector in zip(places, vectors, strict=True)
    ]
