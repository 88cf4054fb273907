"""A run's results as counts and figures, and the statistics on them."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Self
from uuid import UUID

from pydantic import BaseModel

from core.text import counted
from evals.domain.outcomes import Change, Outcome, Unguarded
from evals.domain.run_findings import RunFinding


class Tally(BaseModel):
    passed: int = 0
    flaky: int = 0
    failed: int = 0
    unsure: int = 0
    errors: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.flaky + self.failed + self.unsure + self.errors

    @property
    def pass_rate(self) -> float | None:
        """Flaky, unsure and errored queries stay in the denominator, so that asking again never raises it."""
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


class Spending(BaseModel):
    """What the target's answers cost. A figure that no answer gave is None."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    # The answers that were asked for, and those of them that gave a figure.
    answers: int = 0
    counted: int = 0

    @property
    def tokens(self) -> str:
        if self.input_tokens is None and self.output_tokens is None:
            return "unknown"
        sent, received = ("unknown" if n is None else f"{n:,}" for n in (self.input_tokens, self.output_tokens))
        return f"{sent} in, {received} out"

    @property
    def price(self) -> str:
        """With enough decimals that a small cost never reads as 0. It is in the currency of the target's `prices`."""
        if not self.cost:
            return "unknown" if self.cost is None else "0"
        return f"{self.cost:,.{max(2, 2 - math.floor(math.log10(self.cost)))}f}"

    @property
    def coverage(self) -> str:
        if self.counted < self.answers:
            return f"only {self.counted} of {counted(self.answers, 'answer')} gave a count"
        return counted(self.answers, "answer")

    def __str__(self) -> str:
        return f"tokens {self.tokens}; cost {self.price} ({self.coverage})" if self.counted else "unknown"


class Recorded(BaseModel):
    """A file of recorded answers, as a run matched it with the queries."""

    file: str
    rows: int
    # Rows that answer none of the run's queries: how many, and the first of them with the reason.
    unmatched: int = 0
    unmatched_rows: list[str] = []
    # Queries that no row answers: how many, and the first of them.
    unanswered: int = 0
    unanswered_queries: list[str] = []

    def __str__(self) -> str:
        rows, queries = counted(self.unmatched, "row"), counted(self.unanswered, "query", "queries")
        return f"{self.file}, {counted(self.rows, 'row')}; {rows} with no query, {queries} with no row"

    @property
    def lists(self) -> list[tuple[str, int, list[str]]]:
        """A title, a count and the first names, for each list that isn't empty."""
        both = [
            ("Queries with no row", self.unanswered, self.unanswered_queries),
            ("Rows that match no query", self.unmatched, self.unmatched_rows),
        ]
        return [one for one in both if one[1]]


class Flips(BaseModel):
    """First answers of the queries that plainly passed or failed, both before and now."""

    pairs: int = 0
    worse: int = 0
    better: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: count + getattr(other, name) for name, count in self})


class Since(BaseModel):
    """How approved queries have changed since an earlier result of each."""

    plain: Flips = Flips()
    # With unsure answers too, as misses.
    every: Flips = Flips()

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        since = cls()
        for before, now in pairs:
            for flips in [since.every] if Outcome.UNSURE in (before, now) else [since.every, since.plain]:
                flips.pairs += 1
                flips.worse += before == Outcome.PASSED != now
                flips.better += before != Outcome.PASSED == now
        return since


class ApprovedChange(BaseModel):
    """Since each approved query's first result after the last lock, and since its last result before any fall."""

    first: Since = Since()
    recent: Since = Since()
    # Of those that passed in either.
    failed: int = 0
    unsure: int = 0


