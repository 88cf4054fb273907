"""Measure the grader against people's verdicts: python -m bench.grading DATA_FOLDER"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.entailment import PARTS, in_parallel, model, part_of
from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade
from facts import check_fact, read
from facts.entailment import Entail

SETS = ("evouna", "nq301", "student_answers")
SPEED_FACTS = ("remove 3 bolts", "cover bolts 8 Nm")
SPEED_ANSWER = """## Removing the thermostat

Let the engine cool for at least {minutes} minutes before you start, since hot coolant can scald.

1. Disconnect the battery and take off the top cowling.
2. Drain the coolant into a clean pan until the level is below the housing.
3. Remove the **three** bolts that hold the thermostat cover [1].
4. Lift out the thermostat and note which way it faces.
5. Scrape the old gasket from both faces, taking care not to scratch them.

When you refit it, use a new gasket and tighten the cover bolts to 8 Nm (71 in-lb). Then run the engine and look for
leaks."""


@dataclass(frozen=True)
class Row:
    query: str
    expected: list[str]
    answer: str
    system: str
    human: bool


def load(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [
            Row(r["query"], r["expected"], r["answer"], r.get("system", ""), r["human_pass"])
            for r in map(json.loads, lines)
        ]


def as_facts(row: Row, entail: Entail) -> bool:
    spec = QuerySpec(query=row.query, expected_facts=(tuple(fact for fact in row.expected if fact.strip())[:200],))
    return bool(grade(spec, Reply(row.answer), entail).passed)


def as_references(row: Row, entail: Entail) -> bool:
    specs = (QuerySpec(query=row.query, reference_answer=reference) for reference in row.expected)
    return any(grade(spec, Reply(row.answer), entail).passed for spec in specs)


def by_rules(row: Row) -> bool:
    return check_fact(row.expected, read(row.answer), query=row.query).met


def by_substring(row: Row) -> bool:
    return any(fact.lower() in row.answer.lower() for fact in row.expected)


def agreement(truths: Sequence[bool], verdicts: Sequence[bool]) -> str:
    right = [verdict for truth, verdict in zip(truths, verdicts, strict=True) if truth]
    wrong = [verdict for truth, verdict in zip(truths, verdicts, strict=True) if not truth]
    passed, slipped = sum(right) / len(right), sum(wrong) / len(wrong)
    return (
        f"balanced accuracy {(passed + 1 - slipped) / 2:.3f}, right answers passed {passed:.1%}, "
        f"wrong answers passed {slipped:.1%}"
    )


def regressions(rows: Sequence[Row], verdicts: Sequence[bool]) -> set[str]:
    """The queries whose gpt4 answer passes and whose gpt35 answer fails."""
    passed = {(row.query, row.system): verdict for row, verdict in zip(rows, verdicts, strict=True)}
    return {row.query for row in rows if passed.get((row.query, "gpt4")) and passed.get((row.query, "gpt35")) is False}


def milliseconds_per_answer(count: int = 2000) -> float:
    answers = [SPEED_ANSWER.format(minutes=minutes) for minutes in range(count)]
    began = time.process_time()
    for answer in answers:
        reading = read(answer)
        if not all(check_fact(fact, reading, query="How do I remove the thermostat?").met for fact in SPEED_FACTS):
            raise SystemExit("The timed answer should meet both facts.")
    return (time.process_time() - began) / count * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds answers/")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--part", choices=PARTS, default="all", help="thresholds were chosen on the `tuning` third")
    options, entail = parser.parse_args(), model()
    for name in options.sets:
        rows = part_of(load(options.data / "answers" / f"{name}.jsonl"), options.part, lambda row: row.query)
        truths = [row.human for row in rows]
        print(f"{name}: {len(rows)} answers")
        graders: dict[str, Callable[[Row], bool]] = {"facts": partial(as_facts, entail=entail)}
        if name == "student_answers":
            graders["references"] = partial(as_references, entail=entail)
        for label, grader in (graders | {"rules only": by_rules, "substring": by_substring}).items():
            verdicts = in_parallel(grader, rows)
            print(f"  {label:10} {agreement(truths, verdicts)}")
            if real := regressions(rows, truths):
                named = regressions(rows, verdicts)
                found = len(named & real)
                print(
                    f"  {'':10} gpt4 to gpt35 regressions: precision {found}/{len(named)}, recall {found}/{len(real)}"
                )
    print(f"{milliseconds_per_answer():.2f} ms of CPU for a {len(SPEED_ANSWER)}-character answer with two facts")


if __name__ == "__main__":
    main()
