from playwright.sync_api import expect

from evals.models import Query
from sampling.models import Topic
from tenants.roles import Role
from tests.support.traffic import ASKED, OIL, ask, listed

TRAFFIC = "/admin/sampling/topic/"


def test_the_page_reads_no_turn(namespace, manual, client_as, django_assert_max_num_queries):
    client = client_as(Role.VIEWER)
    assert "No traffic yet" in client.get(TRAFFIC).text
    ask(namespace, "<b>Oil</b> capacity?")
    listed()
    with django_assert_max_num_queries(20) as asked:
        page = client.get(TRAFFIC).text
    assert not any("sampling_turn" in query["sql"] for query in asked)
    assert "&lt;b&gt;Oil" in page and "New query" not in page


def test_an_uncovered_topic_is_one_click_from_a_query(rig, manual, client_as):
    rig.add("older", status="pending")
    ask(rig.namespace)
    listed()
    for _ in range(2):
        page = client_as(Role.REVIEWER).post(f"{TRAFFIC}{Topic.objects.get().pk}/query/", follow=True)
        assert [card.query.text for card, _ in page.context["cards"]] == [ASKED, "older"]


def test_a_bad_answer_in_traffic_becomes_a_guarded_query(browser, rig, manual):
    wrong = "The oil capacity is 2.1 L."
    ask(rig.namespace, ASKED, wrong, people=3, source=wrong)
    listed()
    page = browser.log_in(rig.namespace, Role.REVIEWER)
    browser.visit(TRAFFIC)
    expect(page.get_by_role("img", name="Flagged share from day to day")).to_be_visible()
    page.get_by_role("link", name="See the cards in the inbox").click()
    card = page.locator(".sa-card[aria-current]")
    expect(card).to_contain_text("Flagged for 3 people")
    expect(card).to_contain_text("Contradicts the manual")
    page.keyboard.type("1t")
    expect(page.locator("[data-progress]")).to_have_text("1 of 1 decided")

    rig.assistant.script(ASKED, OIL)
    for _ in range(3):
        rig.run()
    browser.visit("/admin/sampling/promotion/").get_by_label("Tick all").check()
    page.get_by_role("button", name="Make golden").click()
    expect(page.get_by_text("Moved 1 query to golden")).to_be_visible()
    assert Query.objects.get().spec.expected_facts == (OIL[:-1],)
    rig.lock()
    expect(browser.visit("/admin/").get_by_text("1 of 1 golden")).to_be_visible()
    rig.assistant.script(ASKED, wrong)
    assert rig.result(ASKED).change == "regression"
