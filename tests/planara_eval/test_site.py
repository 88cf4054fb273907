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
