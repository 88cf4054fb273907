"""Properties of the pure rules."""

from fractions import Fraction
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.grading.attempts import Attempt, Check, Dimension, dump_attempts, load_attempts
from evals.rules.flakiness import Flakiness, Record
from evals.rules.statistics import mcnemar_p, wilson_interval
from evals.rules.terms import Rules
from evals.targets.protocol import Reply, Source

records = st.builds(Record, wrong=st.integers(0, 200), right=st.integers(1, 21))
namespaces = st.dictionaries(records, st.integers(1, 500), max_size=6)


def attempt(*verdicts):
    reply = Reply("answer", 0.5, (Source(title="t", page=2),), 12)
    return Attempt(reply, tuple(Check("fact", Dimension.FACTS, "f", verdict, "why", (0, 3)) for verdict in verdicts))


@given(st.integers(0, 80), st.integers(0, 80))
def test_mcnemar_is_the_exact_binomial_tail(worse, better):
    flips = worse + better
    exact = Fraction(sum(comb(flips, k) for k in range(worse, flips + 1)), 2**flips)
    assert mcnemar_p(worse=worse, better=better) == pytest.approx(float(exact))


@given(st.integers(0, 1000), st.integers(1, 1000))
def test_the_interval_holds_the_rate_and_narrows_with_more_queries(passed, others):
    total = passed + others
    (low, high), (tighter_low, tighter_high) = wilson_interval(passed, total), wilson_interval(passed * 4, total * 4)
    assert 0 <= low <= passed / total + 1e-12 < high <= 1
    assert tighter_high - tighter_low < high - low


def test_the_interval_agrees_with_a_worked_example():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


@given(namespaces, records)
def test_more_wrong_answers_on_record_never_mean_less_patience(namespace, record):
    worse = Record(record.wrong + 1, record.right)
    flakiness = Flakiness({**namespace, record: 1, worse: 1})
    less, more = (flakiness.failures_needed(each, queries=200, rules=Rules()) for each in (record, worse))
    assert 4 <= less <= more <= 12


def test_a_steady_query_among_flaky_ones_earns_a_quick_verdict():
    flakiness = Flakiness({Record(0, 20): 160, Record(20, 20): 40})
    needed = [
        flakiness.failures_needed(r, queries=200, rules=Rules()) for r in (Record(0, 20), Record(), Record(20, 20))
    ]
    assert needed == [4, 11, 12]


@pytest.mark.parametrize(
    ("verdicts", "passed"), [((), None), ((True,), True), ((True, None), None), ((False, None), False)]
)
def test_no_checks_and_no_verdict_are_no_pass_and_a_failure_outranks_an_error(verdicts, passed):
    assert attempt(*verdicts).passed is passed


@given(st.lists(st.lists(st.sampled_from([True, False, None]), max_size=3), max_size=3))
def test_attempts_come_back_as_they_were_stored(verdicts):
    log = [attempt(*each) for each in verdicts]
    assert load_attempts(dump_attempts(log)) == log
