import json
from pathlib import Path

import pytest

import planara_eval.demo
from diagnosis.diagnoses import diagnose_due
from diagnosis.fixes.life_cycle import digest_of, instruction_of
from diagnosis.fixes.worker import attend_to_fixes
from diagnosis.models import Fix, Proposal
from knowledge.assistant import ask
from knowledge.documents.chunks import ChunkSettings
from knowledge.documents.store import ingest, rechunk
from knowledge.models import Document, Question
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning, current_tuning
from tests.support.embeddings import watch_transactions
from tests.support.fixing import BOLTS, CODE, WINTERIZE, carry_out, improve, proposed, stock, use_builtin
from tests.support.manuals import shelve
from tests.support.outboard import SECTIONS, reply
from tests.support.revisions import publish

MANUAL = Path(planara_eval.demo.__file__).with_name("manual.md")
NO_IDEA = reply("I could not find the answer in the manuals.", "battery") | {"tuning_version": 0}


@pytest.mark.parametrize(
    ("query", "reworded", "term", "fact"),
    [
        ("winterize outboard", "Steps for winterizing my boat's engine?", "winterize", "drain the vapor separator"),
        ("How do I mothball the outboard?", "What does mothballing involve?", "mothball", "spray fogging oil"),
        ("What is the tickover?", "Right tickover on this boat?", "tickover", "750 rpm"),
    ],
)
def test_the_specifications_example_with_no_chat_model(rig, query, reworded, term, fact):
    def is_answered():
        return fact in ask(namespace=rig.namespace, query=reworded).answer.lower()

    use_builtin(rig)
    ingest(namespace=rig.namespace, filename="manual.md", data=MANUAL.read_bytes(), actor="test")
    rig.add(BOLTS)
    [failing] = rig.add(query, expected_facts=[fact])
    assert rig.result(query).outcome == "failed" and not is_answered()

    report = improve("--propose", "--json").json
    [diagnosis], [fix] = report["diagnoses"], report["fixes"]
    assert diagnosis["root_cause"] == fix["root_cause"] == "ontology"
    assert (fix["query_id"], fix["status"], fix["details"]["term"]) == (str(failing.pk), "pending_review", term)
    assert fix["trial"]["result"] == "mends 1 query, harms 0 of 2"
    assert "No fix is approved" in improve("--apply").out and current_tuning().version == 0

    ran = improve("--approve", fix["fix_id"], "--apply", "--rerun", "--json")
    assert (ran.code, ran.json["fixes"][0]["status"]) == (0, "verified") and is_answered()

    assert improve("--rollback", fix["fix_id"], "--json").json["fixes"][0]["status"] == "rolled_back"
    assert current_tuning().tuning == Tuning() and not is_answered()


def test_failures_that_share_a_cause_share_a_fix_and_later_ones_join_it(rig, winterize):
    rig.add("Winterizing steps?", expected_facts=["flush the cooling passages"])
    [fix] = proposed(rig).values()
    assert fix == winterize and len(fix.query_ids) == 2
    assert fix.dry_run.summary == "mends 2 queries, harms 0 of 3"
    improve("--propose")
    assert Fix.objects.count() == 1


def test_one_that_does_harm_is_not_proposed(rig, embeddings):
    use_builtin(rig)
    stock(rig)
    rig.add("Winterize battery?", expected_facts=[], must_abstain=True)
    assert not proposed(rig)
    assert "harms 1 of 3, such as “Winterize battery?”" in improve("--propose").out


def test_one_that_helps_nothing_is_not_proposed(rig, embeddings):
    shelve(rig.namespace, SECTIONS)
    rig.add(BOLTS)
    rig.assistant.default = NO_IDEA
    assert not proposed(rig)
    [declined] = improve("--propose", "--json").json["not_proposed"]
    assert "Search finds the answer as it is" in declined["why"] and "not on the assistant's answers" in declined["why"]


def test_a_rejected_fix_is_not_proposed_again(rig, winterize):
    assert "Give a reason" in improve("--reject", winterize).err
    improve("--reject", winterize, "--reason", "We say lay-up")
    rig.add("Winterizing steps?", expected_facts=["flush the cooling passages"])
    assert not proposed(rig)
    assert "We say lay-up" in improve("--propose").out
    assert "is rejected" in improve("--approve", winterize).err


@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_fix_that_a_new_edition_outdates_makes_way(rig, embeddings, is_rejected):
    use_builtin(rig)
    publish(rig.namespace, {"the 3 bolts": "the 4 bolts"})
    rig.add(BOLTS, expected_facts=["remove 3 bolts"])
    old = proposed(rig)["update_expected_facts"]
    if is_rejected:
        improve("--reject", old, "--reason", "A misprint")
    publish(rig.namespace, {"the 3 bolts": "the 5 bolts"})
    proposed(rig)
    carry_out(new := Fix.objects.exclude(pk=old.pk).get(), "--rerun")
    assert (new.status, rig.query(BOLTS).spec.expected_facts) == ("verified", ("remove 5 bolts",))


def test_a_rejected_correction_stays_out_when_one_of_its_queries_is_edited(rig, embeddings):
    use_builtin(rig)
    shelve(rig.namespace, SECTIONS)
    rig.add(BOLTS, "Thermostat removal?", expected_facts=["remove 4 bolts"])
    fix = proposed(rig)["update_expected_facts"]
    assert len(fix.query_ids) == 2
    improve("--reject", fix, "--reason", "A misprint")
    rig.edit(BOLTS, expected_facts=["remove 3 bolts"])
    assert not proposed(rig)
    assert f"It would be like {fix}" in improve("--propose").out


