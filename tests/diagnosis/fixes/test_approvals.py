import pytest

from core.errors import Refused
from diagnosis.fixes.actions import AddHypotheticalQuestions, AmendPrompt, UpdateExpectedFacts
from diagnosis.fixes.dry_run import DryRun
from diagnosis.fixes.edits import edit_fix
from diagnosis.fixes.life_cycle import digest_of
from diagnosis.fixes.tasks import CONFIRM, request_step
from diagnosis.fixes.worker import attend_to_fixes
from evals.models import Query
from evals.runs.worker import work_on_due_runs
from jobs.models import Task
from knowledge.tuning.versions import change_tuning, current_tuning
from tenants.models import AuditEvent
from tenants.roles import Role
from tests.support.fixing import BOLTS, WINTERIZE, improve
from tests.support.tasks import do_tasks


def tune(namespace, **changes):
    version, tuning = current_tuning()
    change_tuning(namespace=namespace, tuning=tuning.but(**changes), expected_version=version, actor="test")


def test_an_edit_meets_every_test_that_a_proposal_does(winterize):
    for changes, words in [
        ({"expansion": "storing: drain the vapor separator"}, "expected fact"),
        ({"expansion": "storing separator, vapor, draining"}, "expected fact"),
        ({"term": WINTERIZE}, "repeats the query"),
        ({"expansion": "battery cable"}, "mends none"),
        ({"term": "thermostat", "expansion": "battery negative cable charge month"}, "harms 1 of 2"),
        ({"expansion": " "}, "needs a word"),
    ]:
        with pytest.raises(Refused, match=words):
            edit_fix(fix=winterize, changes=changes, actor="test")
    improve("--approve", winterize)
    edit_fix(fix=winterize, changes={"expansion": "storing long period"}, actor="test")
    assert (winterize.status, winterize.details["expansion"]) == ("pending_review", "storing long period")
    assert winterize.description.startswith("Edited since")


def test_no_action_teaches_to_the_test(rig, winterize):
    bolts = {"query_ids": [rig.query(BOLTS).pk], "old_fact": "3 bolts", "chunk_id": "thermostat", "quote": ""}
    for action, words in [
        (AmendPrompt(note="Thermostats have three bolts."), "expected fact"),
        (AmendPrompt(note=f"If asked '{BOLTS}', be thorough."), "repeats the query"),
        (AddHypotheticalQuestions(chunk_id="thermostat", questions=[BOLTS.upper()]), "repeats the query"),
        (AddHypotheticalQuestions(chunk_id="thermostat", questions=["Removing thermostats?"]), "repeats the query"),
        (UpdateExpectedFacts(new_fact="5 bolts", **bolts), "manual doesn't state"),
    ]:
        with pytest.raises(Refused, match=words):
            DryRun(winterize.run).validate(action, winterize.query_ids)


def test_an_approval_lapses_only_when_its_own_ground_moves(rig, winterize):
    improve("--approve", winterize)
    tune(rig.namespace, ontology=[{"term": "Winterize", "expansion": "lay up"}])
    ran = improve("--apply")
    assert (ran.code, current_tuning().version) == (1, 1) and "approval lapsed" in ran.out
    improve("--approve", winterize)
    tune(rig.namespace, ontology=[*current_tuning().tuning.ontology, {"term": "juice", "expansion": "battery"}])
    assert improve("--apply", "--json").json["fixes"][0]["status"] == "applied"
    events = AuditEvent.objects.filter(action__startswith="fix.").order_by("pk").values_list("action", flat=True)
    assert [event[4:] for event in events] == ["proposed", "approved", "lapsed", "approved", "applied"]


