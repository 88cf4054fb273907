import json

import pytest

from evals.domain.spec import QuerySpec
from evals.models import Result
from evals.runs.answers import try_query
from tests.support.assistant import RIGHT, command
from tests.support.plugins import install

ROUTED = {"answer": RIGHT, "route": "manuals", "debug": "a private trace"}
ASTRAY = ROUTED | {"route": "web"}
CONDITION = ["route == 'manuals'"]


def test_a_condition_that_stops_holding_is_a_regression_and_the_json_is_not_kept(rig):
    rig.add("q", reply_conditions=CONDITION)
    rig.assistant.default = ROUTED
    rig.lock()
    rig.assistant.default = ASTRAY
    result = rig.result("q")
    assert (result.change, result.first.misses[0].reason) == ("regression", 'its left side is "web"')
    assert "private" not in json.dumps(result.log)


def test_a_condition_outlives_an_edit_of_other_checks_in_a_baseline_and_its_file(rig, tmp_path):
    rig.add("q", reply_conditions=CONDITION)
    rig.assistant.default = ROUTED
    rig.lock()
    command("export_baseline", "--namespace", "acme", path := tmp_path / "baseline.json")
    rig.edit("q", must_match=["bolts"])
    rig.assistant.default = ASTRAY
    for options in (["--baseline", path], []):
        [result] = command("nightly_eval", "--namespace", "acme", "--json", *options).json["runs"][0]["results"]
        assert (result["reference"], result["change"]) == ("passed", "regression")


def test_a_new_condition_that_fails_is_neither_green_nor_a_regression(rig):
    rig.add("q")
    rig.assistant.default = ASTRAY
    earlier = rig.lock()
    rig.edit("q", reply_conditions=CONDITION)
    assert "never stored" in rig.result("q", regrade_of=earlier.pk).error
    result = rig.result("q")
    assert result.outcome == "failed" and result.change != "regression" and result.run.exit_code != 0


def test_a_condition_cannot_read_the_targets_secret(rig):
    rig.set_target(headers={"X-Api-Key": "sk-0123456789"})
    rig.assistant.default = ROUTED | {"echo": "sk-0123456789"}
    spec = QuerySpec(query="q", reply_conditions=["starts_with(echo, 'sk-0')", "echo == 'x'"])
    attempt = try_query(namespace=rig.namespace, spec=spec)
    assert [check.reason for check in attempt.misses] == ["it is false", 'its left side is "[secret]"']


@pytest.mark.parametrize("from_file", [False, True])
def test_a_baseline_is_graded_again_by_an_upgraded_check_and_still_guards(rig, monkeypatch, tmp_path, from_file):
    install(monkeypatch, tmp_path)
    rig.add("q", python_checks=["quotes_a_source"])
    rig.assistant.default = {"answer": RIGHT, "sources": [{"title": "Pump", "text": RIGHT}]}
    locked = rig.lock()
    command("export_baseline", "--namespace", "acme", path := tmp_path / "baseline.json")
    install(monkeypatch, tmp_path, version="2.0")
    rig.assistant.default = RIGHT
    ran = command("nightly_eval", "--namespace", "acme", *["--baseline", path] * from_file)
    result = Result.objects.exclude(run=locked).get()
    assert (ran.code, result.change) == (3, "regression") and result.run.grader != locked.grader


def test_a_run_without_the_check_installed_is_not_green(rig):
    rig.add("q", python_checks=["gone"])
    result = rig.result("q")
    assert (result.outcome, result.run.exit_code) == ("error", 4)
