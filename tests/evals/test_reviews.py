import pytest

from core.errors import Refused
from evals.grading.reviews import answer_digest
from evals.models import Alert, Baseline, Result, Run
from evals.reviews import grader_agreement, review_answer
from tenants.models import AuditEvent
from tenants.roles import Role
from tests.support.assistant import BROKEN, RIGHT, WRONG, command

ODD = "Take out the trio of fasteners."


def review(result, verdict, reason="I read it.", attempt=0):
    digest = answer_digest(result.history[attempt])
    review_answer(result=result, digest=digest, verdict=verdict, reason=reason, reviewer="reviewer")
    return Result.objects.select_related("run").get(pk=result.pk)


def open_alerts():
    return {alert.type: len(alert.query_ids) for alert in Alert.objects.filter(resolved_at=None)}


@pytest.fixture
def regressed(rig):
    rig.add("pump")
    rig.lock()
    rig.assistant.script("pump", ODD)
    return rig.result("pump")


def test_an_overrule_recomputes_the_run_and_its_alert_and_keeps_both_verdicts(regressed, rig):
    assert (regressed.run.exit_code, open_alerts()) == (3, {"regression": 1})
    result = review(regressed, "pass")
    assert (result.outcome, result.change, result.run.exit_code, open_alerts()) == ("passed", "unchanged", 0, {})
    assert (result.run.summary.golden.passed, result.run.summary.by_dimension["facts"].passed) == (1, 1)
    assert (result.first.graded_as, result.first.review.reason, rig.query("pump").streak) == (False, "I read it.", 2)
    assert AuditEvent.objects.filter(action="answer_reviewed", actor="reviewer").count() == 1


def test_it_holds_for_the_same_answer_and_no_other(regressed, rig):
    review(regressed, "pass")
    [shown] = command("nightly_eval", "--json").json["runs"][0]["results"]
    assert (shown["outcome"], shown["attempts"], shown["checks"][0]["passed"]) == ("passed", 1, False)
    assert shown["review"] == {"passed": True, "reason": "I read it.", "reviewer": "reviewer"}
    rig.assistant.script("pump", ODD + " Or don't.")
    assert rig.result("pump").change == "regression"


def test_it_goes_stale_with_an_edit_of_the_checks_but_not_of_the_tags(regressed, rig):
    review(regressed, "pass")
    rig.edit("pump", tags=["cooling"])
    assert rig.result("pump").outcome == "passed"
    rig.edit("pump", expected_facts=["3 bolts", "gasket"])
    assert rig.result("pump").outcome == "failed"


def test_the_same_words_from_the_wrong_source_are_another_answer(rig):
    rig.add("pump", expected_sources=["cooling"])
    rig.assistant.script("pump", {"answer": ODD, "sources": ["cooling"]})
    review(rig.result("pump"), "pass")
    rig.assistant.script("pump", {"answer": ODD, "sources": ["fuel"]})
    assert rig.result("pump").outcome == "failed"


def test_failing_a_passed_answer_opens_the_alert_and_withdrawing_that_closes_it(rig):
    rig.add("pump")
    rig.lock()
    rig.assistant.script("pump", RIGHT + " Leave the engine running.")
    result = review(rig.result("pump"), "fail", "That is dangerous.")
    assert (result.change, result.run.exit_code, open_alerts()) == ("regression", 3, {"regression": 1})
    assert "reviewer: That is dangerous." in command("nightly_eval", "--url", rig.url).out
    assert (review(result, "needs_review").outcome, open_alerts()) == ("passed", {})


def test_only_the_reviewed_query_leaves_the_alert(rig):
    rig.add("pump", "valve")
    rig.lock()
    rig.assistant.default = ODD
    review(rig.result("pump"), "pass")
    assert (open_alerts(), Alert.objects.get().message) == ({"regression": 1}, "1 golden query regressed.")


def test_a_review_of_an_older_run_reaches_the_later_ones(regressed, rig):
    rig.run()
    review(regressed, "pass")
    assert (Run.latest().exit_code, open_alerts()) == (0, {})


