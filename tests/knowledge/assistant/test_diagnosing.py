import pytest
from asgiref.sync import async_to_sync

from evals.domain.replies import Question
from knowledge.models import DiagnosticTemplate
from planara_eval.builtin import BuiltinAssistant
from tests.support.diagnostics import add_template
from tests.support.manuals import shelve

SYMPTOM = "The engine overheats at idle"


@pytest.fixture
def template(namespace, embeddings):
    shelve(namespace, {"idle": ("Idle speed", "The engine idle speed is 700 rpm.")})
    return add_template(namespace)


@pytest.fixture
def talk(api_client, template):
    """Says each text in turn, and gives the last reply."""
    history = []

    def say(*texts, **more):
        for text in texts:
            reply = api_client.post("/api/v1/assistant/query", {"query": text, "history": history, **more}).json()
            history.extend([{"role": "user", "content": text}, {"role": "assistant", "content": reply["answer"]}])
        return reply

    return say


def test_each_path_is_followed_as_a_target(namespace, template):
    ask = async_to_sync(BuiltinAssistant(namespace, None).ask)
    for path in template.tree.paths():
        reply = ask(question := Question(SYMPTOM, telemetry={"coolant_c": 104}))
        for step in path.steps:
            state = reply.diagnostic
            assert (state.path, state.check, state.repair) == ("overheating", step.check, None)
            assert state.confidence < 0.8 and step.check in reply.answer
            reply = ask(question := question.followed_by(step.finding, after=reply))
            assert set(reply.diagnostic.candidates) == set(state.candidates) - set(step.rules_out)
        state = reply.diagnostic
        assert (state.check, state.candidates, state.confidence) == (None, (path.cause,), 1)
        assert path.cause in state.repair and path.repair in state.repair


@pytest.mark.parametrize(
    ("query", "is_followed"),
    [
        ("My engine keeps overheating. Can you help?", True),
        ("Why does the engine overheat?", True),
        ("What is the engine idle speed?", False),
        ("engine idle speed", False),
        ("What is the engine's idle?", False),
        ("What should I check if the engine overheats?", True),
        ("At what temperature does the engine overheat at idle?", False),
        ("The engine overheats at idle. What is the torque of the thermostat bolts?", False),
        ("The horn is broken", False),
    ],
)
def test_only_a_complaint_starts_a_diagnosis(talk, query, is_followed):
    assert bool(talk(query)["diagnostic"]) is is_followed


def test_telemetry_chooses_between_templates_and_drafts_are_not_followed(namespace, talk, template):
    add_template(namespace, name="bad sensor", telemetry=["coolant_c <= 100"])
    add_template(namespace, name="a draft", telemetry=["coolant_c < 90"], draft=True)
    assert talk(SYMPTOM, telemetry={"coolant_c": 70})["diagnostic"]["path"] == "bad sensor"
    assert talk("yes", SYMPTOM, telemetry={"coolant_c": 104})["diagnostic"]["path"] == "overheating"


def test_the_best_ranked_is_followed_and_kept_when_ranks_change(namespace, talk):
    add_template(namespace, name="proven")
    DiagnosticTemplate.objects.filter(name="proven").update(confirmed=90, wrong=10)
    assert talk(SYMPTOM)["diagnostic"]["path"] == "proven"
    DiagnosticTemplate.objects.filter(name="overheating").update(confirmed=100)
    assert talk("no")["diagnostic"]["path"] == "proven"


def test_a_finding_that_is_not_known_rules_nothing_out(talk):
    state = talk(SYMPTOM, "Not known")["diagnostic"]
    assert (state["check"], len(state["candidates"])) == ("Is the intake blocked?", 3)
    state = talk("The intake is clear.")["diagnostic"]
    assert (state["check"], state["repair"]) == (None, None)
    assert set(state["candidates"]) == {"worn impeller", "stuck thermostat"}


@pytest.mark.parametrize(("reply", "candidates"), [("not known", ["weed"]), ("no", [])])
def test_a_lone_cause_is_not_repaired_until_it_is_confirmed(namespace, talk, reply, candidates):
    nodes = [{"id": "a", "check": "Is it fouled?", "findings": [{"finding": "yes", "then": "b"}]}]
    add_template(namespace, name="shake", symptoms=["The prop shakes"], nodes=[*nodes, {"id": "b", "cause": "weed"}])
    state = talk("The prop shakes", reply)["diagnostic"]
    assert (state["check"], state["repair"], state["candidates"]) == (None, None, candidates)


def test_a_question_in_between_is_answered_and_an_unclear_reply_asked_again_once(talk):
    reply = talk(SYMPTOM, "What is the engine idle speed?")
    assert "700 rpm" in reply["answer"] and reply["answer"].endswith("Is pilot water flowing?")
    assert "- A steady stream flows." in talk("banana")["answer"]
    assert talk("banana")["diagnostic"]["check"] == "Is the intake blocked?"
    assert talk("yes", "What is the engine idle speed?")["diagnostic"] is None