class Support(BaseModel):
    """First answers whose grounding was measured, and how many of them hold a sentence that no source supports."""

    measured: int = 0
    unsupported: int = 0
    # Golden queries that were measured in the baseline too, and how many of them held such a sentence then.
    pairs: int = 0
    baseline_unsupported: int = 0
    worse: int = 0
    better: int = 0
    # Golden queries that were measured in the baseline, and were answered now but not measured.
    no_longer_measured: int = 0

    def add(self, *, before: int | None, now: int | None, count: int = 1) -> None:
        """`before` and `now` count an answer's unsupported sentences. None means not measured."""
        if now is None:
            self.no_longer_measured += count * (before is not None)
            return
        self.measured += count
        self.unsupported += count * bool(now)
        if before is not None:
            self.pairs += count
            self.baseline_unsupported += count * bool(before)
            self.worse += count * bool(now and not before)
            self.better += count * bool(before and not now)

    @property
    def lines(self) -> list[str]:
        """As every report words it."""
        lines = []
        if self.measured:
            then = str(self.baseline_unsupported) if self.pairs else "not measured"
            then += f" of {self.pairs}" if 0 < self.pairs < self.measured else ""
            verb = "holds" if 1 in (self.unsupported, self.measured) else "hold"
            answers = counted(self.measured, "answer")
            lines.append(f"{self.unsupported} of {answers} {verb} an unsupported sentence (baseline: {then}).")
        if self.no_longer_measured:
            lines.append(
                f"Grounding was measured in the baseline but not now for {counted(self.no_longer_measured, 'answer')}. "
                "Check that the target still sends its sources with their full text."
            )
        return lines


class Guarded(BaseModel):
    """How many golden queries would be named if they broke."""

    total: int = 0
    guarded: int = 0
    unguarded: dict[Unguarded, int] = {}

    @classmethod
    def of(cls, reasons: Iterable[Unguarded | None]) -> Self:
        """One reason for each golden query: None if it is guarded."""
        counts = Counter(reasons)
        return cls(total=counts.total(), guarded=counts[None], unguarded={w: counts[w] for w in Unguarded if counts[w]})

    def __str__(self) -> str:
        return f"{self.guarded} of {counted(self.total, 'golden query', 'golden queries')} guarded"


class Stale(BaseModel):
    """A fact that a query expects, and that the manual no longer states."""

    query_id: UUID
    fact: str
    # With the manual's new value, where that is plain.
    new_fact: str = ""

    def __str__(self) -> str:
        if self.new_fact:
            return f"The manual now says “{self.new_fact}”, not “{self.fact}”."
        return f"The manual no longer says “{self.fact}”."


class Summary(BaseModel):
    golden: Tally = Tally()
    approved: Tally = Tally()
    trial: Tally = Tally()
    promotion_candidates: int = 0
    # These four are of the official queries: golden and approved.
    by_type: dict[str, Tally] = {}
    by_tag: dict[str, Tally] = {}
    by_dimension: dict[str, Tally] = {}
    figures: Figures = Figures()
    usage: Spending = Spending()
    # Golden and approved queries to which a file of recorded answers gave no answer that could be graded.
    unanswered: int = 0
    changes: dict[Change, int] = {}
    flips: Flips = Flips()
    grounding: Support = Support()
    # None in runs from before this was counted.
    guarded: Guarded | None = None
    approved_change: ApprovedChange = ApprovedChange()
    # The stale facts that answers to golden queries still gave.
    stale: list[Stale] = []
    findings: list[RunFinding] = []
    baseline_pass_rate: float | None = None
    # The commonest error messages, with how many queries ended in each.
    errors: dict[str, int] = {}

    @property
    def stale_query_ids(self) -> list[UUID]:
        return list(dict.fromkeys(stale.query_id for stale in self.stale))

    @property
    def to_lock(self) -> Tally:
        """Where no query is golden, a lock still sets what the approved ones are compared with."""
        return self.golden if self.golden.total else self.approved

    @property
    def official(self) -> Tally:
        return self.golden + self.approved

    @property
    def everything(self) -> Tally:
        return self.official + self.trial


def worst_first(scores: dict[str, Tally]) -> list[tuple[str, Tally]]:
    return sorted(scores.items(), key=lambda score: (score[1].pass_rate or 0, score[0]))


def mcnemar_p(*, worse: int, better: int) -> float:
    """One-sided and exact: the chance of so many flips for the worse, were each flip a fair coin."""
    flips = worse + better
    log_all = math.lgamma(flips + 1) - flips * math.log(2)
    ways = (math.exp(log_all - math.lgamma(k + 1) - math.lgamma(flips - k + 1)) for k in range(better + 1))
    return min(1.0, math.fsum(ways))


def wilson_interval(passed: int, total: int, z: float = 1.96) -> tuple[float, float]:
    """A 95% interval by default. Unlike the textbook one, it holds up at 0%, at 100% and on few queries."""
    if not total:
        return 0.0, 1.0
    centre = (passed + z * z / 2) / (total + z * z)
    reach = z * math.sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return max(0.0, centre - reach), min(1.0, centre + reach)
