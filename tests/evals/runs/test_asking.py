"""Asking again, outcomes and changes."""

import pytest

from evals.models import Result, RunRules
from tests.support.assistant import BROKEN, RIGHT, WRONG


def seen(result):
    return result.outcome, result.change, result.attempts


def sure(confidence, answer=RIGHT):
    return {"answer": answer, "confidence": confidence}


@pytest.fixture
def locked(rig):
    rig.add("q")
    rig.lock()
    return rig


def test_each_status_runs_scores_and_compares_as_it_should(rig):
    for status in ("pending", "trial", "approved", "golden", "retired"):
        rig.add(status, status=status)
    rig.assistant.default = WRONG
    rig.assistant.script("approved", RIGHT)
    run = rig.run()
    assert rig.assistant.calls == {"trial": 1, "approved": 1, "golden": 4}
    assert dict(run.results.values_list("status", "change")) == {"trial": "", "approved": "", "golden": "new_failure"}
    assert (run.summary.official.total, run.summary.official.pass_rate, run.summary.trial.failed) == (2, 0.5, 1)


def test_a_failed_approved_or_trial_query_raises_no_alert(rig):
    rig.add("a", status="approved")
    rig.add("t", status="trial")
    rig.assistant.default = WRONG
    run = rig.run()
    assert (run.alerts, run.exit_code) == ([], 0)


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([RIGHT], ("passed", "unchanged", 1)),
        ([WRONG, WRONG, RIGHT], ("flaky", "unchanged", 12)),
        ([WRONG], ("failed", "regression", 4)),
        ([BROKEN], ("error", "error", 0)),
        ([BROKEN, RIGHT], ("passed", "unchanged", 1)),
        ([BROKEN, WRONG], ("failed", "regression", 4)),
        ([WRONG, BROKEN, WRONG], ("failed", "regression", 4)),
        ([WRONG, WRONG, BROKEN], ("error", "error", 2)),
    ],
)
def test_outcome_against_a_passed_reference(locked, replies, expected):
    locked.assistant.script("q", *replies)
    assert seen(locked.result("q")) == expected


def test_an_error_gets_one_more_try_after_every_other_query(rig):
    rig.add_many(5)
    rig.set_target(concurrency=1)
    order = []
    rig.assistant.default = lambda query: order.append(query) or (BROKEN if query == "q0" else RIGHT)
    rig.run()
    assert order == ["q0", "q1", "q2", "q3", "q4", "q0"]


def test_a_transport_retry_is_no_attempt(locked):
    locked.assistant.script("q", 503, RIGHT)
    assert seen(locked.result("q")) == ("passed", "unchanged", 1)


def test_the_least_number_of_answers_is_a_setting(locked):
    RunRules.objects.create(namespace=locked.namespace, values={"min_attempts": 6})
    locked.assistant.default = WRONG
    assert locked.result("q").attempts == 6


def test_a_query_that_has_shown_itself_flaky_takes_more_misses_to_name(locked):
    for _ in range(2):
        locked.assistant.script("q", WRONG, WRONG, WRONG, RIGHT)
        locked.run()
    locked.assistant.script("q", WRONG)
    assert seen(locked.result("q")) == ("failed", "regression", 10)


def test_flakiness_seen_in_this_very_run_counts_for_the_other_queries(rig):
    rig.add_many(10)
    for number in range(1, 10):
        rig.assistant.script(f"q{number}", WRONG, RIGHT)
    rig.assistant.script("q0", *[WRONG] * 6, RIGHT)
    assert seen(rig.result("q0")) == ("flaky", "new", 7)


def test_a_known_failure_is_asked_once_except_in_a_run_that_locks(rig):
    rig.add("q")
    rig.assistant.default = WRONG
    rig.lock()
    assert seen(rig.result("q")) == ("failed", "unchanged", 1)
    assert seen(rig.result("q", lock=True)) == ("failed", "unchanged", 5)


def test_a_flaky_reference_guards_as_a_passed_one_does(rig):
    rig.add("q")
    rig.assistant.script("q", WRONG, RIGHT, RIGHT, RIGHT, WRONG)
    rig.lock()
    assert rig.result("q").change == "regression"


def test_asking_again_never_raises_the_pass_rate(rig):
    rig.add_many(4)
    rig.assistant.script("q0", WRONG, RIGHT)
    rig.assistant.script("q1", BROKEN)
    golden = rig.run().summary.golden
    assert (golden.passed, golden.flaky, golden.errors, golden.pass_rate) == (2, 1, 1, 0.5)


def test_nothing_is_answered_from_a_cache(locked):
    locked.run()
    assert locked.assistant.calls == {"q": 1}


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([sure(0.65)], ("passed", "unchanged", 1)),
        ([sure(0.6)], ("passed", "confidence_drop", 3)),
        ([sure(0.2), sure(0.8), sure(0.7)], ("passed", "unchanged", 3)),
        ([sure(0.2), sure(0.8), sure(0.6)], ("passed", "confidence_drop", 3)),
        ([sure(None)], ("passed", "unchanged", 1)),
        ([sure(0.2), BROKEN], ("passed", "unchanged", 1)),
        ([sure(0.2, WRONG), sure(0.2)], ("flaky", "unchanged", 6)),
    ],
)
def test_confidence_drops_by_the_median_of_three(locked, replies, expected):
    locked.assistant.script("q", *replies)
    assert seen(locked.result("q")) == expected


def test_awkward_answers_are_saved_and_means_skip_what_is_missing(rig):
    rig.add_many(3)
    rig.assistant.script("q0", sure(float("nan"), "Remove the 3 bolts.\x00 \ud83d"))
    rig.assistant.script("q1", sure("0.8"))
    rig.assistant.script("q2", {"answer": RIGHT})
    summary = rig.run().summary
    assert (summary.golden.passed, summary.figures.confidence_avg) == (3, 0.8)


def test_a_forbidden_fact_fails_an_otherwise_right_answer(rig):
    rig.add("q", expected_facts=[["3 screws", "3 bolts"]], forbidden_facts=["reuse the gasket"])
    rig.assistant.default = f"{RIGHT} Reuse the gasket."
    checks = rig.result("q").first.checks
    assert [(check.kind, check.passed) for check in checks] == [("fact", True), ("forbidden_fact", False)]


def test_a_result_keeps_the_query_as_it_was_asked(locked):
    locked.edit("q", query="reworded")
    assert Result.objects.get().revision.spec.query == "q"
