"""How many failures in a row it takes before chance is no longer a fair explanation.

Each query is taken to have its own chance of a wrong answer. The spread of those chances over the namespace is
fitted to the queries' records (a mixture, by expectation-maximisation), and one query's record then says where in
that spread it is likely to lie. So a query with a short record is judged by its neighbours, and one with a long
record by itself.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from evals.rules.terms import Rules

CHANCES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
FITTING_ROUNDS = 100
# By chance alone: at most one false regression in fifty runs, and one in 10,000 for any one query.
FALSE_ALARMS_PER_RUN = 0.02
FALSE_ALARMS_PER_QUERY = 1e-4


@dataclass(frozen=True, slots=True)
class Record:
    """A query's answers in the runs where it passed in the end. A failed run may be a true fault, so isn't counted."""

    wrong: int = 0
    right: int = 0


class Flakiness:
    def __init__(self, records: Mapping[Record, int]) -> None:
        """`records` gives the number of queries that have each record."""
        self._weights = [1 / len(CHANCES)] * len(CHANCES)
        if not any(record.wrong for record in records):
            self._weights = [float(chance == 0) for chance in CHANCES]
            return
        likelihoods = [(_likelihoods(record), count) for record, count in records.items()]
        for _ in range(FITTING_ROUNDS):
            shares = [[count * share for share in self._posterior(row)] for row, count in likelihoods]
            self._weights = _normalised([sum(column) for column in zip(*shares, strict=True)])

    def failures_needed(self, record: Record, *, queries: int, rules: Rules) -> int:
        tolerated = min(FALSE_ALARMS_PER_QUERY, FALSE_ALARMS_PER_RUN / max(queries, 1))
        posterior = self._posterior(_likelihoods(record))
        for failures in range(rules.min_attempts, rules.max_attempts):
            if sum(share * chance**failures for share, chance in zip(posterior, CHANCES, strict=True)) <= tolerated:
                return failures
        return rules.max_attempts

    def _posterior(self, likelihoods: list[float]) -> list[float]:
        joint = [weight * likelihood for weight, likelihood in zip(self._weights, likelihoods, strict=True)]
        # A record unlike any that was fitted speaks for itself.
        return _normalised(joint if any(joint) else likelihoods)


def _likelihoods(record: Record) -> list[float]:
    logs = [
        record.wrong * math.log(chance) + record.right * math.log1p(-chance)
        if chance
        else (-math.inf if record.wrong else 0.0)
        for chance in CHANCES
    ]
    highest = max(logs)
    return [math.exp(value - highest) for value in logs]


def _normalised(values: list[float]) -> list[float]:
    total = sum(values)
    return [value / total for value in values]
