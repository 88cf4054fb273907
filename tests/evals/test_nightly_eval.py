"""The command as its user sees it: report, JSON, JUnit and exit codes."""

import re
import socket
from xml.etree import ElementTree

import pytest

from evals.models import Baseline, Run, Target
from tenants.scoping import within
from tests.support.assistant import BROKEN, HANG, RIGHT, WRONG, Rig, ScriptedAssistant, command


def test_a_quiet_night_reads_as_specified(rig):
    rig.add_many(25)
    rig.add("t1", "t2", "t3", status="trial")
    rig.assistant.default = lambda query: WRONG if query in ("q0", "q1", "t1") else RIGHT
    rig.lock(), rig.run()
    ran = command("nightly_eval")
    assert ran.code == 0
    assert re.sub(r"\d+ms", "Nms", re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "DATE", ran.out)).startswith(
        "=== Nightly Eval Report ===\nNamespace: acme (Acme Marine)\nDate: DATE\nQueries: 25 golden\n"
        "Passed: 23 (92%)\nFailed: 2 (8%)\nConfidence: avg=0.800, min=0.800, max=0.800\n"
        "Latency: avg=Nms, p50=Nms, p95=Nms\n\nBaseline: 92% -> Current: 92% (+0%)\n"
        "No regressions, improvements, or new failures vs baseline.\n\n"
        "=== Trial Summary ===\nTrial queries: 3\nPassed: 2 (67%)\nFailed: 1 (33%)\n"
        "Candidates for promotion: 2 (passed 3+ consecutive runs)\n"
    )


def test_a_regression_shows_the_fact_and_both_answers_and_steers_no_terminal(rig):
    rig.add("How many bolts?")
    rig.lock()
    rig.assistant.default = f"{WRONG}\x1b[2J"
    ran = command("nightly_eval")
    assert ran.code == 3
    assert re.search(
        r"- How many bolts\?\n +Missed: +3 bolts \(.*4 bolts.*\)\n"
        r" +Baseline: Remove the 3 bolts.\n +Today: +Remove the 4",
        ran.out,
    )
    assert "\x1b" not in ran.out


def test_json_has_the_fixed_shape(rig):
    [query] = rig.add("q")
    assert command("nightly_eval", "--lock-baseline", "--json").json["runs"][0]["baseline_pass_rate"] is None
    rig.assistant.default = WRONG
    ran = command("nightly_eval", "--json")
    [run] = ran.json["runs"]
    assert (ran.code, run["namespace"], run["baseline_pass_rate"], run["official_pass_rate"]) == (3, "acme", 1, 0)
    assert run["golden"] == {"total": 1, "passed": 0, "flaky": 0, "failed": 1, "unsure": 0, "errors": 0, "pass_rate": 0}
    assert (
        run["trial"].items() >= {"total": 0, "passed": 0, "failed": 0, "errors": 0, "promotion_candidates": 0}.items()
    )
    assert [(alert["type"], alert["severity"]) for alert in run["alerts"]] == [("regression", "critical")]
    [result] = run["results"]
    expected = {"query_id": str(query.pk), "query": "q", "status": "golden", "outcome": "failed", "attempts": 4}
    assert result.items() >= {**expected, "change": "regression", "answer": WRONG, "confidence": 0.8}.items()
    assert result["checks"][0].items() >= {"kind": "fact", "expected": "3 bolts", "passed": False}.items()
    assert result["latency_ms"] >= 0


def test_six_pass_and_four_time_out(rig):
    rig.add_many(10)
    rig.set_target(timeout_s=0.5, retries=0)
    rig.assistant.default = lambda query: HANG if int(query[1:]) < 4 else RIGHT
    ran = command("nightly_eval", "--lock-baseline", "--json")
    golden = ran.json["runs"][0]["golden"]
    assert (golden["passed"], golden["total"], golden["errors"], ran.code, Baseline.current()) == (6, 10, 4, 4, None)


def test_only_pending_queries_are_nothing_to_run(rig):
    rig.add("q", status="pending")
    ran = command("nightly_eval")
    assert (ran.code, "nothing to run" in ran.out) == (4, True)


def test_no_namespace_is_nothing_to_run(db):
    ran = command("nightly_eval", "--json")
    assert (ran.code, ran.json) == (4, {"runs": []})


@pytest.mark.parametrize("trouble", ["refused", "401"])
def test_a_target_that_is_down_gets_one_plain_message_and_no_regression(rig, trouble):
    rig.add_many(40)
    rig.lock()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if trouble == "refused":
            rig.set_target(url=f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        rig.assistant.default = 401
        ran = command("nightly_eval")
    assert ran.code == 4
    assert len([line for line in ran.out.splitlines() if trouble in line and not line.startswith("Run:")]) == 1
    assert [alert.type for alert in Run.objects.first().alerts] == ["run_failed"]


def test_an_inactive_namespace_runs_only_when_named(rig):
    rig.add("q")
    rig.namespace.is_active = False
    rig.namespace.save()
    assert command("nightly_eval", "--json").json == {"runs": []}
    assert command("nightly_eval", "--namespace", "acme").code == 0


def test_a_namespace_with_no_target_stops_no_other(rig, outsider, serve):
    rig.add("ours")
    with within(outsider):
        Rig.connect(outsider, serve).add("theirs")
        Target.objects.all().delete()
    ran = command("nightly_eval", "--json")
    seen = [(run["namespace"], r["query"], r["outcome"]) for run in ran.json["runs"] for r in run["results"]]
    assert (ran.code, seen) == (4, [("acme", "ours", "passed"), ("rival", "theirs", "error")])


def test_stored_headers_go_to_another_host_only_when_told_to(rig, serve):
    rig.add("q")
    rig.set_target(headers={"Authorization": "Bearer s3cret-token"})
    staging = ScriptedAssistant()
    url = serve(staging.handle)
    assert "--send-headers" in command("nightly_eval", "--url", url).err
    command("nightly_eval", "--url", url, "--send-headers")
    assert [headers.get("Authorization") for headers in staging.headers] == [None, "Bearer s3cret-token"]
    assert "s3cret" not in str(list(Run.objects.values()))


def test_a_staging_run_cannot_lock(rig):
    assert command("nightly_eval", "--url", rig.url, "--lock-baseline").code == 2


def test_junit_parses_and_its_counts_match(rig, tmp_path):
    awkward = "Escape \x1b and a<b & ]]>"
    rig.add(awkward, "fine", "erring")
    rig.add("on trial", status="trial")
    rig.assistant.default = f"{WRONG} \x1b ]]> \uffff"
    rig.assistant.script("fine", RIGHT)
    rig.assistant.script("erring", BROKEN)
    command("nightly_eval", "--junit", tmp_path / "reports" / "junit.xml")
    root = ElementTree.parse(tmp_path / "reports" / "junit.xml").getroot()
    for element in (root, root[0]):
        assert [element.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert root.find(".//failure/..").get("name") == "Escape \\u001b and a<b & ]]>"


def test_an_empty_run_is_not_a_green_junit_file(rig, tmp_path):
    command("nightly_eval", "--junit", tmp_path / "junit.xml")
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"


def test_a_junit_path_that_cannot_be_written_is_refused_before_any_call(rig, tmp_path):
    rig.add("q")
    assert (command("nightly_eval", "--junit", tmp_path).code, rig.assistant.calls) == (1, {})
