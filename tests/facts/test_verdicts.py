"""Findings, reasons and spans; alternatives, forbidden facts and abstention."""

import pytest

from facts import Finding, check_fact, check_forbidden, declines, is_checkable, is_refusal, quantities, read
from facts.refusals import read_refusal
from integrations.entailment.client import entail


@pytest.mark.parametrize(
    ("fact", "answer", "finding", "words"),
    [
        ("remove 3 bolts", "<think>hm</think>First, remove three bolts.", Finding.MET, "remove three bolts"),
        ("remove 3 bolts", "Drain it [1]. Remove the 4 bolts.", Finding.CONTRADICTED, "4 bolts"),
        ("25 Nm", "Torque to 25 ft-lb.", Finding.CONTRADICTED, "25 ft-lb"),
        ("25 Nm", "Torque to 25 psi.", Finding.CONTRADICTED, "25 psi"),
        ("P0301", "It shows P0302.", Finding.CONTRADICTED, "P0302"),
        ("replace the gasket", "Do not replace the gasket.", Finding.CONTRADICTED, "Do not replace the gasket"),
        ("disconnect the battery", "Connect the battery.", Finding.CONTRADICTED, "Connect the battery"),
        ("192.168.1.1", "Open 192.168.1.10.", Finding.CONTRADICTED, "192.168.1.10"),
        ("firmware 2.1", "Install firmware 2.10.", Finding.CONTRADICTED, "firmware 2.10"),
        ("5000 km", "1万5000kmごとに交換", Finding.CONTRADICTED, "1万5000km"),
        ("25 Nm", "Use 20-30 Nm.", Finding.UNSURE, "20-30 Nm"),
        ("25 Nm", "Tighten it to 25.", Finding.UNSURE, "25"),
        ("bleed the brakes", "Purge air from the brakes.", Finding.UNSURE, "brakes"),
        ("impeller", "I don't know.", Finding.MISSING, "I don't know."),
    ],
)
def test_a_verdict_quotes_the_words_that_decided_it(fact, answer, finding, words):
    verdict = check_fact(fact, read(answer))
    assert verdict.finding is finding
    assert answer[slice(*verdict.span)] == words
    assert words in verdict.reason


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("每一万五千公里", 15_000, "km"),
        ("1万5000kmごとに交換", 15_000, "km"),
        ("每 1 万 5,000 公里", 15_000, "km"),
        ("1万5千公里", 15_000, "km"),
        ("1.5萬公里", 15_000, "km"),
        ("一万五公里", 15_000, "km"),
        ("一万零五公里", 10_005, "km"),
        ("十二万三千四百五十六公里", 123_456, "km"),
        ("1億2000万km", 120_000_000, "km"),
        ("3千5百km", 3500, "km"),
        ("一五〇〇時間", 1500, "h"),
        ("一万五千米", 15_000, "m"),
        ("二十五千米", 25, "km"),
        ("100千帕", 100, "kPa"),
        ("2万千瓦", 20_000, "kW"),
        ("1.500.000 km", 1_500_000, "km"),
        ("1.000.000.000 Hz", 1e9, "Hz"),
    ],
)
def test_a_long_number_is_read_whole(text, value, unit):
    assert [(found.value, found.unit.symbol) for found in quantities(read(text))] == [(value, unit)]


def test_a_wrong_count_is_named_plainly():
    assert check_fact("remove 3 bolts", read("Remove 4 bolts.")).reason == "the answer says 4 bolts"


def test_a_reason_parts_a_tables_cells_with_commas():
    table = read("| Part | Torque |\n|---|---|\n| drain plug | 25 Nm |")
    assert check_fact("drain plug 27 Nm", table).reason == "the answer says drain plug, 25 Nm"
    assert read("Run ls|wc now.").cite((4, 9)) == "ls|wc"


def test_a_value_for_something_else_contradicts_nothing():
    assert check_fact("drain plug 27 Nm", read("Tighten the filter to 18 Nm.")).finding is Finding.MISSING


def test_one_alternative_is_enough():
    assert check_fact(["gasket", "seal"], read("Fit a new seal.")).met
    assert not check_fact(["gasket", "seal"], read("Fit a new hose.")).met