def test_only_an_admin_approves_and_only_what_they_saw(winterize, client_as, api_client):
    approve, seen = f"/admin/diagnosis/fix/{winterize.pk}/approve/", {"digest": digest_of(winterize)}
    assert client_as(Role.REVIEWER).post(approve, seen).status_code == 403
    assert "/login/" in api_client.post(approve, seen, format="multipart").url
    assert api_client.post("/api/v1/fixes", {"status": "approved"}).status_code in (403, 405)
    edit_fix(fix=winterize, changes={"expansion": "storing long period"}, actor="test")
    assert "since you looked" in client_as(Role.ADMIN).post(approve, seen, follow=True).text
    [listed] = api_client.get("/api/v1/fixes?status=pending_review").json()["results"]
    assert listed["fix_id"] == winterize.fix_id
    assert not api_client.get("/api/v1/fixes?status=approved").json()["results"]


def test_a_fix_is_edited_approved_verified_and_rolled_back_in_a_browser(browser, winterize):
    def click(name):
        page.get_by_role("button", name=name).click()

    def have_done(name):
        click(name)
        page.get_by_role("button", name="Cancel").wait_for()
        do_tasks()
        page.reload()

    page = browser.log_in(winterize.namespace)
    page.get_by_text("fix to review").click()
    page.get_by_role("link", name="The query says").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Expansion").fill("drain the vapor separator")
    have_done("Try and save")
    page.get_by_text("would teach to the test").wait_for()
    page.get_by_role("link", name="Edit", exact=True).click()
    assert page.get_by_label("Expansion").input_value() == "drain the vapor separator"
    page.get_by_label("Expansion").fill("storing long period")
    have_done("Try and save")
    have_done("Approve")
    have_done("Apply and verify")
    page.get_by_text("running the queries again").wait_for()
    work_on_due_runs(seconds=60)
    attend_to_fixes()
    page.reload()
    page.get_by_text("Verified: 1 query mended").first.wait_for()
    assert current_tuning().tuning.ontology[0].expansion == "storing long period"
    have_done("Roll back")
    click("Review again")
    page.get_by_label("Reason").fill("Not our word")
    click("Reject")
    page.get_by_text("Rejected by acme-admin: Not our word").first.wait_for()
    assert not current_tuning().tuning.ontology


def test_a_fix_is_linked_from_its_result_and_its_query(winterize, client_as):
    client, [failure] = client_as(Role.VIEWER), winterize.failed
    for page in f"result/{failure['result_id']}", f"query/{failure['query_id']}":
        assert f"/admin/diagnosis/fix/{winterize.pk}/change/" in client.get(f"/admin/evals/{page}/change/").text


def test_a_worker_confirms_only_what_a_person_has_signed(rig, winterize, client_as):
    def status():
        do_tasks()
        winterize.refresh_from_db()
        return winterize.status, winterize.approved_by

    def approve():
        admin.post(f"/admin/diagnosis/fix/{winterize.pk}/approve/", {"digest": digest_of(winterize)})

    admin = client_as(Role.ADMIN)
    request_step(CONFIRM, fix=winterize, actor="nobody")
    assert status() == ("pending_review", "")
    approve()
    admin.post(f"/admin/jobs/task/{Task.objects.first().pk}/cancel/")
    assert status()[0] == "pending_review"
    approve()
    tune(rig.namespace, ontology=[{"term": "Winterize", "expansion": "lay up"}])
    assert status() == ("pending_review", "") and "edited since it was approved" in Task.objects.first().error
    approve()
    assert status() == ("approved", "acme-admin")


def test_an_applied_fix_whose_queries_no_longer_run_is_closed_and_can_be_rolled_back(winterize, client_as):
    improve("--approve", winterize, "--apply")
    attend_to_fixes()
    winterize.refresh_from_db()
    assert winterize.status == "applied"
    Query.objects.filter(pk__in=winterize.query_ids).update(status="retired")
    attend_to_fixes()
    winterize.refresh_from_db()
    assert winterize.status == "closed" and current_tuning().tuning.ontology
    client_as(Role.ADMIN).post(f"/admin/diagnosis/fix/{winterize.pk}/roll_back/")
    do_tasks()
    assert not current_tuning().tuning.ontology
