"""Runs whose checks need the entailment model."""

import pytest

from evals.model_grading import grader_signature
from evals.models import Alert, Entailments
from integrations.entailment import client
from tenants.scoping import within
from tests.support.assistant import RIGHT, WRONG, Rig, command

QUERY = "The pump smells of burning. What do I do?"
REFERENCE = {
    "expected_facts": [],
    "reference_answer": "Remove power from the pump, because the winding may catch fire.",
}
REWORDED, MISTAKEN = "Cut the electricity supply to it at once.", "Keep the pump powered until the smell goes."
SOURCE = {"title": "Thermostat", "text": f"{RIGHT} Lift the thermostat out."}
INVENTED = "Doing so also voids the warranty."


@pytest.fixture
def asked(monkeypatch):
    """The pairs that reach the real model."""
    pairs, entail = [], client.entail
    monkeypatch.setattr(client, "entail", lambda *pair: pairs.append(pair) or entail(*pair))
    return pairs


def test_a_reference_answer_alone_is_graded_with_no_chat_model(rig):
    rig.add(QUERY, **REFERENCE)
    rig.assistant.default = "Remove power from the pump."
    assert rig.lock().summary.golden.passed == 1
    rig.assistant.default = REWORDED
    result = rig.result(QUERY)
    assert (result.outcome, result.change, result.first.checks[0].reader) == ("passed", "unchanged", "model")
    rig.assistant.default = MISTAKEN
    assert rig.result(QUERY).change == "regression"


def test_an_unchanged_answer_costs_nothing_but_only_in_its_own_namespace(rig, asked, outsider, serve):
    rig.add(QUERY, **REFERENCE)
    rig.assistant.default = REWORDED
    rig.run()
    first_night = len(asked)
    assert first_night and rig.run().summary.golden.passed == 1
    assert (len(asked), Entailments.objects.count()) == (first_night, 1)
    with within(outsider):
        other = Rig.connect(outsider, serve)
        other.add(QUERY, **REFERENCE)
        other.assistant.default = REWORDED
        other.run()
    assert len(asked) == 2 * first_night


def test_a_run_that_the_rules_settle_asks_no_model(rig, asked):
    rig.add("right", "wrong")
    rig.assistant.script("wrong", WRONG)
    assert (rig.run().summary.golden.passed, asked) == (1, [])


@pytest.mark.parametrize(
    "reply", [REWORDED, {"answer": f"Remove power from the pump. {INVENTED}", "sources": [SOURCE]}]
)
def test_a_model_that_cannot_be_loaded_is_an_error_and_no_pass_or_regression(rig, settings, tmp_path, reply):
    rig.add(QUERY, **REFERENCE)
    rig.assistant.default = reply
    assert rig.lock().summary.golden.passed == 1
    before, settings.PLANARA_ENTAILMENT_MODEL = grader_signature(), str(tmp_path)
    assert grader_signature() != before
    ran = command("nightly_eval")
    assert (ran.code, "set PLANARA_ENTAILMENT_MODEL" in ran.out) == (4, True)
    assert [alert.type for alert in Alert.objects.all()] == ["run_failed"]


@pytest.mark.parametrize(("check_citations", "outcome"), [(False, "passed"), (True, "failed")])
def test_an_invented_sentence_is_marked_and_fails_only_a_query_that_checks_citations(rig, check_citations, outcome):
    rig.add("q", check_citations=check_citations)
    rig.assistant.default = {"answer": f"{RIGHT} {INVENTED}", "sources": [SOURCE]}
    result = rig.result("q")
    assert [result.first.reply.answer[slice(*span)] for span in result.first.grounding.unsupported] == [INVENTED]
    assert result.outcome == outcome


@pytest.mark.parametrize("source", [{"title": "T", "snippet": RIGHT}, {"title": "T", "text": f"{RIGHT} Then..."}])
def test_a_snippet_proves_nothing_against_an_answer(rig, source):
    rig.add("q", check_citations=True)
    rig.assistant.default = {"answer": f"{RIGHT} Refit them at 8 Nm. {INVENTED}", "sources": [SOURCE, source]}
    result = rig.result("q")
    assert (result.outcome, result.first.grounding) == ("passed", None)
    assert "not measured" in result.first.checks[-1].reason


def test_a_fact_that_is_met_only_in_a_sentence_that_the_sources_contradict_is_unsure(rig):
    rig.add("q", expected_facts=["yellow", "white"])
    sources = [{"text": "Connect the yellow wire to the control pin. The white wire goes to the sensor pin."}]
    for control, sensor, outcome in (("yellow", "white", "passed"), ("white", "yellow", "unsure")):
        answer = f"The control pin takes the {control} wire and the sensor pin takes the {sensor} wire."
        rig.assistant.default = {"answer": answer, "sources": sources}
        assert rig.result("q").outcome == outcome


@pytest.mark.parametrize(
    "text", ["Internal error: upstream model unavailable", "Error: upstream request timeout (504)"]
)
def test_an_error_sent_as_an_answer_is_an_error(rig, text):
    rig.add("q", expected_facts=[], forbidden_facts=["35 Nm"])
    rig.assistant.default = text
    result = rig.result("q")
    assert (result.outcome, text in result.error) == ("error", True)
