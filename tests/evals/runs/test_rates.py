"""Pass rates in real runs: a partial fall, the way back, checks one by one, and what is guarded."""

import json
from itertools import cycle
from xml.etree.ElementTree import fromstring

import pytest

from evals import baselines
from evals import results as listing
from evals.baselines import accept_results, lock_baseline
from evals.domain.rates import load_rates
from evals.models import Entry, Query, Result, Run, RunRules
from integrations.channels.deliveries import send_due
from tenants.roles import Role
from tests.evals.runs.test_references import nights
from tests.evals.test_reviews import ODD, open_alerts, review
from tests.support.assistant import BROKEN, RIGHT, WRONG, command

WARNING = "Disconnect the battery."
WARNED = {"required_warnings": ["Disconnect the battery"]}


def in_turn(*replies):
    turns = cycle(replies)
    return lambda query: next(turns)


def record(rig, text="q"):
    return str(load_rates(rig.query(text).rates).whole.record)


def unguarded():
    return {guard.text: guard.unguarded for guard in baselines.guards() if guard.unguarded}


@pytest.fixture
def steady(rig):
    rig.add("q")
    rig.add_many(9)
    rig.lock()
    return rig


@pytest.fixture
def fallen(steady):
    """The query q is named for being wrong half the time, and its next answer passes."""
    steady.assistant.script("q", in_turn(WRONG, RIGHT))
    assert "regression" in [steady.result("q").change for _ in range(2)]
    steady.assistant.script("q", in_turn(RIGHT, WRONG))
    return steady


def test_a_lock_measures_golden_queries_and_calm_nights_add_one_answer_each(rig):
    rig.add("q")
    rig.add("approved", status="approved")
    rig.lock()
    assert rig.assistant.calls == {"q": 5, "approved": 1}
    nights(rig, RIGHT, [WRONG, RIGHT], BROKEN, RIGHT)
    assert record(rig) == "7 of 8"
    RunRules.objects.create(namespace=rig.namespace, values={"lock_answers": 2})
    rig.lock(), rig.run()
    assert record(rig) == "3 of 3"


