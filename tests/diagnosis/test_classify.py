import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnosis.classify import RULES, decide
from diagnosis.diagnoses import diagnose_run
from diagnosis.findings import Cause, Findings, FoundChunk, MissedCheck, OtherValue
from evals.targets.store import save_target
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning
from tests.support.assistant import BROKEN, OFF, TORQUE, UNSURE, WRONG, command
from tests.support.manuals import shelve
from tests.support.outboard import SECTIONS, diagnosed, reply, source

BOLTS = "How do I remove the thermostat?"
WINTER = ("How do I winterize it?", "drain the vapor separator")
NO_IDEA = "I could not find the answer in the manuals."
ELSEWHERE = reply(NO_IDEA, "battery")
TUNED = ELSEWHERE | {"tuning_version": 0}


@pytest.fixture
def manual(namespace, embeddings):
    return shelve(namespace, SECTIONS)


def tune(namespace, **changes):
    change_tuning(namespace=namespace, tuning=Tuning().but(**changes), expected_version=0, actor="test")


@pytest.mark.parametrize(
    ("query", "fact", "given", "cause", "words"),
    [
        (BOLTS, "3 bolts", BROKEN, "infrastructure", "400"),
        (BOLTS, "3 bolts", reply("Remove the 4 bolts.", "thermostat"), "generation", "Remove the 3 bolts"),
        (BOLTS, "remove 4 bolts", reply("Remove the 3 bolts.", "thermostat"), "wrong_expectation", "“3 bolts”"),
        ("Drain plug torque?", "30 Nm", reply("27 Nm.", "oil"), "wrong_expectation", "27 Nm"),
        ("Propeller nut torque?", "propeller nut 55 Nm", reply(NO_IDEA, "torques"), "chunking", "torques-2"),
        ("How do I bleed the steering?", "open the bleed valve", ELSEWHERE, "content_gap", "“steering”"),
        ("Flywheel torque?", "80 Nm", reply("27 Nm.", "oil"), "content_gap", "No passage"),
        (BOLTS, "remove 4 bolts", ELSEWHERE, "unknown", "gives “3 bolts”"),
        ("What do I do about E-102?", "clear the water intake", ELSEWHERE, "fault_code", "code “E-102”"),
        ("It shows error 17", "clear the water intake", ELSEWHERE, "fault_code", "code “error 17”"),
        (*WINTER, TUNED, "ontology", "“winterize”"),
        (BOLTS, "3 bolts", TUNED, "retrieval", "ranks it at 1"),
        (BOLTS, "3 bolts", ELSEWHERE, "retrieval", "1 source, but not that passage"),
    ],
)
def test_each_cause_is_found_and_shown(rig, manual, query, fact, given, cause, words):
    diagnosis = diagnosed(rig, query, fact, given)
    assert diagnosis.root_cause == cause, diagnosis.evidence
    assert words in diagnosis.evidence


def test_another_value_comes_in_the_manuals_words(rig, manual):
    findings = diagnosed(rig, BOLTS, "remove 4 bolts", reply("Take out three bolts.", "thermostat")).findings
    assert findings.miss.other_values[0].as_fact == "remove 3 bolts"
    assert (findings.place.chunk_id, findings.place.document_id) == ("thermostat", "manual")


@pytest.mark.parametrize(
    "shape",
    [
        lambda name: source(name, "chunk_id"),
        lambda name: source(name, "title"),
        lambda name: {"title": SECTIONS[name][0].rpartition(">")[2].upper(), "document_id": "docs/Manual.pdf"},
        lambda name: {"id": f"theirs-{len(name)}", "text": f"Page 4. {SECTIONS[name][1]}"},
        lambda name: {"id": "theirs", "snippet": f"{SECTIONS[name][1][:32]}…"},
    ],
)
def test_outside_sources_are_matched_by_id_title_or_text(rig, manual, shape):
    rig.add(BOLTS, "Thermostat: how do I remove it?")
    rig.assistant.default = reply(NO_IDEA, shape("battery"))
    rig.assistant.script(BOLTS, reply(NO_IDEA, shape("battery"), shape("thermostat")))
    found = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert [one.root_cause for one in found] == ["generation", "retrieval"]


@pytest.mark.parametrize("given", [NO_IDEA, reply(NO_IDEA, {"id": "x9"}), reply(NO_IDEA, {"title": "Manual"})])
def test_sources_that_tell_nothing_leave_it_unknown(rig, manual, given):
    diagnosis = diagnosed(rig, *WINTER, given)
    assert diagnosis.root_cause == "unknown"
    assert "To settle it: Have the target return its sources" in diagnosis.evidence


