"""Counts false regressions against a target that is wrong at random, then breaks queries for real."""

import argparse
import random
from collections.abc import Callable
from dataclasses import dataclass

from bench.installation import Installation, assistant, scratch_installation

QUERIES, NIGHTS, BROKEN = 200, 6, 20
NOISES: dict[str, Callable[[int], float]] = {
    "every query wrong 10% of the time": lambda number: 0.1,
    "40 queries wrong half the time": lambda number: 0.5 if number < 40 else 0.0,
}


@dataclass
class Week:
    false_regressions: int = 0
    calls: int = 0
    named: int = 0


def week(installation: Installation, slug: str, chance: Callable[[int], float]) -> Week:
    dice = {f"q{number}": random.Random(f"{slug} {number}") for number in range(QUERIES)}
    broken: set[str] = set()
    seen = Week()

    def answer(query: str) -> str:
        is_wrong = query in broken or dice[query].random() < chance(int(query[1:]))
        return f"Remove the {4 if is_wrong else 3} bolts."

    with assistant(answer) as url:
        installation.configure([slug], ({"query": query, "expected_facts": ["3 bolts"]} for query in dice), url=url)
        installation.night(slug, "--lock-baseline")
        for _ in range(NIGHTS):
            results = installation.night(slug)["results"]
            seen.false_regressions += sum(result["change"] == "regression" for result in results)
            seen.calls += sum(result["attempts"] for result in results)
        broken.update(random.Random(slug).sample(list(dice), BROKEN))
        results = installation.night(slug)["results"]
        seen.named = sum(result["change"] == "regression" and result["query"] in broken for result in results)
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    with scratch_installation() as installation:
        for number, (name, chance) in enumerate(NOISES.items()):
            weeks = [week(installation, f"noise-{number}-{seed}", chance) for seed in seeds]
            print(name)
            print(f"  false regressions in {NIGHTS} nights, by seed: {[seen.false_regressions for seen in weeks]}")
            print(f"  calls a query, at most: {max(seen.calls for seen in weeks) / NIGHTS / QUERIES:.3f}")
            print(f"  named of {BROKEN} broken, by seed: {[seen.named for seen in weeks]}")


if __name__ == "__main__":
    main()