def test_a_named_query_is_a_regression_everywhere_though_its_first_answer_passes(fallen, tmp_path):
    ran = command("nightly_eval", "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "c.md")
    result = Run.latest().results.get(query__text="q")
    assert (ran.code, result.outcome, result.change, open_alerts()) == (3, "passed", "regression", {"regression": 1})
    assert (result.run.summary.golden.passed, record(fallen)) == (10, "5 of 5")
    assert f"Today:    {WRONG}\n    Rate:     passed 5 of 5 before, " in ran.out
    words = result.rate_change
    assert words in (tmp_path / "c.md").read_text()
    assert words in fromstring((tmp_path / "j.xml").read_text()).find(".//failure").get("message")
    assert list(listing.listed(result.run, listing.ResultSelection("unsorted"))) == [result]
    [shown] = [one for one in command("nightly_eval", "--json").json["runs"][0]["results"] if one["query"] == "q"]
    assert shown["rates"].items() >= {"state": "fell", "before": {"passed": 5, "answers": 5}}.items()
    assert shown["rates"]["missed_answer"] == WRONG


def test_an_outage_leaves_it_named_and_a_mend_resolves_it_that_night(fallen):
    assert (nights(fallen, BROKEN, [RIGHT, BROKEN]), open_alerts()) == (["error", "regression"], {"regression": 1})
    fallen.assistant.script("q", RIGHT)
    ran = command("nightly_eval")
    assert (ran.code, open_alerts()) == (0, {})
    assert "=== Back to Their Usual Rate (1) ===" in ran.out


@pytest.mark.parametrize("accept", ["chosen", "whole"])
def test_an_accepted_fall_is_the_new_rate_and_is_guarded_as_such(fallen, accept):
    run = fallen.run()
    if accept == "chosen":
        accept_results(run=run, query_ids=[fallen.query("q").pk], actor="test")
    else:
        lock_baseline(namespace=fallen.namespace, actor="test")
    assert not listing.listed(run, listing.ResultSelection("unsorted")).exists()
    assert [fallen.run().exit_code for _ in range(3)] == [0, 0, 0]
    assert record(fallen, "q0") == "11 of 11"
    assert nights(fallen, WRONG) == ["regression"]


def test_the_alert_gives_the_figures(steady, receiver):
    receiver.channel(steady.namespace)
    nights(steady, WRONG)
    send_due()
    assert "passed 5 of 5 before, 0 of 4 now" in json.dumps([one.json for one in receiver.got])


def test_an_open_test_is_carried_over_and_a_staging_run_asks_more_instead(steady):
    RunRules.objects.create(namespace=steady.namespace, values={"max_attempts": 12})
    steady.assistant.script("q", in_turn(WRONG, RIGHT))
    stored = list(Query.objects.values_list("rates", "basis"))
    staged = steady.result("q", url=steady.url)
    assert (staged.change, staged.attempts > 12) == ("regression", True)
    assert list(Query.objects.values_list("rates", "basis")) == stored
    steady.assistant.script("q", in_turn(WRONG, RIGHT))
    assert (
        "Still Being Tested (1) ===\n- q\n    Passed on answer 2.\n    Rate:     passed 5 of 5 before, 6 of 12 now"
    ) in command("nightly_eval").out
    assert "regression" in [steady.result("q").change for _ in range(2)]


def test_errors_between_misses_count_neither_way(steady):
    steady.assistant.script("q", in_turn(WRONG, BROKEN))
    assert steady.result("q").rate_change == "passed 5 of 5 before, 0 of 4 now"


def test_retrying_errors_and_grading_again_keep_the_verdict_and_count_no_answer_twice(fallen):
    fallen.assistant.script("q1", BROKEN)
    first, before = fallen.run(), record(fallen, "q0")
    fallen.assistant.script("q1", RIGHT)
    assert (fallen.run(retry_of=first.pk).exit_code, open_alerts()) == (3, {"regression": 1})
    assert fallen.result("q", regrade_of=first.pk).change == "regression"
    assert (record(fallen, "q0"), record(fallen, "q1")) == (before, before)


def test_a_verdict_replays_the_nights_since(steady):
    steady.assistant.script("q", in_turn(ODD, RIGHT))
    results = [steady.result("q") for _ in range(3)]
    assert results[-1].change == "regression"
    review(results[0], "pass")
    assert (Run.latest().exit_code, open_alerts(), record(steady)) == (0, {}, "8 of 8")
    assert (steady.result("q").attempts, record(steady)) == (1, "9 of 9")


def test_a_new_grader_counts_the_record_anew_from_the_baselines_answers(steady):
    for _ in range(3):
        steady.run()
    # As if an older, laxer grader had passed two of the lock's answers, and every night since.
    log = [{"reply": {"answer": answer}} for answer in (RIGHT, WRONG, RIGHT, WRONG, RIGHT)]
    Entry.objects.update(grader="older", log=log)
    Query.objects.update(basis="older")
    steady.assistant.script("q", in_turn(WRONG, RIGHT))
    assert [steady.run().exit_code for _ in range(3)] == [0, 0, 0]
    assert record(steady, "q0") == "6 of 8"


def test_a_baseline_and_an_alert_from_before_rates_were_kept_go_on(steady):
    nights(steady, WRONG)
    Entry.objects.update(rates=None, grader="older", log=[{"reply": {"answer": RIGHT}}])
    Query.objects.update(rates=None, basis="")
    steady.assistant.script("q0", WRONG)
    assert (nights(steady, [RIGHT, WRONG]), open_alerts()) == (["regression"], {"regression": 2})
    assert (nights(steady, RIGHT), open_alerts()) == (["unchanged"], {"regression": 1})


def test_a_known_failure_that_loses_its_warning_is_a_regression_until_the_warning_is_back(rig, tmp_path):
    rig.add("q", **WARNED)
    rig.add("other")
    rig.assistant.script("q", f"{WRONG} {WARNING}")
    rig.lock()
    command("export_baseline", "--namespace", "acme", tmp_path / "b.json")
    assert (rig.run().exit_code, rig.assistant.calls["q"]) == (0, 1)
    rig.assistant.script("q", WRONG)
    result = rig.result("q")
    assert (result.change, result.misses[0].kind) == ("regression", "warning")
    assert result.rate_change == "the warning “Disconnect the battery” passed 6 of 6 before, 0 of 4 now"
    assert command("nightly_eval", "--namespace", "acme", "--baseline", tmp_path / "b.json").code == 3
    rig.assistant.script("q", f"{WRONG} {WARNING}")
    back = "(1) ===\n- q\n    Rate:     the warning “Disconnect the battery” passed 6 of 6 before, 10 of 10 now"
    ran = command("nightly_eval")
    assert (ran.code, back in ran.out, open_alerts()) == (0, True, {})


def test_after_an_edit_of_its_checks_a_query_is_compared_with_the_same_answers(steady, tmp_path):
    command("export_baseline", "--namespace", "acme", tmp_path / "b.json")
    steady.edit("q", forbidden_facts=["reuse the gasket"])
    assert (unguarded(), nights(steady, RIGHT, WRONG)) == ({}, ["unchanged", "regression"])
    ran = command("nightly_eval", "--namespace", "acme", "--baseline", tmp_path / "b.json")
    assert "=== Regressions (1) ===" in ran.out


def test_a_check_that_the_baselines_answers_miss_is_not_accepted_by_adding_it(steady):
    steady.edit("q", **WARNED)
    assert nights(steady, RIGHT, WRONG) == ["new_failure", "regression"]
    assert unguarded() == {"q": "checks_edited"}
    assert nights(steady, *[f"{RIGHT} {WARNING}"] * 2, RIGHT) == ["new", "new", "regression"]


def test_a_known_failure_stays_accepted_after_an_edit_that_adds_no_miss(steady):
    steady.assistant.script("q", WRONG)
    steady.lock()
    steady.edit("q", forbidden_facts=["reuse the gasket"])
    assert nights(steady, WRONG, f"{WRONG} Reuse the gasket.") == ["unchanged", "regression"]


@pytest.mark.parametrize("why", ["error", "status"])
def test_a_query_that_a_lock_leaves_out_keeps_its_reference(steady, why):
    steady.assistant.script("q", BROKEN)
    steady.edit("q", status="golden" if why == "error" else "pending")
    steady.lock(leave_out_errors=True), steady.lock(leave_out_errors=True)
    steady.edit("q", status="golden")
    assert (unguarded(), nights(steady, WRONG)) == ({}, ["regression"])


def test_every_report_says_what_is_guarded_and_why_the_rest_is_not(rig, tmp_path):
    rig.add("failing", "unreliable", "reworded")
    rig.add_many(7)
    rig.assistant.script("failing", WRONG)
    rig.assistant.script("unreliable", RIGHT, WRONG)
    ran = command("nightly_eval", "--lock-baseline", "--markdown", tmp_path / "c.md")
    line = f"8 of 10 golden queries guarded. The rest, and why: {baselines.link(rig.namespace)}"
    assert line.endswith("/admin/evals/query/unguarded/?namespace=acme")
    assert line in ran.out and line in (tmp_path / "c.md").read_text()
    assert "Not guarded, as it passes less than half the time (1):\n- unreliable" in ran.out
    rig.edit("reworded", query="another question")
    rig.add("new")
    reasons = {"failing": "never_passed", "unreliable": "unreliable", "another question": "question_edited"}
    assert unguarded() == {**reasons, "new": "new"}
    [run] = command("nightly_eval", "--json", "--junit", tmp_path / "j.xml").json["runs"]
    assert {one["query"]: one["unguarded"] for one in run["results"] if one["unguarded"]} == unguarded()
    assert (run["guarded"]["guarded"], run["guarded"]["total"], run["exit_code"]) == (7, 11, 0)
    assert "7 of 11 golden queries guarded" in (tmp_path / "j.xml").read_text()


@pytest.mark.parametrize("grader", [None, "an older one"])
def test_a_baseline_file_carries_the_rates_and_enough_to_count_them_anew(rig, tmp_path, grader):
    rig.add("q")
    rig.assistant.script("q", WRONG, RIGHT, RIGHT, WRONG, RIGHT)
    rig.lock()
    content = command("export_baseline", "--namespace", "acme", "-").json
    [entry] = content["results"].values()
    assert (entry["rates"], entry["other_answers"]) == ({"passed": 3, "answers": 5}, [{"answer": WRONG, "times": 2}])
    entry["grader"] = grader or entry["grader"]
    (tmp_path / "b.json").write_text(json.dumps(content))
    [result] = command("nightly_eval", "--baseline", tmp_path / "b.json", "--namespace", "acme", "--json").json["runs"][
        0
    ]["results"]
    assert (result["reference"], result["rates"]["before"]) == ("flaky", entry["rates"])


def test_an_answer_that_is_repeated_is_stored_once(rig):
    rig.add("q")
    rig.assistant.default = {"answer": RIGHT, "sources": [{"title": "Pump", "chunk_id": "pump-7"}]}
    rig.lock()
    for row in (Result.objects.get(), Entry.objects.get()):
        assert (json.dumps(row.log).count(RIGHT), json.dumps(row.log).count("pump-7")) == (1, 1)
        assert [(one.reply.answer, one.passed, len(one.reply.sources)) for one in row.history] == [(RIGHT, True, 1)] * 5


def test_the_pages_show_rates_and_what_is_guarded(fallen, client_as):
    fallen.add("wavering", "failing")
    fallen.assistant.script("wavering", WRONG, RIGHT, WRONG, RIGHT)
    fallen.assistant.script("failing", WRONG)
    result = fallen.result("q")
    client = client_as(Role.VIEWER)
    words = result.rate_change[1:]
    for page in ("", f"evals/run/{result.run_id}/change/", f"evals/result/{result.pk}/change/"):
        assert words in client.get(f"/admin/{page}").text
    assert result.outcome == "passed"
    leading = client.get("/admin/").context["grid"].rows[0]
    assert (leading.query.text, leading.cells[-1].outcome) == ("q", "flaky")
    assert client.get(f"/admin/evals/result/{result.pk}/change/").context["recent"][-1]["shown"] == "flaky"
    assert f"Pass rate: p{words}" in client.get(f"/admin/evals/query/{result.query_id}/change/").text
    assert "10 of 12 golden queries guarded" in client.get("/admin/").text
    for link in (baselines.link(fallen.namespace), baselines.link(result.run)):
        assert client.get(link[link.index("/admin") :]).text.count("t is not in the baseline") == 2
    fallen.assistant.script("wavering", WRONG, RIGHT, WRONG, RIGHT)
    fallen.assistant.script("q", RIGHT)
    fallen.lock()
    assert [guard.text for guard in client.get("/admin/").context["unreliable"]] == ["wavering"]
