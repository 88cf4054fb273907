"""Has PostgreSQL choose the chunks that could rank for a query, and measure each of them exactly.

In a small namespace that is every chunk. In a large one it is the best by BM25, the nearest by sketch, and a fixed
sample that stands for the rest. There is no graph index: each scan reads only the namespace's own current rows, so
no other tenant or old revision can crowd them out, and the same data always gives the same answer.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from integrations.embeddings import Vectors
from knowledge.search.corpus import OWN, Corpus, literal
from knowledge.search.keywords import K1, B, Scores, stored_key

# Up to this many chunks, all are measured.
EXACT_CHUNKS = 1000
SAMPLE = 200
BY_WORDS, BY_PIECES, BY_QUESTIONS = 250, 300, 100
# The commonest of a query's terms are left out of choosing, though not of scoring, once this many postings are read.
MAX_POSTINGS = 100_000

# For this transaction only. Compiling a statement or starting workers costs more than it saves, and the sums of BM25
# should stay in memory.
_SETTINGS = """
    SELECT set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true),
        set_config('work_mem', '32MB', true)
"""
# Whole numbers, since a sum of floats depends on the order in which the rows come.
_BY_WORDS = f"""
    SELECT chunk FROM (
        SELECT weight, unnest(chunks) AS chunk, unnest(counts) AS count, unnest(lengths) AS length
        FROM unnest(%(keys)s::text[], %(weights)s::float8[]) term (sought, weight), LATERAL (
            SELECT chunks, counts, lengths FROM knowledge_posting WHERE {OWN} AND key = sought OFFSET 0) posting
    ) postings
    GROUP BY chunk
    ORDER BY sum((weight * count / (count + %(base)s::float8 + %(slope)s::float8 * length))::int) DESC, chunk
    LIMIT %(most)s
"""
# The nearest of any 10,000 rows give a distance that the nearest of all can't exceed, so few rows need sorting. The
# CASE keeps another namespace's sketch, which may have another length, from being compared.
_BY_SKETCH = f"""
    SELECT chunk FROM {{table}}
    WHERE namespace_id = %(namespace)s AND CASE WHEN namespace_id = %(namespace)s THEN
        bits <~> binary_quantize(%(vector)s::vector) <= (
            SELECT max(distance) FROM (
                SELECT bits <~> binary_quantize(%(vector)s::vector) AS distance
                FROM (SELECT bits FROM {{table}} WHERE {OWN} LIMIT 10000) some_rows
                ORDER BY distance LIMIT %(most)s) nearest)
        AND {OWN} END
    ORDER BY bits <~> binary_quantize(%(vector)s::vector), chunk LIMIT %(most)s
