"""Measure grounding against people's verdicts: python -m bench.grounding DATA_FOLDER"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from bench.entailment import PARTS, in_parallel, model, part_of
from bench.grading import agreement
from evals.domain.attempts import Attempt
from evals.domain.replies import Reply, Source
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade


def share_found(answer: str, context: str) -> float:
    words, known = re.findall(r"\w+", answer.lower()), set(re.findall(r"\w+", context.lower()))
    return sum(word in known for word in words) / max(len(words), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds grounding/ragtruth_qa.jsonl")
    parser.add_argument("--part", choices=PARTS, default="all", help="thresholds were chosen on the `tuning` third")
    options, entail = parser.parse_args(), model()
    with (options.data / "grounding" / "ragtruth_qa.jsonl").open(encoding="utf-8") as lines:
        rows = part_of([json.loads(line) for line in lines], options.part, lambda row: row["query"])
    truths = [row["human_supported"] for row in rows]

    def attempt(row: dict[str, Any]) -> Attempt:
        passages = [Source(text=text.strip()) for text in re.split(r"passage \d:", row["context"]) if text.strip()]
        reply = Reply(row["answer"], sources=tuple(passages))
        return grade(QuerySpec(query=row["query"], check_citations=True), reply, entail)

    attempts = in_parallel(attempt, rows)
    print(f"ragtruth_qa: {len(rows)} answers, {truths.count(False)} with unsupported content")
    clean = [not (one.grounding and one.grounding.unsupported) for one in attempts]
    print(f"  no unsupported sentence    {agreement(truths, clean)}")
    print(f"  check_citations passes     {agreement(truths, [bool(one.passed) for one in attempts])}")

    shares = [share_found(row["answer"], row["context"]) for row in rows]
    # The baseline gets the threshold that suits these very rows best.
    weights = {truth: 1 / truths.count(truth) for truth in (True, False)}
    best = max(
        set(shares),
        key=lambda cut: sum(
            weights[truth] for truth, share in zip(truths, shares, strict=True) if (share >= cut) == truth
        ),
    )
    print(f"  share of words >= {best:.2f}     {agreement(truths, [share >= best for share in shares])}")


if __name__ == "__main__":
    main()
