"""`nightly_eval --function MODULE:NAME`."""

from datetime import timedelta

import pytest
from django.utils import timezone

from core.errors import Refused
from evals.models import Run
from evals.runs.leases import claim_now
from evals.runs.requests import RunRequest, queue_run
from evals.runs.worker import work_on_due_runs
from evals.targets.functions import PythonFunction
from tests.support.assistant import command

BOT = """
def ask(query, *, history, vars):
    print("thinking")
    if query == "broken":
        raise ValueError("no index")
    return {"answer": "Remove the 4 bolts.", "usage": {"input_tokens": 10, "output_tokens": 2}}
"""


def test_a_function_is_compared_with_the_baseline_as_a_staging_run(rig, tmp_path, monkeypatch):
    rig.add("a", "broken")
    rig.lock()
    (tmp_path / "bot.py").write_text(BOT)
    monkeypatch.chdir(tmp_path)
    ran = command("nightly_eval", "--function", "bot:ask", "--json")
    [run] = ran.json["runs"]
    wrong, broken = run["results"]

    assert (ran.code, run["staging"], wrong["change"]) == (3, True, "regression")
    assert broken["error"] == "The function raised ValueError: no index (bot.py, line 5)"
    assert run["usage"] == {"input_tokens": 40, "output_tokens": 8, "cost": None}


def test_no_worker_is_given_a_function(rig):
    rig.add("a")
    request = RunRequest(function=PythonFunction("bot:ask"))
    with pytest.raises(Refused, match="only at the shell"):
        queue_run(namespace=rig.namespace, request=request, actor="test")
    with pytest.raises(ValueError, match="instance of PythonFunction"):
        RunRequest.model_validate({"function": "os:system"})

    claim = claim_now(namespace=rig.namespace, request=request, actor="test")
    Run.objects.update(lease_until=timezone.now() - timedelta(minutes=1))
    work_on_due_runs(seconds=5)

    assert claim.run.request == {}
    assert (Run.objects.get().results.count(), rig.assistant.calls) == (0, {})


@pytest.mark.parametrize(
    "options",
    [
        ("--function", "a:b", "--answers", "a.csv"),
        ("--function", "a:b", "--target", "other"),
        ("--function", "a:b", "--lock-baseline"),
        ("--function", "a:b", "--function-timeout", "0"),
        ("--function-timeout", "5"),
        ("--tag", "a", "--lock-baseline"),
    ],
)
def test_options_that_clash_are_bad_usage(rig, options):
    assert (command("nightly_eval", *options).code, Run.objects.count()) == (2, 0)
