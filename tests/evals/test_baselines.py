import pytest

from core.errors import Refused
from evals.baselines import accept_results, lock_baseline
from evals.models import Alert, Baseline
from evals.runs.leases import claim_now
from evals.runs.requests import RunRequest
from tenants.models import AuditEvent
from tenants.scoping import within
from tests.support.assistant import BROKEN, WRONG, Rig, command


def test_locking_lists_the_failures_it_accepts_and_exits_0(rig):
    rig.add("good", "bad")
    rig.assistant.script("bad", WRONG)
    ran = command("nightly_eval", "--lock-baseline")
    assert ran.code == 0
    assert "It accepts 1 failure, which will not alert unless another check fails:\n- bad\n" in ran.out
    assert not Alert.objects.exists()
    assert AuditEvent.objects.filter(action="baseline_locked").count() == 1


def test_lock_baseline_takes_the_latest_run_of_the_stored_target_or_the_one_named(rig):
    rig.add("q")
    first, second, _ = rig.run(), rig.run(), rig.run(url=rig.url)
    rig.assistant.calls.clear()
    assert command("lock_baseline", "--namespace", "acme").code == 0
    assert command("lock_baseline", "--namespace", "acme", "--run", first.pk, "--note", "back again").code == 0
    assert [baseline.run for baseline in Baseline.objects.all()] == [first, second]
    assert not rig.assistant.calls
    history = command("list_baselines", "--namespace", "acme").out.splitlines()
    assert [line[:26] for line in history] == ["Baseline 2: 1 of 1 passed;", "Baseline 1: 1 of 1 passed;"]


def test_errors_stop_a_lock_unless_they_are_left_out(rig):
    rig.add("good", "erring")
    rig.assistant.script("erring", BROKEN)
    rig.run()
    refused = command("lock_baseline", "--namespace", "acme")
    assert (refused.code, "--leave-out-errors" in refused.err, Baseline.current()) == (1, True, None)
    assert (
        "Left out, for its error: erring" in command("lock_baseline", "--namespace", "acme", "--leave-out-errors").out
    )
    assert [entry.query.text for entry in Baseline.current().entries.all()] == ["good"]
    assert command("nightly_eval", "--lock-baseline", "--leave-out-errors").code == 0


def test_with_no_golden_query_nothing_is_locked(rig):
    rig.add("q", status="trial")
    ran = command("nightly_eval", "--lock-baseline")
    assert (ran.code, "nothing to lock" in ran.out, Baseline.current()) == (1, True, None)


def test_accepting_chosen_results_makes_a_new_baseline_and_leaves_the_rest_alerting(rig):
    accepted, guarded = rig.add("accepted", "guarded")
    rig.lock()
    rig.assistant.default = WRONG
    accept_results(run=rig.run(), query_ids=[accepted.pk], actor="test")
    assert [(baseline.total, baseline.passed) for baseline in Baseline.objects.all()] == [(2, 1), (2, 2)]
    assert Alert.objects.get().query_ids == [guarded.pk]
    assert dict(rig.run().results.values_list("query__text", "change")) == {
        "accepted": "unchanged",
        "guarded": "regression",
    }


def test_a_baseline_never_changes(rig):
    rig.add("q")
    rig.lock()
    with pytest.raises(TypeError):
        Baseline.current().save()


def test_no_lock_while_a_run_is_being_compared(rig):
    rig.add("q")
    rig.run()
    claim_now(namespace=rig.namespace, request=RunRequest(), actor="test")
    with pytest.raises(Refused, match="Wait for it to end"):
        lock_baseline(namespace=rig.namespace, actor="test")


def test_another_namespaces_run_cannot_be_locked(namespace, outsider, serve):
    with within(outsider):
        theirs = Rig.connect(outsider, serve)
        theirs.add("q")
        run = theirs.run()
    assert "has no run" in command("lock_baseline", "--namespace", "acme", "--run", run.pk).err


def test_a_baseline_exports_in_the_documented_shape(rig):
    good, bad = rig.add("good", "bad")
    rig.assistant.script("bad", WRONG)
    rig.lock()
    exported = command("export_baseline", "--namespace", "acme", "-").json
    assert (exported["pass_rate"], exported["total_queries"], exported["updated_at"][-1]) == (0.5, 2, "Z")
    assert {key: (entry["passed"], entry["confidence"]) for key, entry in exported["results"].items()} == {
        str(good.pk): (True, 0.8),
        str(bad.pk): (False, 0.8),
    }