def test_it_leaves_an_alert_that_a_later_wrong_answer_holds(regressed, rig):
    rig.assistant.script("pump", WRONG)
    rig.run()
    assert (review(regressed, "pass").run.exit_code, open_alerts()) == (0, {"regression": 1})


def test_it_gives_a_view_of_the_baseline_and_never_rewrites_it(rig):
    rig.add("pump")
    rig.assistant.script("pump", ODD)
    review(rig.result("pump", lock=True, accept_failures=True), "pass")
    rig.assistant.script("pump", WRONG)
    ran = command("nightly_eval")
    assert (ran.code, Baseline.current().entries.get().outcome) == (3, "failed")
    assert "Baseline: 100% -> Current: 0%" in ran.out
    assert "- pump (failed -> passed)" in ran.out


def test_a_later_answer_that_is_passed_makes_the_query_flaky(rig):
    rig.add("pump")
    rig.assistant.script("pump", WRONG, ODD)
    assert review(rig.result("pump"), "pass", attempt=1).outcome == "flaky"


def test_agreement_counts_each_answers_latest_verdict(rig):
    rig.add("a", "b", "c", "d")
    rig.assistant.script("a", ODD)
    a, b, c, d = Result.objects.filter(run=rig.run())
    assert grader_agreement().rate is None
    for result, verdict in [(a, "fail"), (a, "pass"), (b, "pass"), (c, "fail"), (d, "pass"), (d, "needs_review")]:
        review(result, verdict)
    found = grader_agreement()
    assert (found.agreed, found.passed_wrongly, found.failed_wrongly) == (1, 1, 1)


@pytest.mark.parametrize("wrong", [{"reason": " "}, {"verdict": "maybe"}, {"digest": "of another answer"}])
def test_a_review_needs_a_verdict_a_reason_and_the_answer_that_was_read(regressed, wrong):
    right = {"digest": answer_digest(regressed.first), "verdict": "pass", "reason": "Fine.", "reviewer": "reviewer"}
    with pytest.raises(Refused):
        review_answer(result=regressed, **right | wrong)


def test_a_reviewer_overrules_on_the_results_page_and_a_viewer_cannot(regressed, rig, client_as):
    form = {"result": regressed.pk, "digest": answer_digest(regressed.first), "verdict": "pass", "reason": "A trio."}
    assert client_as(Role.VIEWER).post("/admin/evals/answerreview/give/", form).status_code == 403
    page = client_as(Role.REVIEWER).post("/admin/evals/answerreview/give/", form, follow=True).text
    assert "outcome is passed" in page
    assert "A trio." in page
    assert "Stale:" not in page
    rig.assistant.script("pump", WRONG)
    later = client_as(Role.VIEWER).get(f"/admin/evals/result/{rig.result('pump').pk}/change/").text
    assert "Stale: it was for another answer" in later


@pytest.mark.parametrize(("reviewed", "streak"), [(2, 0), (1, 1)])
def test_a_fail_ends_the_candidacy_in_the_latest_summary(rig, reviewed, streak):
    rig.add("pump", status="trial")
    results = []
    for night in ("One", "Two", "Three"):
        rig.assistant.script("pump", f"{RIGHT} {night}.")
        results.append(rig.result("pump"))
    assert Run.latest().summary.promotion_candidates == 1
    review(results[reviewed], "fail")
    assert (rig.query("pump").streak, Run.latest().summary.promotion_candidates) == (streak, 0)


def test_a_fail_on_a_carried_result_breaks_the_streak(rig):
    rig.add("pump", "seal", status="trial")
    rig.assistant.script("seal", BROKEN)
    carried = rig.result("pump", retry_of=rig.run(retry_of=rig.run().pk).pk)
    assert (carried.carried, rig.query("pump").streak) == (True, 1)
    assert (review(carried, "fail").outcome, rig.query("pump").streak) == ("failed", 0)
