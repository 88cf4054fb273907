"""Tells a pass rate that fell from one that only wavers.

An answer is a draw, so a query has a record: how many of its answers passed. A miss opens a sequential test of "it
fell" against "it is as it was". The test asks for answers until it can say which, up to a night's budget, and what it
has seen is carried to the next night. A query that fell stays so until a test of the same kind shows that it is back.

All this holds for each of a query's checks too, so a query that always fails is guarded on the checks that it passes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evals.domain.rates import EMPTY, PassRecord, Rate, RateChange, Rates, RateState
from evals.scoring.miss_rates import MissRates

# Each query is a chance of a false alarm each night, so a larger namespace needs higher odds to call a regression.
ODDS_PER_QUERY = 500
# A short record caps the odds, however long the test. Few tests get that far, so a long test needs lower odds.
LONG_TEST, LONG_ROW, LONG_ODDS_PER_QUERY = 30, 20, 3
FEWEST_QUERIES = 10
# A test that is still open after this many answers will never close: the query may always have been like this.
LONGEST_TEST = 60
ODDS_TO_CLEAR = 1.2
ODDS_OF_BACK, ODDS_OF_NOT_BACK = 100, 0.005
# A query that is wrong half the time passes so many in a row on one night in a thousand.
PASSES_TO_BE_BACK = 10


@dataclass(frozen=True, slots=True)
class Draw:
    """One graded answer. Each record is of that one answer, and is empty for a check that got no verdict."""

    whole: PassRecord
    # An answer that passed met every check, so it lists only those that could not be measured.
    checks: Mapping[str, PassRecord] = field(default_factory=dict)

    @property
    def is_plain_pass(self) -> bool:
        return bool(self.whole.passed) and not self.checks

    def of(self, check: str) -> PassRecord:
        return self.checks.get(check, self.whole if self.whole.passed else EMPTY)


@dataclass(frozen=True, slots=True)
class Tested:
    rates: Rates
    finding: RateChange
    wants_answer: bool


@dataclass(frozen=True, slots=True)
class SequentialTest:
    miss_rates: MissRates
    queries: int
    # The fewest misses that name a query, and the most answers that it gives in one night.
    min_misses: int
    budget: int
    # True for stored answers, where no more can be had.
    is_final: bool = False
    # True for answers from a file. One miss then names a query that has always passed.
    is_recorded: bool = False

    def night(self, rates: Rates, draws: Sequence[Draw]) -> Tested:
        """Where a query stands after these answers of one night. It depends on nothing else, so it can be replayed."""
        if len(draws) == 1 and draws[0].is_plain_pass and not rates.checks and rates.whole.state == RateState.CALM:
            # A fast path for the usual night.
            before, now = rates.whole.record, draws[0].whole
            return Tested(Rates(Rate(before + now)), RateChange(RateState.CALM, before, now), wants_answer=False)
        whole = self._step(rates.whole, [draw.whole for draw in draws])
        names = dict.fromkeys([*rates.checks, *(name for draw in draws for name in draw.checks)])
        steps = {name: self._step(rates.of(name), [draw.of(name) for draw in draws]) for name in names}
        after = _rates(whole.rate, {name: step.rate for name, step in steps.items()})
        is_back = rates.state.has_fallen and not after.state.has_fallen
        # Report the whole answer's figures, unless a check is in a worse state (or was, for a query that is back).
        ranked = rates if is_back else after
        name = max(["", *steps], key=lambda name: ranked.of(name).state.rank())
        is_unmeasured = bool(name) and not any(draw.of(name).total for draw in draws)
        return Tested(
            after,
            RateChange(after.state, rates.of(name).record, steps.get(name, whole).now, name, is_back, is_unmeasured),
            len(draws) < self.budget and any(step.is_open for step in (whole, *steps.values())),
        )

    def misses_to_fail(self, record: PassRecord) -> int:
        """For a query with no reference: how many misses in a row are too many for chance."""
        if not self.miss_rates.any_wavers:
            return self.min_misses
        tries, tolerated = range(self.min_misses, self.budget), 1 / self._odds(ODDS_PER_QUERY)
        return next((count for count in tries if self.miss_rates.of_misses(record, count) <= tolerated), self.budget)

    def _step(self, rate: Rate, answers: Sequence[PassRecord]) -> "_Step":
        tonight = PassRecord.of(answers)
        if not tonight.total:
            return _Step(rate, rate.suspect, is_open=not answers)
        if rate.state.has_fallen:
            return self._is_it_back(rate, tonight)
        suspect = rate.suspect + tonight
        state = self._did_it_fall(rate.record, suspect, tonight) if suspect.missed else RateState.CALM
        if state != RateState.CALM:
            return _Step(Rate(rate.record, state, suspect), suspect, is_open=state == RateState.TESTING)
        # Only the answer that was asked for before any suspicion joins the record. Where a test was carried over, that
        # was its first miss; to leave that out would make every query look steady.
        unsuspected = (
            PassRecord(missed=1) if rate.state == RateState.TESTING else next(one for one in answers if one.total)
        )
        return _Step(Rate(rate.record + unsuspected), tonight)

    def _did_it_fall(self, record: PassRecord, suspect: PassRecord, tonight: PassRecord) -> RateState:
        if not self._can_fall(record):
            return RateState.CALM
        if self.is_recorded and tonight.missed and not record.missed:
            return RateState.FELL if tonight.missed > tonight.unsure else RateState.UNSURE
        # Tonight is also weighed alone, so that a wavering week can't hide an outright break.
        for seen in (suspect, tonight):
            if self._is_outright(record, seen, tonight) or self._would_name(record, seen):
                return _named(seen)
        # Its neighbours may all be failing, but a query that mostly passed is cleared only by a pass of its own.
        if record.is_reliable and not tonight.passed:
            return RateState.TESTING
        if suspect.total >= LONGEST_TEST and tonight.passed:
            return RateState.CALM
        return RateState.CALM if self.miss_rates.odds_of_fall(record, suspect) <= ODDS_TO_CLEAR else RateState.TESTING

    def _can_fall(self, record: PassRecord) -> bool:
        """A record of under half is tested only where its neighbours make it likely that it was bad luck."""
        if record.is_reliable:
            return True
        return record.passed * 3 >= max(record.total, 1) and self._would_name(record, PassRecord(missed=self.budget))

    def _is_outright(self, record: PassRecord, seen: PassRecord, tonight: PassRecord) -> bool:
        """However short its record, a query that mostly passed can't miss all night long."""
        if seen.passed or not record.is_reliable:
            return False
        if record.missed:
            return tonight.missed >= self.budget
        # Where no query has ever wavered, a few misses in a row are no chance either.
        return self.is_final or tonight.missed >= (self.budget if self.miss_rates.any_wavers else self.min_misses)

    def _would_name(self, record: PassRecord, seen: PassRecord) -> bool:
        if seen.missed < self.min_misses:
            return False
        # One or two passes can't show that a query didn't always miss half the time.
        is_long = seen.total >= LONG_TEST and record.total > 2 if seen.passed else seen.total >= LONG_ROW
        is_long = is_long and record.total < LONG_TEST
        return self.miss_rates.odds_of_fall(record, seen) >= self._odds(
            LONG_ODDS_PER_QUERY if is_long else ODDS_PER_QUERY
        )

    def _odds(self, per_query: int) -> int:
        return per_query * max(self.queries, FEWEST_QUERIES)

    def _is_it_back(self, rate: Rate, tonight: PassRecord) -> "_Step":
        recovery = rate.recovery + tonight
        odds = max(self.miss_rates.odds_of_return(rate.record, rate.suspect, seen) for seen in (recovery, tonight))
        passed_all = not tonight.missed and (self.is_final or tonight.passed >= self.budget)
        if passed_all or (odds >= ODDS_OF_BACK and recovery.passed >= PASSES_TO_BE_BACK):
            return _Step(Rate(rate.record), tonight)
        if odds > ODDS_OF_NOT_BACK or tonight.missed < self.min_misses:
            return _Step(replace(rate, recovery=recovery), tonight, is_open=True)
        # Answers that are plainly wrong make a regression of what only needed review, but never the other way round.
        state = RateState.FELL if rate.state == RateState.FELL else _named(tonight)
        return _Step(Rate(rate.record, state, rate.suspect + recovery), tonight)


