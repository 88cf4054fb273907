"""Simulates nights against targets that are wrong at random, with the very functions that a run uses."""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import mean

from evals.scoring.miss_rates import MissRates
from evals.scoring.outcomes import Rules
from evals.scoring.pass_rates import Draw, SequentialTest, measured
from evals.scoring.rates import PassRecord, Rates, RateState

LOCK_ANSWERS, MIN_MISSES, BUDGET = Rules().lock_answers, Rules().min_attempts, Rules().max_attempts
PASS, MISS = PassRecord(passed=1), PassRecord(missed=1)
# For a query's number: the chance that each of its checks is missed.
Noise = Callable[[int], tuple[float, ...]]
NOISES: dict[str, Noise] = {
    "never": lambda number: (0.0,),
    "10% of the time": lambda number: (0.1,),
    "10%, over three checks": lambda number: (0.035, 0.035, 0.035),
    "mostly never, some 10%, some 40%": lambda number: ({0: 0.4, 1: 0.1, 2: 0.1}.get(number % 10, 0.0),),
    "half the time, on a fifth": lambda number: (0.5 if number % 5 == 0 else 0.0,),
}


@dataclass
class Namespace:
    dice: random.Random
    chances: list[tuple[float, ...]]
    rates: list[Rates] = field(default_factory=list)
    calls: int = 0

    @classmethod
    def locked(cls, noise: Noise, seed: str, *, queries: int = 200, answers: int = LOCK_ANSWERS) -> "Namespace":
        namespace = cls(random.Random(seed), [noise(number) for number in range(queries)])
        namespace.rates = [namespace.measure(number, answers) for number in range(queries)]
        namespace.calls = 0
        return namespace

    def measure(self, number: int, answers: int = LOCK_ANSWERS) -> Rates:
        draws = [self.ask(number) for _ in range(answers)]
        while len(draws) < MIN_MISSES and not any(draw.whole.passed for draw in draws):
            draws.append(self.ask(number))
        return measured(draws)

    def ask(self, number: int) -> Draw:
        self.calls += 1
        missed = [self.dice.random() < chance for chance in self.chances[number]]
        if not any(missed):
            return Draw(PASS)
        return Draw(MISS, {f"check {place}": MISS if miss else PASS for place, miss in enumerate(missed)})

    def night(self) -> set[int]:
        """The queries that stand named after it."""
        chances = MissRates.fitted(Counter(rates.whole.record for rates in self.rates))
        test = SequentialTest(chances, len(self.rates), MIN_MISSES, BUDGET)
        for number, rates in enumerate(self.rates):
            draws = [self.ask(number)]
            while (night := test.night(rates, draws)).wants_answer:
                draws.append(self.ask(number))
            self.rates[number] = night.rates
        return {number for number, rates in enumerate(self.rates) if rates.state == RateState.FELL}

    def fall(self, to: float, count: int) -> set[int]:
        """Some queries come to miss this often, all through their first check."""
        fallen = set(self.dice.sample(range(len(self.chances)), count))
        for number in fallen:
            self.chances[number] = (to, *self.chances[number][1:])
        return fallen


def named_share(namespace: Namespace, *, to: float, nights: int) -> float:
    fallen = namespace.fall(to, max(1, len(namespace.rates) // 10))
    named = set().union(*(namespace.night() for _ in range(nights)))
    return len(named & fallen) / len(fallen)


def quiet_nights(namespace: Namespace, nights: int = 365) -> tuple[int, float, float]:
    """False regressions, each of which is then locked anew; and calls a query, on average and on the worst night."""
    false, calls = 0, []
    for _ in range(nights):
        namespace.calls = 0
        named = namespace.night()
        calls.append(namespace.calls / len(namespace.rates))
        false += len(named)
        for number in named:
            namespace.rates[number] = namespace.measure(number, BUDGET)
    return false, mean(calls), max(calls)


def staying_and_mending(namespace: Namespace, *, to: float) -> tuple[float, float]:
    """The share of nights on which a named query that is still down stays named, and the share back on being mended."""
    usual = list(namespace.chances)
    fallen = namespace.fall(to, len(usual) // 10)
    named, stayed = namespace.night() & fallen, []
    for _ in range(9):
        before, named = named, namespace.night() & fallen
        stayed += [number in named for number in before]
    namespace.chances = usual
    return mean(stayed), len(named - namespace.night()) / len(named)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |")


def percent(shares: Iterable[float]) -> str:
    return f"{mean(shares):.1%}"


def falls(seeds: Sequence[int]) -> None:
    row("Wrong at random", "Named in five nights, falling to 50% wrong", "To 70%", "To 100%, on the first night")
    for name, noise in NOISES.items():
        cells = (
            percent(named_share(Namespace.locked(noise, f"{to} {seed}"), to=to, nights=nights) for seed in seeds)
            for to, nights in ((0.5, 5), (0.7, 5), (1.0, 1))
        )
        row(name, *cells)


def breaks(seeds: Sequence[int]) -> None:
    sizes = (1, 3, 10, 200)
    row("Broken outright, with one answer a query in the baseline", *(f"{size} queries" for size in sizes))
    for name in ("never", "10% of the time"):
        cells = (
            percent(
                named_share(Namespace.locked(NOISES[name], str(seed), queries=size, answers=1), to=1, nights=1)
                for seed in seeds
            )
            for size in sizes
        )
        row(name, *cells)


def returns(seeds: Sequence[int]) -> None:
    row("Wrong at random", "Fell to", "Stays named, of nights", "Back on the night it is mended")
    for name, to in (("never", 0.5), ("never", 1.0), ("10% of the time", 0.7), ("10% of the time", 1.0)):
        stayed, back = zip(
            *(staying_and_mending(Namespace.locked(NOISES[name], str(seed)), to=to) for seed in seeds), strict=True
        )
        row(name, f"{to:.0%}", percent(stayed), percent(back))


def years(seeds: Sequence[int]) -> None:
    row("Wrong at random", "Queries", "False in a quiet year, by seed", "Calls a query", "On the worst night")
    for name, size in [*((name, 200) for name in NOISES), ("10% of the time", 10)]:
        namespaces = (Namespace.locked(NOISES[name], str(seed), queries=size) for seed in seeds)
        false, calls, worst = zip(*map(quiet_nights, namespaces), strict=True)
        row(name, size, ", ".join(map(str, false)), f"{mean(calls):.2f}", f"{max(worst):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200, help="the constants were chosen on seeds below 200")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--years", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for table in (falls, breaks, returns):
        table(seeds)
        print()
    years(range(options.first_seed, options.first_seed + options.years))


if __name__ == "__main__":
    main()
