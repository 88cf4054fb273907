import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from evals.baselines import lock_baseline
from evals.runs.requests import RunRequest, cancel_run, queue_run
from planara_eval.dashboard.charts import chart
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


def test_the_trend_marks_locks_and_labels_and_keeps_staging_runs_off_its_line(rig, dashboard):
    rig.add("q")
    rig.lock()
    rig.assistant.default = WRONG
    rig.run(url=rig.url, label="pr-12")
    rig.run(url=rig.url)
    rig.assistant.default = RIGHT
    rig.run(label="a1b2c3d")
    page = dashboard("?runs=nonsense")
    trends = page.context["trends"]
    assert [column.mark for column in trends.columns] == ["", "staging", "labelled"]
    assert trends.locks == [(16.67, "Baseline 1")]
    assert trends.labels == [(83.33, "a1b2c3d"), (50, "pr-12")]
    assert trends.charts[0].lines[0].path == "M16.67,0.0L83.33,0.0h0"
    assert trends.charts[0].points[1] == (100, "passed 0%")
    assert "Nothing got worse" in words(page)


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


@given(st.lists(st.none() | st.floats(-1e12, 1e12), min_size=1, max_size=20))
def test_every_point_of_a_chart_lies_within_a_few_rules(values):
    drawn = chart("Any", {"figure": values}, shown=str, least_step=0.05)
    assert all(0 <= height <= 100 for height, _ in drawn.points if height is not None)
    assert len(drawn.ticks) <= 7
