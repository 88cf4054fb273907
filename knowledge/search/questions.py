"""Stores hypothetical questions beside their chunks, whose own vectors it never touches."""

import uuid
from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from integrations.provider.embeddings import embed
from knowledge.models import Chunk, Question, SearchIndex
from knowledge.search.indexing import lock_index
from knowledge.search.words import words
from tenants.models import Namespace
from tenants.text import storable


def current_questions() -> QuerySet[Question]:
    """Those whose chunk is in search."""
    parent = Chunk.objects.filter(is_current=True, chunk_id=OuterRef("chunk_id"), digest=OuterRef("chunk_digest"))
    return Question.objects.filter(Exists(parent)).defer("vector")


def add_questions(
    *,
    namespace: Namespace,
    questions: Mapping[Chunk, Sequence[str]],
    origin: str = Question.Origin.GENERATED,
    replace: bool = False,
) -> list[Question]:
    """Embed and store them, all or none, less those that a chunk has already. Returns the new rows.

    With `replace`, they take the place of the earlier questions of that origin, for each chunk that is given some.
    """
    asked = [(chunk, storable(text).strip()) for chunk, texts in questions.items() for text in texts if words(text)]
    if not asked:
        return []
    vectors = embed([text for _, text in asked])
    with transaction.atomic():
        lock_index(namespace, vectors)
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
