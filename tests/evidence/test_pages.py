import io
import json
import re
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evidence import comparisons, reviews
from evidence.models import Comparison, EvidenceCase, HeldOutUse, Trial
from tenants.roles import Role
from tests.support.evidence import decide, example, gates, import_suite, pass_all, right_draft, upload
from tests.support.forms import errors_in, shown_in, submit
from tests.support.tasks import finished

ROOT = "/admin/evidence"


@pytest.fixture
def suite(namespace):
    return import_suite(namespace)


def file(value):
    return SimpleUploadedFile("file.json", json.dumps(value).encode())


def test_a_reviewer_reviews_a_case_and_sees_the_gate_change(browser, namespace):
    import_suite(namespace)
    upload(example("baseline"), keep_verdicts=True)
    comparison = upload([*example("baseline")[:2], example("candidate")[2]])
    page = browser.log_in(namespace, Role.REVIEWER)
    page.get_by_role("link", name="draft to review").wait_for()
    browser.visit(address := f"{ROOT}/comparison/{comparison.pk}/change/")
    page.get_by_role("heading", name="Quality gate: pending").wait_for()
    assert "Latency" not in page.content()
    page.get_by_role("link", name="Review drafts").click()
    page.get_by_label("Reason").fill("Both ideas follow from the records.")
    assert page.locator("mark").all_inner_texts() == [quote for _, quote in example("cases")["study"]["expected"]]
    draft = reviews.queue().get()
    page.get_by_role("button", name="Pass: it meets").click()
    page.get_by_text(f"{draft}: your verdict, pass, is recorded.").wait_for()
    page.get_by_text("No draft is waiting").wait_for()
    browser.visit(address)
    page.get_by_role("heading", name="Quality gate: pass").wait_for()
    assert "Latency" in page.content() and "authorises no deployment" in page.content()
    assert "Needs human review" not in page.content()


def test_nothing_tells_a_reviewer_the_side(suite, client_as):
    comparison, client = upload(example("candidate")), client_as(Role.REVIEWER)
    pages = [f"{ROOT}/draft/", *(f"{ROOT}/draft/{draft.pk}/change/" for draft in reviews.queue())]
    assert len(pages) == 6 and {draft.pk.version for draft in reviews.queue()} == {4}
    for address in pages:
        content = client.get(address).text.partition('id="content"')[2]
        assert "support" in content or "Rubric" in content
        assert not re.search(r"baseline|candidate|repeat|comparison \d", content, re.IGNORECASE)
    ids = list(reviews.queue().filter(case__key="support").values_list("pk", flat=True))
    assert ids == sorted(ids)
    trial = Trial.objects.get(side="candidate", key="support")
    address = f"{ROOT}/comparison/{comparison.pk}/trial/?id={trial.pk}"
    assert (
        "replaced free" not in client.get(address).text + client.get(f"{ROOT}/comparison/{comparison.pk}/change/").text
    )
    assert client.post(f"{ROOT}/comparison/{comparison.pk}/export/").status_code == 403
    decide(trial.draft, "fail")
    # With one side's verdict known, the other draft's side would be known too.
    assert "replaced free" not in client.get(address).text
    assert f"id={trial.pk}" not in client.get(f"{ROOT}/comparison/{comparison.pk}/change/").text
    pass_all()
    assert "replaced free" in client.get(address).text
    assert f"id={trial.pk}" in client.get(f"{ROOT}/comparison/{comparison.pk}/change/").text


def test_a_verdict_takes_a_reviewer_of_the_namespace_and_a_reason(suite, client_as, outsider):
    upload(example("baseline"))
    draft = reviews.queue().first()
    address = f"{ROOT}/draft/{draft.pk}/change/"
    given = {"verdict": "fail", "reason": "No.", "sha256": draft.sha256, "criteria_sha256": draft.criteria_sha256}
    assert client_as(Role.VIEWER).post(address, given).status_code == 403
    assert client_as(Role.ADMIN, outsider).post(address, given).status_code == 404
    client = client_as(Role.REVIEWER)
    assert "reason" in errors_in(client.post(address, given | {"reason": " "}))
    assert "edited while" in client.post(address, given | {"criteria_sha256": "0"}).text
    assert gates() == ["pending"]
    client.post(address, given)
    assert (gates(), reviews.history(draft).get().reviewer) == (["fail"], "acme-reviewer")


