import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sampling.draft_rules import draft_by_rule
from sampling.drafts import DraftQuery, QueryType, fit_to_ask, with_stated_facts


def asked(text, title="Manual > Care", product=""):
    drafts = draft_by_rule(title=title, text=text, product=product)
    checked = (fit_to_ask(with_stated_facts(draft, heading=title, text=text)) for draft in drafts)
    return {draft.question: list(draft.facts) for draft in checked if draft}


@pytest.mark.parametrize(
    ("text", "question", "fact"),
    [
        ("|  |  |\n|---|---|\n| Fuel tank capacity | 25 L |", "What is the fuel tank capacity?", "25 L"),
        ("|  |  |\n|---|---|\n| Axle pinch bolt | 20 Nm |", "What is the torque for the axle pinch bolt?", "20 Nm"),
        (
            "| Tyre | Pressure (psi) |\n|---|---|\n| Front tyre | 32 |",
            "What is the pressure for the front tyre?",
            "32 psi",
        ),
        (
            "| Error | Meaning |\n|---|---|\n| F21 | Drain pump blocked |",
            "What does error F21 mean?",
            "drain pump blocked",
        ),
        ("The drive chain slack is between 20 mm and 30 mm.", "What is the drive chain slack?", "20 mm to 30 mm"),
        ("Tighten the head bolts to 45 Nm.", "What is the tightening torque for the head bolts?", "45 Nm"),
        ("The relief valve opens at 8 bar.", "At what pressure does the relief valve open?", "8 bar"),
        ("Every 50 hours. Grease your axle.", "How often should I grease my axle?", "every 50 hours"),
        ("Warning: Never touch the hot muffler.", "Is it OK to touch the hot muffler?", "do not touch the hot muffler"),
        (
            "If the drive belt slips, tighten the idler.",
            "What should I do if the drive belt slips?",
            "tighten the idler",
        ),
    ],
)
def test_a_statement_becomes_a_question(text, question, fact):
    assert asked(text) == {question: [fact]}


@pytest.mark.parametrize("rule", ["| --- | --- |", "|:---|---:|", "| :-: | - | "])
def test_a_table_is_read_whatever_its_separator(rule):
    text = f"| Tyre | Pressure (psi) |\n{rule}\n| Front tyre | 32 |"
    assert asked(text) == {"What is the pressure for the front tyre?": ["32 psi"]}


def test_a_heading_that_names_a_task_asks_for_its_steps():
    text = "1. Loosen the 4 screws.\n2. Pull the guard off, then clean the blade."
    steps = ["loosen the 4 screws", "pull the guard off", "clean the blade"]
    assert asked(text, "3.2 Removing the housing") == {"How do I remove the housing?": steps}


def test_a_question_that_names_nothing_is_told_what_it_is_about():
    assert list(asked("|  |  |\n|---|---|\n| Weight | 9 kg |", "Data", "PX7")) == ["What is the weight of the PX7?"]
    assert list(asked("The gap is 2 mm.", "Brake pads")) == ["Brake pads: what is the gap?"]


@pytest.mark.parametrize(
    "text",
    [
        "It consumes 5 W.",
        "This valve opens at 8 bar.",
        "When the engine is hot, do not open the radiator cap.",
        "| Part | Torque |\n|---|---|\n| Bolt | 8 Nm |\n| Bolt | 12 Nm |",
        "| Model | Flash, MB |\n|---|---|\n| PX-16MB | 16 |",
        "To mute the sound, press the button.",
        "Thank you for choosing our product.",
    ],
)
def test_nothing_is_asked_that_would_not_stand_alone(text):
    assert asked(text) == {}


def test_a_fact_that_the_question_gives_away_is_dropped():
    draft = DraftQuery("How do I remove the 3 cover bolts?", ("3 bolts", "use a socket"), QueryType.PROCEDURE)
    assert fit_to_ask(draft).facts == ("use a socket",)


PIECES = ["The ", "Never ", "If ", "is ", "Set the ", "to ", "8 Nm", "every ", ", ", ". ", ": ", "\n", "\n\n", "("]
PIECES += ["| a | b |\n|---|---|\n", "| ", "1. ", "bolt ", "Remove ", "Use ", "ß", " > "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_any_text_gives_whole_questions_or_none(text, title):
    assert all(question.endswith("?") and all(facts) for question, facts in asked(text, title).items())
