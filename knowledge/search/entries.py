"""Keeps the tables that search reads in step with the chunks, their vectors and their questions."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, Model, OuterRef, QuerySet
from psycopg.types.json import Jsonb

from core.database import among
from facts.languages import guess_language
from knowledge.models import Chunk, Document, Embedding, Entry, Posting, Question, QuestionSketch, Segment
from knowledge.search.keywords import count_keys, labels, stored_key
from tenants.models import Namespace
from tenants.scoping import require_scope, within

# Raise it whenever a text would get other keys, as with a new stemmer. Documents are then indexed again.
VERSION = 1
BATCH = 1000
# A term's counts in a heading, a text and questions take this many bits each. BM25 stops counting far sooner.
COUNT_BITS = 10
MAX_COUNT = 2**COUNT_BITS - 1
QUESTIONS_A_SKETCH = 5

_OWNER = {"namespace_id": "int8", "segment_id": "int8"}
_ENTRY = _OWNER | {"chunk_id": "int8", "position": "int4", "lot": "int4", "lengths": "int4[]"}
_ENTRY |= {"pieces": "int8[]", "questions": "int8[]", "terms": "jsonb"}
_POSTING = _OWNER | {"key": "text", "size": "int4", "chunks": "int8[]", "counts": "int4[]", "lengths": "int4[]"}
_SKETCH_PIECES = """
    INSERT INTO knowledge_piecesketch (namespace_id, segment_id, chunk, bits)
    SELECT entry.namespace_id, segment_id, chunk_id, unnest(ARRAY(
        SELECT binary_quantize(vector)::varbit FROM knowledge_embedding WHERE id = ANY(entry.pieces)))
    FROM knowledge_entry entry WHERE chunk_id = ANY(%s::bigint[])
"""
_SKETCH_QUESTIONS = f"""
    INSERT INTO knowledge_questionsketch (namespace_id, segment_id, chunk, bits)
    SELECT entry.namespace_id, segment_id, chunk_id, unnest(ARRAY(
        SELECT binary_quantize(sum(vector))::varbit FROM knowledge_question WHERE id = ANY(entry.questions)
        GROUP BY CASE WHEN origin = 'fix' THEN -id ELSE number / {QUESTIONS_A_SKETCH} END))
    FROM knowledge_entry entry WHERE chunk_id = ANY(%s::bigint[])
"""


@dataclass(frozen=True)
class ChunkTerms:
    language: str
    heading: Counter[str]
    body: Counter[str]
    questions: Counter[str]

    @classmethod
    def of(cls, title: str, text: str, questions: Iterable[str]) -> "ChunkTerms":
        language = guess_language(text)
        return cls(language.code, *(count_keys(part, language) for part in (title, text, "\n".join(questions))))

    @property
    def lengths(self) -> list[int]:
        return [self.heading.total(), self.body.total(), self.questions.total()]

    def packed(self) -> dict[str, int]:
        packed: dict[str, int] = {}
        for field, counts in enumerate((self.heading, self.body, self.questions)):
            for key, count in counts.items():
                packed[key] = packed.get(key, 0) | min(count, MAX_COUNT) << field * COUNT_BITS
        return {stored_key(key): counts for key, counts in packed.items()}


@contextmanager
def locked(namespace_id: int) -> Iterator[None]:
    """A transaction that holds the one lock on a namespace's documents, vectors and index."""
    require_scope(namespace_id)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"documents {namespace_id}"])
        yield


def index_document(document: Document) -> None:
    """Make search see the document's current revision, or nothing if it has none. It calls no model."""
    with locked(document.namespace_id):
        Segment.objects.filter(document=document).delete()
        if not document.current_id:
            return
        chunks = Chunk.objects.filter(revision=document.current_id)
        keys = list(chunks.values_list("pk", flat=True))
        segment = Segment.objects.create(
            namespace_id=document.namespace_id,
            document=document,
            revision_id=document.current_id,
            version=VERSION,
            chunks=len(keys),
            length=0,
            languages=[],
        )
        for start in range(0, len(keys), BATCH):
            batch = list(Chunk.objects.filter(among("pk", keys[start : start + BATCH])))
            terms = _write_entries(segment, batch)
            _copy(Posting, _POSTING, segment, _postings(batch, terms))
            with connection.cursor() as cursor:
                cursor.execute(_SKETCH_PIECES, [[chunk.pk for chunk in batch]])
            segment.length += sum(one.body.total() for one in terms)
            segment.languages = sorted({*segment.languages, *(one.language for one in terms)})
        segment.save()


