"""Properties of the pure rules."""

from fractions import Fraction
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.domain.attempts import Attempt, Check, Dimension, dump_attempts, load_attempts
from evals.domain.replies import Reply, Source
from evals.domain.summary import mcnemar_p, wilson_interval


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


@pytest.mark.parametrize(
    ("verdicts", "passed"), [((), None), ((True,), True), ((True, None), None), ((False, None), False)]
)
def test_no_checks_and_no_verdict_are_no_pass_and_a_failure_outranks_an_error(verdicts, passed):
    assert attempt(*verdicts).passed is passed


@given(st.lists(st.lists(st.sampled_from([True, False, None]), max_size=3), max_size=3))
def test_attempts_come_back_as_they_were_stored(verdicts):
    log = [attempt(*each) for each in verdicts]
    assert load_attempts(dump_attempts(log)) == log
