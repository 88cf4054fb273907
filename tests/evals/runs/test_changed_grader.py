"""A change in the grader is no change in the assistant, and hides none."""

import json

import pytest

from evals.models import Entry
from tests.evals.test_reviews import open_alerts, review
from tests.support.assistant import OFF, RIGHT, SURE, TORQUE, UNSURE, WRONG, command

RELEASED = "facts 1, checks 1, as released"
MANUAL = {"title": "Cooling", "text": "Remove the 3 bolts. Lift the thermostat cover off, and keep the gasket."}
EMBELLISHED = f"{RIGHT} The dealer must repaint the propeller afterwards."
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
    [missed, passed, *_] = Entry.objects.get().log
    Entry.objects.update(grader=RELEASED, log=[missed, {**passed, "reply": {"answer": "Use 20-30 Nm."}}])
    rig.assistant.script("q", UNSURE)
    assert review(rig.result("q"), "fail").change == "unchanged"


@pytest.mark.parametrize(
    ("before", "now", "source", "change"),
    [
        (EMBELLISHED, EMBELLISHED, MANUAL, "unchanged"),
        (RIGHT, EMBELLISHED, MANUAL, "regression"),
        (EMBELLISHED, EMBELLISHED, {**MANUAL, "title": "Fuel"}, "regression"),
        (RIGHT, RIGHT, {**MANUAL, "text": MANUAL["text"].replace("3 bolts", "5 bolts")}, "regression"),
    ],
)
def test_a_files_answer_is_read_against_the_same_sources_as_the_runs(rig, tmp_path, before, now, source, change):
    rig.add("q", check_citations=True)
    rig.assistant.default = {"answer": now, "sources": [source]}
    _, result = against_file(tmp_path, outcome="passed", answer=before, sources=[{"title": "Cooling"}])
    assert (result["outcome"], result["change"]) == ("failed", change)


def test_without_its_judge_a_rubric_needs_review_and_its_alert_stays_open(rig, provider, settings, tmp_path):
    rig.add("q", "sound", rubric="Says what to remove.")
    provider.reply = PASS
    judged = rig.lock().grader
    provider.reply = {"verdict": "fail"}
    rig.assistant.script("q", f"{RIGHT} Or don't bother.")
    assert rig.run().exit_code == 3
    settings.PLANARA_CHAT_MODEL = ""
    for _ in range(2):
        seen = rig.run().results.values_list("query__text", "reference", "change")
        assert list(seen) == [("q", "passed", "regression"), ("sound", "passed", "needs_review")]
    assert open_alerts() == {"regression": 1, "needs_review": 1}
    assert against_file(tmp_path, outcome="passed", answer=RIGHT, grader=judged)[0] == 4
    rig.assistant.default = WRONG
    assert rig.result("sound").change == "regression"


@pytest.mark.parametrize(
    ("answer", "change"), [(RIGHT, "needs_review"), (WRONG, "regression")], ids=["the same words", "another value"]
)
def test_what_only_an_older_judge_passed_needs_review(rig, tmp_path, answer, change):
    rig.add("q", expected_facts=["3 bolts", "disconnect the battery"])
    rig.assistant.default = answer
    _, result = against_file(tmp_path, outcome="passed", answer=RIGHT, grader=f"{RELEASED}, judge m with prompt 1")
    assert (result["outcome"], result["change"]) == ("failed", change)
