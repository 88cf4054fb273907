"""Runs that start from another: grading again, and asking only the errors."""

import pytest

from core.errors import Refused
from evals.models import Alert, Baseline
from evals.runs.requests import RunRequest, queue_run
from tests.support.assistant import BROKEN, WRONG, command


def test_a_stored_run_is_graded_by_todays_checks_without_the_target(rig):
    rig.add("mistyped", "same", "reworded", "erring")
    rig.assistant.script("mistyped", WRONG)
    rig.assistant.script("erring", WRONG, BROKEN)
    stored = rig.run()
    rig.edit("mistyped", expected_facts=["4 bolts"])
    rig.edit("reworded", query="another question")
    rig.assistant.calls.clear()
    ran = command("regrade", "--namespace", "acme")
    assert "(1) ===\n- mistyped (failed -> passed)\n1 query left out" in ran.out
    assert not rig.assistant.calls
    assert stored.results.get(query__text="mistyped").outcome == "failed"
    assert Alert.objects.get(type="new_failure").status == "open"

    [regraded] = command("regrade", "--namespace", "acme", "--json").json["runs"]
    command("lock_baseline", "--namespace", "acme", "--run", regraded["id"], "--leave-out-errors")
    assert (Baseline.current().passed, Baseline.current().total) == (2, 2)


def test_retrying_asks_only_the_errors_and_counts_no_pass_twice(rig):
    rig.add("fine", "erring")
    rig.assistant.script("erring", BROKEN)
    first = rig.run()
    rig.assistant.scripts.clear()
    retried = rig.run(retry_of=first.pk)
    assert (rig.assistant.calls, retried.summary.golden.passed) == ({"erring": 1}, 2)
    assert (rig.query("fine").streak, Alert.objects.get().status) == (1, "resolved")
    with pytest.raises(Refused, match="latest run"):
        queue_run(namespace=rig.namespace, request=RunRequest(retry_of=first.pk), actor="test")
