import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from core.text import percent
from evals.models import Schedule
from planara_eval.logs import logging_settings
from tenants.roles import Role
from tests.support import samples
from tests.support.people import logged_in


def test_the_first_page_loads_in_a_browser_with_no_outside_assets(browser, namespace):
    samples.populate(namespace, "<b>mark</b>")
    page = browser.log_in(namespace, Role.VIEWER)
    assert "Acme Marine" in page.get_by_label("Switch namespace").inner_text()


def test_the_root_leads_to_the_login_page(client, db):
    assert b'name="password"' in client.get("/", follow=True).content


def test_health_is_answered_under_any_host_name(client, db):
    assert client.get("/healthz", headers={"host": "balancer.internal"}).json() == {"status": "ok"}


@pytest.mark.parametrize(
    ("page", "crumbs"),
    [
        ("auth/user", ["Installation", "Users"]),
        ("tenants/auditevent", ["Access", "Audit trail"]),
        ("evidence/draft", ["Evidence gate", "Review queue"]),
        ("evidence/evidencecase", ["Evidence gate", "Suites", "Cases"]),
        ("evals/schedule", ["Settings", "Schedule"]),
        ("diagnosis/diagnosis/gaps", ["Improve", "Documentation gaps"]),
    ],
)
def test_breadcrumbs_use_the_sidebars_words(client, namespace, superuser, page, crumbs):
    client.force_login(superuser)
    heading = re.search(r"<h1.*?</h1>", client.get(f"/admin/{page}/").text, re.DOTALL)[0]
    assert re.findall(r'class="truncate"[^>]*>([^<]+)', heading) == crumbs


def test_someone_with_no_namespace_is_offered_only_links_that_open(db):
    client = logged_in(User.objects.create_user("newcomer"))
    links = set(re.findall(r'href="(/admin/[^"]*)"', client.get("/admin/").text))
    assert links and {client.get(link).status_code for link in links} == {200}


def test_a_refusal_is_logged_without_a_traceback(client_as, caplog):
    caplog.handler.filters = logging_settings(form="plain", level="info")["handlers"]["stderr"]["filters"]
    try:
        assert client_as(Role.VIEWER).get("/admin/tenants/apikey/").status_code == 403
    finally:
        caplog.handler.filters = []
    assert "Forbidden" in caplog.text and "Traceback" not in caplog.text


def test_a_form_sent_after_its_session_says_what_to_do(client_as):
    stale = Client(enforce_csrf_checks=True).post("/admin/login/", {"username": "ann"})
    assert stale.status_code == 403 and "This form is out of date" in stale.text
    after_login = client_as(Role.ADMIN).get("/admin/evals/run/start/")
    assert (after_login.status_code, after_login["Allow"]) == (405, "POST")
    assert "press the button again" in after_login.text


def test_the_schedule_says_when_its_new_time_starts(namespace, client_as):
    kept = (timezone.now() + timedelta(days=1)).replace(hour=23, minute=30)
    Schedule.objects.update_or_create(namespace=namespace, defaults={"next_at": kept, "next_date": kept.date()})
    page = client_as(Role.ADMIN).get("/admin/evals/schedule/").text
    assert "at 23:30 UTC" in page and "Later runs are at 02:00." in page


def test_a_query_is_found_by_either_of_its_ids(rig, client_as):
    rig.add("Other?")
    [query] = rig.add("Bolts?", id="KB-17")
    run, client = rig.run(), client_as(Role.VIEWER)
    for page in ("/admin/evals/query/?", f"/admin/evals/run/{run.pk}/change/?show=all&"):
        for sought in (query.pk, "kb-17"):
            found = client.get(f"{page}q={sought}").text
            assert "Bolts?" in found and "Other?" not in found


@pytest.mark.parametrize(("share", "shown"), [(209 / 210, "99%"), (1 / 300, "1%"), (1, "100%"), (0, "0%")])
def test_a_share_is_never_rounded_to_all_or_none(share, shown):
    assert percent(share) == shown
