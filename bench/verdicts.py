"""Measure whole verdicts on labelled answers to manual queries: python -m bench.verdicts CASES.jsonl [--misses]"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.entailment import in_parallel, model
from evals.domain.replies import Reply, Source
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade

Row = dict[str, Any]


def checks_of(row: Row) -> Row:
    """The checks that a row's style names: its facts, else its reference answer, or that it must abstain."""
    if row["style"] == "unanswerable":
        return {"must_abstain": True}
    listed = {name: row[name] for name in ("expected_facts", "required_warnings", "forbidden_facts") if row.get(name)}
    return listed if "expected_facts" in listed else {**listed, "reference_answer": row["reference_answer"]}


SETUPS: dict[str, Callable[[Row], Row]] = {
    "the row's checks": checks_of,
    "with check_citations": lambda row: {**checks_of(row), "check_citations": True},
    "with the reference too": lambda row: {**checks_of(row), "reference_answer": row["reference_answer"]},
    "the reference alone": lambda row: {"reference_answer": row["reference_answer"]},
}


def load(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--misses", action="store_true", help="also list each verdict that differs from its label")
    options = parser.parse_args()
    rows, entail, listed = load(options.cases), model(), set()
    replies = [Reply(row["answer"], sources=(Source(title="Manual", text=row["context"]),)) for row in rows]
    for name, checks in SETUPS.items():
        specs = [QuerySpec(query=row["query"], **checks(row)) for row in rows]
        attempts = in_parallel(lambda pair: grade(pair[0], pair[1], entail), list(zip(specs, replies, strict=True)))
        graded = list(zip(rows, attempts, strict=True))
        print(name)
        for label, right in (("right", True), ("wrong", False)):
            counts = Counter(attempt.outcome for row, attempt in graded if row["right"] is right)
            shares = ", ".join(
                f"{counts[o]} {o} ({counts[o] / counts.total():.0%})" for o in ("passed", "unsure", "failed")
            )
            flagged = sum(
                bool(one.grounding and one.grounding.unsupported) for row, one in graded if row["right"] is right
            )
            print(f"  {counts.total()} {label}: {shares}; {flagged} hold an unsupported sentence")
        for row, attempt in graded if options.misses else ():
            if attempt.outcome != ("passed" if row["right"] else "failed"):
                why = "; ".join(f"{check.expected} ({check.reader}: {check.reason})" for check in attempt.misses)
                line = f"    {row['id']} {row['kind']} {attempt.outcome}: {why or row['answer']!r}"
                if line not in listed:
                    print(line)
                listed.add(line)


if __name__ == "__main__":
    main()