def test_with_no_sources_asking_in_the_manuals_words_decides(rig, manual):
    rig.assistant.default = lambda query: SECTIONS["storing"][1] if "Storing" in query else NO_IDEA
    diagnosis = diagnosed(rig, *WINTER, NO_IDEA)
    asked = diagnosis.findings.miss.reworded
    assert (diagnosis.root_cause, asked.passed) == ("ontology", True)
    assert not any(word in asked.query for word in ("winterize", "vapor", "separator"))


def test_a_staging_runs_question_goes_to_no_other_target(rig, manual, serve):
    rig.add(WINTER[0], expected_facts=[WINTER[1]])
    run = rig.run(url=serve(rig.assistant.handle))
    rig.assistant.calls.clear()
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=run, actor="test")
    assert not rig.assistant.calls and diagnosis.findings.miss.reworded.passed is None


def test_with_no_documents_only_a_sources_text_can_decide(rig):
    rig.add("with", "without")
    rig.assistant.script("with", reply("Remove 4 bolts.", "thermostat"))
    rig.assistant.default = ELSEWHERE
    held, silent = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert (held.root_cause, silent.root_cause) == ("generation", "unknown")
    assert "Ingest the manuals" in silent.evidence


def test_a_targets_stale_copy_is_not_blamed_on_its_model(rig, manual):
    stale = source("thermostat") | {"text": SECTIONS["thermostat"][1].replace("3", "4")}
    shelve(rig.namespace, SECTIONS | {"thermostat": (stale["title"], stale["text"])})
    shelve(rig.namespace, SECTIONS)
    diagnosis = diagnosed(rig, BOLTS, "3 bolts", reply("Remove the 4 bolts.", stale))
    assert diagnosis.root_cause == "retrieval" and "out of date" in diagnosis.evidence


def test_a_mapped_code_is_no_longer_the_cause(rig, manual):
    tune(rig.namespace, fault_codes=[{"code": "e102", "section": "Overheat alarm"}])
    assert diagnosed(rig, "E-102?", "clear the water intake", ELSEWHERE).root_cause == "retrieval"


@pytest.mark.parametrize(
    ("fields", "given", "cause"),
    [
        ({"required_warnings": ["let the engine cool"]}, reply("Remove it.", "thermostat"), "generation"),
        ({"expected_sources": ["Thermostat"]}, ELSEWHERE, "retrieval"),
        ({"expected_sources": ["wiring-guide"]}, ELSEWHERE, "content_gap"),
        ({"expected_sources": ["Thermostat"]}, "No sources here.", "unknown"),
        ({"forbidden_facts": ["use a hammer"]}, reply("Use a hammer.", "thermostat"), "generation"),
        ({"forbidden_facts": ["lift the cover"]}, reply("Lift the cover.", "thermostat"), "unknown"),
        ({"must_abstain": True}, reply("Pull it out.", "thermostat"), "unknown"),
        ({"check_citations": True}, reply("Use 99 Nm [1].", "thermostat"), "generation"),
        ({"min_confidence": 0.9}, "Pull it out.", "unknown"),
        ({"expected_facts": ["3 bolts"], "check_citations": True}, reply("Use 99 Nm.", "battery"), "retrieval"),
    ],
)
def test_other_checks_get_an_honest_diagnosis(rig, manual, fields, given, cause):
    rig.add(BOLTS, **{"expected_facts": [], **fields})
    rig.assistant.default = given
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert diagnosis.root_cause == cause, diagnosis.evidence


def test_a_judge_with_no_verdict_is_not_the_targets_fault(rig, provider):
    provider.reply = "no verdict"
    diagnosis = diagnosed(rig, BOLTS, "", "Pull it out.", rubric="Is polite")
    assert diagnosis.root_cause == "unknown" and "could not be graded" in diagnosis.evidence


def test_an_edited_passage_is_not_said_to_have_both_gone_and_come(rig, manual):
    rig.add(BOLTS)
    rig.assistant.default = reply("Remove the 3 bolts.", {"title": "Thermostat", "text": "Remove the 3 bolts."})
    rig.lock()
    rig.assistant.default = reply("Remove the 4 bolts.", {"title": "Thermostat", "text": "Remove the 4 bolts."})
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert diagnosis.findings.changes == ("Since the baseline, the target returns other text under “Thermostat”.",)


