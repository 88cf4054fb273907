"""Time search in a large made-up namespace, and compare its hits with exact search: python -m bench.search"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
from django.db import connection

import bench.inside  # noqa: F401
from integrations.embeddings import Vectors, model_name
from knowledge.documents.store import ingest
from knowledge.models import Chunk, Document, Embedding, Question, SearchIndex
from knowledge.search.entries import index_document
from knowledge.search.index import add_questions, pieces
from knowledge.search.searcher import Searcher
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning
from tenants.keys import create_key
from tenants.models import Namespace
from tenants.scoping import within

DIMENSIONS, PER_DOCUMENT, QUESTIONS_A_CHUNK, ENTRIES, TOPICS = 384, 1000, 5, 1000, 200
CHANCE = np.random.default_rng(0)
VOCABULARY = ["".join(letters) for letters in CHANCE.choice(list("abcdefghilmnoprstu"), (30_000, 6))]
SHARED_WORDS = 300
COMMON, *OF_TOPIC = CHANCE.standard_normal((TOPICS + 1, DIMENSIONS))


def prose(length: int, chunk: int) -> str:
    """Words as common as in real text, by Zipf's law. Half of the rarer ones depend on the chunk's topic."""
    ranks = (len(VOCABULARY) ** CHANCE.random(length)).astype(int) - 1
    own = SHARED_WORDS + (ranks + chunk % TOPICS * 149) % (len(VOCABULARY) - SHARED_WORDS)
    return " ".join(VOCABULARY[rank] for rank in np.where((ranks > SHARED_WORDS) & (ranks % 2), own, ranks).tolist())


def vectors(count: int, chunk: int) -> Vectors:
    """Cosines are about 0.2 between any two, 0.45 within a topic, and 0.7 within a chunk."""
    centre = 0.45 * COMMON + 0.5 * (OF_TOPIC[chunk % TOPICS] + np.random.default_rng(chunk + 1).normal(size=DIMENSIONS))
    made = centre + 0.55 * CHANCE.standard_normal((count, DIMENSIONS))
    return (made / np.linalg.norm(made, axis=1, keepdims=True)).astype(np.float32)


def copy(table: str, columns: dict[str, str], rows: Iterable[tuple[Sequence[Any], Vectors]]) -> None:
    statement = f"COPY {table} ({', '.join(columns)}, vector) FROM STDIN (FORMAT BINARY)"
    with connection.cursor() as cursor, cursor.copy(statement) as writer:
        writer.set_types([*columns.values(), "bytea"])
        for row, vector in rows:
            writer.write_row([*row, DIMENSIONS.to_bytes(2) + bytes(2) + vector.astype(">f4").tobytes()])


def add_document(namespace: Namespace, numbers: range) -> None:
    """Its vectors go in first, so that ingesting finds nothing to embed."""
    lines, embeddings, questions = [], [], []
    for n in numbers:
        said = prose(4 + 108 + 9 * QUESTIONS_A_CHUNK, n).split()
        title, text = " ".join(said[:4]), " ".join(f"{' '.join(said[at : at + 12])}." for at in range(4, 112, 12))
        text = f"E-{n}. {text}"
        lines.append(json.dumps({"id": f"c{n}", "title": title, "text": text}))
        digest, made = Chunk.digest_of(title, text), vectors(QUESTIONS_A_CHUNK + len(pieces(title, text)), n)
        embeddings += [((namespace.pk, digest, at), vector) for at, vector in enumerate(made[QUESTIONS_A_CHUNK:])]
        for at in range(QUESTIONS_A_CHUNK):
            asked = " ".join(said[112 + 9 * at :][:9])
            questions.append(((namespace.pk, f"c{n}", digest, at, asked, "generated"), made[at]))
    own = {"namespace_id": "int8"}
    copy(Embedding._meta.db_table, own | {"digest": "text", "piece": "int4"}, embeddings)
    columns = {"chunk_id": "text", "chunk_digest": "text", "number": "int4", "text": "text", "origin": "text"}
    copy(Question._meta.db_table, own | columns, questions)
    stored = ingest(namespace=namespace, filename=f"d{numbers[0]}.jsonl", data="\n".join(lines).encode(), actor="bench")
    assert not stored.embedded


def fill(namespace: Namespace, chunks: int) -> None:
    SearchIndex.objects.create(namespace=namespace, model=model_name(), dimensions=DIMENSIONS)
    for start in range(0, chunks, PER_DOCUMENT):
        add_document(namespace, range(start, min(start + PER_DOCUMENT, chunks)))
    tuning = Tuning().but(
        ontology=[{"term": term, "expansion": prose(5, 0)} for term in VOCABULARY[1000 : 1000 + ENTRIES]],
        fault_codes=[{"code": f"E{n}", "section": f"c{n}"} for n in range(ENTRIES)],
    )
    change_tuning(namespace=namespace, tuning=tuning, expected_version=0, actor="bench")


def queries_about(numbers: Iterable[int]) -> dict[str, Vectors]:
    """Three words of a chunk and five of its topic, with a vector like the chunk's."""
    texts = {n: Chunk.objects.get(is_current=True, chunk_id=f"c{n}").text.replace(".", "") for n in numbers}
    return {
        f"{' '.join(CHANCE.choice(text.split()[1:], 3))} {prose(5, n)}": vectors(1, n)[0] for n, text in texts.items()
    }


