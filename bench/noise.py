"""Confirms `bench.pass_rates` through the real command, against a loopback target that is wrong at random."""

import argparse
import random
from typing import Any

from bench.installation import Installation, assistant, scratch_installation

QUERIES, FALLEN, QUIET_NIGHTS, FALLEN_NIGHTS = 200, 20, 5, 5
# How often every query is wrong, and how often the fallen ones come to be.
SCENES = ((0.0, 0.5), (0.1, 0.7))


def named(run: dict[str, Any]) -> set[str]:
    return {result["query"] for result in run["results"] if result["change"] == "regression"}


def scene(installation: Installation, slug: str, usual: float, fallen_to: float) -> None:
    dice = {f"q{number}": random.Random(f"{slug} {number}") for number in range(QUERIES)}
    chosen = random.Random(slug).sample(list(dice), 2 * FALLEN)
    fallen, broken = set(chosen[:FALLEN]), set(chosen[FALLEN:])
    chances: dict[str, float] = {}

    def answer(query: str) -> str:
        return f"Remove the {4 if dice[query].random() < chances.get(query, usual) else 3} bolts."

    with assistant(answer) as url:
        installation.configure([slug], ({"query": query, "expected_facts": ["3 bolts"]} for query in dice), url=url)
        installation.night(slug, "--lock-baseline")
        chances = dict.fromkeys(fallen, fallen_to)
        falling = [installation.night(slug) for _ in range(FALLEN_NIGHTS)]
        chances = {}
        mended, *quiet = (installation.night(slug) for _ in range(1 + QUIET_NIGHTS))
        chances = dict.fromkeys(broken, 1.0)
        breaking = installation.night(slug)

    false = {query for run in (*falling, mended, *quiet) for query in named(run) - fallen} | named(breaking) - broken
    calls = sum(result["attempts"] for run in quiet for result in run["results"]) / QUIET_NIGHTS / QUERIES
    print(f"Wrong {usual:.0%} of the time; straight after the lock, {FALLEN} queries fall to {fallen_to:.0%} wrong")
    print(f"  named, night by night: {[len(named(run) & fallen) for run in falling]}")
    print(f"  exit codes: {[run['exit_code'] for run in falling]}")
    print(f"  still named on the night of the mend: {len(named(mended))}, exit code {mended['exit_code']}")
    print(f"  {QUIET_NIGHTS} quiet nights: {calls:.2f} calls a query, exit codes {[run['exit_code'] for run in quiet]}")
    print(f"  named on the night that {FALLEN} others break outright: {len(named(breaking) & broken)}")
    print(f"  false regressions in all these nights: {len(false)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    seed = parser.parse_args().seed
    with scratch_installation() as installation:
        for number, (usual, fallen_to) in enumerate(SCENES):
            scene(installation, f"noise-{number}-{seed}", usual, fallen_to)


if __name__ == "__main__":
    main()
