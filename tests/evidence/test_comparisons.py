import json
import signal
import threading
from ctypes import c_bool
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from core.errors import Refused
from evidence import comparisons, reviews
from evidence import comparisons as trials
from evidence.comparisons import Plan
from evidence.drafts import gate_state_of
from evidence.gate import main
from evidence.models import Comparison, ModelPrice, Trial
from evidence.results import efficiency_of, percentiles
from jobs import queue
from tests.support.evidence import example, gates, import_suite, pass_all, right_draft
from tests.support.processes import wait_until
from tests.support.provider import completion


@pytest.fixture
def suite(namespace, provider):
    provider.reply = right_draft
    return import_suite(namespace)


def command(name, *arguments):
    try:
        call_command(name, "--namespace", "acme", *map(str, arguments))
    except SystemExit as stop:
        return stop.code
    return 0


def run_trials(*arguments):
    return command("run_trials", "--suite", "Yard", "--candidate-model", "small", *arguments)


def failing_at(provider, number, reply):
    provider.reply = lambda body: reply if len(provider.requests) == number else right_draft(body)


def test_each_side_gets_the_same_cases_afresh_and_never_the_criteria(suite, provider, tmp_path):
    (prompt := tmp_path / "v2.txt").write_text("Be brief.\n")
    assert run_trials("--repeats", 2, "--candidate-prompt", prompt, "--concurrency", 3) == 4
    sent = {
        model: sorted(body["messages"][1]["content"] for body in provider.requests if body["model"] == model)
        for model in ("fake", "small")
    }
    assert len(sent["fake"]) == 6 and sent["fake"] == sent["small"]
    assert {body["messages"][0]["content"] for body in provider.requests if body["model"] == "small"} == {"Be brief."}
    assert example("cases")["support"]["rubric"] not in json.dumps(provider.requests)
    assert Comparison.objects.get().plan["candidate"] == {"model": "small", "prompt": "Be brief.", "version": "v2"}
    assert reviews.queue().count() == 3


def test_a_trial_records_the_exact_model_reply_and_usage(suite, provider):
    provider.reply = completion("\0 \ud800", refusal="No.")
    provider.reply["usage"]["prompt_tokens_details"] = {"cached_tokens": 64}
    assert run_trials("--repeats", 1) == 3
    trial = Trial.objects.first()
    assert json.loads(trial.response) == provider.reply
    assert (trial.model, trial.prompt_tokens, trial.cached_tokens, trial.completion_tokens) == ("fake-1", 90, 64, 10)
    assert trial.latency_ms is not None
    with pytest.raises(CommandError, match="got a reply"):
        command("retry_trials", trial.comparison_id)


@pytest.mark.parametrize("failure", [(500, "Busy"), (429, "Busy"), {"error": {"message": "Busy sk-not-a-real-key"}}])
def test_a_failed_request_blocks_until_a_person_retries_and_stays_counted(suite, provider, failure, capsys):
    failing_at(provider, 3, failure)
    assert run_trials("--repeats", 1) == 3
    assert len(provider.requests) == 6
    out = capsys.readouterr().out
    assert "Busy" in out and "sk-not" not in out
    number = Comparison.objects.get().pk
    assert command("retry_trials", number) == 4
    assert len(provider.requests) == 7
    pass_all()
    assert command("show_comparison", number) == 0
    assert "7 requests, 1 with no reply, 1 retry" in capsys.readouterr().out
    sides = efficiency_of(gate_state_of(Comparison.objects.get()), Plan())
    assert sorted((one.requests, one.timed, one.failed, one.retries, one.without_usage) for one in sides) == [
        (3, 3, 0, 0, 0),
        (4, 4, 1, 1, 1),
    ]


def test_a_refused_key_costs_one_request_and_is_no_pass(suite, provider, capsys):
    provider.reply = (401, "no")
    assert run_trials() == 3
    assert len(provider.requests) == Trial.objects.filter(is_done=True).count() == 1
    assert "Check OPENAI_API_KEY" in capsys.readouterr().out
    provider.reply = right_draft
    assert command("retry_trials", Comparison.objects.get().pk) == 4
    assert len(provider.requests) == 19


def test_a_request_that_the_token_cap_held_back_is_no_attempt(suite, provider, namespace):
    namespace.monthly_token_cap = 150
    namespace.save()
    assert run_trials() == 3
    assert len(provider.requests) == Trial.objects.exclude(sent_at=None).count() == 2


def test_the_job_goes_on_after_a_crash_without_sending_anything_twice(suite, provider):
    comparisons.start(suite=suite, hold_out=False, plan=Plan(repeats=1), actor="ann")
    Trial.objects.filter(pk=Trial.objects.first().pk).update(sent_at=timezone.now())
    trials.send_due()
    assert (len(provider.requests), Trial.objects.first().error, gates()) == (5, trials.CUT_OFF, ["fail"])


