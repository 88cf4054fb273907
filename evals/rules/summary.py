"""A run's results, counted."""

from typing import Self

from pydantic import BaseModel

from evals.rules.terms import Change, Outcome


class Tally(BaseModel):
    passed: int = 0
    flaky: int = 0
    failed: int = 0
    errors: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.flaky + self.failed + self.errors

    @property
    def pass_rate(self) -> float | None:
        """Flaky and errored queries stay in the denominator, so that asking again never raises it."""
        return self.passed / self.total if self.total else None

    def add(self, outcome: str, count: int = 1) -> None:
        name = "errors" if outcome == Outcome.ERROR else outcome
        setattr(self, name, getattr(self, name) + count)

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: count + getattr(other, name) for name, count in self})


class Figures(BaseModel):
    """Of first answers, skipping those that give no such figure."""

    confidence_avg: float | None = None
    confidence_min: float | None = None
    confidence_max: float | None = None
    latency_avg: float | None = None
    latency_p50: float | None = None
    latency_p95: float | None = None


class Flips(BaseModel):
    """First answers of the golden queries that were graded both in the baseline and now."""

    pairs: int = 0
    worse: int = 0
    better: int = 0


class Summary(BaseModel):
    golden: Tally = Tally()
    approved: Tally = Tally()
    trial: Tally = Tally()
    promotion_candidates: int = 0
    # These three are of the official queries: golden and approved.
    by_type: dict[str, Tally] = {}
    by_dimension: dict[str, Tally] = {}
    figures: Figures = Figures()
    changes: dict[Change, int] = {}
    flips: Flips = Flips()
    baseline_pass_rate: float | None = None
    # The commonest error messages, with how many queries ended in each.
    errors: dict[str, int] = {}

    @property
    def official(self) -> Tally:
        return self.golden + self.approved

    @property
    def everything(self) -> Tally:
        return self.official + self.trial
