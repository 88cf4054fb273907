"""The chunks in search, read from the database as needed: how many hold a term, which are under a heading."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

from django.db import connection
from django.db.models import QuerySet

from core.database import among
from core.text import storable
from facts.languages import ENGLISH, LANGUAGES, Language
from integrations.embeddings import Vectors
from knowledge.models import Chunk, Segment
from knowledge.search.entries import VERSION, catch_up
from knowledge.search.keywords import is_code, keys, label, rarity, section_key, stored_key, words
from tenants.models import Namespace
from tenants.scoping import require_scope

BULLETIN_CHUNKS = 10
MAX_KEPT_CHUNKS = 5000

_SUMMARY = """
    WITH documents AS (
        SELECT segment.*, doc_id = ANY(%(without)s::text[]) AS is_out
        FROM knowledge_document document
        LEFT JOIN knowledge_segment segment ON revision_id = current_id AND version = %(version)s
        WHERE document.namespace_id = %(namespace)s AND current_id IS NOT NULL)
    SELECT count(*) > count(id), count(id), max(id),
        (SELECT vectors_stamp || ' ' || questions_stamp FROM knowledge_searchindex WHERE namespace_id = %(namespace)s),
        coalesce(sum(chunks) FILTER (WHERE NOT is_out), 0), coalesce(sum(length) FILTER (WHERE NOT is_out), 0)::bigint,
        ARRAY(SELECT DISTINCT unnest(languages) FROM documents WHERE NOT is_out ORDER BY 1),
        ARRAY(SELECT id FROM documents WHERE is_out AND id IS NOT NULL ORDER BY 1)
    FROM documents
