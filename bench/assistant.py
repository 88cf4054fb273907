"""Measure when the built-in assistant answers and abstains, with no chat model: python -m bench.assistant DATA"""

import argparse
import random
from pathlib import Path
from typing import Any

import bench.inside  # noqa: F401
from bench.retrieval import Rows, manual, rows
from knowledge.assistant import choose
from knowledge.search.corpus import IndexedChunk
from knowledge.search.searcher import Searcher


def report(name: str, searcher: Searcher, questions: Rows, *, is_answerable: bool = False, **trial: Any) -> None:
    hits = [choose(found) for found in searcher.search_many([row["query"] for row in questions], **trial)]
    line = f"  {name:28} {len(hits):4} asked   abstained {hits.count(None) / len(hits):.3f}"
    if is_answerable:
        right = sum(hit.chunk_id in row["gold_ids"] for hit, row in zip(hits, questions, strict=True) if hit)
        line += f"   answered from a right section {right / len(hits):.3f}"
    print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds retrieval/ and answers/")
    data = parser.parse_args().data
    asked = {name: rows(data / "retrieval" / f"{name}_questions.jsonl") for name in ("tv", "s10")}
    trivia = rows(data / "answers" / "nq301.jsonl")
    trivia = [{"query": query} for query in dict.fromkeys(row["query"] for row in trivia)]
    for name, other in (("tv", "s10"), ("s10", "tv")):
        path = data / "retrieval" / f"{name}_manual.jsonl"
        with manual(path) as searcher:
            print(path.stem)
            report("its own questions", searcher, asked[name], is_answerable=True)
            report("trivia", searcher, trivia)
            report("the other manual's questions", searcher, asked[other])
            orphans = random.Random(0).sample(asked[name], 30)
            cut = {section for row in orphans for section in row["gold_ids"]}
            left = [IndexedChunk(row["id"], path.stem, row["title"], None, row["text"]) for row in rows(path)]
            chunks = {path.stem: [passage for passage in left if passage.chunk_id not in cut]}
            report("their sections removed", searcher, orphans, chunks=chunks)


if __name__ == "__main__":
    main()
