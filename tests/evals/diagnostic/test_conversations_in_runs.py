import json

import pytest

from evals.grading.reviews import answer_digest
from evals.models import Alert, Entry, Result
from evals.reviews import review_answer
from tests.support.assistant import command
from tests.support.scenarios import OVERHEATING, Diagnostician, overheating

SYMPTOM = OVERHEATING["query"]
SENT = [SYMPTOM, "No water comes out.", "The intake is clear."]


@pytest.fixture
def assistant(rig, serve):
    return Diagnostician(rig, serve)


def nightly(rig, *options):
    return command("nightly_eval", "--namespace", rig.namespace.slug, *options)


def test_a_conversation_is_sent_as_the_design_says(rig, assistant):
    [result] = nightly(rig, "--json").json["runs"][0]["results"]
    assert (result["outcome"], result["attempts"], result["first_fault"]) == ("passed", 1, None)
    assert [check["kind"] for check in result["checks"]] == ["path", "order", "narrowing", "transition"]
    [bodies] = assistant.sessions.values()
    assert [body["query"] for body in bodies] == [turn["sent"] for turn in result["turns"]] == SENT
    assert all(body["telemetry"] == {"coolant_c": 104} for body in bodies)
    assert not bodies[0]["history"]
    assert "Is the intake blocked?" in json.dumps(bodies[2]["history"])


@pytest.mark.parametrize("target", [{}, {"session": {"id": "session"}}], ids=["our session", "its session"])
def test_queries_that_run_together_share_no_state(rig, serve, target):
    assistant = Diagnostician(rig, serve, **target)
    rig.add("It runs hot", "It boils", expected_facts=[], scenario=overheating(telemetry={})["scenario"])
    assert rig.run().summary.golden.passed == 3
    sent = sorted([body["query"] for body in bodies] for bodies in assistant.sessions.values())
    assert sent == [[symptom, *SENT[1:]] for symptom in ("It boils", "It runs hot", SYMPTOM)]
    assert all(name.startswith("issued") == bool(target) for name in assistant.sessions)
    for bodies in assistant.sessions.values():
        assert all(bool(body["telemetry"]) == (bodies[0]["query"] == SYMPTOM) for body in bodies)


def test_a_regression_is_confirmed_in_new_sessions_and_says_where_it_began(rig, assistant):
    rig.lock()
    assistant.fault = "keeps every cause"
    ran = nightly(rig)
    assert (ran.code, len(assistant.sessions), Alert.objects.get().type) == (3, 5 + 4, "regression")
    assert "First went wrong in turn 2, after “No water comes out.”: it kept “stuck thermostat”" in ran.out


def test_an_error_in_mid_conversation_keeps_the_turns(rig, assistant):
    assistant.breaks_in_turn = 3
    result = rig.result(SYMPTOM)
    assert (result.outcome, result.error[:10]) == ("error", "In turn 3:")
    assert [turn.answer for turn in result.first.reply.turns][1:] == ["Is the intake blocked?", ""]


def test_regrading_reads_the_stored_turns(rig, assistant):
    assistant.fault = "wasted check"
    earlier = rig.run()
    asked = len(assistant.sessions)
    rig.edit(SYMPTOM, scenario=overheating(spare_checks=1)["scenario"])
    assert rig.result(SYMPTOM, regrade_of=earlier.pk).outcome == "passed"
    assert len(assistant.sessions) == asked


def test_a_baseline_of_another_grader_is_seen_through_its_turns(rig, assistant):
    rig.lock()
    Entry.objects.update(grader="older", outcome="failed")
    assert rig.result(SYMPTOM).reference == "passed"


def test_a_baseline_file_holds_the_conversation(rig, assistant, tmp_path):
    rig.lock()
    file = tmp_path / "baseline.json"
    command("export_baseline", "--namespace", rig.namespace.slug, file)
    content = json.loads(file.read_text())
    [entry] = content["results"].values()
    entry.update(grader="older", passed=False)
    file.write_text(json.dumps(content))
    assistant.fault = "wrong path"
    assert nightly(rig, "--baseline", file, "--json").json["runs"][0]["results"][0]["change"] == "regression"


def test_an_overrule_holds_for_that_conversation_only(rig, assistant):
    assistant.fault = "checks swapped"
    result = rig.result(SYMPTOM)
    review_answer(result=result, digest=answer_digest(result.first), verdict="pass", reason="Fine", reviewer="a")
    assert Result.objects.get(pk=result.pk).outcome == rig.result(SYMPTOM).outcome == "passed"
    assistant.fault = "wasted check"
    other = rig.result(SYMPTOM)
    assert (other.outcome, other.first.reply.answer) == ("failed", result.first.reply.answer)
