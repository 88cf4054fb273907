"""Fixes for the team's own assistant: tried through its overrides, handed over, and verified by an ordinary run."""

import pytest
from aiohttp import web

from diagnosis.diagnoses import diagnose_due
from diagnosis.fixes.worker import attend_to_fixes
from diagnosis.models import Diagnosis, Fix
from evals.models import Alert, Run
from evals.queries.store import save_queries
from tenants.models import AuditEvent
from tenants.roles import Role
from tests.support.assistant import RIGHT, WRONG
from tests.support.fixing import improve, proposed, stock
from tests.support.outboard import reply
from tests.support.tasks import do_tasks

OVERRIDES = {"top_k": {"path": "search.k", "try": [16, 3, 4, 8]}, "prompt_note": {"path": "note"}}
REFUSAL = "I could not find the answer in the manuals."


class Searching:
    """The answers to q0, q1 and q2 are in its fourth source. With over `crowded` sources, q9 goes wrong."""

    def __init__(self):
        self.top_k, self.crowded, self.refuses, self.bodies = 8, 10, False, []
        # By query and top_k: whether each of its next answers is wrong by chance.
        self.slips = {}

    async def handle(self, request):
        self.bodies.append(body := await request.json())
        top_k = body.get("search", {}).get("k", self.top_k)
        is_wrong = top_k < 4 if body["query"] in ("q0", "q1", "q2") else body["query"] == "q9" and top_k > self.crowded
        is_wrong |= next(self.slips.get((body["query"], top_k), iter(())), False)
        answer = REFUSAL if self.refuses and "Before you decline" not in body.get("note", "") else RIGHT
        sources = [{"title": f"Part {number}"} for number in range(top_k)]
        return web.json_response({"answer": WRONG if is_wrong else answer, "sources": sources})

    def overridden(self):
        sent, self.bodies = self.bodies, []
        return any(body.keys() - {"query"} for body in sent)


@pytest.fixture
def theirs(rig, serve):
    assistant = Searching()
    rig.url = serve(assistant.handle)
    rig.set_target(overrides=OVERRIDES)
    rig.add_many(12)
    rig.lock()
    return assistant


def test_from_an_alert_to_a_verified_fix_with_one_approval(rig, theirs, receiver):
    receiver.channel(rig.namespace)
    receiver.channel(rig.namespace, "pagerduty", name="pager", severity="warning")
    theirs.top_k = 2
    assert rig.run().exit_code == 3 and not theirs.overridden()
    report = improve("--propose", "--json").json
    [fix] = report["fixes"]
    assert (report["findings"][0]["kind"], fix["details"]) == ("sources", {"name": "top_k", "value": 4})
    assert (fix["trial"]["result"], len(fix["query_ids"])) == ("mends 3 queries, harms 0 of 12", 3)
    assert set(Diagnosis.objects.values_list("root_cause", flat=True)) == {"retrieval"} and theirs.overridden()
    assert "Set top_k = 4 in the assistant's own settings." in improve("--propose").out and not theirs.bodies

    for _ in range(2):
        improve("--approve", fix["fix_id"])
    [event] = [one.json for one in receiver.got if b"Fix approved" in one.body]
    assert (event["type"], event["data"]["details"]) == ("fix_approved", fix["details"])
    assert "Check that the assistant was changed" in improve("--rerun").out
    assert Fix.objects.get().status == "approved" and not theirs.overridden()

    theirs.top_k = 4
    rig.run(url=rig.url)
    attend_to_fixes()
    assert Fix.objects.get().status == "approved"
    rig.run()
    attend_to_fixes()
    assert Fix.objects.get().note == "Verified: 3 queries mended, and none of 9 others regressed."
    assert not theirs.overridden() and not Alert.objects.filter(resolved_at=None)


def test_a_prompt_that_refuses_gets_a_note_and_the_old_flags_work(rig, theirs):
    theirs.refuses = True
    [fix] = proposed(rig).values()
    assert (fix.details["name"], len(fix.query_ids), fix.root_cause) == ("prompt_note", 12, "generation")
    theirs.refuses = False
    assert improve("--approve", fix, "--apply", "--rerun", "--json").json["fixes"][0]["status"] == "verified"


def test_a_value_that_breaks_another_query_is_not_proposed(rig, theirs):
    theirs.top_k, theirs.crowded = 2, 3
    [fix] = proposed(rig).values()
    assert fix.proposed_action == "advise" and "No override mends it without harm (4 tried)" in fix.description
    theirs.overridden()
    improve("--propose")
    assert not theirs.bodies and Fix.objects.count() == 1


def test_with_no_override_the_fix_is_advice_until_one_is_declared(rig, theirs):
    rig.set_target()
    theirs.top_k = 2
    [advice] = proposed(rig).values()
    shown = improve("--propose").out
    assert "Dry run: not tried." in shown and "return 8 sources again" in shown and not theirs.overridden()
    rig.set_target(overrides=OVERRIDES)
    fixes = improve("--propose", "--json").json["fixes"]
    assert [(fix["proposed_action"], fix["status"]) for fix in fixes] == [
        ("change_setting", "pending_review"),
        (advice.proposed_action, "closed"),
    ]