@dataclass(frozen=True, slots=True)
class _Step:
    rate: Rate
    now: PassRecord
    is_open: bool = False


def is_in_question(rates: Rates, draws: Sequence[Draw]) -> bool:
    """False where no test is open or would open, whatever the namespace is like."""
    if rates.state != RateState.CALM:
        return True
    misses = [draw for draw in draws if draw.whole.missed]
    missed = (rates.of(name) for draw in misses for name, one in draw.checks.items() if one.missed)
    return bool(misses) and any(rate.record.passed for rate in (rates.whole, *missed))


def measured(draws: Sequence[Draw], earlier: Rates | None = None) -> Rates:
    """The record that these answers make, with no test: at a lock, or before a query has a reference."""
    return _each(earlier or Rates(), draws, lambda rate, tonight: Rate(rate.record + tonight))


def accepted(rates: Rates, draws: Sequence[Draw], *, had_passed: bool) -> Rates:
    """The record to go on from, if a night that ended in `rates` became the reference."""
    if had_passed and len(draws) == 1 and draws[0].is_plain_pass and rates == Rates(Rate(rates.whole.record)):
        # A fast path for the usual night.
        return rates

    def record(rate: Rate, tonight: PassRecord) -> PassRecord:
        if tonight.missed and not tonight.passed:
            return tonight
        if rate.state != RateState.CALM:
            return rate.suspect + rate.recovery
        if had_passed or rate.record.is_reliable:
            return rate.record
        # It was mended, so its many misses are history. Some are kept, in case its passes were luck.
        return PassRecord(rate.record.passed, rate.record.passed)

    return _each(rates, draws, lambda rate, tonight: Rate(record(rate, tonight)))


