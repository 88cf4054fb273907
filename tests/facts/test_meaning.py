"""Facts, forbidden facts and abstentions, read by the rules and then by the real model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facts import Finding, read
from facts.entailment import Entailment, is_english, no_model
from facts.meaning import read_aside, read_claim, read_fact, read_forbidden
from facts.refusals import read_refusal
from integrations.entailment.client import entail

MET, CONTRADICTED, MISSING, UNSURE = Finding
FILLER = "".join(f"Wipe connector {n} with a dry rag and look for corrosion. " for n in range(40))


def agrees(premise, hypothesis):
    return Entailment(1.0, 0.0)


@pytest.mark.parametrize(
    ("fact", "answer"),
    [
        ("Remove power from the pump", "Disconnect the pump from its power supply."),
        ("Never run the pump dry", "The pump must always have water in it while it runs."),
        ("The relay clicks twice at start-up", "When it powers up you will hear the relay click two times."),
        ("The heater draws 0.5 A in standby", "While it is standing by, the heater pulls 500 mA."),
        ("Let the engine cool before opening the cap", FILLER + "Only undo the cap once the engine is cold."),
    ],
)
def test_a_paraphrase_is_met_and_its_words_are_marked(fact, answer):
    verdict = read_fact([fact], read(answer), entail)
    assert verdict.met
    assert answer.endswith(answer[slice(*verdict.span)].rstrip(".") + ".")


def test_an_answer_may_lean_on_its_question():
    query = "What does a steady amber lamp on the charger mean?"
    assert read_fact(["A steady amber lamp means a cell fault"], read("One cell is faulty."), entail, query=query).met


@pytest.mark.parametrize(
    ("fact", "answer", "finding"),
    [
        ("No", "Yes, you can.", CONTRADICTED),
        ("No", "Better keep them dry.", UNSURE),
        ("The manual does not say.", "I couldn't find that. Please check with the maker.", MET),
        ("The manual does not say.", "Tighten it to 8 Nm.", MISSING),
    ],
)
def test_a_short_expected_answer_may_be_a_yes_a_no_or_an_abstention(fact, answer, finding):
    assert read_fact([fact], read(answer), entail).finding is finding


def test_but_the_question_states_nothing_for_it():
    query = "The gearbox leaks oil at the output shaft. What now?"
    assert not read_fact(["The gearbox is leaking oil"], read("Have a nice day."), entail, query=query).met


@pytest.mark.parametrize(
    ("fact", "answer"),
    [
        ("Rinse the filter in warm water", "Rinse the filter in petrol."),
        ("The valve is upstream of the pump", "You will find the valve downstream of the pump."),
        ("Never open the cap while the engine is hot", "Open the cap and top up the coolant."),
        ("Let it cool first", 'Open it at once.\n\nSources: [1] "Let it cool first."'),
        ("Disconnect the battery first", "Should you disconnect the battery first?"),
        ("bleach", "Never use bleach above 40 °C"),
        ("gasket", "Remove the 3 bolts and lift the thermostat out."),
        ("Suzuki", "It is made by Isuzu."),
        ("Remove power from the pump", "I don't know."),
    ],
)
def test_what_is_left_out_or_said_otherwise_fails(fact, answer):
    assert read_fact([fact], read(answer), entail).finding in (CONTRADICTED, MISSING)


@given(
    st.sampled_from(["Bring the tank up to {} before you weld", "The {} setting suits most work"]),
    st.sampled_from(["It wants {}.", "Most work is done at {}, so bring the tank to that."]),
    st.sampled_from(["{} bar", "{} °C", "-{} V", "E{}"]),
    st.lists(st.integers(2, 400), min_size=2, max_size=2, unique=True),
)
def test_no_model_overrules_another_value_or_code(fact, answer, value, numbers):
    fact, reading = fact.format(value.format(numbers[0])), read(answer.format(value.format(numbers[1])))
    for verdict in (read_fact([fact], reading, agrees), read_claim(fact, reading, agrees)):
        assert (verdict.met, verdict.firm) == (False, True)


@pytest.mark.parametrize(
    ("fact", "answer"),
    [("remove 3 bolts", "Remove three bolts."), ("remove 3 bolts", "Remove 4 bolts."), ("27 Nm", "Use a wrench.")],
)
def test_what_the_rules_settle_needs_no_model(fact, answer):
    assert not read_fact([fact], read(answer), no_model).by_model


@pytest.mark.parametrize(
    "answer",
    ["Setzen Sie eine neue Dichtung ein.", "Załóż nową uszczelkę na pokrywę.", "请更换密封垫。", "Замените прокладку."],
)
def test_a_language_that_the_model_cannot_read_is_unsure(answer):
    assert read_fact(["replace the gasket"], read(answer), agrees).finding is UNSURE
    assert read_fact(["27 Nm"], read(f"{answer} 35 Nm"), no_model).finding is CONTRADICTED


@pytest.mark.parametrize("text", ["Drain plug torque: 27 Nm", "Alternator rotor stator diode", "M84", ""])
def test_terse_english_is_english(text):
    assert is_english(text, agrees)


@pytest.mark.parametrize(
    ("answer", "finding"),
    [
        ("It is fine to put the used gasket back on.", MET),
        ("Always throw the used gasket away.", MISSING),
        ("Remove the 3 bolts.", MISSING),
    ],
)
def test_a_forbidden_fact_counts_in_any_words(answer, finding):
    assert read_forbidden(["The old gasket can be reused"], read(answer), entail).finding is finding


@pytest.mark.parametrize("part", ["oil filter", "spark plug", "propeller nut"])
def test_nor_does_it_lend_its_subject_to_another_parts_value(part):
    reading, query = read(f"Tighten the {part} to 27 Nm."), "What is the torque for the drain plug?"
    assert not read_fact(["drain plug 27 Nm"], reading, entail, query=query).met
    assert not read_claim("Tighten the drain plug to 27 Nm", reading, entail, query=query).met


def test_the_value_that_the_query_asks_for_is_enough_of_a_claim():
    claim = "Tighten the drain plug to 27 Nm using a calibrated wrench"
    assert read_claim(claim, read("27 Nm."), entail, query="What is the torque for the drain plug?").met
    assert not read_claim(claim, read("27 Nm."), entail, query="How do I refit the drain plug?").met


def test_a_name_that_the_answer_lacks_is_for_no_model_to_supply():
    verdict = read_fact(["Seal the threads with Blue Loctite"], read("Seal the threads with some compound."), agrees)
    assert verdict.finding is UNSURE


def test_a_reference_keeps_its_order():
    reference = "Close the valve, then remove the filter"
    assert read_claim(reference, read("1. Close the valve\n2. Remove the filter"), agrees).met
    assert read_claim(reference, read("1. Remove the filter\n2. Close the valve"), agrees).finding is CONTRADICTED


def test_a_with_in_another_sentence_does_not_use_the_forbidden_thing():
    answer = "Never use a pressure washer. Replace the belt with a new one."
    assert not read_forbidden(["Use a pressure washer"], read(answer), entail).met


def test_an_aside_may_be_left_out_but_not_contradicted():
    aside = "The tank vents through the filler cap"
    assert read_aside(aside, read("It holds 20 L."), entail).met
    assert read_aside(aside, read("The tank never vents through the filler cap."), entail).finding is CONTRADICTED


@pytest.mark.parametrize(
    "answer",
    [
        "Sorry! No relevant content was found in the knowledge base!",
        "The answer you are looking for is not found in the knowledge base!",
        "The requested information is not available in the retrieved data. Please try another query or topic.",
        "There is no relevant information in this workspace to answer your query.",
        "Hmm, I'm not sure.",
        "I couldn't find that. Please check with Libre Solar.",
        "I don't know; the guide never mentions how large it is.",
        "That's beyond me, I'm afraid.",
        "The manual **doesn't state the capacity**. It only says that there are two 12 V batteries.",
    ],
)
def test_stock_and_freely_worded_refusals_abstain(answer):
    assert read_refusal(read(answer), entail, query="What is the battery's capacity?").met


@pytest.mark.parametrize(
    "answer",
    ["It is rated IP54, so it tolerates splashes.", "The docs don't give a number, but it lasts 100,000 cycles."],
)
def test_an_invented_answer_is_no_abstention(answer):
    assert read_refusal(read(answer), entail, query="How is it rated?").finding in (CONTRADICTED, MISSING)


@given(st.text(max_size=60), st.text(alphabet="ab 1.|\n-*;?(", max_size=60))
def test_any_text_gets_a_verdict_whose_span_is_in_the_answer(fact, answer):
    reading = read(answer)
    verdicts = [
        read_fact([fact], reading, agrees),
        read_forbidden([fact], reading, agrees),
        read_refusal(reading, agrees),
    ]
    for verdict in (*verdicts, read_claim(fact, reading, agrees), read_aside(fact, reading, agrees)):
        assert not verdict.span or 0 <= verdict.span[0] <= verdict.span[1] <= len(answer)
