"""Answers that the grader can't settle."""

from xml.etree.ElementTree import fromstring

import pytest

from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade
from evals.grading.reviews import answer_digest
from evals.models import Alert, Result
from evals.reviews import grader_agreement
from evals.run_comparison import compare
from integrations.channels.deliveries import send_due
from tests.evals.runs.test_references import nights
from tests.evals.test_reviews import open_alerts, review
from tests.support.assistant import OFF, SURE, TORQUE, UNSURE, command


@pytest.fixture
def torque(rig):
    rig.add("q", **TORQUE)
    rig.assistant.default = SURE
    return rig


@pytest.mark.parametrize(
    ("before", "now", "outcome", "change", "code", "asked"),
    [
        ([SURE], [UNSURE], "unsure", "needs_review", 4, 4),
        ([OFF, SURE], [UNSURE], "unsure", "needs_review", 4, 10),
        (None, [UNSURE], "unsure", "needs_review", 4, 4),
        ([SURE], [OFF, UNSURE], "unsure", "needs_review", 4, 4),
        ([SURE], [UNSURE, UNSURE, OFF], "failed", "regression", 3, 4),
        ([SURE], [UNSURE, SURE], "flaky", "unchanged", 0, 6),
        ([UNSURE], [OFF], "failed", "new_failure", 3, 4),
        ([UNSURE], [OFF, UNSURE], "unsure", "unchanged", 0, 4),
        ([UNSURE], [SURE], "passed", "improvement", 0, 1),
        ([UNSURE], [UNSURE], "unsure", "unchanged", 0, 1),
        ([OFF], [UNSURE], "unsure", "unchanged", 0, 1),
    ],
)
def test_what_an_unsure_answer_comes_to(torque, before, now, outcome, change, code, asked):
    if before:
        torque.assistant.script("q", *before)
        torque.lock()
    torque.assistant.script("q", *now)
    result = torque.result("q")
    assert (result.outcome, result.change, result.run.exit_code, result.attempts) == (outcome, change, code, asked)


def test_it_breaks_a_streak_and_two_passes_guard_a_query_that_was_locked_unsure(torque):
    torque.assistant.script("q", UNSURE)
    torque.lock()
    assert nights(torque, SURE, UNSURE, SURE, SURE, OFF) == [
        *("improvement", "unchanged", "improvement", "improvement", "regression")
    ]


def test_a_plain_failure_moves_a_query_to_the_regression_alert_and_unsure_answers_keep_it_there(torque, receiver):
    torque.lock()
    receiver.channel(torque.namespace)
    nights(torque, UNSURE)
    assert open_alerts() == {"needs_review": 1}
    assert nights(torque, OFF, UNSURE) == ["regression", "regression"]
    assert open_alerts() == {"regression": 1}
    send_due()
    assert sorted(receiver.events) == ["eval_alert_resolved", "eval_needs_review", "eval_regression_detected"]


@pytest.mark.parametrize(("replies", "alerts"), [([UNSURE], ["needs_review"]), ([UNSURE, SURE], [])])
def test_unsure_answers_are_no_drop_in_the_pass_rate(rig, replies, alerts):
    queries = rig.add_many(10, **TORQUE)
    rig.assistant.default = SURE
    before = rig.lock()
    for query in queries:
        rig.assistant.script(query.text, *replies)
    run = rig.run()
    assert ([alert.type for alert in run.alerts], run.summary.golden.pass_rate) == (alerts, 0)
    found = compare(before=before, after=run)
    assert (found.broke, found.p, len(found.unsure) + len(found.wavered), found.passed_before) == ([], None, 10, 10)


def test_every_report_counts_it(torque, tmp_path):
    torque.lock()
    torque.assistant.default = UNSURE
    ran = command("nightly_eval", "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "c.md")
    assert ran.code == 4
    for words in ("Unsure: 1 (100%)", "1 query needs review.", "=== Needs Review (1) ===", "Unsure:   25 Nm"):
        assert words in ran.out
    assert "No regressions" not in ran.out
    assert fromstring((tmp_path / "j.xml").read_text()).find(".//error").get("type") == "unsure"
    comment = (tmp_path / "c.md").read_text()
    assert "could not tell" in comment and "| Golden | 1 | 0 | 0 | 0 | 1 | 0 | 0% |" in comment
    assert "Unsure of `25 Nm`" in comment
    [run] = command("nightly_eval", "--json").json["runs"]
    for score in (run["golden"], *run["by_type"].values(), run["by_dimension"]["facts"]):
        assert (score["total"], score["unsure"], score["failed"], score["pass_rate"]) == (1, 1, 0, 0)
    [check] = run["results"][0]["checks"]
    assert (check["outcome"], check["passed"], check["reader"]) == ("unsure", False, "rules")


def test_a_lock_lists_it_and_a_baseline_file_keeps_it(torque, tmp_path):
    torque.assistant.default = UNSURE
    ran = command("nightly_eval", "--lock-baseline", "--accept-failures")
    assert (ran.code, "It accepts 1 unsure result" in ran.out, Alert.objects.count()) == (0, True, 0)
    command("export_baseline", "--namespace", "acme", tmp_path / "b.json")
    torque.assistant.default = OFF
    ran = command("nightly_eval", "--namespace", "acme", "--baseline", tmp_path / "b.json", "--json")
    [result] = ran.json["runs"][0]["results"]
    assert (result["reference"], result["change"]) == ("unsure", "new_failure")


@pytest.mark.parametrize(
    ("verdict", "change", "code", "alerts"),
    [("pass", "unchanged", 0, {}), ("fail", "regression", 3, {"regression": 1})],
)
def test_a_verdict_settles_the_run_and_holds_for_that_wording(torque, verdict, change, code, alerts):
    torque.lock()
    torque.assistant.default = UNSURE
    result = review(torque.result("q"), verdict)
    assert (result.change, result.run.exit_code, open_alerts()) == (change, code, alerts)
    assert (result.run.summary.by_dimension["facts"].unsure, grader_agreement().total) == (0, 0)
    assert nights(torque, "<think>Hm.</think>\nTighten  it to **25** [1].") == [change]
    # Another wording is unsure again, which doesn't show that a regression is over.
    assert nights(torque, "Turn it to 25.") == ["regression" if alerts else "needs_review"]
    assert Result.objects.filter(outcome="unsure").count() == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [("1.5", "1. 5"), ("-5", "- 5"), ("2 1/2", "21/2"), ("3*4", "34"), ("3 * 4", "3 4"), ("5 mA", "5 MA")],
)
def test_a_verdict_never_reaches_another_value(one, other):
    spec = QuerySpec(query="q", **TORQUE)
    assert len({answer_digest(grade(spec, Reply(f"Set it to {value}."))) for value in (one, other)}) == 2
