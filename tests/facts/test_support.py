"""Which of an answer's sentences its sources support, by the real model."""

import pytest

from facts import Finding, read
from facts.entailment import Entailment, no_model
from facts.support import MOST_SENTENCES, read_support
from integrations.entailment.client import entail

SOURCES = [
    "# Fuel\n\nThe rail holds 300 kPa. Relieve the pressure before you loosen a hose.",
    "# Cooling\n\nNever run the engine without cooling water. The impeller burns out within seconds when it runs dry."
    "\n\n| Part | Torque |\n|---|---|\n| Drain plug | 27 Nm |\n| Oil filter | 18 Nm |",
]


def unsupported(answer, model=entail):
    return [answer[slice(*one.span)] for one in read_support(read(answer), SOURCES, model) if not one.met]


@pytest.mark.parametrize(
    "answer",
    [
        "Without water the impeller is ruined almost at once [2].",
        "## Torque\n\nTighten the drain plug to **27 Nm**. Anything else? Let me know if you need more help.",
        "Let off the fuel pressure first, and then loosen the hose. If in doubt, please contact your dealer.",
        "The rail holds 300 kPa.\n\nSources:\n- Outboard workshop handbook, third edition",
        "I couldn't find anything about the propeller in the manual.",
    ],
)
def test_paraphrases_headings_and_courtesies_are_not_flagged(answer):
    assert unsupported(answer) == []


@pytest.mark.parametrize(
    "sentence",
    [
        "A spare impeller is stored under the helm seat.",
        "Doing so also voids the warranty.",
        "Tighten the drain plug to 72 Nm.",
        "Run the engine without cooling water.",
    ],
)
def test_an_invented_or_reversed_sentence_is_marked(sentence):
    assert unsupported(f"The rail holds 300 kPa. {sentence}") == [sentence]


def test_a_quoted_sentence_needs_no_model():
    assert unsupported("The rail holds 300 kPa.\n\nNever run the engine without cooling water.", no_model) == []


def test_another_language_is_unsure():
    [verdict] = read_support(read("Der Motor darf nie ohne Wasser laufen."), SOURCES, no_model)
    assert verdict.finding is Finding.UNSURE


def test_an_endless_answer_costs_a_bounded_number_of_readings():
    asked = []
    answer = " ".join(f"Loosen hose {a}{b}x." for a in "abcdefghijklm" for b in "abcdefghijklm")
    verdicts = read_support(read(answer), SOURCES, lambda *pair: asked.append(pair) or Entailment(1, 0))
    assert len(asked) == MOST_SENTENCES
    assert verdicts[-1].finding is Finding.UNSURE
