import re

import pytest

from tenants.roles import Role
from tests.support import samples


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
