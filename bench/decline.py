"""Simulates diagnostic sessions: how soon a fall in success is flagged, and how often a steady template is."""

import argparse
import random

from knowledge.troubleshooting.sessions import DeclineTest

# Sessions so far, their success, and what it falls to.
CASES = [(300, 0.9, 0.6), (300, 0.98, 0.8), (300, 0.7, 0.3), (300, 0.5, 0.2), (50, 0.9, 0.6), (10, 0.9, 0.6)]
SOON, LATER = 40, 200


def run(watch: DeclineTest, dice: random.Random, sessions: int, rate: float) -> DeclineTest:
    """Up to the flag, if one is raised."""
    for _ in range(sessions):
        if (watch := watch.after(dice.random() < rate)).has_fallen:
            break
    return watch


def simulate(history: int, rate: float, fallen: float, *, templates: int, seed: int = 1) -> tuple[float, float, float]:
    """The share flagged during the history; and of the others, soon after a fall, and later with no fall."""
    dice = random.Random(seed)
    watches = [watch for _ in range(templates) if not (watch := run(DeclineTest(), dice, history, rate)).has_fallen]
    caught = sum(run(watch, dice, SOON, fallen).has_fallen for watch in watches)
    false = sum(run(watch, dice, LATER, rate).has_fallen for watch in watches)
    return 1 - len(watches) / templates, caught / len(watches), false / len(watches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--templates", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"| History | Falls to | Flagged within {SOON} | Steady, flagged in the next {LATER} | In the history |")
    for history, rate, fallen in CASES:
        early, caught, false = simulate(history, rate, fallen, templates=options.templates, seed=options.seed)
        print(f"| {history} at {rate:.0%} | {fallen:.0%} | {caught:.1%} | {false:.1%} | {early:.1%} |")


if __name__ == "__main__":
    main()