def still_fallen(rates: Rates, earlier: Rates) -> Rates:
    """A record that was counted anew, with what was named before. Only answers can show that a query is back."""

    def carried(rate: Rate, before: Rate) -> Rate:
        return (
            Rate(rate.record, before.state, before.suspect) if before.state.has_fallen and rate.record.passed else rate
        )

    checks = {name: carried(rates.of(name), earlier.of(name)) for name in (*rates.checks, *earlier.checks)}
    return _rates(carried(rates.whole, earlier.whole), checks)


def without_open_tests(rates: Rates) -> Rates:
    def closed(rate: Rate) -> Rate:
        return Rate(rate.record) if rate.state == RateState.TESTING else replace(rate, recovery=EMPTY)

    return _rates(closed(rates.whole), {name: closed(rate) for name, rate in rates.checks.items()})


def _each(rates: Rates, draws: Sequence[Draw], step: Callable[[Rate, PassRecord], Rate]) -> Rates:
    names = dict.fromkeys([*rates.checks, *(name for draw in draws for name in draw.checks)])
    checks = {name: step(rates.of(name), PassRecord.of([draw.of(name) for draw in draws])) for name in names}
    return _rates(step(rates.whole, PassRecord.of([draw.whole for draw in draws])), checks)


def _named(seen: PassRecord) -> RateState:
    return RateState.UNSURE if seen.unsure * 2 > seen.missed else RateState.FELL


def _rates(whole: Rate, checks: Mapping[str, Rate]) -> Rates:
    return Rates(whole, {name: rate for name, rate in checks.items() if rate != whole})
