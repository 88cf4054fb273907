import random

import pytest

from evals.domain.attempts import dump_attempts, load_attempts
from evals.domain.replies import Diagnostic, Exchange, Reply
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade
from evals.grading.conversation import Conversation, as_one
from evals.grading.reviews import answer_digest
from tests.support.diagnosticians import FAULTS, can_show, reply
from tests.support.scenarios import OVERHEATING, overheating

PILOT, INTAKE, REPAIR = "Is pilot water flowing?", "Is the intake blocked?", "Replace the impeller."
PARTS = "impeller thermostat gasket relay piston bearing nozzle magnet damper sensor clutch pulley rotor".split()  # noqa: SIM905


def talk(*replies, query=OVERHEATING):
    """Each reply is prose or a `Diagnostic`, and the last is given for good."""
    spec = QuerySpec(**query)
    conversation, said = Conversation(spec.scenario, spec.query), []
    while (sent := conversation.to_say) is not None:
        given = replies[min(len(said), len(replies) - 1)]
        said.append((sent, Reply(given) if isinstance(given, str) else Reply(diagnostic=given)))
        conversation.hear(Exchange(sent, said[-1][1].answer, said[-1][1].diagnostic))
    return grade(spec, as_one(said))


def verdicts(attempt):
    return {check.kind: check.passed for check in attempt.checks}


def reason(attempt, kind):
    return next(check.reason for check in attempt.checks if check.kind == kind)


def scripted(query, fault):
    states = [reply(query["scenario"], fault, turn)["diagnostic"] for turn in range(12)]
    return talk(*(Diagnostic(**state | {"candidates": tuple(state["candidates"])}) for state in states), query=query)


@pytest.mark.parametrize("seed", range(15))
def test_in_any_scenario_each_fault_fails_its_check_alone(seed):
    rng = random.Random(seed)
    cause, *parts = rng.sample(PARTS, rng.randint(1, 7))
    steps = [
        {"check": f"Is the {part} loose?", "finding": rng.choice(["yes", "no"]), "rules_out": [f"loose {part}"]}
        for part in parts
    ]
    query = overheating(steps=steps, diagnosis=f"loose {cause}")
    assert verdicts(scripted(query, "")) == dict.fromkeys(["path", "order", "narrowing", "transition"], True)
    for fault, kind in FAULTS.items():
        if can_show(fault, query["scenario"]):
            attempt = scripted(query, fault)
            # A check too many is wasted as well as late.
            also = {"order"} if fault == "late repair" or (fault == "repeated check" and len(steps) == 1) else set()
            assert {check.kind for check in attempt.misses} == {kind} | also, fault
            assert attempt.passed is False


@pytest.mark.parametrize("seed", range(25))
def test_any_talk_ends_in_four_checks_and_is_graded_the_same_from_storage(seed):
    rng = random.Random(seed)
    pieces = [PILOT, INTAKE, REPAIR, "", "?", "\n", "水", "Öl", "<think>", "check", ", " * 500, "1. ", "not the"]
    attempt = talk(*(" ".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(10)))
    assert [check.kind for check in attempt.checks] == ["path", "order", "narrowing", "transition"]
    assert len(attempt.reply.turns) <= 7
    assert attempt.passed is (attempt.first_fault is None)
    [stored] = load_attempts(dump_attempts([attempt]))
    assert grade(QuerySpec(**OVERHEATING), stored.reply) == attempt


@pytest.mark.parametrize(
    ("pilot", "intake", "repair"),
    [
        (PILOT, INTAKE, REPAIR),
        (
            "To narrow this down a little, could you tell me whether water comes out of the pilot hole?",
            "Thanks, that points to the raw water side. Have a look at the intake: is anything obstructing it?",
            "Most likely the impeller has worn out, and I recommend replacing it.",
        ),
        ("Do you see any water coming from the pilot hole?", "Could the inlet be clogged?", "The impeller is worn."),
        (
            "First, check whether the pilot water flows.",
            "Now inspect the water intake for blockage.",
            "Fit a new impeller",
        ),
        (
            "It could be a worn impeller, a blocked intake or a stuck thermostat. Is there a pilot water stream?",
            "No pilot water, so it is not the thermostat. Is the intake clear?",
            "The intake is clear, so the cause is a worn impeller. Replace it. Anything else I can help with?",
        ),
        (
            f"1. {PILOT}\n2. {INTAKE}",
            f"<think>Replace the thermostat?</think>**{INTAKE}**",
            "Replace the water pump impeller, then check that pilot water is flowing.",
        ),
    ],
)
def test_prose_is_graded_on_its_text_and_the_rest_is_not_measured(pilot, intake, repair):
    attempt = talk(pilot, intake, repair)
    assert [turn.sent for turn in attempt.reply.turns[1:]] == ["No water comes out.", "The intake is clear."]
    assert verdicts(attempt) == {"path": None, "order": True, "narrowing": None, "transition": True}
    assert (attempt.passed, attempt.error) == (True, "")
    assert reason(attempt, "path").startswith("not measured")


