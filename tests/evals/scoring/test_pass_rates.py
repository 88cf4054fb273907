"""The sequential test: its properties, and what it comes to over simulated nights."""

from statistics import mean

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evals.domain.rates import PassRecord, Rate, Rates, RateState
from evals.scoring.miss_rates import MissRates
from evals.scoring.pass_rates import Draw, SequentialTest, measured
from tests.support.nights import NOISES, Namespace, named_share, quiet_nights, staying_and_mending

YES, NO, MAYBE = PassRecord(passed=1), PassRecord(missed=1), PassRecord(missed=1, unsure=1)
PASS, MISS, UNSURE = Draw(YES), Draw(NO), Draw(MAYBE)
STEADY = Rates(Rate(PassRecord(20)))

records = st.builds(PassRecord, st.integers(0, 400), st.integers(0, 400)).filter(lambda record: record.total)
reliable = records.filter(lambda record: record.is_reliable)
draws = st.lists(st.sampled_from([PASS, MISS, UNSURE]), min_size=1, max_size=20)
tests = st.builds(
    SequentialTest,
    st.dictionaries(records, st.integers(1, 5000), max_size=5).map(MissRates.fitted),
    queries=st.integers(1, 100_000),
    min_misses=st.integers(1, 4),
    budget=st.integers(4, 30),
)


def usual(**changes):
    settings = {"queries": 200, "min_misses": 4, "budget": 20, **changes}
    return SequentialTest(MissRates.fitted({PassRecord(20): settings["queries"]}), **settings)


def ask(test, rates, *script):
    """One night. The script's last answer repeats."""
    given = [script[0]]
    while (night := test.night(rates, given)).wants_answer:
        given.append(script[min(len(given), len(script) - 1)])
    return night, len(given)


@given(tests, reliable)
@example(SequentialTest(MissRates.fitted({PassRecord(1, 7): 67}), 1, 1, 4), PassRecord(1))
def test_an_outright_break_is_named_that_night_and_a_mend_that_night(test, record):
    broken, asked = ask(test, Rates(Rate(record)), MISS)
    assert (broken.rates.state, broken.rates.whole.record) == (RateState.FELL, record)
    assert test.min_misses <= asked <= test.budget
    assert ask(test, broken.rates, MISS)[0].rates.state == RateState.FELL
    assert ask(test, broken.rates, PASS)[0].rates == Rates(Rate(record))


@given(tests, records)
def test_a_pass_on_a_calm_night_costs_one_call_and_joins_the_record(test, record):
    night, asked = ask(test, Rates(Rate(record)), PASS)
    assert (asked, night.rates) == (1, Rates(Rate(record + YES)))


@given(tests, records, st.lists(draws, max_size=6))
def test_a_night_adds_at_most_one_answer_to_the_record_and_none_under_suspicion(test, record, nights):
    rates = Rates(Rate(record))
    for script in nights:
        before, (night, asked) = rates.whole, ask(test, rates, *script)
        rates = night.rates
        is_calm = rates.state == RateState.CALM and not before.state.has_fallen
        assert rates.whole.record.total == before.record.total + is_calm
        assert asked <= test.budget


@given(tests, st.integers(1, 400), draws)
def test_what_never_passed_is_asked_once_and_never_named(test, misses, script):
    night, asked = ask(test, Rates(Rate(PassRecord(missed=misses))), *script)
    assert (night.rates.state, asked) == (RateState.CALM, 1)


@given(tests, reliable, records)
def test_a_miss_never_lowers_the_odds_of_a_fall_from_a_steady_record(test, record, seen):
    steady, seen = PassRecord(record.total), PassRecord(seen.passed % 20, seen.missed % 3)
    assert test.miss_rates.odds_of_fall(steady, seen + NO) >= test.miss_rates.odds_of_fall(steady, seen) * (1 - 1e-9)


def test_a_named_query_is_not_back_for_a_few_lucky_answers():
    fallen = ask(usual(), STEADY, MISS)[0].rates
    night, _ = ask(usual(), fallen, PASS, PASS, PASS, PASS, PASS, MISS)
    assert (night.finding.state, night.finding.before, night.finding.now.passed) == (RateState.FELL, PassRecord(20), 5)


def test_evidence_is_carried_over_a_small_budget():
    test, rates, states = usual(budget=4), STEADY, []
    for _ in range(3):
        night, _ = ask(test, rates, MISS, PASS, MISS, PASS)
        rates = night.rates
        states.append(rates.state)
    assert (states[0], states[-1], rates.whole.record) == (RateState.TESTING, RateState.FELL, PassRecord(20))


def test_unsure_misses_need_review_until_answers_are_plainly_wrong():
    unsure = ask(usual(), STEADY, MISS, UNSURE)[0].rates
    wrong = ask(usual(), unsure, MISS)[0].rates
    assert (unsure.state, wrong.state) == (RateState.UNSURE, RateState.FELL)
    assert ask(usual(), wrong, UNSURE)[0].rates.state == RateState.FELL


def test_a_query_that_always_failed_is_guarded_on_the_check_that_it_passed():
    known = Draw(NO, {"torque": NO, "warning": YES})
    rates = measured([known] * 5)
    night, asked = ask(usual(), rates, known)
    assert (night.rates.state, asked) == (RateState.CALM, 1)
    finding = ask(usual(), night.rates, Draw(NO, {"torque": YES, "warning": NO}))[0].finding
    assert (finding.state, finding.check, finding.before) == (RateState.FELL, "warning", PassRecord(6))


def test_one_stored_miss_is_a_fall_only_where_the_record_has_none():
    test = usual(is_final=True)
    assert test.night(STEADY, [MISS]).rates.state == RateState.FELL
    assert test.night(Rates(Rate(PassRecord(4, 1))), [MISS]).rates.state != RateState.FELL


def test_a_new_query_needs_more_misses_to_fail_where_others_waver():
    wavering = SequentialTest(MissRates.fitted({PassRecord(20): 160, PassRecord(10, 10): 40}), 200, 4, 20)
    assert usual().misses_to_fail(PassRecord()) == 4 < wavering.misses_to_fail(PassRecord()) <= 20


@pytest.mark.parametrize(("noise", "to"), [("never", 0.5), ("10% of the time", 0.7)])
def test_nine_in_ten_partial_falls_are_named_within_five_nights(noise, to):
    assert mean(named_share(Namespace.locked(NOISES[noise], str(seed)), to=to, nights=5) for seed in range(8)) >= 0.9


def test_a_quiet_year_is_quiet_and_cheap():
    false, calls, _ = quiet_nights(Namespace.locked(NOISES["10% of the time"], "0"))
    assert false <= 2
    assert calls <= 1.5


def test_a_query_that_is_wrong_half_the_time_stays_named_until_it_is_mended():
    assert staying_and_mending(Namespace.locked(NOISES["never"], "0"), to=0.5) == (1, 1)