def compare_with_exact(namespace: Namespace, queries: dict[str, Vectors]) -> None:
    def best() -> list[list[str]]:
        searches = (Searcher(namespace).search(query, 10) for query in queries)
        return [[hit.chunk_id for hit in found.hits] for found in searches]

    def embed(texts: Sequence[str]) -> Vectors:
        return np.array([next(queries[query] for query in queries if text.startswith(query)) for text in texts])

    with patch("knowledge.search.searcher.embed", embed):
        ours = best()
        with patch("knowledge.search.candidates.EXACT_CHUNKS", 10**9):
            exact = best()
    pairs = list(zip(ours, exact, strict=True))
    shares = [f"{np.mean([len({*a[:k]} & {*b[:k]}) / k for a, b in pairs]):.3f} of its first {k}" for k in (1, 5, 10)]
    print(f"against exact search, on {len(queries)} queries: {', '.join(shares)}")


def measure(namespace: Namespace, chunks: int, compared: int) -> None:
    def once(name: str, work: Any, *arguments: Any, **options: Any) -> None:
        started = time.perf_counter()
        work(*arguments, **options)
        print(f"{name}: {(time.perf_counter() - started) * 1000:.0f} ms", flush=True)

    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    print(f"{chunks} chunks in {Embedding.objects.count()} pieces, {Question.objects.count()} questions", flush=True)
    about = queries_about(CHANCE.choice(chunks, 100, replace=False).tolist())
    queries = [query + f" E-{n}" * (n % 5 == 0) for n, query in enumerate(about)]
    key = create_key(namespace=namespace, name="bench", scopes=["search", "tuning"], actor="bench")
    given = json.dumps({"key": key, "queries": queries})
    subprocess.run([sys.executable, "-m", "bench.search_client"], input=given, text=True, check=True)

    searcher = Searcher(namespace)
    once("50 queries at once", searcher.search_many, queries[:50])
    once("the same with a trial question", searcher.search_many, queries[:50], questions={"c0": ["Why?"]})
    first = Chunk.objects.get(is_current=True, chunk_id="c0")
    once("adding a question", add_questions, namespace=namespace, questions={first: ["Why?"]})
    once(f"indexing a document of {PER_DOCUMENT} chunks", index_document, Document.objects.get(doc_id="d0"))
    compare_with_exact(namespace, dict(list(about.items())[:compared]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, default=20_000)
    parser.add_argument("--compared", type=int, default=30, help="how many queries also get the slow, exact search")
    options = parser.parse_args()
    large, small = (Namespace.objects.create(slug=slug, name=slug) for slug in ("large", "small"))
    with within(large):
        fill(large, options.chunks)
    with within(small):
        fill(small, 12)
        print(f"a namespace of 12 chunks beside it gets {len(Searcher(small).search(prose(8, 0), 20).hits)}")
    with within(large):
        measure(large, options.chunks, options.compared)


if __name__ == "__main__":
    main()