"""
# Every statement on the index starts from the namespace's own rows, less those of documents that a dry run replaces.
OWN = "namespace_id = %(namespace)s AND segment_id <> ALL(%(without)s::bigint[])"
_HOLDERS = f"SELECT key, sum(size) FROM knowledge_posting WHERE {OWN} AND key = ANY(%(keys)s::text[]) GROUP BY key"
_HOLDING = f"SELECT unnest(chunks) FROM knowledge_posting WHERE {OWN} AND key = %(key)s ORDER BY 1"
_NEAREST_PIECE = """
    SELECT (SELECT -min(vector <#> sought::vector) FROM knowledge_embedding WHERE id = ANY(pieces))
    FROM knowledge_entry, unnest(%(vectors)s::text[]) WITH ORDINALITY given (sought, number)
    WHERE namespace_id = %(namespace)s AND chunk_id = %(chunk)s ORDER BY number
"""
_FIELDS = ("chunk_id", "document__doc_id", "title", "page", "text", "digest", "document__title", "pk", "from_ocr")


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
    from_ocr: bool = False


class Corpus:
    """It remembers what it has read, so keep one for a piece of work and no longer."""

    def __init__(self, namespace: Namespace, without: Collection[str] = ()) -> None:
        """`without` names documents to leave out."""
        require_scope(namespace.pk)
        self.namespace, self.without = namespace, list[int]()
        [summary] = self.rows(_SUMMARY, without=list(without), version=VERSION)
        self.is_behind, segments, latest, vectors, self.size, self.length, codes, self.without = summary
        # Equal for two corpora that would give the same answers.
        self.stamp = (segments, latest, vectors, *self.without)
        self.has_vectors = vectors is not None
        self.languages: tuple[Language, ...] = tuple(LANGUAGES[code] for code in codes)
        self._holders: dict[str, int] = {}
        self._chunks: dict[int, IndexedChunk] = {}
        self._document_ids: dict[int, str] = {}
        self._keys: dict[str, int | None] = {}

    @classmethod
    def open(cls, namespace: Namespace, without: Collection[str] = ()) -> Self:
        """With every document indexed, which an upgrade that was interrupted has not done."""
        corpus = cls(namespace, without)
        if corpus.is_behind:
            catch_up(namespace)
            corpus = cls(namespace, without)
        return corpus

    def rows(self, statement: str, **values: Any) -> list[tuple[Any, ...]]:
        require_scope(self.namespace.pk)
        values.setdefault("without", self.without)
        values["namespace"] = self.namespace.pk
        with connection.cursor() as cursor:
            cursor.execute(statement, values)
            return cursor.fetchall()

    def look_up(self, sought: Iterable[str]) -> None:
        """Count the holders of many keys in one statement, ahead of asking for each."""
        if new := {stored_key(key): key for key in sought if key not in self._holders}:
            found = dict(self.rows(_HOLDERS, keys=list(new)))
            self._holders |= {key: found.get(stored, 0) for stored, key in new.items()}

    def holders(self, spellings: Collection[str]) -> int:
        """How many chunks hold a term, under any of its keys, in their heading or text."""
        self.look_up(spellings)
        return min(sum(self._holders[key] for key in spellings), self.size)

    def __contains__(self, key: str) -> bool:
        return self.holders([key]) > 0

    def rarity(self, spellings: Collection[str]) -> float:
        return rarity(self.holders(spellings), self.size)

    def holding(self, key: str) -> list[int]:
        """The primary keys of the chunks that have this key or label."""
        return [chunk for (chunk,) in self.rows(_HOLDING, key=stored_key(key))]

    def section(self, name: str) -> list[int]:
        """The primary key of the chunk of that id, or else those of the chunks under that heading."""
        return [chunk.pk for chunk in self.by_id([name]) if chunk.pk] or self.holding(section_label(name))

    @cached_property
    def documents(self) -> list[tuple[str, str, int]]:
        """The id, title and number of chunks of each."""
        segments = Segment.objects.exclude(pk__in=self.without).filter(chunks__gt=0).order_by("document__doc_id")
        return list(segments.values_list("document__doc_id", "document__title", "chunks"))

    @cached_property
    def model_names(self) -> set[str]:
        return {code for document in self.documents for code in model_names(*document)}

    def document_ids(self, segments: set[int]) -> Mapping[int, str]:
        if new := segments - self._document_ids.keys():
            self._document_ids.update(Segment.objects.filter(among("pk", new)).values_list("pk", "document__doc_id"))
        return self._document_ids

    def by_key(self, primary_keys: Collection[int]) -> Mapping[int, IndexedChunk]:
        if len(self._chunks) > MAX_KEPT_CHUNKS:
            self._chunks = {}
        if new := [key for key in primary_keys if key not in self._chunks]:
            self._chunks |= {chunk.pk or 0: chunk for chunk in indexed(Chunk.objects.filter(among("pk", new)))}
        return {key: self._chunks[key] for key in primary_keys if key in self._chunks}

    def by_id(self, chunk_ids: Iterable[str]) -> list[IndexedChunk]:
        """Those of them that are in search, in the order given."""
        sought = [name for name in dict.fromkeys(chunk_ids) if name and storable(name) == name]
        if new := [name for name in sought if name not in self._keys]:
            current = Chunk.objects.filter(is_current=True, chunk_id__in=new).order_by()
            if self.without:
                current = current.exclude(revision__in=Segment.objects.filter(pk__in=self.without).values("revision"))
            self._keys |= dict.fromkeys(new) | dict(current.values_list("chunk_id", "pk"))
        return list(self.by_key([key for name in sought if (key := self._keys[name])]).values())

    def similarities(self, chunk: IndexedChunk, vectors: Sequence[Vectors] | Vectors) -> list[float]:
        """For each vector, the cosine of the chunk's nearest piece."""
        found = self.rows(_NEAREST_PIECE, chunk=chunk.pk, vectors=[literal(vector) for vector in vectors])
        return [cosine or 0.0 for (cosine,) in found] or [0.0] * len(vectors)


def indexed(chunks: QuerySet[Chunk]) -> list[IndexedChunk]:
    return [IndexedChunk(*row) for row in chunks.values_list(*_FIELDS)]


def section_label(name: str) -> str:
    return label("section", section_key(name))


@lru_cache(maxsize=2**14)
def model_names(doc_id: str, title: str, chunks: int) -> frozenset[str]:
    """Codes in the name of a whole manual, as in “F150 service manual”. A bulletin may be named for its fault."""
    named = words(f"{doc_id} {title}") if chunks > BULLETIN_CHUNKS else []
    return frozenset(key for word in named for key in keys(word, ENGLISH) if is_code(key))


def literal(vector: Vectors) -> str:
    """As pgvector reads it."""
    return f"[{','.join(f'{value:.9g}' for value in vector.tolist())}]"
