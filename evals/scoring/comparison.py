"""Compares one night's answers to a query with what came before: whether to ask again, its outcome and its change."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evals.domain import outcomes
from evals.domain.attempts import Attempt, Check, Reader
from evals.domain.outcomes import NONE_PASSED, SOME_PASSED, Change, Outcome, Reference, Rules, Unguarded
from evals.domain.rates import EMPTY, PassRecord, Rate, RateChange, Rates, RateState
from evals.scoring import pass_rates
from evals.scoring.pass_rates import Draw, SequentialTest
from facts import Finding as Found

PASS, MISS, UNSURE = PassRecord(passed=1), PassRecord(missed=1), PassRecord(missed=1, unsure=1)
_PASSED = Draw(PASS)


@dataclass(frozen=True, slots=True)
class Expectation:
    """What a golden query is compared with."""

    # None with an entry too, if the entry's answers fail checks that were edited since: nobody has accepted that.
    reference: Reference | None = None
    entry_id: int | None = None
    # Its entry in the baseline, which is its reference too unless it has earned a better one.
    locked: Reference | None = None
    rates: Rates = field(default_factory=Rates)
    # The checks and grader that `rates` were counted under.
    basis: str = ""
    unguarded: Unguarded | None = None


@dataclass(frozen=True, slots=True)
class QueryComparison:
    outcome: Outcome
    change: Change
    wants_answer: bool
    rates: Rates
    finding: RateChange | None
    # The record that a lock of this result would start from.
    to_lock: Rates


@dataclass(frozen=True, slots=True)
class Comparer:
    rules: Rules
    test: SequentialTest
    locking: bool = False
    staging: bool = False

    def of(self, log: Sequence[Attempt], expectation: Expectation) -> QueryComparison:
        reference, answers = expectation.reference, outcomes.graded(log)
        if not answers:
            return QueryComparison(Outcome.ERROR, Change.ERROR, True, expectation.rates, None, expectation.rates)
        draws = draws_of(answers, reference)
        if expectation.entry_id:
            night = self.test.night(expectation.rates, draws)
            rates, finding, is_open = night.rates, night.finding, night.wants_answer
        else:
            rates, finding, is_open = pass_rates.measured(draws, expectation.rates), None, False
        state = finding.state if finding else RateState.CALM
        had_passed = reference is not None and reference.outcome in SOME_PASSED

        is_news = outcomes.confirms_failures(log, reference, locking=self.locking)
        unconfirmed = is_news and not any(one.passed for one in answers) and len(answers) < self._to_fail(expectation)
        in_doubt = not state.has_fallen and (unconfirmed or (is_open and state == RateState.TESTING))
        outcome = outcomes.outcome_of(log)
        if in_doubt and outcome in NONE_PASSED and not self.test.is_final:
            outcome = Outcome.ERROR

        wanted = min(self.rules.lock_answers, self.rules.max_attempts) if self.locking else 1
        # Another target's record says nothing of this one's.
        afresh = self.locking or self.staging
        return QueryComparison(
            outcome,
            _change(log, outcome, state, reference, self.rules),
            is_open or unconfirmed or len(answers) < wanted or outcomes.doubts_confidence(log, reference, self.rules),
            rates,
            finding,
            pass_rates.measured(draws) if afresh else pass_rates.accepted(rates, draws, had_passed=had_passed),
        )

    def _to_fail(self, expectation: Expectation) -> int:
        return self.test.misses_to_fail(expectation.rates.whole.record)


def needs_neighbours(log: Sequence[Attempt], expectation: Expectation, *, locking: bool) -> bool:
    """Whether what these answers come to depends on how steady the rest of the namespace is."""
    answers = outcomes.graded(log)
    if not any(one.passed for one in answers) and outcomes.confirms_failures(
        log, expectation.reference, locking=locking
    ):
        return True
    return bool(expectation.entry_id) and pass_rates.is_in_question(
        expectation.rates, draws_of(answers, expectation.reference)
    )


def draws_of(log: Sequence[Attempt], reference: Reference | None = None) -> list[Draw]:
    """An error is neither a pass nor a miss, so it makes no draw."""
    needs_judge = bool(reference and reference.needs_judge)
    return [_passed(one) if one.passed else _missed(one, needs_judge) for one in log if one.passed is not None]


def why_unguarded(record: PassRecord, *, fails_edited_checks: bool) -> Unguarded | None:
    """For a query that has an entry."""
    if record.is_reliable:
        return None
    if fails_edited_checks:
        return Unguarded.CHECKS_EDITED
    return Unguarded.UNRELIABLE if record.passed else Unguarded.NEVER_PASSED


def record_of(outcome: Outcome) -> PassRecord:
    """The least that an outcome implies, for an entry whose answers say no more."""
    return {Outcome.PASSED: PASS, Outcome.FLAKY: PASS + MISS, Outcome.UNSURE: UNSURE}.get(outcome, MISS)


def rates_of_entry(stored: Outcome, log: Sequence[Attempt]) -> Rates:
    draws = draws_of(log)
    # An older baseline file keeps only the passing answer of a flaky query, and the barest keeps none.
    if not draws or (stored == Outcome.FLAKY and [draw.whole for draw in draws] == [PASS]):
        return Rates(Rate(record_of(stored)))
    return pass_rates.measured(draws)


def _passed(attempt: Attempt) -> Draw:
    unmeasured = _unmeasured(attempt)
    return Draw(PASS, unmeasured) if unmeasured else _PASSED


def _unmeasured(attempt: Attempt) -> dict[str, PassRecord]:
    """Such a check doesn't fail the answer, but nor does it show that a check which fell is back."""
    if attempt.review and attempt.passed:
        return {}
    return {check.name: EMPTY for check in attempt.checks if not check.measured}


def _missed(attempt: Attempt, needs_judge: bool) -> Draw:
    # A judge, if there still were one, might pass what the rules only didn't find.
    def in_doubt(check: Check) -> bool:
        only_wording = (
            needs_judge and not check.firm and (check.finding is Found.MISSING or check.reader is Reader.MODEL)
        )
        return not attempt.review and (check.unsure or only_wording)

    checks = _unmeasured(attempt) | {one.name: PASS for one in attempt.checks if one.passed and one.measured}
    checks |= {one.name: UNSURE if in_doubt(one) else MISS for one in attempt.checks if one.passed is False}
    return Draw(UNSURE if all(map(in_doubt, attempt.misses)) else MISS, checks)


def _change(
    log: Sequence[Attempt], outcome: Outcome, state: RateState, reference: Reference | None, rules: Rules
) -> Change:
    if outcome == Outcome.ERROR:
        return Change.ERROR
    if state == RateState.FELL:
        return Change.REGRESSION
    if outcome == Outcome.FAILED and (reference is None or reference.outcome == Outcome.UNSURE):
        return Change.NEW_FAILURE
    if state == RateState.UNSURE or (reference is None and outcome == Outcome.UNSURE):
        return Change.NEEDS_REVIEW
    if reference is None:
        return Change.NEW
    if reference.outcome in NONE_PASSED:
        return Change.IMPROVEMENT if outcome == Outcome.PASSED else Change.UNCHANGED
    return Change.CONFIDENCE_DROP if outcomes.confidence_dropped(log, reference, rules) else Change.UNCHANGED