def test_saving_a_case_untouched_keeps_its_verdicts(namespace, client_as):
    cases = example("cases")
    cases["support"]["records"].append({"id": "T3", "text": " two\nlines "})
    import_suite(namespace, cases)
    upload(example("baseline"))
    pass_all()
    address = f"{ROOT}/evidencecase/{EvidenceCase.objects.get(key='support').pk}/change/"
    client = client_as(Role.REVIEWER)
    rows = {field.name: "" for field in client.get(address).context["form"] if field.name[-3:] == "_id"}
    assert client.post(address, rows | shown_in(client.get(address))).status_code == 302
    assert gates() == ["pass"]
    submit(client, address, records_2_id="", records_2_text="")
    assert (gates(), len(EvidenceCase.objects.get(key="support").spec.records)) == (["pending"], 2)


def test_a_case_is_added_by_form_and_a_mistake_loses_nothing(suite, client_as):
    client, address = client_as(Role.REVIEWER), f"{ROOT}/evidencecase/add/"
    given = {"suite": suite.pk, "key": "oil", "rubric": "No guess.", "records_0_id": "A", "records_0_text": "Use 3 L."}
    given |= {"expected_0_id": "A", "expected_0_text": "3 L"}
    more = client.post(address, given | {"more": ""})
    assert "Use 3 L." in more.text and "records_2_id" in more.text
    wrong = client.post(address, given | {"expected_0_text": "4 L"})
    assert "letter for letter" in wrong.text and "Use 3 L." in wrong.text
    assert "already has" in errors_in(client.post(address, given | {"key": "study"}))["key"]
    client.post(address, given)
    assert EvidenceCase.objects.get(key="oil").spec.expected == [("A", "3 L")]


def test_a_held_out_case_is_read_only_where_that_is_logged(namespace, client_as):
    import_suite(namespace, hold_out=True)
    comparison = upload(example("candidate"), hold_out=True, keep_verdicts=True)
    case, client = EvidenceCase.objects.get(key="support"), client_as(Role.REVIEWER)
    for address in ("evidencecase/", "heldoutuse/", "draft/", f"comparison/{comparison.pk}/change/"):
        assert "warranty" not in client.get(f"{ROOT}/{address}").text
    assert client_as(Role.VIEWER).get(f"{ROOT}/evidencecase/{case.pk}/change/").status_code == 403
    trial = Trial.objects.get(side="candidate", key="support")
    for address in (
        f"evidencecase/{case.pk}/change/",
        f"draft/{trial.draft_id}/change/",
        f"comparison/{comparison.pk}/trial/?id={trial.pk}",
    ):
        assert "warranty" in client.get(f"{ROOT}/{address}").text
    assert HeldOutUse.objects.filter(actor="acme-reviewer", keys=["support"]).count() == 3


def test_import_upload_and_export(namespace, client_as):
    client = client_as(Role.ADMIN)
    assert "no cases" in errors_in(client.post(f"{ROOT}/suite/import/", {"name": "Yard", "file": file([])}))["file"]
    client.post(f"{ROOT}/suite/import/", {"name": "Yard", "file": file(example("cases"))})

    def post(*candidates):
        given = {"suite": EvidenceCase.objects.first().suite_id, "candidate_files": [*map(file, candidates)]}
        given["baseline_files"] = [file(example("baseline")), file(example("baseline"))]
        return client.post(f"{ROOT}/comparison/upload/", given | {"keep_verdicts": "on"}, follow=True)

    assert "The baseline has 2 and the candidate 1" in post(example("baseline")).text
    assert "Quality gate: fail" in post(example("baseline"), example("candidate")).text
    packed = client.post(f"{ROOT}/comparison/{Comparison.objects.get().pk}/export/").getvalue()
    assert json.loads(zipfile.ZipFile(io.BytesIO(packed)).read("cases.json")) == example("cases")


def test_trials_are_started_and_retried_from_the_page(suite, provider, client_as):
    client = client_as(Role.REVIEWER)
    provider.reply = lambda body: (503, "Busy") if len(provider.requests) == 2 else right_draft(body)
    assert "0 of 6 requests" in submit(client, f"{ROOT}/comparison/start/", suite=suite.pk, repeats=1).text
    comparisons.send_due()
    address = f"{ROOT}/comparison/{Comparison.objects.get().pk}"
    assert "Retry 1 request" in client.get(f"{address}/change/").text
    client.post(f"{address}/retry/")
    comparisons.send_due()
    assert (gates(), Trial.objects.last().retry_asked_by) == (["pending"], "acme-reviewer")


