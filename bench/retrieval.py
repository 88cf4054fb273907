"""Measure recall against a plain hybrid, and by the questions' weight: python -m bench.retrieval DATA_FOLDER"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import Stemmer
from numpy.typing import NDArray

import bench.inside  # noqa: F401
from facts.languages import ENGLISH
from integrations.embeddings import embed
from knowledge.documents.store import ingest
from knowledge.models import Chunk
from knowledge.search.index import add_questions
from knowledge.search.searcher import Searcher
from knowledge.tuning.schema import Tuning
from tenants.models import Namespace
from tenants.scoping import within

Rows = list[dict[str, Any]]
# A row for each question: whether the first chunk was right, and whether one of the first five was.
Recalls = NDArray[np.float64]
WEIGHTS = (0.1, 0.25, 0.5, 1.0, 2.0)


def rows(path: Path) -> Rows:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@contextmanager
def manual(path: Path) -> Iterator[Searcher]:
    namespace = Namespace.objects.create(slug=path.stem, name=path.stem)
    with within(namespace):
        ingest(namespace=namespace, filename=path.name, data=path.read_bytes(), actor="bench")
        yield Searcher(namespace)


def recalls(rankings: Sequence[Sequence[str]], questions: Rows) -> Recalls:
    pairs = zip(rankings, questions, strict=True)
    return np.array([[not set(ids[:k]).isdisjoint(row["gold_ids"]) for k in (1, 5)] for ids, row in pairs], dtype=float)


def ours(searcher: Searcher, questions: Rows, **settings: float) -> Recalls:
    found = searcher.search_many([row["query"] for row in questions], 5, tuning=Tuning().but(**settings))
    return recalls([[hit.chunk_id for hit in one.hits] for one in found], questions)


@cache
def cosines_of(queries: tuple[str, ...], texts: tuple[str, ...]) -> NDArray[np.float32]:
    return embed(queries) @ embed(texts).T


def plain_hybrid(sections: Rows, questions: Rows, stop_words: frozenset[str] = frozenset()) -> Recalls:
    """Stemmed BM25 and one vector for each section, as a sum of z-scores. It shares only the model with search."""
    stemmer = Stemmer.Stemmer("english")

    def stems(text: str) -> list[str]:
        return stemmer.stemWords([word for word in re.findall(r"\w+", text.lower()) if word not in stop_words])

    texts = [f"{section['title']} {section['text']}" for section in sections]
    counts = [Counter(stems(text)) for text in texts]
    lengths = np.array([count.total() for count in counts])
    cosines = cosines_of(tuple(row["query"] for row in questions), tuple(texts))
    rankings = []
    for row, cosine in zip(questions, cosines, strict=True):
        times = np.array([[count[stem] for count in counts] for stem in stems(row["query"])])
        holders = (times > 0).sum(axis=1)
        rarity = np.log1p((len(texts) - holders + 0.5) / (holders + 0.5))
        bm25 = rarity @ (times / (times + 1.2 * (0.25 + 0.75 * lengths / lengths.mean())))
        score = bm25 / (bm25.std() or 1) + cosine / cosine.std()
        rankings.append([sections[place]["id"] for place in np.argsort(-score, kind="stable")[:5]])
    return recalls(rankings, questions)


def report(name: str, measured: Recalls, against: Recalls | None = None) -> None:
    """With `against`, the difference from it and a 95% bootstrap interval, paired by question."""
    cells = [f"recall@{k} {value:.3f}" for k, value in zip((1, 5), measured.mean(axis=0), strict=True)]
    if against is not None:
        gains = measured - against
        draws = np.random.default_rng(0).integers(len(gains), size=(10_000, len(gains)))
        low, high = np.percentile(gains[draws].mean(axis=1), [2.5, 97.5], axis=0)
        cells = [f"{cell} {gains[:, n].mean():+.3f} ({low[n]:+.3f} to {high[n]:+.3f})" for n, cell in enumerate(cells)]
    print(f"  {name:24} {'   '.join(cells)}", flush=True)


def compare(searcher: Searcher, sections: Rows, questions: Rows) -> None:
    print(f"{searcher.namespace}: {len(sections)} sections, {len(questions)} questions")
    plain = plain_hybrid(sections, questions)
    report("plain hybrid", plain)
    report("search", ours(searcher, questions), plain)
    report("  keywords only", ours(searcher, questions, vector_weight=0), plain)
    report("  vectors only", ours(searcher, questions, keyword_weight=0), plain)
    report("  headings as any text", ours(searcher, questions, heading_weight=1), plain)
    stopped = plain_hybrid(sections, questions, ENGLISH.stop_words)
    report("hybrid with stop words", stopped)
    report("search, against that", ours(searcher, questions), stopped)


def by_weight(searcher: Searcher, questions: Rows) -> None:
    print("  with hypothetical questions, against search without them")
    without = ours(searcher, questions, question_weight=0)
    for weight in WEIGHTS:
        report(f"  weight {weight}", ours(searcher, questions, question_weight=weight), without)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds retrieval/tv_manual.jsonl")
    folder = parser.parse_args().data / "retrieval"
    with manual(folder / "tv_manual.jsonl") as searcher:
        compare(searcher, rows(folder / "tv_manual.jsonl"), rows(folder / "tv_questions.jsonl"))
    with manual(folder / "s10_manual.jsonl") as searcher:
        questions = rows(folder / "s10_questions.jsonl")
        compare(searcher, rows(folder / "s10_manual.jsonl"), questions)
        given = {row["id"]: row["questions"] for row in rows(folder / "s10_generated_questions.jsonl")}
        by_chunk = {chunk: given[chunk.chunk_id] for chunk in Chunk.objects.all()}
        add_questions(namespace=searcher.namespace, questions=by_chunk)
        by_weight(searcher, questions)


if __name__ == "__main__":
    main()
