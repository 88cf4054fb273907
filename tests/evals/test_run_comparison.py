import pytest

from core.errors import Refused
from evals.models import Result
from evals.run_comparison import compare
from evals.runs.requests import RunRequest, queue_run
from tests.support.assistant import BROKEN, RIGHT, WRONG


def texts(pairs):
    return [Result.objects.get(pk=pair.after.result_id).query.text for pair in pairs]


def test_a_level_pass_rate_still_names_what_broke_and_what_mended(rig):
    rig.add("breaks", "mends", "steady")
    rig.assistant.script("mends", WRONG)
    before = rig.run()
    rig.assistant.scripts = {"breaks": [WRONG]}
    found = compare(before=before, after=rig.run())
    assert (found.passed_before, found.passed_after, found.compared, found.p) == (2, 2, 3, 1)
    assert (texts(found.broke), texts(found.mended), found.wavered) == (["breaks"], ["mends"], [])


def test_errors_edits_and_new_queries_are_counted_apart_and_flakiness_is_no_break(rig):
    rig.add("errs", "edited", "wavers", "leaves")
    before = rig.run()
    rig.edit("edited", expected_facts=["5 bolts"])
    rig.edit("leaves", status="retired")
    rig.add("joins")
    rig.assistant.scripts = {"errs": [BROKEN], "wavers": [WRONG, RIGHT]}
    found = compare(before=before, after=rig.run())
    assert (found.errors, texts(found.edited), found.only_before, found.only_after) == (1, ["edited"], 1, 1)
    assert (found.broke, texts(found.wavered), found.latency) == ([], ["wavers"], None)


def test_confidence_is_compared_only_where_both_answers_were_right(rig):
    rig.add("right", "wrong")
    before = rig.run()
    rig.assistant.script("right", {"answer": RIGHT, "confidence": 0.7})
    rig.assistant.script("wrong", {"answer": WRONG, "confidence": 1})
    shift = compare(before=before, after=rig.run()).confidence
    assert (shift.before, shift.after, shift.pairs) == (0.8, 0.7, 1)


def test_only_two_different_complete_runs_can_be_compared(rig):
    rig.add("q")
    run = rig.run()
    with pytest.raises(Refused, match="different"):
        compare(before=run, after=run)
    with pytest.raises(Refused, match="is queued"):
        compare(before=run, after=queue_run(namespace=rig.namespace, request=RunRequest(), actor="test"))
