"""Double clicks, two people on one page, and two tabs."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from evals.models import RunRules
from evidence import comparisons
from evidence.models import Comparison, EvidenceCase, Trial
from tenants.models import ApiKey, Invitation, Member
from tenants.roles import Role
from tenants.scoping import within
from tests.support.evidence import import_suite, right_draft
from tests.support.forms import errors_in, shown_in, submit
from tests.support.people import logged_in, member

KEY = ("/admin/tenants/apikey/add/", {"name": "CI", "scopes": "runs"})


@pytest.mark.parametrize(
    ("model", "url", "typed"),
    [
        (ApiKey, *KEY),
        (Invitation, "/admin/tenants/invitation/add/", {"name": "Ada", "role": Role.VIEWER.value}),
        (Comparison, "/admin/evidence/comparison/start/", {}),
    ],
)
def test_a_form_that_is_sent_twice_is_carried_out_once(namespace, client_as, provider, model, url, typed):
    client, typed = client_as(Role.ADMIN), typed | {"suite": import_suite(namespace).pk}
    data = shown_in(client.get(url)) | typed
    client.post(url, data)
    assert "sent twice" in client.post(url, data, follow=True).text
    assert model.objects.count() == 1
    submit(client, url, **typed)
    assert model.objects.count() == 2


@pytest.mark.django_db(transaction=True)
def test_two_clicks_at_the_same_moment_make_one_key(namespace, client_as):
    (url, typed), clients = KEY, [client_as(Role.ADMIN) for _ in range(4)]
    data = shown_in(clients[0].get(url)) | typed

    def click(client):
        try:
            return client.post(url, data).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(click, clients)) == [200, 302, 302, 302]
    assert ApiKey.objects.count() == 1


def test_a_cancelled_comparison_sends_no_more_and_a_retry_sends_the_rest(namespace, client_as, provider):
    provider.reply, client = right_draft, client_as(Role.ADMIN)
    comparison = comparisons.start(suite=import_suite(namespace), hold_out=False, plan=comparisons.Plan(), actor="ada")
    page = f"/admin/evidence/comparison/{comparison.pk}"
    assert f"{page}/cancel/" in client.get(f"{page}/change/").text
    shown = client.post(f"{page}/cancel/", follow=True).text
    assert "Cancelled by acme-admin" in shown and "Cancelled: 18 requests not sent" in shown
    assert "cases failed" not in shown and "missing" not in shown
    comparisons.send_due()
    assert not Trial.objects.exclude(sent_at=None).exists()
    assert "already ended" in client.post(f"{page}/cancel/", follow=True).text
    client.post(f"{page}/retry/")
    comparisons.send_due()
    assert set(Trial.objects.values_list("is_done", "error")) == {(True, "")}


def test_two_edits_of_a_case_both_stay_unless_they_clash(namespace, client_as):
    import_suite(namespace)
    case, client = EvidenceCase.objects.first(), client_as(Role.REVIEWER)
    url = f"/admin/evidence/evidencecase/{case.pk}/change/"
    opened = shown_in(client.get(url))
    spare = max(name for name in client.get(url).context["form"].fields if name.startswith("records")).split("_")[1]
    rows = {f"records_{row}_id": "" for row in range(int(spare)) if f"records_{row}_id" not in opened}
    submit(client, url, **rows, **{f"records_{spare}_id": "new", f"records_{spare}_text": "Their record."})

    client.post(url, opened | {"rubric": "My rubric."})
    case.refresh_from_db()
    assert (case.spec.texts["new"], case.spec.rubric) == ("Their record.", "My rubric.")
    assert "“Rubric” is now “My rubric.”" in errors_in(client.post(url, opened | {"rubric": "A third."}))["__all__"]


def test_a_page_left_open_does_not_undo_a_later_setting(namespace, client_as):
    client, url = client_as(Role.ADMIN), "/admin/evals/runrules/"
    opened = shown_in(client.get(url))
    submit(client, url, lock_answers=2)
    client.post(url, opened | {"max_attempts": 9})
    assert (RunRules.current().lock_answers, RunRules.current().max_attempts) == (2, 9)


@pytest.fixture
def in_both(rig, outsider):
    rig.add("Ours?")
    user = member(rig.namespace)
    with within(outsider):
        Member.objects.create(namespace=outsider, user=user, role=Role.ADMIN)
    return user


def test_an_export_link_names_its_namespace(in_both):
    client = logged_in(in_both)
    assert "export/?format=csv&amp;namespace=acme" in client.get("/admin/evals/query/?namespace=acme").text


def test_each_tab_stays_in_its_own_namespace(browser, in_both):
    page = browser.log_in_as(in_both)
    browser.visit("/admin/?namespace=acme")
    page.get_by_role("link", name="Runs").first.click()
    page.wait_for_url("**/evals/run/?namespace=acme")
    # As another tab would, with the same session.
    page.request.get(f"{browser.url}/admin/?namespace=rival")
    page.locator("a[href='/admin/evals/query/']").first.click()
    page.get_by_text("Ours?").wait_for()
    browser.visit("/admin/tenants/apikey/add/?namespace=acme")
    page.locator("#id_name").fill("CI")
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Create").dblclick()
    page.get_by_text("Copy it now").wait_for()
    assert ApiKey.objects.count() == 1
