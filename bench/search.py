"""Time search in a large namespace of made-up text and vectors, embedding each query: python -m bench.search"""

import argparse
import json
import os
import resource
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from django.db import connection
from django.test import Client

import bench.inside  # noqa: F401
from integrations.embeddings import embed, model_name
from knowledge.documents.store import ingest
from knowledge.models import Chunk, Embedding, Question, SearchIndex
from knowledge.search.index import add_questions, pieces
from knowledge.search.searcher import Searcher
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning
from tenants.keys import create_key
from tenants.models import Namespace
from tenants.scoping import within

DIMENSIONS, PER_DOCUMENT, QUESTIONS_A_CHUNK, ENTRIES = 384, 1000, 5, 1000
CHANCE = np.random.default_rng(0)
VOCABULARY = ["".join(letters) for letters in CHANCE.choice(list("abcdefghilmnoprstu"), (30_000, 6))]


def prose(length: int) -> str:
    """Words as common as in real text: by Zipf's law."""
    return " ".join(VOCABULARY[int(rank) - 1] for rank in len(VOCABULARY) ** CHANCE.random(length))


def copy(table: str, columns: dict[str, str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row with a random vector, in pgvector's binary form."""
    statement = f"COPY {table} ({', '.join(columns)}, vector) FROM STDIN (FORMAT BINARY)"
    with connection.cursor() as cursor, cursor.copy(statement) as writer:
        writer.set_types([*columns.values(), "bytea"])
        for row in rows:
            vector = CHANCE.standard_normal(DIMENSIONS)
            packed = (vector / np.linalg.norm(vector)).astype(">f4").tobytes()
            writer.write_row([*row, DIMENSIONS.to_bytes(2) + bytes(2) + packed])


def add_document(namespace: Namespace, numbers: range) -> None:
    """Its vectors go in first, so that ingesting finds nothing to embed."""
    texts = {f"c{n}": (prose(4), f"E-{n}. " + " ".join(f"{prose(12)}." for _ in range(9))) for n in numbers}
    own = {"namespace_id": "int8"}
    copy(
        Embedding._meta.db_table,
        own | {"digest": "text", "piece": "int4"},
        [(namespace.pk, Chunk.digest_of(*pair), n) for pair in texts.values() for n in range(len(pieces(*pair)))],
    )
    copy(
        Question._meta.db_table,
        own | {"chunk_id": "text", "chunk_digest": "text", "number": "int4", "text": "text", "origin": "text"},
        [
            (namespace.pk, name, Chunk.digest_of(*pair), n, prose(9), "generated")
            for name, pair in texts.items()
            for n in range(QUESTIONS_A_CHUNK)
        ],
    )
    lines = [json.dumps({"id": name, "title": title, "text": text}) for name, (title, text) in texts.items()]
    stored = ingest(namespace=namespace, filename=f"d{numbers[0]}.jsonl", data="\n".join(lines).encode(), actor="bench")
    assert not stored.embedded


def timed(work: Callable[..., object], *arguments: Any, **options: Any) -> tuple[float, float]:
    """Milliseconds on the clock, and of this process's CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    work(*arguments, **options)
    return (time.perf_counter() - clock) * 1000, (time.process_time() - cpu) * 1000


def measure(namespace: Namespace, chunks: int) -> None:
    SearchIndex.objects.create(namespace=namespace, model=model_name(), dimensions=embed(["warm"]).shape[1])
    for start in range(0, chunks, PER_DOCUMENT):
        add_document(namespace, range(start, min(start + PER_DOCUMENT, chunks)))
    tuning = Tuning().but(
        ontology=[{"term": term, "expansion": prose(5)} for term in VOCABULARY[1000 : 1000 + ENTRIES]],
        fault_codes=[{"code": f"E{n}", "section": f"c{n}"} for n in range(ENTRIES)],
    )
    change_tuning(namespace=namespace, tuning=tuning, expected_version=0, actor="bench")
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    key = create_key(namespace=namespace, name="bench", scopes=["search", "tuning"], actor="bench")
    client = Client(headers={"Authorization": f"Bearer {key}", "Host": "localhost"})

    def post(query: str) -> None:
        reply = client.post("/api/v1/search", {"query": query, "k": 10}, "application/json")
        assert len(reply.json()["results"]) == 10

    def once(name: str, work: Callable[..., object], *arguments: Any, **options: Any) -> None:
        print("{}: {:.0f} ms, {:.0f} ms of CPU".format(name, *timed(work, *arguments, **options)), flush=True)

    print(f"{chunks} chunks in {Embedding.objects.count()} pieces, {Question.objects.count()} questions")
    client.get("/api/v1/tuning")  # loads the site, which is no part of a search
    once("first search of a process", post, prose(8))
    queries = [prose(8) + f" E-{n}" * (n % 5 == 0) for n in range(300)]
    (p50, cpu50), (p95, cpu95) = np.percentile([timed(post, query) for query in queries], [50, 95], axis=0)
    print(f"POST search: p50 {p50:.0f} ms, p95 {p95:.0f} ms; of CPU, {cpu50:.0f} and {cpu95:.0f} ms")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    once(
        "200 queries with a trial question", Searcher(namespace).search_many, queries[:200], questions={"c0": ["Why?"]}
    )
    add_questions(namespace=namespace, questions={Chunk.objects.get(chunk_id="c0"): ["Why?"]})
    once("first search after a new question", post, prose(8))
    add_document(namespace, range(chunks, chunks + 10))
    once("first search after a new document", post, prose(8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, default=20_000)
    chunks = parser.parse_args().chunks
    namespace = Namespace.objects.create(slug="large", name="Large")
    with within(namespace):
        measure(namespace, chunks)


if __name__ == "__main__":
    main()
