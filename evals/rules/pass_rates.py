"""Tells a pass rate that fell from one that only wavers.

An answer is a draw, so a query has a record: how many of its answers passed. A miss opens a sequential test of "it
fell" against "it is as it was". The test asks for answers until it can say which, up to a night's budget, and what it
has seen is carried to the next night. A query that fell stays so until a test of the same kind shows that it is back.

All this holds for each of a query's checks too, so a query that always fails is guarded on the checks that it passes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from evals.rules.chances import EMPTY, Chances, Record

# Every query has its turn to cry wolf every night, so the odds that name one grow with the namespace.
ODDS_PER_QUERY = 500
# A short record sets a ceiling on the odds, however long the test. Few tests get that far, so lower odds will do there.
LONG_TEST, LONG_ROW, LONG_ODDS_PER_QUERY = 30, 20, 3
FEWEST_QUERIES = 10
# A test that is still open after this many answers will never close: the query may always have been like this.
LONGEST_TEST = 60
ODDS_TO_CLEAR = 1.2
ODDS_OF_BACK, ODDS_OF_NOT_BACK = 100, 0.005
# A query that is wrong half the time passes so many in a row on one night in a thousand.
PASSES_TO_BE_BACK = 10


class State(StrEnum):
    """From best to worst."""

    CALM = "calm"
    TESTING = "testing"
    # It fell, and most of its misses are answers that the grader is unsure of.
    UNSURE = "unsure"
    FELL = "fell"

    @property
    def is_named(self) -> bool:
        return self in (State.UNSURE, State.FELL)


@dataclass(frozen=True, slots=True)
class Rate:
    """What is known of a query's whole answer, or of one check."""

    record: Record = EMPTY
    state: State = State.CALM
    # The answers since the miss that opened the test.
    suspect: Record = EMPTY
    # Once named: the answers of a test for being back that a night's budget cut short.
    recovery: Record = EMPTY


@dataclass(frozen=True, slots=True)
class Rates:
    whole: Rate = Rate()
    # Only the checks that differ from the whole, which for a steady query is none.
    checks: Mapping[str, Rate] = field(default_factory=dict)

    def of(self, check: str) -> Rate:
        return self.checks.get(check, self.whole)

    @property
    def state(self) -> State:
        return max([self.whole.state, *(rate.state for rate in self.checks.values())], key=_STATES.index)


_STATES = list(State)


@dataclass(frozen=True, slots=True)
class Draw:
    """One graded answer. Each record is of that one answer, and is empty for a check that got no verdict."""

    whole: Record
    # Of an answer that missed. One that passed met every check.
    checks: Mapping[str, Record] = field(default_factory=dict)

    def of(self, check: str) -> Record:
        return self.whole if self.whole.passed else self.checks.get(check, EMPTY)


@dataclass(frozen=True, slots=True)
class Finding:
    """The figures to show: "passed 20 of 20 before, 4 of 9 now". `check` is empty for the whole answer."""

    state: State
    before: Record
    now: Record
    check: str = ""


@dataclass(frozen=True, slots=True)
class Night:
    rates: Rates
    finding: Finding
    wants_answer: bool


