"""Cases in which the obvious diagnosis is false."""

import pytest

from diagnosis.diagnoses import diagnose_run
from tests.support.manuals import shelve
from tests.support.outboard import SECTIONS, diagnosed, reply, source

NO_IDEA = "I could not find the answer in the manuals."
BOLTS = "How do I remove the thermostat?"
WINTER = ("How do I winterize it?", "drain the vapor separator")
NUT = "What is the torque for the propeller nut?"
TABLE = "| Part | Torque |\n|---|---|\n| Spark plug | 25 Nm |\n| Drain plug | 27 Nm |\n| Propeller nut | 60 Nm |"
UNIT_ABOVE = TABLE.replace(" Nm", "").replace("Torque", "Torque (Nm)")
COLUMNS = (
    "| Part | Wet torque | Dry torque |\n|---|---|---|\n| Anode | 8 Nm | 9 Nm |\n| Propeller nut | 50 Nm | 60 Nm |"
)
BOARD = {
    "pads": (
        "Pads",
        "As an output the 5V line can feed other devices with up to 0.8A @ 5V (i.e. 4W).\n\n"
        "|  |  |\n|---|---|\n| +3.3V | maximum output current of 0.5A |\n| GND | Ground |",
    ),
    "features": ("Features", "- Minimum operating voltage of 35VDC\n- 3000VDC galvanic insulation from the network"),
    "variants": ("Variants", "The KX7-NET-ISO has a transformer."),
    "battery": SECTIONS["battery"],
}


def torques(text):
    return {"torques": ("Tightening torques", text), "battery": SECTIONS["battery"]}


def after_lock(rig, query, fact, before, change):
    """Locks on one reply. `change` returns the reply of the next run, which is diagnosed."""
    rig.add(query, expected_facts=[fact])
    rig.assistant.default = before
    rig.lock()
    rig.assistant.default = change()
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    return diagnosis


@pytest.mark.parametrize(
    ("table", "query", "expected"),
    [
        (TABLE, NUT, "55 Nm"),
        (TABLE, NUT, "25 Nm"),  # another row has the old value
        (UNIT_ABOVE, NUT, "55 Nm"),
        (COLUMNS, "What is the dry torque of the propeller nut?", "55 Nm"),
    ],
)
def test_another_value_is_found_in_any_row_and_column(rig, embeddings, table, query, expected):
    shelve(rig.namespace, torques(table))
    diagnosis = diagnosed(rig, query, expected, "It is 60 Nm.")
    assert diagnosis.root_cause == "wrong_expectation", diagnosis.evidence
    assert diagnosis.findings.miss.other_values[0].as_fact == "60 Nm"


@pytest.mark.parametrize(
    ("query", "expected", "cause"),
    [("Torque for the flywheel nut?", "80 Nm", "content_gap"), (NUT, "55 Nm", "unknown")],
)
def test_an_answer_from_the_wrong_row_does_not_correct_the_query(rig, embeddings, query, expected, cause):
    shelve(rig.namespace, torques(TABLE))
    diagnosis = diagnosed(rig, query, expected, "It is 27 Nm." if query == NUT else "It is 60 Nm.")
    assert diagnosis.root_cause == cause, diagnosis.evidence


def test_a_value_that_a_revision_replaced_is_out_of_date_whatever_the_answer_says(rig, embeddings):
    shelve(rig.namespace, torques(TABLE.replace("60", "55")))

    def revise():
        shelve(rig.namespace, torques(TABLE))
        return NO_IDEA

    diagnosis = after_lock(rig, "How tight should the prop be?", "55 Nm", "To 55 Nm.", revise)
    assert diagnosis.root_cause == "wrong_expectation", diagnosis.evidence
    assert diagnosis.findings.miss.other_values[0].as_fact == "60 Nm"


def test_a_changed_cell_is_found_though_its_unit_is_unknown_and_other_rows_keep_the_value(rig, embeddings):
    table = "| Plug | Wire |\n|---|---|\n| Horn | 18 AWG |\n| Lamp | 18 AWG |\n| Pump | {} AWG |"
    shelve(rig.namespace, {"wires": ("Wiring", table.format(18))})

    def revise():
        shelve(rig.namespace, {"wires": ("Wiring", table.format(14))})
        return reply("Use 14 AWG.", {"chunk_id": "wires"})

    diagnosis = after_lock(rig, "Which wire does the pump take?", "18 AWG", "Use 18 AWG.", revise)
    assert diagnosis.root_cause == "wrong_expectation", diagnosis.evidence
    assert diagnosis.findings.miss.other_values[0].as_fact == "14 AWG"


@pytest.mark.parametrize(
    ("query", "fact", "answer", "quoted"),
    [
        ("What is the maximum output current?", "0.8 A", NO_IDEA, "0.8A"),
        ("What is the maximum output current?", "0.8 A", "It is 0.5 A.", "0.8A"),
        ("How much can I draw?", "current limit 0.8 A", NO_IDEA, "0.8A"),
        ("What is the operating isolation voltage?", "3000 VDC", NO_IDEA, "3000VDC"),
        ("How well is it isolated?", "isolation rating of 3000 VDC", NO_IDEA, "3000VDC"),
    ],
)
def test_a_value_that_the_manual_has_is_never_called_missing(rig, embeddings, query, fact, answer, quoted):
    shelve(rig.namespace, BOARD)
    diagnosis = diagnosed(rig, query, fact, reply(answer, "battery"))
    assert diagnosis.root_cause not in ("content_gap", "wrong_expectation"), diagnosis.evidence
    assert quoted in diagnosis.evidence


