import pytest

from diagnosis.fixes.actions import AddHypotheticalQuestions, AdjustRetrieval
from diagnosis.fixes.life_cycle import digest_of, set_action
from diagnosis.models import Fix
from evals.models import Alert, Result, Run
from knowledge.models import Chunk, Question
from knowledge.search.index import add_questions
from knowledge.tuning.versions import current_tuning
from tenants.roles import Role
from tests.support.assistant import BROKEN, RIGHT, WRONG
from tests.support.fixing import BOLTS, CODE, WINTERIZE, carry_out, improve, proposed
from tests.support.outboard import reply

MENDED, STILL = "Drain the vapor separator.", "No idea."
COLD = "Winterize: which thermostat bolts?"
HEDGED = "Remove 2-4 bolts."


def at(version, answer):
    return {"answer": answer, "tuning_version": version}


@pytest.mark.parametrize(
    ("own", "other", "code", "status", "words"),
    [
        ([MENDED], [RIGHT], 0, "verified", "1 query mended"),
        ([MENDED], [WRONG] * 7 + [RIGHT], 0, "verified", "1 query mended"),
        ([MENDED, STILL], [RIGHT], 0, "applied", "Nothing mended"),
        ([STILL], [RIGHT], 0, "applied", "have no tuning_version"),
        ([at(0, STILL)], [RIGHT], 0, "applied", "has not taken up the tuning"),
        ([at(1, STILL)], [RIGHT], 0, "applied", "has taken up the tuning"),
        ([at(0, MENDED)], [RIGHT], 4, "applied", "not through it"),
        ([BROKEN], [RIGHT], 4, "applied", "ended in error"),
        ([MENDED], [BROKEN], 4, "applied", "ended in error"),
        ([MENDED], [WRONG] * 5 + [BROKEN], 4, "applied", "ended in error"),
        ([MENDED], [HEDGED], 4, "applied", "or unsure"),
        ([MENDED], [WRONG] * 5 + [HEDGED], 4, "applied", "or unsure"),
        ([at(0, STILL)], [at(0, WRONG)], 4, "applied", "can't have caused"),
        ([MENDED], [WRONG], 0, "verified", "regressed, which it can't have caused"),
    ],
)
def test_the_verdict(rig, outside, own, other, code, status, words):
    rig.assistant.script(WINTERIZE, *own)
    rig.assistant.script(BOLTS, *other)
    ran = carry_out(outside, "--rerun")
    assert (ran.code, outside.status) == (code, status) and words in ran.out
    assert bool(current_tuning().tuning.ontology) == (status != "rolled_back")


@pytest.mark.parametrize(
    ("by_hand", "version", "nights", "verdicts"),
    [
        (False, 1, 1, ["unmended"]),
        (False, 1, 0, ["undecided", "unmended"]),
        (False, 0, 1, ["regressed"]),
        (True, 1, 1, ["regressed"]),
    ],
)
def test_a_lingering_fix_is_not_blamed_for_what_passed_with_it(rig, outside, by_hand, version, nights, verdicts):
    rig.add(COLD)
    rig.run()
    Fix.objects.update(by_hand=by_hand)
    rig.assistant.script(WINTERIZE, at(version, STILL))
    carry_out(outside, "--rerun")
    assert outside.verdict == "unmended"
    rig.assistant.script(WINTERIZE, at(1, STILL))
    rig.assistant.script(COLD, WRONG)
    for _ in range(nights):
        rig.run()
    for verdict in verdicts:
        improve("--rerun")
        assert Fix.objects.get().verdict == verdict
    assert bool(current_tuning().tuning.ontology) == (verdicts != ["regressed"])


def test_a_fix_is_rolled_back_for_a_query_that_it_makes_fail_most_of_the_time(rig, outside):
    rig.add(COLD)
    rig.lock()
    for _ in range(8):
        rig.run()
    rig.assistant.script(WINTERIZE, MENDED)
    rig.assistant.script(COLD, *[WRONG, WRONG, WRONG, RIGHT] * 5)
    assert (carry_out(outside, "--rerun").code, outside.status) == (3, "rolled_back")


def test_a_query_that_needs_review_since_a_fix_keeps_it_from_being_verified(rig, outside):
    rig.lock()
    for _ in range(8):
        rig.run()
    rig.assistant.script(WINTERIZE, MENDED)
    rig.assistant.script(BOLTS, HEDGED, HEDGED, HEDGED, RIGHT, HEDGED)
    ran = carry_out(outside, "--rerun")
    assert Result.objects.filter(change="needs_review", outcome="flaky").exists()
    assert (ran.code, outside.status) == (4, "applied")


def test_an_assistant_that_may_not_read_the_tuning_gets_an_instruction(outside, client_as):
    Fix.objects.update(by_hand=True)
    improve("--approve", outside)
    page = client_as(Role.ADMIN).get(f"/admin/diagnosis/fix/{outside.pk}/change/").text
    assert "I did this, verify" in page and "to any query that says “winterize”" in page
    assert "By hand: In the assistant's search" in improve("--apply").out


def test_only_the_fix_to_blame_is_rolled_back_and_its_alert_closes(rig, outside):
    rig.add(COLD)
    rig.add(CODE, expected_facts=["clear the water intake"])
    rig.assistant.script(CODE, reply("I could not find the answer in the manuals.", "battery") | {"tuning_version": 0})
    rig.lock()
    code = proposed(rig)["add_fault_code"]
    Fix.objects.update(by_hand=False)
    rig.assistant.script(CODE, "Clear the water intake.")
    # Four misses name a query that has always passed.
    rig.assistant.script(COLD, *[WRONG] * 4, RIGHT)
    ran = carry_out(outside, "--approve", code, "--rerun")
    assert dict(Fix.objects.values_list("root_cause", "status")) == {
        "ontology": "rolled_back",
        "fault_code": "verified",
    }
    assert "passes again without it" in ran.out and current_tuning().tuning.fault_codes
    assert Alert.objects.get(type="regression").resolved_at
    assert not proposed(rig)


def test_rolling_back_in_any_order_brings_back_no_fix(rig, winterize):
    def applied(**settings):
        fix = Fix(namespace=rig.namespace, run=Run.latest(), confidence=1, failed=winterize.failed, approved_by="test")
        set_action(fix, AdjustRetrieval(**settings), None)
        fix.status, fix.approval = "approved", digest_of(fix)
        fix.save()
        assert improve("--apply").code == 0
        return fix

    first, second = applied(top_k=6, heading_weight=3), applied(top_k=7)
    carry_out(winterize)
    improve("--rollback", first)
    assert (current_tuning().tuning.retrieval.top_k, current_tuning().tuning.retrieval.heading_weight) == (7, 2)
    improve("--rollback", second)
    assert current_tuning().tuning.retrieval.top_k == 5 and current_tuning().tuning.ontology
    assert "is rolled back" in improve("--rollback", second).err


def test_a_rollback_for_harm_embeds_before_it_takes_the_lock(rig, outside, slow_calls_in_transactions):
    chunk, asked = Chunk.objects.first(), ("Which parts wear out?", "Which tools are needed?")
    add_questions(namespace=rig.namespace, questions={chunk: asked[:1]})
    set_action(outside, AddHypotheticalQuestions(chunk_id=chunk.chunk_id, questions=asked), None)
    outside.status, outside.approval, outside.approved_by = "approved", digest_of(outside), "test"
    outside.save()
    rig.assistant.script(BOLTS, WRONG)
    improve("--apply", "--rerun")
    assert Fix.objects.get(pk=outside.pk).status == "rolled_back" and not slow_calls_in_transactions
    assert Question.objects.get().text == asked[0]
