"""How likely a query is to miss, by its own record and by its namespace's.

Each query is taken to have its own chance of a miss. The spread of those chances over the namespace is fitted to the
queries' records (a mixture, by expectation-maximisation), and one query's record then says where in that spread it
lies. So a query with a short record is judged by its neighbours, and one with a long record by itself.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from operator import mul
from typing import Self

from evals.domain.rates import PassRecord

# With only 14 numbers each, NumPy would gain nothing, and would add a tenth to a run's memory.
Vector = tuple[float, ...]

# Neither end is certain, so that no single answer settles anything.
CHANCES = (0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.999)
# What is assumed of a namespace that has shown nothing: most queries are steady. It weighs as much as one query.
USUAL = tuple(percent / 100 for percent in (50, 12, 10, 8, 4, 3, 2, 1.5, 1, 0.7, 0.5, 0.3, 0.2, 6.8))
FITTING_ROUNDS = 100
SMALLEST_FALL = 0.3
# A query that fell may since have moved to any other fallen rate, such as from always wrong to half wrong.
CHANCE_OF_MOVING = 0.1


def _normalised(weights: Iterable[float]) -> Vector:
    listed = tuple(weights)
    total = sum(listed)
    return tuple(weight / total for weight in listed)


def _dot(first: Iterable[float], second: Iterable[float]) -> float:
    return float(sum(map(mul, first, second)))


def _falls(start: float) -> Vector:
    """Where a query with this chance may fall to. Any rate that is lower by enough is as likely as another."""
    return _normalised(chance >= min(start + SMALLEST_FALL - 0.025, CHANCES[-1]) for chance in CHANCES)


# Row i: the chance of falling to CHANCES[i], from each of them.
FALLS_TO = tuple(zip(*map(_falls, CHANCES), strict=True))


@dataclass(frozen=True, slots=True)
class MissRates:
    """The share of a namespace's queries at each of `CHANCES`."""

    shares: Vector = USUAL
    # Whether any query has both passed and missed.
    any_wavers: bool = False

    @classmethod
    def fitted(cls, records: Mapping[PassRecord, int]) -> Self:
        """`records` gives the number of queries that have each record."""
        if not records:
            return cls()
        rows, shares = [_likelihoods(record) for record in records], USUAL
        columns = list(zip(*rows, strict=True))
        for _ in range(FITTING_ROUNDS):
            weights = [count / _dot(row, shares) for row, count in zip(rows, records.values(), strict=True)]
            parts = zip(shares, columns, USUAL, strict=True)
            shares = _normalised(share * _dot(weights, column) + usual for share, column, usual in parts)
        return cls(shares, any(record.passed and record.missed for record in records))

    def odds_of_fall(self, record: PassRecord, seen: PassRecord) -> float:
        """How much likelier the answers `seen` are if the query fell than if it is as it was."""
        before, fallen = _before_and_fallen(self.shares, record)
        return _dot(fallen, _likelihoods(seen)) / _dot(before, _likelihoods(seen))

    def odds_of_return(self, record: PassRecord, suspect: PassRecord, seen: PassRecord) -> float:
        """How much likelier `seen` is if the query is as it was than if it is still down, where `suspect` put it."""
        before, fallen = _before_and_fallen(self.shares, record)
        likelihoods, down = _likelihoods(seen), _normalised(map(mul, fallen, _likelihoods(suspect)))
        if_down = (1 - CHANCE_OF_MOVING) * _dot(down, likelihoods) + CHANCE_OF_MOVING * _dot(fallen, likelihoods)
        return _dot(before, likelihoods) / if_down

    def of_misses(self, record: PassRecord, count: int) -> float:
        """The chance of so many misses in a row from a query that can pass."""
        before, _ = _before_and_fallen(self.shares, record)
        return _dot(_normalised(before[:-1]), (chance**count for chance in CHANCES[:-1]))


@lru_cache(maxsize=4096)
def _before_and_fallen(shares: Vector, record: PassRecord) -> tuple[Vector, Vector]:
    before = _normalised(map(mul, shares, _likelihoods(record)))
    return before, tuple(_dot(before, row) for row in FALLS_TO)


@lru_cache(maxsize=4096)
def _likelihoods(record: PassRecord) -> Vector:
    """Up to a factor, and never zero, so that a record of any length can be divided by."""
    logs = [record.passed * math.log1p(-chance) + record.missed * math.log(chance) for chance in CHANCES]
    top = max(logs)
    return tuple(math.exp(max(log - top, -200)) for log in logs)