def test_a_worker_that_must_stop_hands_the_rest_back(suite, provider, monkeypatch):
    comparisons.start(suite=suite, hold_out=False, plan=Plan(repeats=1), actor="ann")
    with monkeypatch.context() as patch:
        patch.setattr(queue, "stopping", lambda: len(provider.requests) >= 2)
        trials.send_due()
    assert (len(provider.requests), gates(), reviews.queue().count()) == (2, [""], 0)
    trials.send_due()
    assert (len(provider.requests), gates()) == (6, ["pending"])


def test_ctrl_c_keeps_the_open_request_and_a_later_command_sends_the_rest(suite, provider, monkeypatch):
    def interrupt(body):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        wait_until(queue.stopping)
        return right_draft(body)

    provider.reply = interrupt
    with monkeypatch.context() as patch, pytest.raises(CommandError, match="retry_trials"):
        patch.setattr(queue, "_stopping", c_bool(False))
        run_trials("--repeats", 1)
    provider.reply = right_draft
    assert command("retry_trials", Comparison.objects.get().pk) == 4
    assert len(provider.requests) == Trial.objects.filter(error="").count() == 6


@pytest.mark.parametrize("replies", [2, 6])
def test_a_cancelled_comparison_says_so_to_every_reader_and_never_passes(suite, provider, tmp_path, capsys, replies):
    run_trials("--repeats", 1)
    Trial.objects.filter(pk__in=Trial.objects.values("pk")[replies:]).update(is_done=False, sent_at=None)
    Comparison.objects.update(state=Comparison.State.WAITING, gate="")
    comparisons.cancel(comparison=(comparison := Comparison.objects.get()), actor="ann")
    pass_all()
    assert gates() == ["cancelled"]
    assert command("show_comparison", comparison.pk) == 3
    assert "Quality gate: cancelled. Status: blocked." in capsys.readouterr().out
    command("export_comparison", comparison.pk, tmp_path)
    assert json.loads((tmp_path / "attempts.json").read_text())["gate"] == "cancelled"
    assert (command("retry_trials", comparison.pk), gates()) == (0, ["pass"])


def test_the_worst_repeat_counts_and_the_export_agrees(suite, provider, tmp_path):
    failing_at(provider, 9, completion("{", finish_reason="length"))
    run_trials("--repeats", 3)
    pass_all()
    assert gates() == ["fail"]
    number = Comparison.objects.get().pk
    command("export_comparison", number, tmp_path)
    pairs = [("cases", f"baseline-0{repeat}", f"candidate-0{repeat}") for repeat in (1, 2, 3)]
    assert [main([str(tmp_path / f"{name}.json") for name in pair]) for pair in pairs] == [0, 3, 0]
    assert len(json.loads((tmp_path / "attempts.json").read_text())["attempts"]) == 18
    with pytest.raises(CommandError, match="not empty"):
        command("export_comparison", number, tmp_path)


def test_efficiency_waits_for_quality_and_money_for_a_price(suite, provider, namespace):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
    provider.reply = lambda body: completion(json.dumps(right_draft(body))) | {"usage": usage}
    run_trials("--repeats", 1)
    comparison = Comparison.objects.get()
    assert efficiency_of(gate_state_of(comparison), Plan(**comparison.plan)) is None
    pass_all()
    ModelPrice.objects.create(namespace=namespace, model="small", input=2, cached_input=Decimal("0.5"), output=10)
    baseline, candidate = efficiency_of(gate_state_of(comparison), Plan(**comparison.plan))
    assert (baseline.estimate, baseline.unpriced) == ({}, ["fake-1"])
    assert (candidate.estimate, candidate.cached_tokens) == ({"USD": Decimal("0.0072")}, 1200)


def test_percentiles_are_times_that_were_observed():
    assert list(percentiles(list(range(200, 0, -10))).values()) == [10, 50, 100, 150, 190, 200]
    assert percentiles([]) == {}


def test_what_cannot_run_is_refused_before_any_request(suite, provider, settings):
    with pytest.raises(CommandError, match="no held-out cases"):
        run_trials("--held-out")
    with pytest.raises(CommandError, match="repeats"):
        run_trials("--repeats", 0)
    settings.PLANARA_CHAT_MODEL = ""
    with pytest.raises(Refused, match="PLANARA_CHAT_MODEL"):
        comparisons.start(suite=suite, hold_out=False, plan=Plan(), actor="ann")
    assert (provider.requests, gates()) == ([], [])