def test_a_job_proposes_after_a_regression_and_approves_nothing(rig, embeddings):
    stock(rig)
    rig.assistant.script(WINTERIZE, "Drain the vapor separator.")
    rig.lock()
    rig.assistant.script(WINTERIZE, NO_IDEA)
    rig.run()
    diagnose_due()
    for _ in range(2):
        attend_to_fixes()
    assert (Fix.objects.get().status, Proposal.objects.get().attempts) == ("pending_review", 1)


def test_a_fault_code_is_mapped_to_its_section(rig, embeddings):
    use_builtin(rig)
    shelve(rig.namespace, SECTIONS)
    rig.add(CODE, expected_facts=["clear the water intake"])
    carry_out(fix := proposed(rig)["add_fault_code"], "--rerun")
    assert (fix.status, fix.details["code"], fix.details["section"]) == ("verified", "E-102", SECTIONS["alarm"][0])


def test_an_expectation_is_corrected_from_the_manual_alone(rig, embeddings):
    shelve(rig.namespace, SECTIONS)
    rig.add(BOLTS, "Thermostat removal?", expected_facts=["lift the cover", "remove 4 bolts"])
    rig.add("How is the thermostat removed?", expected_facts=["remove 6 bolts"])
    rig.assistant.default = reply("Remove three bolts, and lift the cover.", "thermostat")
    rig.assistant.script("How is the thermostat removed?", reply("Remove 5 bolts.", "battery"))
    fix = proposed(rig)["update_expected_facts"]
    carry_out(fix, "--rerun")
    assert (fix.status, len(fix.query_ids), instruction_of(fix)) == ("verified", 2, "")
    assert rig.query(BOLTS).spec.expected_facts == ("lift the cover", "remove 3 bolts")
    rig.edit(BOLTS, expected_facts=["remove 3 bolts", "let the engine cool"])
    improve("--rollback", fix)
    assert rig.query(BOLTS).spec.expected_facts == ("remove 4 bolts", "let the engine cool")


def test_a_prompt_note_names_the_slip_and_not_the_answer(rig, embeddings):
    shelve(rig.namespace, SECTIONS)
    rig.add(BOLTS)
    rig.add("Drain plug torque?", expected_facts=["27 Nm"])
    rig.assistant.default = reply("Use 4 bolts and 30 Nm.", "thermostat", "oil")
    [fix] = proposed(rig).values()
    assert len(fix.query_ids) == 2 and not any(map(str.isdigit, fix.details["note"]))
    carry_out(fix)
    assert current_tuning().tuning.prompt_notes == (fix.details["note"],)


def test_a_missing_document_is_asked_for_and_then_verified(rig, embeddings):
    use_builtin(rig)
    shelve(rig.namespace, SECTIONS)
    rig.add("How do I bleed the steering?", expected_facts=["open the bleed valve"])
    fix = proposed(rig)["request_document"]
    assert "Nothing mended" in carry_out(fix, "--rerun").out
    data = json.dumps({"id": "s", "title": "Steering", "text": "To bleed the steering, open the bleed valve."})
    ingest(namespace=rig.namespace, filename="steering.jsonl", data=data.encode(), actor="test")
    assert improve("--rerun", "--json").json["fixes"][0]["status"] == "verified"


def test_a_document_is_cut_again_and_a_rollback_keeps_a_newer_edition(rig, embeddings):
    def add(more=""):
        lead = "With the housing " + "wiped dry and looked over and " * 5
        text = f"# Anode\n\n{lead}cool the anode screw is tightened with a hand wrench to 8 Nm{' or so' * 9}.{more}"
        ingest(namespace=rig.namespace, filename="m.md", data=text.encode(), actor="test")
        return Document.objects.get()

    use_builtin(rig)
    in_transaction = watch_transactions(embeddings)
    rechunk(document=add(), settings=ChunkSettings(size=200), actor="test")
    rig.add("How is the anode screw tightened?", expected_facts=["screw is tightened with a hand wrench to 8 Nm"])
    carry_out(fix := proposed(rig)["rechunk_document"], "--rerun")
    assert (fix.status, fix.details["size"]) == ("verified", 400)
    edition = add(" Now in blue.").current.digest
    improve("--rollback", fix)
    current = Document.objects.get().current
    assert (current.digest, current.chunk_settings["size"]) == (edition, 200)
    assert set(in_transaction) == {False}


def test_retrieval_is_adjusted_or_else_questions_are_added(rig, embeddings):
    in_transaction = watch_transactions(embeddings)
    use_builtin(rig)
    rivals = {"index": ("Thermostat removal", "To remove the thermostat, see the chapter on cooling.")}
    shelve(rig.namespace, SECTIONS | rivals)
    change_tuning(namespace=rig.namespace, tuning=Tuning().but(top_k=1), expected_version=0, actor="test")
    rig.add(BOLTS, expected_facts=[], expected_sources=["thermostat"], max_source_rank=2)
    carry_out(fix := proposed(rig)["adjust_retrieval"], "--rerun")
    assert (fix.status, fix.details) == ("verified", {"top_k": 5})
    improve("--rollback", fix)
    assert current_tuning().tuning.retrieval.top_k == 1

    details = {"chunk_id": "thermostat", "questions": ["Taking the housing apart: which fasteners?"]}
    Fix.objects.update(proposed_action="add_hypothetical_questions", details=details, status="approved")
    Fix.objects.update(approval=digest_of(Fix.objects.get()))
    improve("--apply")
    assert list(Question.objects.values_list("origin", flat=True)) == ["fix"]
    improve("--rollback", fix)
    assert not Question.objects.exists()
    assert set(in_transaction) == {False}
