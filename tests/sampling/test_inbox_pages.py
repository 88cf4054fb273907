from playwright.sync_api import expect

from evals.models import Query
from sampling.complaints import follow_up
from sampling.inbox import records
from tenants.roles import Role
from tests.support.feedback import thumbs_down
from tests.support.manuals import shelve

INBOX, PROMOTION = "/admin/sampling/inbox/", "/admin/sampling/promotion/"
ASKED = "How do I remove the thermostat?"


def statuses():
    return dict(Query.objects.values_list("text", "status"))


def test_the_inbox_holds_every_pending_query_most_reported_first(rig, client_as):
    rig.add("written", status="pending", required_warnings=["hot"])
    rig.add("running")
    thumbs_down(rig.namespace, "once")
    thumbs_down(rig.namespace, "often", comment="It overflowed")
    thumbs_down(rig.namespace, "often", times=4, answer="<b>9 L</b>")
    page = client_as(Role.VIEWER).get(INBOX)
    cards = [(card.query.text, card.reach.reports, len(card.latest)) for card, _ in page.context["cards"]]
    assert cards == [("often", 5, 3), ("once", 1, 0), ("written", 0, 0)]
    assert page.context["cards"][0][0].latest[0].feedback.comment == "It overflowed"
    assert "Also checks: required warnings" in page.text
    assert "&lt;b&gt;9 L" in page.text and "Put on trial" not in page.text


def test_a_card_keeps_what_was_typed_when_it_is_refused(namespace, client_as):
    query, client = thumbs_down(namespace, ASKED, answer="Remove 4 bolts."), client_as(Role.REVIEWER)

    def save(**fields):
        return client.post(f"{INBOX}{query.pk}/save/", {"version": 1, "query": "Typed?", **fields}).text

    for fields, problem in (
        ({"status": "trial"}, "nothing to check"),
        ({"status": "golden", "expected_facts": "3 bolts"}, "on trial first"),
        ({"expected_facts": "?!"}, "no word or number"),
        ({"version": 9}, "changed by someone else"),
    ):
        assert problem in (card := save(**fields)) and "Typed?</textarea>" in card
    assert statuses() == {ASKED: "pending"}
    assert "The rejected answer meets these facts too" in save(expected_facts="bolts")
    assert "meets these facts" not in save(version=2, expected_facts="3 bolts")


def test_a_bulk_move_takes_those_that_may_go(rig, client_as):
    ticked = [*rig.add("ready", status="pending"), *rig.add("moved on"), thumbs_down(rig.namespace, "bare")]
    sent = {"status": "trial", "query": [query.pk for query in ticked]}
    page = client_as(Role.REVIEWER).post(INBOX, sent, follow=True)
    assert statuses() == {"ready": "trial", "moved on": "golden", "bare": "pending"}
    assert "“bare” has nothing to check" in page.text


def test_a_streak_stands_beside_the_whole_record(rig, client_as):
    rig.add("lucky", "steady", status="trial")
    for answer in ("4 bolts", "3 bolts", "3 bolts", "3 bolts"):
        rig.assistant.script("lucky", answer)
        rig.run()
    rig.run(url=rig.url)
    shown = client_as(Role.VIEWER).get(PROMOTION).context["records"]
    rows = [(one.query.text, one.query.streak, one.passed, one.total, one.is_unsteady) for one in shown]
    assert rows == [("steady", 4, 4, 4, False), ("lucky", 3, 3, 4, True)]
    rig.edit("lucky", expected_facts=["gasket"])
    assert records([rig.query("lucky")])[0].total == 0


def test_a_thumbs_down_becomes_golden(browser, rig, embeddings, api_client):
    shelve(rig.namespace, {"t": ("Removing the thermostat", "Remove 3 bolts."), "o": ("Oil", "It holds 1.7 L.")})
    for number, question in enumerate([ASKED, "How to remove a thermostat", "Who won?", "Is it wet?"]):
        rating = {"id": number, "query": question, "answer": "Remove 4 bolts.", "rating": "down"}
        assert api_client.post("/api/v1/feedback", rating).status_code == 201
    follow_up()

    page = browser.log_in(rig.namespace, Role.REVIEWER)
    page.get_by_role("link", name="pending queries to review").click()
    current, progress = page.locator(".sa-card[aria-current]"), page.locator("[data-progress]")
    expect(current).to_contain_text("2 reports")
    page.keyboard.press("t")
    expect(current).to_contain_text("nothing to check")
    page.keyboard.type("1trru")
    expect(page.locator(".sa-decided + .sa-decided + [aria-current]:not(.sa-decided) [value='3']")).to_be_attached()
    expect(progress).to_have_text("2 of 3 decided")
    assert [statuses()[text] for text in (ASKED, "Who won?", "Is it wet?")] == ["trial", "retired", "pending"]

    current.get_by_label("Tick").check()
    current.get_by_label("Must say").fill("dry")
    page.get_by_role("button", name="Retire ticked").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert rig.query("Is it wet?").spec.expected_facts == ("dry",)

    for _ in range(3):
        rig.run()
    browser.visit("/admin/").get_by_role("link", name="trial query ready to promote").click()
    expect(page.get_by_text("3 of 3 passed")).to_be_visible()
    for button, tab in (("Approve", "Approved 1"), ("Make golden", "Approved 0")):
        page.get_by_label("Tick all").check()
        page.get_by_role("button", name=button).click()
        page.get_by_role("link", name=tab).click()
        page.wait_for_load_state()
    assert (rig.query(ASKED).status, rig.query(ASKED).spec.expected_facts) == ("golden", ("Remove 3 bolts",))


def test_a_bar_in_a_fact_is_shown_as_text_and_survives_a_save(rig, client_as):
    facts = ("run dmesg | tail", ("gasket", "seal | ring"))
    [query], client = rig.add("piped", status="pending", expected_facts=facts), client_as(Role.REVIEWER)
    [(_, form)] = client.get(INBOX).context["cards"]
    box = form["expected_facts"].value()
    assert box == "run dmesg \\| tail\ngasket | seal \\| ring"
    client.post(f"{INBOX}{query.pk}/save/", {"version": 1, "query": "piped", "expected_facts": f"{box}\r\n3 bolts"})
    assert rig.query("piped").spec.expected_facts == (*facts, "3 bolts")