"""
_SAMPLE = f"SELECT chunk_id FROM knowledge_entry WHERE {OWN} ORDER BY lot, chunk_id LIMIT %(most)s"
# Rows are reached by primary key alone, so that stale statistics can't lead to a bad plan. The `||` reads a long
# chunk's terms once, and not for each key.
_MEASURE = """
    SELECT entry.chunk_id, segment_id, position, lengths,
        ARRAY(SELECT coalesce((terms -> key)::int, 0) FROM unnest(%(keys)s::text[]) key),
        (SELECT -min(vector <#> %(vector)s::vector) FROM knowledge_embedding WHERE id = ANY(pieces)),
        -question.distance, coalesce(question.id, 0)
    FROM (
        SELECT namespace_id, chunk_id, segment_id, position, lengths, pieces, questions, terms || '{}' AS terms
        FROM knowledge_entry WHERE chunk_id = ANY(%(chunks)s::bigint[]) OFFSET 0) entry
    LEFT JOIN LATERAL (
        SELECT id, vector <#> %(vector)s::vector AS distance FROM knowledge_question
        WHERE %(with_questions)s AND id = ANY(questions) ORDER BY distance, number LIMIT 1) question ON true
    WHERE entry.namespace_id = %(namespace)s
"""


@dataclass(frozen=True)
class Sought:
    """All that the candidates of a search depend on, besides the corpus."""

    text: str
    weights: tuple[tuple[str, float], ...]  # of each key
    required: tuple[int, ...]  # chunks that may rank for another reason, such as a fault code
    with_vectors: bool
    with_questions: bool

    @property
    def keys(self) -> list[str]:
        return [key for key, _ in self.weights]


@dataclass(frozen=True)
class Candidates:
    """A row for each chunk. A cosine is NaN where there is no vector."""

    chunks: NDArray[np.int64]  # primary keys; below 0 for unsaved chunks
    documents: NDArray[np.object_]
    positions: NDArray[np.int32]
    lengths: NDArray[np.int32]  # of the heading, the text and the questions
    counts: NDArray[np.int32]  # packed, with a column for each key
    similarity: Scores
    question_similarity: Scores
    questions: NDArray[np.int64]  # the primary key of the nearest; 0 for none, and below 0 for an unsaved one
    stands_for: Scores  # how many of the namespace's chunks: 1, or more for one of the sample

    @property
    def bytes(self) -> int:
        return sum(column.nbytes for column in vars(self).values())

    def at(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Candidates":
        return Candidates(*(column[rows] for column in vars(self).values()))

    def joined(self, other: "Candidates") -> "Candidates":
        return Candidates(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def find_candidates(corpus: Corpus, sought: Sought, vector: Vectors) -> Candidates:
    """Call it inside a transaction."""
    given = literal(vector) if corpus.has_vectors else None
    chosen: set[int] = set()
    if is_large(corpus):
        corpus.rows(_SETTINGS)
        chosen = {*sought.required, *best_by_words(corpus, dict(sought.weights), BY_WORDS)}
        if given and sought.with_vectors:
            chosen |= _nearest(corpus, "knowledge_piecesketch", given, BY_PIECES)
        if given and sought.with_questions:
            chosen |= _nearest(corpus, "knowledge_questionsketch", given, BY_QUESTIONS)
    sample = {key for (key,) in corpus.rows(_SAMPLE, most=SAMPLE if is_large(corpus) else EXACT_CHUNKS)} - chosen
    rows = corpus.rows(
        _MEASURE,
        chunks=_array(sorted(chosen | sample)),
        keys=[stored_key(key) for key in sought.keys],
        vector=given,
        with_questions=bool(given) and sought.with_questions,
    )
    return _columns(corpus, rows, len(sought.keys), sample, (corpus.size - len(chosen)) / (len(sample) or 1))


def is_large(corpus: Corpus) -> bool:
    return bool(corpus.size > EXACT_CHUNKS)


def best_by_words(corpus: Corpus, weights: Mapping[str, float], most: int) -> list[int]:
    """The primary keys of the chunks with the highest BM25 for these keys."""
    corpus.look_up(weights)
    read, postings = list[str](), 0
    for holders, key in sorted((corpus.holders([key]), key) for key in weights if weights[key] and key in corpus):
        postings += holders
        if read and postings > MAX_POSTINGS:
            break
        read.append(key)
    rows = corpus.rows(
        _BY_WORDS,
        keys=[stored_key(key) for key in read],
        weights=[10_000 * weights[key] * corpus.rarity([key]) for key in read],
        base=K1 * (1 - B),
        slope=K1 * B * corpus.size / (corpus.length or 1),
        most=most,
    )
    return [key for (key,) in rows]


def _nearest(corpus: Corpus, table: str, vector: str, most: int) -> set[int]:
    return {key for (key,) in corpus.rows(_BY_SKETCH.format(table=table), vector=vector, most=most)}


def _array(keys: Sequence[int]) -> str:
    return f"{{{','.join(map(str, keys))}}}"


def _columns(
    corpus: Corpus, rows: list[tuple[Any, ...]], keys: int, sample: Collection[int], share: float
) -> Candidates:
    chunks, segments, positions, lengths, counts, pieces, asked, questions = (
        zip(*rows, strict=True) if rows else [()] * 8
    )
    names = corpus.document_ids(set(segments))
    return Candidates(
        chunks=np.array(chunks, dtype=np.int64),
        documents=np.array([names[segment] for segment in segments], dtype=object),
        positions=np.array(positions, dtype=np.int32),
        lengths=np.array(lengths, dtype=np.int32).reshape(len(rows), 3),
        counts=np.array(counts, dtype=np.int32).reshape(len(rows), keys),
        similarity=np.array(pieces, dtype=np.float32),
        question_similarity=np.array(asked, dtype=np.float32),
        questions=np.array(questions, dtype=np.int64),
        stands_for=np.array([share if key in sample else 1 for key in chunks], dtype=np.float32),
    )
