"""Scores by tag, runs of a tag, and what a run cost."""

import pytest

from evals.domain.summary import Spending
from evals.models import Run
from planara_eval.dashboard.charts import trends
from tests.support.assistant import BROKEN, RIGHT, WRONG, command

PRICED = {"usage": {"input_tokens": "usage.sent", "output_tokens": "usage.got"}, "prices": {"input": 2, "output": 10}}


def paid(answer):
    return {"answer": answer, "usage": {"sent": 1000, "got": 100}}


@pytest.fixture
def tagged(rig):
    rig.add("a", tags=["pump", "x|y"]), rig.add("b", tags=["pump"]), rig.add("c", tags=["Valves"]), rig.add("d")
    rig.assistant.script("d", WRONG)
    rig.lock()
    rig.assistant.script("a", WRONG)
    return rig


def test_every_report_scores_each_tag(tagged, tmp_path):
    ran = command("nightly_eval", *(f"--{kind}={tmp_path / kind}" for kind in ("markdown", "junit", "html")))
    by_tag = command("nightly_eval", "--json").json["runs"][0]["by_tag"]

    assert {tag: score["pass_rate"] for tag, score in by_tag.items()} == {"pump": 0.5, "x|y": 0, "Valves": 1}
    assert "=== By Tag ===\nx|y: 0/1 (0%)\npump: 1/2 (50%)\nValves: 1/1 (100%)\n" in ran.out
    assert "| `x\\|y` | 1 | 0 | 0% |\n| `pump` | 2 | 1 | 50% |" in (tmp_path / "markdown").read_text()
    assert 'name="by_tag.pump" value="1 of 2 passed"' in (tmp_path / "junit").read_text()
    assert "<td>1 of 2</td><td>50%</td>" in (tmp_path / "html").read_text()


def test_a_tag_runs_its_part_against_the_same_part_of_the_baseline_and_cannot_be_locked(tagged):
    [run] = command("nightly_eval", "--tag", "x|y", "--tag", "Valves", "--json").json["runs"]

    assert [result["query"] for result in run["results"]] == ["a", "c"]
    assert (run["staging"], run["exit_code"], run["baseline_pass_rate"]) == (True, 3, 1)
    [again] = command("regrade", "--namespace", "acme", "--run", run["id"], "--json").json["runs"]
    for one in (run, again):
        assert (
            "only the queries with some tags" in command("lock_baseline", "--namespace", "acme", "--run", one["id"]).err
        )


@pytest.mark.parametrize(("tag", "advice"), [("valve", "Did you mean Valves?"), ("zzz", "in use: Valves, pump, x|y")])
def test_an_unknown_tag_is_refused_with_near_ones(tagged, tag, advice):
    ran = command("nightly_eval", "--tag", "pump", "--tag", tag)

    assert (ran.code, Run.objects.count()) == (1, 1)
    assert advice in ran.err


def test_usage_counts_every_answer_that_this_run_paid_for(rig):
    rig.set_target(**PRICED)
    rig.add("a", "b", "c", "d")
    rig.assistant.default = paid(RIGHT)
    first = rig.lock()
    rig.assistant.script("a", paid(WRONG))
    rig.assistant.script("c", RIGHT)
    rig.assistant.script("d", BROKEN)
    ran = command("nightly_eval")
    run = Run.latest()

    assert "Usage: tokens 5,000 in, 500 out; cost 0.0150 (only 5 of 6 answers gave a count)" in ran.out
    assert rig.run(regrade_of=run.pk).summary.usage == Spending()
    rig.assistant.script("d", paid(RIGHT))
    assert rig.run(retry_of=run.pk).summary.usage.input_tokens == 1000
    assert trends([first, run])[-1].series == {"cost": [0.06, 0.015]}


def test_unknown_usage_is_never_zero(rig):
    rig.add("a")
    [run] = command("nightly_eval", "--json").json["runs"]

    assert run["usage"] == {"input_tokens": None, "output_tokens": None, "cost": None}
    assert str(Spending(input_tokens=5, answers=1, counted=1)) == "tokens 5 in, unknown out; cost unknown (1 answer)"
    assert [Spending(cost=cost).price for cost in (0, 0.000012, 1234.5)] == ["0", "0.0000120", "1,234.50"]
