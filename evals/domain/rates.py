"""A query's pass rates, as they are stored. `evals.scoring.pass_rates` has the test that moves them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any, Self

from pydantic import TypeAdapter


@dataclass(frozen=True, slots=True)
class PassRecord:
    """Counts of answers, such as "19 of 20"."""

    passed: int = 0
    missed: int = 0
    # Those of the misses that the grader could not call wrong.
    unsure: int = 0

    @classmethod
    def of(cls, parts: Iterable["PassRecord"]) -> Self:
        passed = missed = unsure = 0
        for part in parts:
            passed, missed, unsure = passed + part.passed, missed + part.missed, unsure + part.unsure
        return cls(passed, missed, unsure)

    def __add__(self, other: "PassRecord") -> "PassRecord":
        return PassRecord(self.passed + other.passed, self.missed + other.missed, self.unsure + other.unsure)

    def __str__(self) -> str:
        return f"{self.passed} of {self.total}"

    @property
    def total(self) -> int:
        return self.passed + self.missed

    @property
    def is_reliable(self) -> bool:
        return self.passed >= max(self.missed, 1)


EMPTY = PassRecord()


class RateState(StrEnum):
    """From best to worst."""

    CALM = "calm"
    TESTING = "testing"
    # It fell, and most of its misses are answers that the grader is unsure of.
    UNSURE = "unsure"
    FELL = "fell"

    def rank(self) -> int:
        return list(RateState).index(self)

    @property
    def has_fallen(self) -> bool:
        return self in (RateState.UNSURE, RateState.FELL)


@dataclass(frozen=True, slots=True)
class Rate:
    """What is known of a query's whole answer, or of one check."""

    record: PassRecord = EMPTY
    state: RateState = RateState.CALM
    # The answers since the miss that opened the test.
    suspect: PassRecord = EMPTY
    # Once named: the answers of a test for being back that a night's budget cut short.
    recovery: PassRecord = EMPTY


@dataclass(frozen=True, slots=True)
class Rates:
    whole: Rate = Rate()
    # Only the checks that differ from the whole, which for a steady query is none.
    checks: Mapping[str, Rate] = field(default_factory=dict)

    def of(self, check: str) -> Rate:
        return self.checks.get(check, self.whole)

    @property
    def state(self) -> RateState:
        if not self.checks:
            return self.whole.state
        return max([self.whole.state, *(rate.state for rate in self.checks.values())], key=RateState.rank)


@dataclass(frozen=True, slots=True)
class RateChange:
    """The figures to show: "passed 20 of 20 before, 4 of 9 now". `check` is empty for the whole answer."""

    state: RateState
    before: PassRecord
    now: PassRecord
    check: str = ""
    # It was named before this night, and is no longer.
    is_back: bool = False
    # None of this night's answers had a verdict on the check, so `now` is from earlier nights.
    is_unmeasured: bool = False

    def __str__(self) -> str:
        when = "since then, and could not be measured in this run" if self.is_unmeasured else "now"
        figures = f"passed {self.before} before, {self.now} {when}"
        kind, _, expected = self.check.partition(": ")
        return f"the {kind.replace('_', ' ')} “{expected}” {figures}" if self.check else figures


def dump_rates(rates: Rates) -> dict[str, Any]:
    return _RATES.dump_python(rates, mode="json", exclude_defaults=True)


def load_rates(stored: Any) -> Rates:
    return _RATES.validate_python(stored or {})


@lru_cache(maxsize=256)
def parse_rates(stored: str) -> Rates:
    """From JSON text. Steady queries that were locked together all have the same."""
    return _RATES.validate_json(stored)


def dump_rate_change(finding: RateChange | None) -> dict[str, Any] | None:
    return _RATE_CHANGE.dump_python(finding, mode="json", exclude_defaults=True)


def load_rate_change(stored: Any) -> RateChange | None:
    return _RATE_CHANGE.validate_python(stored)


_RATES = TypeAdapter(Rates)
_RATE_CHANGE: TypeAdapter[RateChange | None] = TypeAdapter(RateChange | None)