def index_questions(chunk_ids: Iterable[str]) -> None:
    """Call it inside `locked`, when these chunks' questions have changed."""
    by_revision: defaultdict[int, list[Chunk]] = defaultdict(list)
    for chunk in Chunk.objects.filter(is_current=True, chunk_id__in=set(chunk_ids)):
        by_revision[chunk.revision_id].append(chunk)
    for segment in Segment.objects.filter(revision__in=by_revision):
        keys = [chunk.pk for chunk in by_revision[segment.revision_id]]
        Entry.objects.filter(pk__in=keys).delete()
        QuestionSketch.objects.filter(segment=segment, chunk__in=keys).delete()
        _write_entries(segment, by_revision[segment.revision_id])


def unindexed() -> QuerySet[Document]:
    """Documents that an earlier release stored."""
    indexed = Segment.objects.filter(revision=OuterRef("current"), version=VERSION)
    return Document.objects.exclude(current=None).exclude(Exists(indexed))


def catch_up(namespace: Namespace) -> None:
    """Index what is not yet, from the stored text and vectors. Each document is saved as it is done."""
    for key in list(unindexed().values_list("pk", flat=True)):
        with locked(namespace.pk):
            # Another process may have done it while this one waited.
            if document := unindexed().filter(pk=key).first():
                index_document(document)


def catch_up_everywhere() -> None:
    for namespace in Namespace.objects.all():
        with within(namespace):
            catch_up(namespace)


def _write_entries(segment: Segment, chunks: Sequence[Chunk]) -> list[ChunkTerms]:
    pieces: defaultdict[str, list[int]] = defaultdict(list)
    for digest, key in Embedding.objects.filter(digest__in={one.digest for one in chunks}).values_list("digest", "pk"):
        pieces[digest].append(key)
    questions: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    stored = Question.objects.filter(chunk_id__in=[one.chunk_id for one in chunks])
    for chunk_id, digest, key, text in stored.values_list("chunk_id", "chunk_digest", "pk", "text"):
        questions[chunk_id, digest][key] = text
    rows, all_terms = [], []
    for chunk in chunks:
        asked = questions[chunk.chunk_id, chunk.digest]
        all_terms.append(terms := ChunkTerms.of(chunk.title, chunk.text, asked.values()))
        lot = zlib.crc32(f"{chunk.chunk_id} {chunk.digest}".encode()) >> 1
        rows.append(
            (chunk.pk, chunk.position, lot, terms.lengths, pieces[chunk.digest], [*asked], Jsonb(terms.packed()))
        )
    _copy(Entry, _ENTRY, segment, rows)
    with connection.cursor() as cursor:
        cursor.execute(_SKETCH_QUESTIONS, [[chunk.pk for chunk in chunks]])
    return all_terms


def _postings(chunks: Sequence[Chunk], all_terms: Sequence[ChunkTerms]) -> Iterator[tuple[Any, ...]]:
    found: defaultdict[str, list[int]] = defaultdict(list)
    for chunk, terms in zip(chunks, all_terms, strict=True):
        # Postings only choose the candidates, so a heading has its default weight here.
        counts, key_of_chunk, length = terms.body.copy(), chunk.pk, terms.body.total()
        counts.update([*terms.heading.elements()] * 2 + [*labels(chunk.title, chunk.text)])
        for key, count in counts.items():
            found[key] += (key_of_chunk, count, length)
    return ((stored_key(key), len(flat) // 3, flat[::3], flat[1::3], flat[2::3]) for key, flat in sorted(found.items()))


def _copy(model: type[Model], columns: dict[str, str], segment: Segment, rows: Iterable[tuple[Any, ...]]) -> None:
    statement = f"COPY {model._meta.db_table} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)"
    owner = (segment.namespace_id, segment.pk)
    with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(statement) as writer:
        writer.set_types(list(columns.values()))
        for row in rows:
            writer.write_row(owner + row)
