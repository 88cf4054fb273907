"""How likely a query is to miss, by its own record and by its namespace's.

Each query is taken to have its own chance of a miss. The spread of those chances over the namespace is fitted to the
queries' records (a mixture, by expectation-maximisation), and one query's record then says where in that spread it
lies. So a query with a short record is judged by its neighbours, and one with a long record by itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evals.domain.rates import PassRecord

Vector = NDArray[np.float64]

# Neither end is certain, so that no single answer settles anything.
CHANCES = np.array([0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.999])
# What is assumed of a namespace that has shown nothing: most queries are steady. It weighs as much as one query.
USUAL = np.array([50, 12, 10, 8, 4, 3, 2, 1.5, 1, 0.7, 0.5, 0.3, 0.2, 6.8]) / 100
FITTING_ROUNDS = 100
SMALLEST_FALL = 0.3
# A query that fell may since have moved to any other fallen rate, such as from always wrong to half wrong.
CHANCE_OF_MOVING = 0.1


def _falls() -> Vector:
    """Row i: where a query with chance i may fall to. Any rate that is lower by enough is as likely as another."""
    reachable = CHANCES[None, :] >= np.minimum(CHANCES[:, None] + SMALLEST_FALL - 0.025, CHANCES[-1])
    return reachable / reachable.sum(axis=1, keepdims=True)


FALLS = _falls()
LOG_PASS, LOG_MISS = np.log1p(-CHANCES), np.log(CHANCES)


@dataclass(frozen=True, slots=True)
class MissRates:
    """The share of a namespace's queries at each of `CHANCES`."""

    shares: tuple[float, ...] = tuple(USUAL.tolist())
    # Whether any query has both passed and missed.
    any_wavers: bool = False

    @classmethod
    def fitted(cls, records: Mapping[PassRecord, int]) -> Self:
        """`records` gives the number of queries that have each record."""
        if not records:
            return cls()
        likelihoods = np.array([_likelihoods(record) for record in records])
        counts, shares = np.array(list(records.values())), USUAL
        for _ in range(FITTING_ROUNDS):
            shares = (shares * ((counts / (likelihoods @ shares)) @ likelihoods) + USUAL) / (counts.sum() + 1)
        return cls(tuple(shares.tolist()), any(record.passed and record.missed for record in records))

    def odds_of_fall(self, record: PassRecord, seen: PassRecord) -> float:
        """How much likelier the answers `seen` are if the query fell than if it is as it was."""
        return _odds_of_fall(self.shares, record, seen)

    def odds_of_return(self, record: PassRecord, suspect: PassRecord, seen: PassRecord) -> float:
        """How much likelier `seen` is if the query is as it was than if it is still down, where `suspect` put it."""
        before, fallen = _before_and_fallen(self.shares, record)
        down = (1 - CHANCE_OF_MOVING) * _normalised(fallen * _likelihoods(suspect)) + CHANCE_OF_MOVING * fallen
        return float((before @ _likelihoods(seen)) / (down @ _likelihoods(seen)))

    def of_misses(self, record: PassRecord, count: int) -> float:
        """The chance of so many misses in a row from a query that can pass."""
        before, _ = _before_and_fallen(self.shares, record)
        return float(_normalised(before[:-1]) @ CHANCES[:-1] ** count)


@lru_cache(maxsize=4096)
def _odds_of_fall(shares: tuple[float, ...], record: PassRecord, seen: PassRecord) -> float:
    before, fallen = _before_and_fallen(shares, record)
    return float((fallen @ _likelihoods(seen)) / (before @ _likelihoods(seen)))


@lru_cache(maxsize=4096)
def _before_and_fallen(shares: tuple[float, ...], record: PassRecord) -> tuple[Vector, Vector]:
    before = _normalised(np.array(shares) * _likelihoods(record))
    return before, before @ FALLS


@lru_cache(maxsize=4096)
def _likelihoods(record: PassRecord) -> Vector:
    """Up to a factor, and never zero, so that a record of any length can be divided by."""
    logs = record.passed * LOG_PASS + record.missed * LOG_MISS
    return np.exp(np.maximum(logs - logs.max(), -200))


def _normalised(weights: Vector) -> Vector:
    return weights / weights.sum()
