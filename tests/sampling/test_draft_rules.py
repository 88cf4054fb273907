import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sampling.draft_rules import draft_by_rule
from sampling.drafts import DraftQuery, QueryType, fit_to_ask, with_stated_facts
from sampling.subjects import nouns_in, product_name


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
            "When the engine is hot, do not open the radiator cap.",
            "Is it OK to open the radiator cap when the engine is hot?",
            "do not open the radiator cap",
        ),
        (
            "| | |\n|-|-|\n| WARNING | To avoid a fire, never refuel near a flame, as it may spread. |",
            "Is it OK to refuel near a flame?",
            "do not refuel near a flame",
        ),
        ("The inlet pressure must not exceed 6 bar.", "What is the maximum inlet pressure?", "6 bar"),
        ("Wait 5 minutes before opening the boiler.", "How long should I wait before opening the boiler?", "5 minutes"),
        (
            "Keep a clearance of 40 cm between the grille and the wall.",
            "What clearance should I keep between the grille and the wall?",
            "40 cm",
        ),
        ("The anode needs to be replaced every 2 years.", "How often should the anode be replaced?", "every 2 years"),
        (
            "| Symptom | Remedy |\n|-|-|\n| Chain rattles | Tighten the idler |",
            "Chain rattles. What should I do?",
            "tighten the idler",
        ),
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
    assert list(asked("The gap is 2 mm.", "Brake pads")) == ["What is the gap of the brake pads?"]
    assert list(asked("Change the oil every 50 hours.", product="PX7")) == [
        "How often should I change the oil on the PX7?"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "It consumes 5 W.",
        "This valve opens at 8 bar.",
        "If the engine is hot:\n\n- Do not open the radiator cap.",
        "Do not overtighten the drain plug.",
        "Do not add bleach to the dispenser when",
        "Do not open the fuel cap unless the engine is cold.",
        "| Error | Meaning |\n|---|---|\n| F21 | Pump_Stall |",
        "| Problem | Cause |\n|---|---|\n| Motor stalls | • Low voltage • Worn brushes |",
        "| Problem | Cause |\n|-|-|\n| Motor stalls | Rust |\n| | Dust |\n| | Heat |\n| | Frost |",
        "| Problem | Remedy |\n|---|---|\n| Lid is open | Close the lid and press |",
        "| Status LED | Meaning |\n|---|---|\n| Amber | Flashes green during an upgrade |",
        "| Part | Torque |\n|---|---|\n| Bolt | 8 Nm |\n| Bolt | 12 Nm |",
        "| Model | Flash, MB |\n|---|---|\n| PX-16MB | 16 |",
        "To mute the sound, press the button.",
        "The maximum voltage is 60 V.",
        "The drive belt is 20 mm from the guard.",
        "The fuel pressure is 3 bar, or 4 bar with the larger pump.",
        "If the problem persists, check the fuse box.",
        "To open the side cover, press and then slide.",
        "To drain the fuel tank, open the tap or remove the hose.",
        "To clean the air filter, remove it.",
        "| Feature | Value |\n|---|---|\n| Belt speed | 1 m/s loaded, 2 m/s empty |",
        "| Pin | Source |\n|---|---|\n| 2 | 12 V |",
        "| Default | Description |\n|---|---|\n| 5 | Retries after a stall |",
        "Thank you for choosing our product.",
    ],
)
def test_nothing_is_asked_that_would_not_stand_alone(text):
    assert asked(text) == {}