def test_an_override_gets_no_credit_for_what_passes_without_it(rig, theirs):
    theirs.top_k = 2
    rig.run()
    theirs.top_k = 8
    assert "passes when asked again now" in improve("--propose").out and not Fix.objects.exists()


def test_a_rejected_setting_is_not_proposed_again(rig, theirs):
    theirs.top_k = 2
    improve("--reject", proposed(rig)["change_setting"], "--reason", "Too costly")
    assert not proposed(rig) and "Too costly" in improve("--propose").out


def test_a_fix_that_broke_something_else_is_not_verified(rig, theirs):
    theirs.top_k = 2
    fix = proposed(rig)["change_setting"]
    theirs.top_k = 16
    ran = improve("--approve", fix, "--rerun")
    assert (ran.code, Fix.objects.get().status) == (3, "approved") and "“q9” regressed since its approval" in ran.out


def test_a_worker_tries_an_edited_value_and_the_page_does_not(rig, theirs, client_as):
    theirs.top_k = 2
    rig.run()
    diagnose_due()
    attend_to_fixes()
    fix, admin = Fix.objects.get(), client_as(Role.ADMIN)
    theirs.overridden()
    shown = admin.post(f"/admin/diagnosis/fix/{fix.pk}/edit/", {"value": "16"}).url
    do_tasks()
    page = admin.get(shown).text
    assert "trying the edited value" in page and not theirs.bodies
    attend_to_fixes()
    assert "mends 3 queries, harms 1 of 12" in improve("--approve", fix).err


def test_our_own_search_is_not_changed_for_an_assistant_that_does_not_use_it(rig, embeddings):
    stock(rig)
    rig.assistant.script("How do I winterize it?", reply(REFUSAL, "battery"))
    [fix] = proposed(rig).values()
    assert (fix.proposed_action, fix.root_cause, fix.dry_run) == ("advise", "retrieval", None)


@pytest.mark.parametrize("why", ["its queries pass without it", "its queries no longer run"])
def test_a_fix_that_is_not_needed_any_more_is_closed(rig, theirs, why):
    theirs.top_k = 2
    proposed(rig)
    attend_to_fixes()
    assert Fix.objects.get().status == "pending_review"
    if "pass" in why:
        theirs.top_k = 8
        rig.run()
    else:
        edits = [(query, query.spec.changed(status="retired")) for query in map(rig.query, ("q0", "q1", "q2"))]
        save_queries(namespace=rig.namespace, edits=edits, actor="test")
    attend_to_fixes()
    assert (Fix.objects.get().status, Fix.objects.get().note) == ("closed", f"Closed: {why}.")


def test_a_setting_rejected_for_one_cause_does_not_block_a_fix_for_another(rig, theirs):
    theirs.top_k = 2
    improve("--reject", proposed(rig)["change_setting"], "--reason", "Too costly")
    theirs.top_k, theirs.refuses = 8, True
    assert proposed(rig)["change_setting"].details["name"] == "prompt_note"


def test_a_chance_miss_in_the_dry_run_does_not_lead_to_a_larger_value(rig, theirs):
    theirs.top_k, theirs.slips = 2, {("q0", 4): iter([True, True])}
    [fix] = proposed(rig).values()
    assert (fix.details["value"], len(fix.query_ids)) == (4, 3)


def test_a_query_that_joins_a_fix_later_leaves_its_dry_run_whole(rig, theirs):
    theirs.top_k, theirs.crowded, theirs.slips = 2, 4, {("q0", 4): iter([True] * 4)}
    assert len(proposed(rig)["change_setting"].query_ids) == 2
    fix = proposed(rig)["change_setting"]
    assert (len(fix.query_ids), len(fix.dry_run.mends)) == (3, 2)


def test_a_good_fix_is_verified_though_noise_keeps_a_test_open_for_a_night(rig, theirs):
    theirs.top_k = 2
    fix = proposed(rig)["change_setting"]
    theirs.top_k, theirs.slips = 4, {("q0", 4): iter([False, False, True] * 3)}
    before = Run.objects.count()
    ran = improve("--approve", fix, "--rerun")
    assert "Verified: 3 queries mended" in ran.out and Run.objects.count() == before + 2
    assert AuditEvent.objects.filter(summary__contains="No verdict yet: 2 of 3 queries mended.").exists()


def test_a_wavering_query_that_came_back_in_the_first_run_counts_in_the_second(rig, theirs):
    theirs.slips = {("q1", 8): iter([False, True, True])}
    rig.lock()
    theirs.top_k = 2
    fix = proposed(rig)["change_setting"]
    assert len(fix.query_ids) == 3
    theirs.top_k, theirs.slips = 4, {("q0", 4): iter([False, False, True] * 4)}
    improve("--approve", fix)
    rig.run()
    assert "No verdict yet" in improve().out
    theirs.slips = {("q1", 4): iter([True])}
    assert "Verified: 3 queries mended" in improve("--rerun").out


def test_a_lucky_pass_of_an_unreliable_query_verifies_nothing(rig, theirs):
    theirs.top_k = 2
    fix = proposed(rig)["change_setting"]
    theirs.top_k, theirs.slips = 8, {("q0", 8): iter([True, False] + [True] * 99)}
    rig.lock()
    theirs.slips = {("q0", 8): iter([False] * 3 + [True] * 99)}
    assert "Only 2 of its 3 queries mended" in improve("--approve", fix, "--rerun").out