def test_money_appears_once_an_admin_has_entered_a_price(suite, client_as):
    run = example("baseline")
    for row in run:
        row["response"] |= {"model": "m", "usage": {"prompt_tokens": 10**6, "completion_tokens": 0}}
    address = f"{ROOT}/comparison/{upload(run, keep_verdicts=True).pk}/change/"
    price = {"model": "m", "currency": "EUR", "input": "0.5", "output": "1"}
    assert client_as(Role.REVIEWER).post(f"{ROOT}/modelprice/add/", price).status_code == 403
    assert "No price for m" in client_as(Role.VIEWER).get(address).text
    for _ in range(2):
        page = client_as(Role.ADMIN).post(f"{ROOT}/modelprice/add/", price, follow=True)
    assert "already has a price" in page.text
    assert "about 1.5000 EUR" in client_as(Role.VIEWER).get(address).text


def test_the_reason_for_an_open_verdict_does_not_give_its_side_away(suite, client_as):
    comparison, client = upload(example("candidate"), keep_verdicts=True), client_as(Role.REVIEWER)
    trial = Trial.objects.get(side="candidate", key="study")
    assert "yet to finish" in client.get(f"{ROOT}/draft/{trial.draft_id}/change/").text
    for page in ("change/", f"trial/?id={trial.pk}"):
        assert "yet to finish" not in client.get(f"{ROOT}/comparison/{comparison.pk}/{page}").text


def test_a_list_takes_only_its_own_filters(suite, client_as):
    client = client_as(Role.REVIEWER)
    for search in ("evidencecase/?content__rubric", "comparison/?inputs", "draft/?content", "suite/?cases__content"):
        assert client.get(f"{ROOT}/{search}__icontains=warranty").status_code == 400
    case = EvidenceCase.objects.first()
    listed = client.get(f"{ROOT}/evidencecase/?suite__id__exact={case.suite_id}&retired__exact=0&q={case.key}")
    assert list(listed.context["cl"].result_list) == [case]
    assert client.get(f"{ROOT}/draft/?show=decided").status_code == 200


def test_large_imports_comparisons_and_exports_are_left_to_a_worker(namespace, client_as, provider, monkeypatch):
    monkeypatch.setattr("evidence.admin.suites.QUICK_BYTES", 0)
    monkeypatch.setattr("evidence.tasks.QUICK_TRIALS", 0)
    admin = client_as(Role.ADMIN)

    def post(page, **sent):
        return finished(admin, admin.post(f"{ROOT}/{page}/", sent))

    assert "file.json holds no cases" in post("suite/import", name="Yard", file=file([])).error
    assert "3 new" in post("suite/import", name="Yard", file=file(example("cases"))).summary
    suite = EvidenceCase.objects.first().suite_id
    runs = {f"{side}_files": file(example(side)) for side in ("baseline", "candidate")}
    page = post("comparison/upload", suite=suite, keep_verdicts="on", **runs).page
    assert "Quality gate: fail" in admin.get(page).text

    download = f"/admin/jobs/task/{post(f'comparison/{Comparison.objects.get().pk}/export').pk}/download/"
    assert client_as(Role.REVIEWER).get(download).status_code == 403
    exported = json.loads(zipfile.ZipFile(io.BytesIO(admin.get(download).getvalue())).read("candidate-01.json"))
    assert [row["response"] for row in exported] == [row["response"] for row in example("candidate")]

    plan = {"baseline_prompt": "A", "candidate_prompt": "B", "repeats": 2, "concurrency": 1, "max_tokens": 9}
    assert "0 of 12 requests" in admin.get(post("comparison/start", suite=suite, **plan).page).text
    live = Comparison.objects.first()
    reply = json.dumps(example("baseline")[0]["response"])
    live.trials.filter(key="support").update(is_done=True, response=reply)
    assert "Cancelled: 8 requests not sent" in admin.get(post(f"comparison/{live.pk}/cancel").page).text
    assert live.trials.exclude(draft=None).count() == 4
