"""Simulates nights against targets that are wrong at random, with the very functions that a run uses."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import mean

from evals.domain.outcomes import Rules
from evals.domain.rates import PassRecord, Rates, RateState
from evals.scoring.miss_rates import MissRates
from evals.scoring.pass_rates import Draw, SequentialTest, measured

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