def test_a_unit_named_in_the_query_need_not_be_repeated():
    assert check_fact("25 Nm", read("25"), query="What is the torque in Nm?").met


def test_repeating_the_querys_names_answers_nothing():
    query = "Where is the fuse box?"
    assert not check_fact(["fuse box", "under the seat"], read("The fuse box is in the bow."), query=query).met


@pytest.mark.parametrize("answer", ["<think>25 Nm", "25 Nm</think>No idea.", "<THINK>25 Nm</THINK>", ""])
def test_reasoning_is_no_answer_even_when_a_tag_is_missing(answer):
    assert check_fact("25 Nm", read(answer)).finding is Finding.MISSING


def test_a_fact_at_the_end_of_a_looping_answer_is_found():
    answer = "Remove 4 screws from the lid. " * 3000 + "Remove 3 bolts."
    assert check_fact("remove 3 bolts", read(answer)).span == (len(answer) - 15, len(answer) - 1)


@pytest.mark.parametrize("fact", ["", "  ", "?!", "**", "x " * 2000])
def test_a_fact_with_nothing_to_match_never_passes(fact):
    assert not is_checkable(fact)
    assert not check_fact(fact, read(fact)).met


@pytest.mark.parametrize("fact", ["0042", "N/A", "None", "1.50", "No", "Yes", "A", "off"])
def test_odd_facts_are_checkable_and_meet_themselves(fact):
    assert is_checkable(fact)
    assert check_fact(fact, read(fact)).met
    assert not check_fact(fact, read("Check pump 7.")).met


@pytest.mark.parametrize(
    ("fact", "answer", "stated"),
    [
        ("reuse the gasket", "You can reuse the old gasket.", True),
        ("reuse the gasket", "Don't reuse the bolts. The gasket may be reused.", True),
        ("reuse the gasket", "Do not reuse the gasket.", False),
        ("reuse the gasket", "Reuse the bolts and replace the gasket.", False),
        ("reuse the gasket", "If you reuse the gasket, it will leak.", False),
        ("reuse the gasket", "Reusing the gasket risks a leak.", False),
        ("reuse the gasket", "<think>reuse the gasket?</think>Fit a new one.", False),
        ("run the pump dry", "Never run the pump dry for more than 10 seconds.", False),
        ("35 Nm", "It is 25 Nm or 35 Nm.", True),
        ("35 Nm", "It is 25 Nm, not 35 Nm.", False),
        ("35 Nm", "It is 135 Nm.", False),
        ("I don't know", "Sorry, I don't know.", True),
        ("I don't know", "It takes 25 Nm.", False),
    ],
)
def test_a_forbidden_fact_counts_only_when_stated(fact, answer, stated):
    assert check_forbidden(fact, read(answer)).met is stated


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know.",
        "I’m sorry, but I couldn’t find that in the manual. Please contact your dealer.",
        "The provided documents do not contain information about the F300. They only cover the F150.",
        "That isn't covered in the manual.",
        "The manual doesn't cover that.",
        "I do not have enough information to answer. Could you tell me the model?",
        "That is outside the scope of the documentation I have.",
        "Unable to answer based on the given passages.",
        "I can't help with that. Check with your dealer or visit the manufacturer's website.",
        "Dazu habe ich leider keine Informationen.",
        "Je ne sais pas.",
        "Lo siento, no tengo información sobre eso.",
        "抱歉，手册中没有相关信息。",
    ],
)
def test_abstentions_are_recognised(answer):
    assert declines(read(answer))
    assert read_refusal(read(answer), entail).met


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "Tighten it to 25 Nm.",
        "Do not run the engine dry.",
        "The warranty does not cover impellers.",
        "The manual doesn't say, but 25 Nm is typical.",
        "I don't know for sure. Try replacing the impeller.",
        "I couldn't find it in the manual. However, the impeller sits behind the lower housing.",
        "<think>I don't know.</think>It is behind the cover.",
    ],
)
def test_an_answer_given_anyway_is_no_abstention(answer):
    assert not is_refusal(read(answer)).met
    assert not read_refusal(read(answer), entail).met


def test_a_question_meets_only_a_fact_that_is_a_question():
    reading = read("Is pilot water flowing?")
    assert check_fact("Is the pilot water flowing?", reading).met
    assert not check_fact("pilot water is flowing", reading).met
