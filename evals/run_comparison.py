"""Any two runs side by side: quality first, then latency and confidence."""

from dataclasses import dataclass
from statistics import median
from typing import NamedTuple
from uuid import UUID

from core.errors import Refused
from evals.domain.outcomes import NONE_PASSED, SOME_PASSED, Outcome
from evals.domain.summary import mcnemar_p
from evals.models import Result, Run


class QueryOutcome(NamedTuple):
    """How a query did in one of the runs."""

    result_id: int
    fingerprint: str
    outcome: str
    latency_ms: int | None
    confidence: float | None
    unsure_at_first: bool

    @property
    def is_plain(self) -> bool:
        return not self.unsure_at_first and self.outcome != Outcome.UNSURE


class OutcomePair(NamedTuple):
    before: QueryOutcome
    after: QueryOutcome


@dataclass(frozen=True)
class MedianShift:
    """A figure's median in each run, over the queries that passed in both: a quick wrong answer is no gain."""

    before: float
    after: float
    pairs: int


@dataclass(frozen=True)
class RunComparison:
    # Graded in both runs, by the same checks.
    compared: int
    passed_before: int
    passed_after: int
    broke: list[OutcomePair]
    mended: list[OutcomePair]
    # Flaky in one run only, which may be chance.
    wavered: list[OutcomePair]
    # Newly unsure, or unsure before and failed now.
    unsure: list[OutcomePair]
    # Its question or checks differ between the runs, so it is in no figure. It may have got worse all the same.
    edited: list[OutcomePair]
    # The lengths of those five, by name. A stored comparison keeps only the start of each.
    counts: dict[str, int]
    # Two-sided and exact, on first answers that were not unsure. None if none of them flipped.
    p: float | None
    errors: int
    only_before: int
    only_after: int
    latency: MedianShift | None
    confidence: MedianShift | None


def compare(*, before: Run, after: Run) -> RunComparison:
    if before.pk == after.pk:
        raise Refused("Choose two different runs.")
    old, new = _sides(before), _sides(after)
    shared = [OutcomePair(old[query_id], side) for query_id, side in new.items() if query_id in old]
    alike = [pair for pair in shared if pair.before.fingerprint == pair.after.fingerprint]
    edited = [pair for pair in shared if pair.before.fingerprint != pair.after.fingerprint]
    graded = [pair for pair in alike if Outcome.ERROR not in (pair.before.outcome, pair.after.outcome)]
    moved = [pair for pair in graded if pair.before.outcome != pair.after.outcome]
    steady = [pair for pair in graded if pair.before.outcome == pair.after.outcome == Outcome.PASSED]
    plain = [pair for pair in moved if pair.before.is_plain and pair.after.is_plain]
    worse = sum(pair.before.outcome == Outcome.PASSED for pair in plain)
    better = sum(pair.after.outcome == Outcome.PASSED for pair in plain)
    fewer, more = sorted((worse, better))
    lists = {
        "broke": [
            pair for pair in moved if pair.before.outcome in SOME_PASSED and pair.after.outcome == Outcome.FAILED
        ],
        "mended": [
            pair for pair in moved if pair.before.outcome in NONE_PASSED and pair.after.outcome == Outcome.PASSED
        ],
        "wavered": [
            pair
            for pair in moved
            if Outcome.FLAKY in (pair.before.outcome, pair.after.outcome) and pair.after.outcome in SOME_PASSED
        ],
        "unsure": [
            pair
            for pair in moved
            if Outcome.UNSURE in (pair.before.outcome, pair.after.outcome) and pair.after.outcome in NONE_PASSED
        ],
        "edited": sorted(edited, key=lambda pair: pair.after.outcome in SOME_PASSED),
    }
    return RunComparison(
        compared=len(graded),
        passed_before=sum(pair.before.outcome == Outcome.PASSED for pair in graded),
        passed_after=sum(pair.after.outcome == Outcome.PASSED for pair in graded),
        **lists,
        counts={name: len(pairs) for name, pairs in lists.items()},
        p=min(1.0, 2 * mcnemar_p(worse=more, better=fewer)) if more else None,
        errors=len(alike) - len(graded),
        only_before=len(old) - len(shared),
        only_after=len(new) - len(shared),
        latency=_shift([(pair.before.latency_ms, pair.after.latency_ms) for pair in steady]),
        confidence=_shift([(pair.before.confidence, pair.after.confidence) for pair in steady]),
    )


def _sides(run: Run) -> dict[UUID, QueryOutcome]:
    if run.state != Run.State.COMPLETE:
        raise Refused(f"The {str(run).lower()} is {run.state}. Only complete runs can be compared.")
    columns = ("query_id", "pk", "revision__fingerprint", "outcome", "latency_ms", "confidence", "unsure_at_first")
    return {query_id: QueryOutcome(*side) for query_id, *side in Result.objects.filter(run=run).values_list(*columns)}


def _shift(figures: list[tuple[float | None, float | None]]) -> MedianShift | None:
    given = [(before, after) for before, after in figures if before is not None and after is not None]
    if not given:
        return None
    return MedianShift(median(before for before, _ in given), median(after for _, after in given), len(given))
