"""Measure the citation check against people's verdicts: python -m bench.citation DATA_FOLDER"""

import argparse
import json
import re
from pathlib import Path

from bench.grading import agreement
from facts import read, unsupported


def share_found(answer: str, context: str) -> float:
    words, known = re.findall(r"\w+", answer.lower()), set(re.findall(r"\w+", context.lower()))
    return sum(word in known for word in words) / max(len(words), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds grounding/ragtruth_qa.jsonl")
    with (parser.parse_args().data / "grounding" / "ragtruth_qa.jsonl").open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    truths = [row["human_supported"] for row in rows]
    flags = [unsupported(read(row["answer"]), [row["context"]], query=row["query"]) for row in rows]
    print(f"ragtruth_qa: {len(rows)} answers, {truths.count(False)} with unsupported content")
    print(f"  quantities and quotations  {agreement(truths, [not found for found in flags])}")
    flagged = [truth for truth, found in zip(truths, flags, strict=True) if found]
    print(f"  {'':26} {flagged.count(False)} of the {len(flagged)} answers flagged were marked by people too")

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
