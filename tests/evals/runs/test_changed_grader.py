"""A change in the grader is no change in the assistant, and hides none."""

import json

import pytest

from evals.models import Entry
from tests.evals.test_reviewing import review
from tests.support.assistant import OFF, SURE, TORQUE, UNSURE, command

RELEASED = "facts 1, checks 1, as released"
PASS = {"quote": "Remove the", "reason": "It says so.", "verdict": "pass"}


def against_file(tmp_path, **entry):
    """A run's exit code and its one result, against a baseline file that an older grader wrote."""
    entry = {"query": "q", "passed": entry["outcome"] == "passed", "grader": RELEASED, **entry}
    (tmp_path / "b.json").write_text(json.dumps({"results": {"q": entry}}))
    ran = command("nightly_eval", "--namespace", "acme", "--baseline", tmp_path / "b.json", "--json")
    return ran.code, ran.json["runs"][0]["results"][0]


@pytest.mark.parametrize("stored", ["passed", "flaky", "failed"])
@pytest.mark.parametrize("answer", [UNSURE, OFF])
def test_the_same_answer_is_unchanged_whatever_an_older_grader_made_of_it(rig, tmp_path, stored, answer):
    rig.add("q", **TORQUE)
    rig.assistant.default = answer
    rig.lock()
    Entry.objects.update(grader=RELEASED, outcome=stored)
    result = rig.result("q")
    assert (result.run.exit_code, result.change) == (0, "unchanged")
    code, result = against_file(tmp_path, outcome=stored, answer=answer)
    assert (code, result["change"]) == (0, "unchanged")


def test_a_flaky_entry_of_a_file_stays_flaky_and_guarded(rig, tmp_path):
    rig.add("q", **TORQUE)
    rig.assistant.default = OFF
    code, result = against_file(tmp_path, outcome="flaky", answer=SURE)
    assert (code, result["reference"], result["change"]) == (3, "flaky", "regression")


def test_a_verdict_does_not_bring_back_an_older_graders_pass(rig):
    rig.add("q", **TORQUE)
    rig.assistant.script("q", UNSURE, SURE)
    rig.lock()
    # As if that grader had passed a range.
    [missed, passed] = Entry.objects.get().log
    Entry.objects.update(grader=RELEASED, log=[missed, {**passed, "reply": {"answer": "Use 20-30 Nm."}}])
    rig.assistant.script("q", UNSURE)
    assert review(rig.result("q"), "fail").change == "unchanged"