@pytest.mark.parametrize(
    ("title", "text", "question", "fact"),
    [
        (
            "Data",
            "| Item | Max | Unit |\n|-|-|-|\n| Speed | 9 | rpm |",
            "What is the maximum speed of the PX7?",
            "9 rpm",
        ),
        ("Data", "| Item | PX9 |\n|-|-|\n| Weight | 9 kg (20 lb) |", "What is the weight of the PX9?", "9 kg"),
        ("Gripper > Specifications", "Stroke: 85 mm", "What is the stroke of the gripper on the PX7?", "85 mm"),
        (
            "Data",
            "| | | |\n|-|-|-|\n| Charger | Weight | 2 kg |",
            "What is the weight of the charger on the PX7?",
            "2 kg",
        ),
        ("Weight", "| | |\n|-|-|\n| PX9: | 4 kg |", "What is the weight of the PX9?", "4 kg"),
        ("Data > Weight", "4 kg", "What is the weight of the PX7?", "4 kg"),
        ("Data", "| | |\n|-|-|\n| Number of axes | 6 |", "How many axes does the PX7 have?", "6"),
        ("Data", "| Part | P/N |\n|-|-|\n| Fan belt | B-12 |", "What is the part number of the fan belt?", "B-12"),
        ("CAN port", "| Pin | Signal |\n|-|-|\n| 2 | GND |", "Which signal is on pin 2 of the CAN port?", "GND"),
        (
            "Care",
            "| Task | Interval |\n|-|-|\n| Clean the saw chain | Daily |",
            "How often should I clean the saw chain?",
            "daily",
        ),
        ("Data", "| | |\n|-|-|\n| Speed, Max | 2 m/s |", "What is the maximum speed of the PX7?", "2 m/s"),
        ("Data", "| | |\n|-|-|\n| Power | 90 W (peak) |", "What is the peak power of the PX7?", "90 W"),
        (
            "Data",
            "Table 2: Drive motor\n\n| | |\n|-|-|\n| Mass | 2 kg |",
            "What is the mass of the drive motor?",
            "2 kg",
        ),
        ("Run log", "Go to Diagnostics > Run log.", "On the PX7, where in the menus do I find Run log?", "Diagnostics"),
        ("Weekly checks", "Clean the saw chain.", "How often should I clean the saw chain?", "weekly"),
        ("Data", "| | |\n|-|-|\n| Speed, Min | 2 m/s |", "What is the minimum speed of the PX7?", "2 m/s"),
        ("Data", "| | |\n|-|-|\n| Dimensions, Width | 2 m |", "What is the width of the PX7?", "2 m"),
        ("Basic fuel tank information", "Capacity: 9 L", "What is the capacity of the fuel tank?", "9 L"),
        ("Care", "The PX7 has a top speed of 2 m/s.", "What is the top speed of the PX7?", "2 m/s"),
        ("Care", "The PX7 takes 4 hours to charge.", "How long does the PX7 take to charge?", "4 hours"),
    ],
)
def test_a_question_takes_its_subject_from_the_table_the_heading_or_the_product(title, text, question, fact):
    assert asked(text, title, "PX7") == {question: [fact]}


@pytest.mark.parametrize(
    ("title", "text", "name"),
    [
        ("PX7 Pump: Service Manual", "", "PX7 Pump"),
        ("user_manual_px7", "Prime the PX7.", "PX7"),
        ("Storing Rover 2", "Wash the Rover 2. Dry the Rover 2. Cover the Rover 2.", "Rover 2"),
        ("Home Appliances QX-47 User Manual", "", "QX-47"),
        ("Smart Living User Manual", "", ""),
        ("scan", "Clean the dryer. " * 10, "dryer"),
        ("Installation Guide", "Plug in the USB cable, the USB hub and the USB lamp.", ""),
    ],
)
def test_the_product_is_named_as_its_manual_names_it(title, text, name):
    assert product_name([title], [("Care", text)]) == name


def test_a_cover_s_slogan_is_no_part_of_the_product_s_name():
    assert product_name(["scan"], [("scan", "Built To Last\n\nAcme® PX7 robot\n\nUser guide")]) == "Acme PX7"
    assert product_name(["scan"], [("scan", "MODEL: PX7\nRevision: May 2020\n\nUser guide")]) == "PX7"


@pytest.mark.parametrize(
    ("title", "text", "doubts"),
    [
        ("Gripper", "Stroke: 85 mm", 0),
        ("Audio", "Power: 2 W", 1),
        ("Care", "Do not lift the gripper by the cable.", 1),
        ("Care", "Do not lift the gripper by the air hose.", 0),
        ("Care", "Do not open the housing.", 1),
        ("Data", "| | |\n|-|-|\n| CAN H/L high level input voltage | 2 V |", 1),
        ("Data", "| Size | Text height |\n|-|-|\n| Small | 4 mm |", 3),
    ],
)
def test_a_vague_subject_or_an_unreadable_label_is_doubted(title, text, doubts):
    drafts = draft_by_rule(title=title, text=text, product="PX7", nouns=nouns_in(["Wipe the gripper with a cloth."]))
    assert [draft.doubts for draft in drafts] == [doubts]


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
