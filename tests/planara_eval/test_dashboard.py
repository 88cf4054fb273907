import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evals.baselines import lock_baseline
from evals.runs.requests import RunRequest, cancel_run, queue_run
from tenants.roles import Role
from tests.support.assistant import BROKEN, RIGHT, WRONG, Rig
from tests.support.pages import words


@pytest.fixture
def dashboard(client_as):
    admin = client_as(Role.ADMIN)
    return lambda parameters="": admin.get(f"/admin/{parameters}")


def test_the_next_step_follows_the_namespace(namespace, serve, dashboard, client_as):
    def step():
        return dashboard().context["next_step"].title

    assert step() == "Connect your assistant"
    assert "Needs the admin role" in words(client_as(Role.VIEWER).get("/admin/"))
    rig = Rig.connect(namespace, serve)
    assert step() == "Import golden queries"
    rig.add("q")
    rig.assistant.default = BROKEN
    rig.run()
    assert step() == "Run the queries"
    rig.assistant.default = RIGHT
    rig.run()
    assert step() == "Lock a baseline"
    lock_baseline(namespace=namespace, actor="test")
    assert step() == "Choose who is told"


def test_it_says_what_broke_and_what_awaits_a_person(rig, dashboard, client_as):
    rig.add("fine", "also fine", "still fine")
    rig.add("How many bolts?", type="procedure")
    rig.add("unchecked", status="pending")
    rig.add("promising", status="trial")
    rig.lock()
    rig.run()
    rig.assistant.script("How many bolts?", WRONG)
    rig.run()
    page = dashboard()
    for expected in "1 regression", "75% 3 of 4 95% interval 30% to 95%", "says 4 bolts", "Procedure 0% 0 of 1":
        assert expected in words(page)
    listed = {}
    for count, text, link in page.context["awaiting"]:
        opened = client_as(Role.VIEWER).get(link, follow=True).context
        rows = next((opened[name] for name in ("rows", "cards", "records") if name in opened), None)
        listed[text] = (count, opened["cl"].result_count if "cl" in opened else len(rows))
    piles = "alert to acknowledge", "failure to sort", "trial query ready to promote", "pending query to review"
    assert listed == dict.fromkeys(piles, (1, 1))


def test_failures_that_a_lock_accepted_are_no_longer_listed(rig, dashboard):
    rig.add("q")
    rig.assistant.default = WRONG
    lock_baseline(namespace=rig.namespace, run=rig.run(), actor="test", accept_failures=True)
    page = words(dashboard())
    assert "1 new failure Since accepted" in page and "What is failing" not in page


def test_a_run_that_broke_off_does_not_hide_behind_a_good_one(rig, dashboard):
    rig.add("q")
    rig.lock()
    cancel_run(run=queue_run(namespace=rig.namespace, request=RunRequest(), actor="test"), actor="kim")
    assert "The newest run did not complete. Cancelled by kim." in words(dashboard())


def test_the_charts_mark_locks_and_labels_keep_staging_off_the_line_and_lead_to_runs(browser, rig):
    rig.add("q")
    rig.lock()
    rig.assistant.default = WRONG
    rig.run(url=rig.url, label="pr-12")
    rig.run(url=rig.url)
    rig.assistant.default = RIGHT
    last = rig.run(label="a1b2c3d")
    browser.log_in(rig.namespace)
    page = browser.visit("/admin/?runs=nonsense")
    canvas = page.get_by_role("img", name="Official score from run to run")

    def drawn(part):
        return canvas.evaluate(f"canvas => Chart.getChart(canvas).{part}")

    line, staging = drawn("data.datasets.map(set => set.data.map(({x, y}) => [x, y]))")
    assert (line, staging) == ([[0, 1], [2, 1]], [[1, 0]])
    assert drawn("scales.locks.ticks.map(tick => tick.value)") == [0]
    assert drawn("scales.x.ticks.map(tick => tick.label)") == ["pr-12", "a1b2c3d"]
    assert drawn("scales.y.max") == 1
    assert "Nothing got worse" in page.inner_text("body")
    canvas.click(position={"x": drawn("scales.x.getPixelForValue(2)"), "y": 80})
    page.wait_for_url(f"**/run/{last.pk}/change/")

    browser.visit(f"/admin/evals/query/{last.results.get().query_id}/change/")
    canvas = page.get_by_role("img", name="Pass rate from run to run")
    assert drawn("data.datasets[0].data.map(point => point.y)") == [1, 1]


def test_the_grid_leads_with_regressions_then_flaky_queries(rig, dashboard):
    rig.add("steady", "known failure", "flaky", "regressed")
    rig.assistant.script("known failure", WRONG)
    rig.lock()
    rig.add("late")
    rig.assistant.script("flaky", WRONG, RIGHT)
    rig.assistant.script("regressed", WRONG)
    rig.run()
    assert [(row.query.text, [cell.outcome for cell in row.cells]) for row in dashboard().context["grid"].rows] == [
        ("regressed", ["passed", "failed"]),
        ("flaky", ["passed", "flaky"]),
        ("known failure", ["failed", "failed"]),
        ("steady", ["passed", "passed"]),
        ("late", ["", "passed"]),
    ]


def test_many_regressions_leave_a_flaky_query_in_the_grid(rig, dashboard):
    rig.add_many(16)
    rig.add("flaky")
    rig.assistant.script("flaky", WRONG, RIGHT)
    rig.lock()
    rig.assistant.script("flaky", WRONG, RIGHT)
    rig.assistant.default = WRONG
    rig.run()
    assert dashboard().context["grid"].rows[5].query.text == "flaky"


def test_a_label_and_a_type_stay_text(rig, client_as):
    markup = '"><img src=x>'
    rig.add(markup, type=markup)
    rig.lock(label=markup)
    rig.assistant.default = markup
    run = rig.run(label=markup)
    for path in "", "evals/run/", f"evals/run/{run.pk}/change/", "evals/run/compare/":
        page = client_as(Role.ADMIN).get(f"/admin/{path}").text
        assert "&lt;img src=x" in page and "<img src=x" not in page


def test_more_runs_and_queries_take_no_more_sql(rig, dashboard):
    def statements():
        with CaptureQueriesContext(connection) as captured:
            dashboard()
        return len(captured)

    rig.add("q")
    rig.lock()
    rig.assistant.default = WRONG
    rig.run()
    statements()
    few = statements()
    rig.add_many(5)
    rig.run(label="more")
    assert statements() == few
