import pytest

from evals.models import Baseline, Result, Run, Target
from evals.runs.worker import work_on_due_runs
from evals.targets.store import save_target
from tenants.roles import Role
from tests.support.assistant import BROKEN, RIGHT, WRONG
from tests.support.pages import words
from tests.support.tasks import finished

RUNS = "/admin/evals/run/"


@pytest.fixture
def admin(client_as):
    return client_as(Role.ADMIN)


def test_run_now_queues_a_labelled_run_whose_page_follows_it_to_the_end(rig, admin):
    rig.add("q")
    assert "Waiting for a worker" in words(admin.post(f"{RUNS}start/", {"label": "a1b2c3d"}, follow=True))
    run = Run.objects.get()
    assert "HX-Refresh" not in admin.get(f"{RUNS}{run.pk}/progress/")
    work_on_due_runs(seconds=30)
    assert admin.get(f"{RUNS}{run.pk}/progress/")["HX-Refresh"] == "true"
    page = words(admin.get(f"{RUNS}{run.pk}/change/"))
    assert "a1b2c3d" in page and "Nothing to compare with yet" in page


def test_progress_counts_what_is_done_and_says_when_the_worker_has_gone(rig, admin):
    rig.add("one", "two")
    run = rig.run()
    Result.objects.filter(query__text="two").update(outcome="")
    Run.objects.update(state="running", lease_until=run.created_at.replace(year=2020))
    page = words(admin.get(f"{RUNS}{run.pk}/progress/"))
    assert "1 of 2 queries done" in page and "1 more will be asked again" in page
    assert "worker of this run has stopped" in page


@pytest.mark.parametrize("sent", [{"label": "x" * 201}, {"label": "a\0b"}, {"target": "gone"}])
def test_a_run_that_cannot_be_started_is_refused(rig, admin, sent):
    page = admin.post(f"{RUNS}start/", sent, follow=True)
    assert [message.level_tag for message in page.context["messages"]] == ["error"]
    assert not Run.objects.exists()


def test_another_target_makes_a_staging_run(rig, admin):
    rig.add("How many bolts?")
    save_target(namespace=rig.namespace, name="next", settings={"url": rig.url}, actor="test")
    assert "next (staging)" in words(admin.get(RUNS))
    admin.post(f"{RUNS}start/", {"target": "next"})
    assert Run.objects.get().staging


def test_a_cancelled_run_says_who_cancelled_it_and_cannot_be_locked(rig, admin):
    rig.add("How many bolts?")
    admin.post(f"{RUNS}start/")
    run = Run.objects.get()
    assert "Cancelled by acme-admin" in words(admin.post(f"{RUNS}{run.pk}/cancel/", follow=True))
    assert "needs a complete run" in words(admin.get(f"{RUNS}{run.pk}/lock/", follow=True))


def test_retrying_asks_only_the_errors_and_is_offered_only_on_the_latest_run(rig, admin):
    rig.add("fine", "down")
    rig.assistant.script("down", BROKEN)
    run = rig.run()
    assert "Retry errors" in words(admin.get(f"{RUNS}{run.pk}/change/"))
    rig.assistant.script("down", RIGHT)
    rig.assistant.calls.clear()
    admin.post(f"{RUNS}{run.pk}/retry/")
    work_on_due_runs(seconds=30)
    assert rig.assistant.calls == {"down": 1}
    assert Run.latest().summary.golden.passed == 2
    assert "Retry errors" not in words(admin.get(f"{RUNS}{run.pk}/change/"))


def test_grading_again_shows_what_an_edit_mends_without_asking(rig, admin):
    rig.add("q", expected_facts=["4 bolts"])
    run = rig.run()
    rig.edit("q", expected_facts=["3 bolts"])
    assert "1 query changed since this run" in words(admin.get(f"{RUNS}{run.pk}/lock/"))
    rig.assistant.calls.clear()
    admin.post(f"{RUNS}{run.pk}/regrade/")
    work_on_due_runs(seconds=30)
    assert (Run.objects.first().summary.golden.passed, rig.assistant.calls) == (1, {})


def test_locking_lists_the_failures_and_asks_before_leaving_errors_out(rig, admin, client_as):
    rig.add("fine", "wrong one", "down")
    rig.assistant.script("wrong one", WRONG)
    rig.assistant.script("down", BROKEN)
    lock = f"{RUNS}{rig.run().pk}/lock/"
    assert [row.text for row in admin.get(lock).context["rows"]] == ["wrong one"]
    assert client_as(Role.REVIEWER).post(lock, {"leave_out_errors": "on"}).status_code == 403
    assert "Tick this" in words(admin.post(lock))
    assert not Baseline.objects.exists()
    page = words(admin.post(lock, {"leave_out_errors": "on", "note": "First edition"}, follow=True))
    assert "Baseline 1: 1 of 2 passed" in page and "First edition" in page