def test_an_amount_or_a_part_of_a_name_is_no_missing_term(rig, embeddings):
    shelve(rig.namespace, BOARD)
    query = "How much insulation has the ISO at 3000 VDC and 0.8 A?"
    assert diagnosed(rig, query, "galvanic insulation", NO_IDEA).findings.missing_terms == ()


@pytest.mark.parametrize(("expected", "answer"), [("55 Nm", "It is 60 Nm."), ("propeller nut 60 Nm", "It is 55 Nm.")])
def test_two_editions_that_disagree_are_both_named(rig, embeddings, expected, answer):
    shelve(rig.namespace, {"old": ("Torques", TABLE.replace("60", "55"))}, "edition-1")
    shelve(rig.namespace, {"new": ("Torques", TABLE)}, "edition-2")
    diagnosis = diagnosed(rig, NUT, expected, answer)
    assert diagnosis.root_cause == "conflict", diagnosis.evidence
    assert all(words in diagnosis.evidence for words in ("edition-1", "edition-2", "nut, 55 Nm", "nut, 60 Nm"))


def test_a_finding_of_the_run_does_not_hide_a_conflict(rig, embeddings):
    shelve(rig.namespace, {"old": ("Torques", TABLE.replace("60", "55"))}, "edition-1")
    rig.add_many(8, expected_facts=[], must_match=["It is"])

    def add_edition():
        shelve(rig.namespace, {"new": ("Torques", TABLE)}, "edition-2")
        return reply("It is 60 Nm.", {"chunk_id": "new"}, {"chunk_id": "old"})

    diagnosis = after_lock(rig, NUT, "55 Nm", reply("It is 55 Nm.", {"chunk_id": "old"}), add_edition)
    assert diagnosis.root_cause == "conflict", diagnosis.evidence
    assert all(words in diagnosis.evidence for words in ("Replies have more sources", "Two documents disagree"))


def test_the_manual_of_another_model_is_no_conflict_if_the_query_names_its_own(rig, embeddings):
    shelve(rig.namespace, {"old": ("Torques", TABLE.replace("60", "55"))}, "heron")
    shelve(rig.namespace, {"new": ("Torques", TABLE)}, "osprey")
    given = reply("It is 60 Nm.", {"chunk_id": "new"})
    assert diagnosed(rig, "Propeller nut torque on the Heron?", "55 Nm", given).root_cause == "retrieval"


def test_new_ids_for_the_same_text_are_no_change_of_sources(rig, embeddings):
    def said(answer, name):
        return reply(answer, {"id": name, "text": SECTIONS["thermostat"][1]})

    diagnosis = after_lock(rig, BOLTS, "3 bolts", said("3 bolts.", "a1"), lambda: said("4 bolts.", "b2"))
    assert "returns" not in diagnosis.evidence


def test_sources_of_another_question_are_not_compared(rig, embeddings):
    def edit():
        rig.edit(BOLTS, query="How is the cover held?")
        return reply(NO_IDEA, "battery")

    assert "returns" not in after_lock(rig, BOLTS, "3 bolts", reply("3 bolts.", "thermostat"), edit).evidence


def test_wording_is_not_blamed_if_the_target_found_the_passage_by_it_before(rig, embeddings):
    shelve(rig.namespace, SECTIONS)
    before = reply(SECTIONS["storing"][1], "battery", "storing")

    def fewer():
        return lambda query: before if "Storing" in query else reply(NO_IDEA, "battery")

    diagnosis = after_lock(rig, *WINTER, before, fewer)
    assert diagnosis.root_cause == "retrieval" and "among 2 sources" in diagnosis.evidence


def test_wording_is_not_blamed_if_the_manuals_own_words_fail_too(rig, embeddings):
    shelve(rig.namespace, SECTIONS)
    rig.assistant.default = reply(NO_IDEA, "battery")
    diagnosis = diagnosed(rig, *WINTER, rig.assistant.default)
    assert diagnosis.root_cause == "retrieval" and "index holds that passage" in diagnosis.evidence
    assert "ranks" not in diagnosis.evidence


def test_a_copy_that_differs_from_ours_may_be_the_newer_one(rig, embeddings):
    shelve(rig.namespace, SECTIONS)
    theirs = source("thermostat") | {"text": SECTIONS["thermostat"][1].replace("3", "4")}
    diagnosis = diagnosed(rig, BOLTS, "3 bolts", reply("Remove the 4 bolts.", theirs))
    assert diagnosis.root_cause == "unknown" and "which copy is current" in diagnosis.evidence


def test_our_manuals_show_no_gap_in_an_index_of_other_documents(rig, embeddings):
    shelve(rig.namespace, SECTIONS)
    theirs = {"title": "Steering", "text": "Open the bleed valve and turn the wheel from stop to stop."}
    before, now = reply("Open the bleed valve.", theirs), reply(NO_IDEA, "battery")
    diagnosis = after_lock(rig, "How do I bleed the steering?", "open the bleed valve", before, lambda: now)
    assert diagnosis.root_cause == "unknown" and "Ingest the manuals" in diagnosis.evidence
