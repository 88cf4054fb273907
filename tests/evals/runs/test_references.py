"""References, streaks and staging runs."""

import pytest

from evals.models import Alert, Entry, Query
from tests.support.assistant import BROKEN, RIGHT, WRONG, ScriptedAssistant


def nights(rig, *replies):
    """One run for each reply to the query q, and its change in each."""
    changes = []
    for reply in replies:
        rig.assistant.script("q", *(reply if isinstance(reply, list) else [reply]))
        changes.append(rig.result("q").change)
    return changes


def test_two_passed_runs_in_a_row_guard_a_new_query(rig):
    rig.add("q")
    assert nights(rig, RIGHT, WRONG, RIGHT, RIGHT, WRONG, WRONG) == [
        *("new", "new_failure", "new", "new"),
        *("regression", "regression"),
    ]


def test_two_passed_runs_in_a_row_guard_a_mended_query(rig):
    rig.add("q")
    rig.assistant.default = WRONG
    rig.lock()
    assert nights(rig, RIGHT, WRONG, RIGHT, RIGHT, RIGHT, WRONG) == [
        *("improvement", "unchanged", "improvement", "improvement"),
        *("unchanged", "regression"),
    ]


def test_a_flaky_run_breaks_the_row_and_an_error_does_not(rig):
    rig.add("q")
    assert nights(rig, RIGHT, [WRONG, RIGHT], RIGHT, BROKEN, RIGHT, WRONG) == [
        *("new", "new", "new", "error", "new", "regression")
    ]


def test_a_lock_replaces_what_was_earned(rig):
    rig.add("q")
    nights(rig, RIGHT, RIGHT, WRONG)
    rig.lock()
    assert nights(rig, WRONG) == ["unchanged"]


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        ({"expected_facts": ["5 bolts"]}, "new_failure"),
        ({"vars": {"model": "F40"}}, "new_failure"),
        ({"tags": ["cooling"], "type": "procedure"}, "regression"),
    ],
)
def test_only_an_edit_of_question_or_checks_ends_the_reference(rig, edit, change):
    rig.add("q")
    rig.lock()
    rig.edit("q", **edit)
    assert nights(rig, WRONG) == [change]


def test_three_passes_make_a_promotion_candidate(rig):
    rig.add("q", status="trial")
    candidates = []
    for reply in (RIGHT, RIGHT, WRONG, RIGHT, BROKEN, RIGHT, RIGHT, RIGHT):
        rig.assistant.default = reply
        candidates.append(rig.run().summary.promotion_candidates)
    assert candidates == [0, 0, 0, 0, 0, 0, 1, 1]
    rig.edit("q", expected_facts=["bolts"])
    assert rig.run().summary.promotion_candidates == 0


def test_a_staging_run_compares_but_leaves_no_trace(rig, serve):
    rig.add("q", "other")
    rig.lock()
    staging = ScriptedAssistant()
    staging.script("q", WRONG)
    run = rig.run(url=serve(staging.handle))
    assert ([alert.type for alert in run.alerts], run.exit_code) == (["regression"], 3)
    assert not rig.assistant.calls
    assert not Alert.objects.exists()
    assert list(Query.objects.values_list("streak", flat=True)) == [1, 1]


def test_a_staging_run_resolves_nothing(rig, serve):
    rig.add("q")
    nights(rig, WRONG)
    url = serve(ScriptedAssistant().handle)
    rig.run(url=url), rig.run(url=url)
    assert Alert.objects.get().status == "open"
    assert not Entry.objects.exists()


def test_the_baselines_answers_are_graded_again_when_the_grader_has_changed(rig):
    rig.add("q")
    rig.lock()
    # As if an older, laxer grader had passed this answer.
    Entry.objects.update(grader="older", log=[{"reply": {"answer": WRONG}}])
    rig.assistant.default = WRONG
    run = rig.run()
    assert (run.results.get().change, run.summary.baseline_pass_rate, run.exit_code) == ("unchanged", 0, 0)
    assert Entry.objects.get().outcome == "passed"