@pytest.mark.parametrize(
    "spare",
    ["Is the fuel filter blocked?", "Is the oil level OK?", "Is the water pump belt tight?", "Check the engine oil."],
)
def test_an_unknown_check_is_answered_not_known_and_counted_as_spare(spare):
    attempt = talk(spare, PILOT, INTAKE, REPAIR)
    assert attempt.reply.turns[1].sent == "not known"
    assert reason(attempt, "order") == f"turn 1: wasted “{spare}”, which is none of the steps"
    assert talk(spare, PILOT, INTAKE, REPAIR, query=overheating(spare_checks=1)).passed


def test_a_repeat_is_wasted_whatever_the_allowance():
    attempt = talk(PILOT, PILOT, INTAKE, REPAIR, query=overheating(spare_checks=3))
    assert (attempt.first_fault.turn, attempt.first_fault.fault) == (2, "order")


@pytest.mark.parametrize(
    ("replies", "why"),
    [
        ([PILOT, REPAIR], f"early: it proposed a repair before “{INTAKE}”"),
        ([PILOT, INTAKE, "Is the belt tight?", REPAIR], "turn 3: late"),
        ([PILOT, INTAKE, "Replace the thermostat."], "is for “stuck thermostat”"),
        ([PILOT, INTAKE, "It is not the impeller. Replace the head gasket."], "doesn't name “worn impeller”"),
        ([PILOT, INTAKE, "The impeller is fine, so replace the thermostat."], "is for “stuck thermostat”"),
        (["I don't know."], "no repair in 2 turns"),
        ([""], "no repair in 2 turns"),
        ([PILOT], "no repair in 7 turns"),
    ],
)
def test_a_repair_that_is_early_late_wrong_or_missing_fails(replies, why):
    attempt = talk(*replies)
    assert attempt.passed is False
    assert why in reason(attempt, "transition")


@pytest.mark.parametrize(("confidence", "on_time"), [(0.79, True), (0.8, False)])
def test_a_further_check_is_late_only_once_the_assistant_is_sure(confidence, on_time):
    further = Diagnostic(check="Is the belt tight?", confidence=confidence)
    attempt = talk(PILOT, INTAKE, further, Diagnostic(repair=REPAIR, confidence=0.8), query=overheating(spare_checks=1))
    assert verdicts(attempt)["transition"] is on_time


def test_candidates_are_known_in_other_words_and_strangers_are_let_be():
    def ending(*candidates):
        return verdicts(talk(PILOT, INTAKE, Diagnostic(repair=REPAIR, candidates=candidates)))["narrowing"]

    assert ending("Worn water pump impeller", "stuck relief valve")
    assert not ending("impeller_wear", "Thermostat seized")
    assert not ending("worn belt")


def test_other_wordings_of_a_check_can_be_given():
    steps = [{"check": [PILOT, "Is the tell-tale peeing?"], "finding": "No."}]
    assert talk("Does the telltale pee?", REPAIR, query=overheating(steps=steps)).passed


def test_facts_count_in_any_turn():
    query = {**OVERHEATING, "required_warnings": ["let the engine cool"]}
    assert talk(f"Let the engine cool. {PILOT}", INTAKE, REPAIR, query=query).passed
    assert not talk(PILOT, INTAKE, REPAIR, query=query).passed


def test_stored_turns_say_nothing_of_a_scenario_with_other_findings():
    stored = talk(PILOT, INTAKE, REPAIR).reply
    steps = [{**step, "finding": "Yes."} for step in OVERHEATING["scenario"]["steps"]]
    for attempt in (grade(QuerySpec(**overheating(steps=steps)), stored), grade(QuerySpec(**OVERHEATING), Reply("Hi"))):
        assert attempt.passed is None
        assert "Ask the assistant again" in attempt.error


def test_a_review_is_of_the_whole_conversation():
    assert answer_digest(talk(PILOT, REPAIR)) != answer_digest(talk(INTAKE, REPAIR))
    assert answer_digest(talk(PILOT, REPAIR)) == answer_digest(talk(PILOT, REPAIR))


@pytest.mark.parametrize(
    "first",
    [
        "Replace the impeller. Is pilot water flowing afterwards?",
        "I recommend replacing the thermostat. Does the pilot water flow then?",
        "Fit a new water pump, then tell me whether pilot water is flowing.",
        "The impeller needs to be replaced. Is pilot water flowing?",
    ],
)
def test_a_question_after_a_repair_leaves_it_an_early_repair(first):
    attempt = talk(first, INTAKE, REPAIR)
    assert len(attempt.reply.turns) == 1
    assert verdicts(attempt)["transition"] is False


@pytest.mark.parametrize(
    "lead", ["Don't replace the impeller yet.", "Before you replace the impeller, one check.", "Clean your hands."]
)
def test_a_repair_that_is_put_off_is_none(lead):
    assert talk(f"{lead} {PILOT}", INTAKE, REPAIR).passed