@dataclass(frozen=True, slots=True)
class SequentialTest:
    chances: Chances
    queries: int
    # The fewest misses that name a query, and the most answers that it gives in one night.
    min_misses: int
    budget: int
    # True for stored answers, where no more can be had.
    is_final: bool = False

    def night(self, rates: Rates, draws: Sequence[Draw]) -> Night:
        """Where a query stands after these answers of one night. It depends on nothing else, so it can be replayed."""
        if len(draws) == 1 and draws[0].whole.passed and not rates.checks and rates.whole.state == State.CALM:
            # What nearly every query does nearly every night, by a shorter way.
            before, now = rates.whole.record, draws[0].whole
            return Night(Rates(Rate(before + now)), Finding(State.CALM, before, now), wants_answer=False)
        whole = self._step(rates.whole, [draw.whole for draw in draws])
        names = dict.fromkeys([*rates.checks, *(name for draw in draws for name in draw.checks)])
        steps = {name: self._step(rates.of(name), [draw.of(name) for draw in draws]) for name in names}
        # The whole answer speaks for the query, unless a check is worse off.
        name, worst = max([("", whole), *steps.items()], key=lambda pair: _STATES.index(pair[1].rate.state))
        return Night(
            _rates(whole.rate, {name: step.rate for name, step in steps.items()}),
            Finding(worst.rate.state, (rates.of(name) if name else rates.whole).record, worst.now, name),
            len(draws) < self.budget and any(step.is_open for step in (whole, *steps.values())),
        )

    def misses_to_fail(self, record: Record) -> int:
        """For a query with no reference: how many misses in a row are too many for chance."""
        if not self.chances.any_wavers:
            return self.min_misses
        tries, tolerated = range(self.min_misses, self.budget), 1 / self._odds(ODDS_PER_QUERY)
        return next((count for count in tries if self.chances.of_misses(record, count) <= tolerated), self.budget)

    def _step(self, rate: Rate, answers: Sequence[Record]) -> "_Step":
        tonight = Record.of(answers)
        if not tonight.total:
            return _Step(rate, rate.suspect, is_open=not answers)
        if rate.state.is_named:
            return self._is_it_back(rate, tonight)
        suspect = rate.suspect + tonight
        state = self._did_it_fall(rate.record, suspect, tonight) if suspect.missed else State.CALM
        if state != State.CALM:
            return _Step(Rate(rate.record, state, suspect), suspect, is_open=state == State.TESTING)
        # Only the answer that was asked for before any suspicion joins the record. Where a test was carried over, that
        # was its first miss; to leave that out would make every query look steady.
        unsuspected = Record(missed=1) if rate.state == State.TESTING else next(one for one in answers if one.total)
        return _Step(Rate(rate.record + unsuspected), tonight)

    def _did_it_fall(self, record: Record, suspect: Record, tonight: Record) -> State:
        if not record.passed or not (record.is_reliable or self._would_name(record, Record(missed=self.budget))):
            return State.CALM
        # Tonight is also weighed alone, so that a wavering week can't hide an outright break.
        for seen in (suspect, tonight):
            if self._is_outright(record, seen, tonight) or self._would_name(record, seen):
                return _named(seen)
        if suspect.total >= LONGEST_TEST and tonight.passed:
            return State.CALM
        return State.CALM if self.chances.odds_of_fall(record, suspect) <= ODDS_TO_CLEAR else State.TESTING

    def _is_outright(self, record: Record, seen: Record, tonight: Record) -> bool:
        """However short its record, a query that mostly passed can't miss all night long."""
        if seen.passed or not record.is_reliable:
            return False
        return tonight.missed >= self.budget or (self.is_final and not record.missed)

    def _would_name(self, record: Record, seen: Record) -> bool:
        if seen.missed < self.min_misses:
            return False
        is_long = record.total < LONG_TEST and seen.total >= (LONG_TEST if seen.passed else LONG_ROW)
        return self.chances.odds_of_fall(record, seen) >= self._odds(LONG_ODDS_PER_QUERY if is_long else ODDS_PER_QUERY)

    def _odds(self, per_query: int) -> int:
        return per_query * max(self.queries, FEWEST_QUERIES)

    def _is_it_back(self, rate: Rate, tonight: Record) -> "_Step":
        recovery = rate.recovery + tonight
        odds = max(self.chances.odds_of_return(rate.record, rate.suspect, seen) for seen in (recovery, tonight))
        passed_all = not tonight.missed and (self.is_final or tonight.passed >= self.budget)
        if passed_all or (odds >= ODDS_OF_BACK and recovery.passed >= PASSES_TO_BE_BACK):
            return _Step(Rate(rate.record), tonight)
        if odds > ODDS_OF_NOT_BACK or tonight.missed < self.min_misses:
            return _Step(replace(rate, recovery=recovery), tonight, is_open=True)
        # Answers that are plainly wrong make a regression of what only needed review, but never the other way round.
        state = State.FELL if rate.state == State.FELL else _named(tonight)
        return _Step(Rate(rate.record, state, rate.suspect + recovery), tonight)


@dataclass(frozen=True, slots=True)
class _Step:
    rate: Rate
    now: Record
    is_open: bool = False


def measured(draws: Sequence[Draw]) -> Rates:
    """The record that a lock's answers make."""
    names = dict.fromkeys(name for draw in draws for name in draw.checks)
    checks = {name: Rate(Record.of([draw.of(name) for draw in draws])) for name in names}
    return _rates(Rate(Record.of([draw.whole for draw in draws])), checks)


def _named(seen: Record) -> State:
    return State.UNSURE if seen.unsure * 2 > seen.missed else State.FELL


def _rates(whole: Rate, checks: Mapping[str, Rate]) -> Rates:
    return Rates(whole, {name: rate for name, rate in checks.items() if rate != whole})