def test_it_says_what_changed_since_the_baseline(rig, manual):
    rig.add(BOLTS)
    rig.assistant.default = reply("Remove the 3 bolts.", "thermostat")
    rig.lock()
    shelve(rig.namespace, {"battery": SECTIONS["battery"]})
    tune(rig.namespace, top_k=2)
    rig.edit(BOLTS, expected_facts=["remove 3 bolts"])
    save_target(namespace=rig.namespace, settings={"url": rig.url, "timeout_s": 9}, actor="test")
    rig.assistant.default = ELSEWHERE
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert [change.removeprefix("Since the baseline, ") for change in diagnosis.findings.changes] == [
        "the query was edited (expected_facts), last by test.",
        "the target no longer returns “Cooling > Thermostat”.",
        "the target newly returns “Battery”.",
        "manual went from revision 1 to 2.",
        "the tuning went from version 0 to 1.",
        "the target's settings changed.",
    ]


def test_the_command_keeps_a_diagnosis_until_the_documents_change(rig, embeddings):
    assert "no complete run" in command("eval_improve", "--namespace", "acme").err
    [query] = rig.add(BOLTS)
    rig.assistant.default = ELSEWHERE
    rig.run()
    assert f"unknown: {BOLTS}" in command("eval_improve", "--namespace", "acme").out
    shelve(rig.namespace, SECTIONS)
    [first] = command("eval_improve", "--namespace", "acme", "--json").json["diagnoses"]
    assert first == {
        "query_id": str(query.pk),
        "query": BOLTS,
        "root_cause": "retrieval",
        "evidence": first["evidence"],
    }
    rig.assistant.calls.clear()
    assert command("eval_improve", "--namespace", "acme", "--json").json["diagnoses"] == [first]
    assert not rig.assistant.calls


PLACES = st.builds(FoundChunk, returned=st.none() | st.booleans(), coverage=st.floats(0, 1))
MISSES = st.builds(
    MissedCheck,
    kind=st.sampled_from([*RULES, "rubric"]),
    stated_in=st.lists(PLACES, max_size=2).map(tuple),
    other_values=st.lists(st.builds(OtherValue, place=PLACES), max_size=1).map(tuple),
    split_across=st.just(()) | st.tuples(PLACES, PLACES),
)


@given(st.lists(MISSES, min_size=1, max_size=4), st.integers(0, 2), st.integers(0, 2))
def test_the_order_of_checks_changes_no_cause_and_unknown_says_what_to_do(misses, documents, sources):
    one, other = (
        decide(Findings(query="q", misses=ordered, documents=documents, sources=sources))
        for ordered in (misses, misses[::-1])
    )
    assert one.cause == other.cause
    assert (one.cause is Cause.UNKNOWN) == any(line.startswith("To settle it") for line in one.evidence)


def test_a_target_that_reads_the_tuning_and_balks_at_a_word_needs_that_word(rig, manual):
    rig.assistant.default = SECTIONS["storing"][1]
    assert diagnosed(rig, *WINTER, reply(NO_IDEA, "storing")).root_cause == "generation"
    rig.assistant.script(WINTER[0], reply(NO_IDEA, "storing") | {"tuning_version": 0})
    assert diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")[0].root_cause == "ontology"


def test_words_of_asking_are_not_terms_that_the_manual_lacks(rig, manual):
    diagnosis = diagnosed(rig, "Please tell me how to remove the thermostat", "3 bolts", ELSEWHERE)
    assert (diagnosis.root_cause, diagnosis.findings.missing_terms) == ("retrieval", ())


def test_a_removed_section_is_named_though_its_words_are_strewn_elsewhere(rig, manual):
    rig.add(BOLTS, expected_facts=["lift the cover"])
    rig.assistant.default = reply(SECTIONS["thermostat"][1], "thermostat")
    rig.lock()
    shelve(rig.namespace, {"tilt": ("Tilting", "Lift the heavy motor by the rear grip of its top cover.")})
    rig.assistant.default = reply(NO_IDEA, {"chunk_id": "tilt"})
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert diagnosis.root_cause == "content_gap"
    assert "It was in “Cooling > Thermostat” in revision 1 of manual" in diagnosis.evidence


def test_what_is_only_unsure_is_not_diagnosed(rig, manual):
    rig.add("only unsure", **TORQUE)
    rig.add("beside a failure", expected_facts=["25 Nm", "3 bolts"])
    rig.add("unsure at first", **TORQUE)
    rig.assistant.default = f"{UNSURE} {WRONG}"
    rig.assistant.script("unsure at first", UNSURE, OFF)
    found = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    assert {one.query.text: [miss.expected for miss in one.findings.misses] for one in found} == {
        "beside a failure": ["3 bolts"],
        "unsure at first": ["25 Nm"],
    }