def test_ticked_results_make_a_new_baseline_with_a_history_and_an_export(rig, admin):
    rig.add("one", "two")
    rig.lock()
    rig.assistant.default = WRONG
    run = rig.run()
    accept = f"{RUNS}{run.pk}/accept/"
    assert "Tick the results" in words(admin.post(accept, {"result": ["x", "9" * 30]}, follow=True))
    admin.post(accept, {"result": run.results.get(query__text="two").pk})
    assert [row.text for row in admin.get(f"{RUNS}{run.pk}/change/?show=unsorted").context["rows"]] == ["one"]
    baseline = f"/admin/evals/baseline/{Baseline.current().pk}/"
    rows = admin.get(f"{baseline}change/").context["rows"]
    assert [(row["text"], row["before"], row["outcome"]) for row in rows] == [
        ("two", "passed", "failed"),
        ("one", "passed", "passed"),
    ]
    exported = admin.get(f"{baseline}export/")
    assert "acme-baseline-2.json" in exported["Content-Disposition"]
    assert exported.json()["pass_rate"] == 0.5


def test_a_comparison_names_what_broke_before_it_speaks_of_latency(rig, admin):
    rig.add("steady", "the broken one")
    before = rig.run()
    assert "no earlier complete run" in words(admin.get(f"{RUNS}compare/", follow=True))
    rig.assistant.script("the broken one", WRONG)
    after = rig.run()
    chosen = {"action": "compare_selected", "_selected_action": [after.pk, before.pk], "index": 0}
    page = words(admin.post(RUNS, chosen, follow=True))
    assert page.index("1 broke, 0 mended") < page.index("the broken one") < page.index("Median latency")
    assert "Of 1 query that passed in both" in page
    old, new = (run.results.get(query__text="the broken one").pk for run in (before, after))
    assert admin.get(f"/admin/evals/result/{new}/change/?against={old}").context["reference"]["reply"].answer == RIGHT
    assert "names no run" in words(admin.get(f"{RUNS}compare/?after=x", follow=True))


def test_a_comparison_lists_edited_queries_with_both_outcomes_and_failures_first(rig, admin):
    rig.add("steady", "loosened", "edited and broken")
    rig.run()
    rig.edit("loosened", expected_facts=[["3 bolts", "3 screws"]])
    rig.edit("edited and broken", forbidden_facts=["hammer"])
    rig.assistant.script("edited and broken", WRONG)
    rig.run()
    response = admin.get(f"{RUNS}compare/")
    page = words(response)
    assert "0 broke, 0 mended, 2 edited" in page
    assert page.index("Edited in between (2)") < page.index("edited and broken") < page.index("loosened")
    [(pair, _), _] = next(rows for _, count, rows in response.context["sections"] if count)
    assert (pair.before.outcome, pair.after.outcome) == ("passed", "failed")


def test_run_now_says_what_is_missing_and_starts_nothing(rig, client_as):
    client = client_as(Role.REVIEWER)
    assert "No query is golden" in client.post("/admin/evals/run/start/", follow=True).text
    rig.add("How many bolts?")
    Target.objects.all().delete()
    assert "No assistant is connected" in client.post("/admin/evals/run/start/", follow=True).text
    assert not Run.objects.exists()


@pytest.mark.parametrize("role", [Role.VIEWER, Role.REVIEWER, Role.ADMIN])
def test_only_an_admin_reads_the_targets_settings_in_a_run(rig, client_as, role):
    rig.add("q")
    run, client = rig.run(), client_as(role)
    Run.objects.update(target=run.target | {"url": "https://assistant.example/hook/9911"})
    assert ("/hook/9911" in client.get(f"{RUNS}{run.pk}/change/").text) == (role == Role.ADMIN)
    assert client.get(f"{RUNS}?target__url__contains=hook").status_code == 400
    assert list(client.get(f"{RUNS}?state__exact=complete").context["cl"].result_list) == [run]


def test_large_runs_are_locked_accepted_and_compared_by_a_worker(rig, admin, monkeypatch):
    monkeypatch.setattr("evals.run_tasks.QUICK_RESULTS", 0)
    monkeypatch.setattr("evals.run_tasks.PAIRS_KEPT", 1)
    rig.add("one", "two", "three")
    started = admin.post(f"{RUNS}{rig.run().pk}/lock/", {"note": "First"})
    assert not Baseline.current() and "is locked" in finished(admin, started).summary
    assert (Baseline.current().note, Baseline.current().passed) == ("First", 3)

    rig.assistant.scripts = {"one": [WRONG], "two": [WRONG]}
    run = rig.run()
    page = words(admin.get(finished(admin, admin.get(f"{RUNS}compare/")).page))
    assert "2 broke, 0 mended" in page and "Broke (2, the first 1 shown)" in page

    failed = list(run.results.filter(outcome="failed").values_list("pk", flat=True))
    assert "Accept these failures anyway" in admin.post(f"{RUNS}{run.pk}/accept/", {"result": failed}).text
    finished(admin, admin.post(f"/admin/evals/result/{failed[0]}/accept/"))
    assert Baseline.current().passed == 2
    finished(admin, admin.post(f"{RUNS}{run.pk}/accept/", {"result": failed, "accept_failures": "on"}))
    assert (Baseline.current().number, Baseline.current().passed) == (3, 1)
