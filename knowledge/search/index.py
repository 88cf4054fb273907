"""Embeds and stores chunks and hypothetical questions. One model must make all of a namespace's vectors."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Protocol

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from core.errors import Refused
from core.text import storable
from facts.sentences import find_sentences
from integrations.embeddings import Vectors, embed, model_name
from knowledge.models import Chunk, Embedding, Question, SearchIndex
from knowledge.search.keywords import words
from tenants.models import Namespace

# A small model reads only the start of a long text, and blurs what it reads.
PIECE_CHARS = 500


Progress = Callable[[int, int], object]
BATCH = 32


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
    *, namespace: Namespace, chunks: Iterable[ChunkContent], progress: Progress = lambda done, total: None
) -> int:
    """Embed the chunks whose content is new, and return how many those were.

    Call it before the transaction that makes them current; nothing else is needed to bring them into search. Each
    batch is saved as it is made, so a retry continues where the first try stopped. Raises `Refused`.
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
        vectors = embed(list(texts.values()))
        with transaction.atomic():
            index = _lock_index(namespace, vectors)
            Embedding.objects.bulk_create(_rows(namespace, texts, vectors), ignore_conflicts=True)
            if Chunk.objects.filter(is_current=True, digest__in=[digest for digest, _ in batch]).exists():
                index.vectors_stamp = uuid.uuid4()
                index.save()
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
    made: dict[str, Vectors] = {}

    def catch_up() -> tuple[dict[tuple[str, int], str], list[Question]]:
        texts = {
            (chunk.digest, piece): text
            for chunk in Chunk.objects.filter(is_current=True)
            for piece, text in enumerate(pieces(chunk.title, chunk.text))
        }
        questions = list(Question.objects.defer("vector"))
        missing = list({*texts.values(), *(question.text for question in questions)} - made.keys())
        for start in range(0, len(missing), 8 * BATCH):
            batch = missing[start : start + 8 * BATCH]
            made.update(zip(batch, embed(batch), strict=True))
            progress(start + len(batch), len(missing))
        return texts, questions

    catch_up()
    with transaction.atomic():
        list(SearchIndex.objects.select_for_update())
        # Again under the lock, for what came in meanwhile.
        texts, questions = catch_up()
        if len(sizes := {len(vector) for vector in made.values()}) > 1:
            raise Refused(f"{model_name()} gave vectors of different lengths. Nothing was changed; try again.")
        Embedding.objects.all().delete()
        rows = _rows(namespace, texts, [made[text] for text in texts.values()])
        Embedding.objects.bulk_create(rows, batch_size=500)
        for question in questions:
            Question.objects.filter(pk=question.pk).update(vector=made[question.text])
        if sizes:
            stamps = {"vectors_stamp": uuid.uuid4(), "questions_stamp": uuid.uuid4()}
            SearchIndex.objects.update_or_create(
                namespace=namespace, defaults={"model": model_name(), "dimensions": sizes.pop(), **stamps}
            )
        else:
            SearchIndex.objects.all().delete()
    return len(made)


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
    """
    asked = [(chunk, storable(text).strip()) for chunk, texts in questions.items() for text in texts if words(text)]
    if not asked:
        return []
    vectors = embed([text for _, text in asked])
    with transaction.atomic():
        _lock_index(namespace, vectors)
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
        remove_questions(replaced)
        return Question.objects.bulk_create(rows, batch_size=500)


def remove_questions(primary_keys: Iterable[int]) -> None:
    with transaction.atomic():
        SearchIndex.objects.update(questions_stamp=uuid.uuid4())
        Question.objects.filter(pk__in=primary_keys).delete()


def _lock_index(namespace: Namespace, vectors: Vectors) -> SearchIndex:
    """Inside the transaction that stores `vectors`: refuse them unless they are like the others."""
    index, _ = SearchIndex.objects.select_for_update().get_or_create(
        namespace=namespace, defaults={"model": model_name(), "dimensions": vectors.shape[1]}
    )
    require_model(namespace, index, vectors)
    return index


def _rows(namespace: Namespace, places: Iterable[tuple[str, int]], vectors: Iterable[Vectors]) -> list[Embedding]:
    return [
        Embedding(namespace=namespace, digest=digest, piece=piece, vector=vector)
        for (digest, piece), vector in zip(places, vectors, strict=True)
    ]
