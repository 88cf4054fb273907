"""Leases, runs that were cut off, and workers."""

import signal
from datetime import timedelta

import pytest
from django.utils import timezone

from evals.models import Alert, Result, Run
from evals.runs.completion import finish_run
from evals.runs.leases import claim_due, claim_now
from evals.runs.requests import RunRequest, cancel_run, queue_run
from evals.runs.worker import Watcher, run_now, work_on_due_runs
from jobs.leases import LeaseLost
from tenants.scoping import across_namespaces, within
from tests.support import processes
from tests.support.assistant import HANG, RIGHT, WRONG, Rig


def lapse(minutes=0):
    Run.objects.filter(state="running").update(lease_until=timezone.now() - timedelta(minutes=minutes, seconds=1))


class Stopper(Watcher):
    def __init__(self, rig):
        self.rig = rig

    def wants_to_stop(self):
        return bool(self.rig.assistant.calls["q2"])


def cut_off(rig, **request):
    """A run of three queries, stopped while it waits for the last."""
    rig.add_many(3)
    rig.set_target(concurrency=1)
    rig.assistant.script("q2", HANG, RIGHT)
    [run] = run_now(namespaces=[rig.namespace], request=RunRequest(**request), actor="test", watcher=Stopper(rig))
    assert (run.state, run.results.count()) == ("running", 2)
    return run


def test_the_next_command_resumes_and_asks_only_what_is_left(rig):
    run = cut_off(rig)
    resumed = rig.run()
    assert (resumed.pk, resumed.summary.golden.passed, rig.assistant.calls) == (run.pk, 3, {"q2": 1})


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda rig: lapse(minutes=15),
        lambda rig: rig.edit("q0", expected_facts=["bolts"]),
        lambda rig: rig.set_target(headers={"X-Key": "another-key"}, concurrency=1),
    ],
)
@pytest.mark.parametrize("by_worker", [False, True])
def test_an_old_or_outdated_run_is_abandoned_for_a_new_one(rig, meanwhile, by_worker):
    cut_off(rig)
    meanwhile(rig)
    if by_worker:
        work_on_due_runs(seconds=60)
    else:
        rig.run()
    assert [(run.state, run.results.count()) for run in Run.objects.all()] == [("complete", 3), ("abandoned", 2)]


@pytest.mark.parametrize("kind", ["lock", "url"])
@pytest.mark.parametrize("resume", [False, True])
def test_staging_and_locking_runs_resume_only_when_told_to(rig, kind, resume):
    request = {"lock": True} if kind == "lock" else {"url": rig.url}
    run = cut_off(rig, **request)
    assert claim_due(most=10) == []
    assert (rig.run(resume=resume, **request).pk == run.pk) is resume


def test_a_live_lease_keeps_others_off_and_a_lost_one_can_write_nothing(rig):
    rig.add("q")
    claim = claim_now(namespace=rig.namespace, request=RunRequest(), actor="test")
    assert claim_now(namespace=rig.namespace, request=RunRequest(), actor="test") is None
    assert claim_due(most=10) == []
    lapse()
    assert [taken.run.pk for taken in claim_due(most=10)] == [claim.run.pk]
    with pytest.raises(LeaseLost):
        finish_run(claim)


def test_a_worker_takes_a_long_run_in_slices(rig):
    rig.add_many(12)
    rig.set_target(concurrency=1)
    rig.assistant.delay = 0.03
    run = queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
    slices = 0
    while run.state != "complete":
        work_on_due_runs(seconds=0.15)
        run.refresh_from_db()
        slices += 1
    assert slices > 1
    assert set(rig.assistant.calls.values()) == {1}
    assert run.summary.golden.passed == 12


def test_a_run_that_keeps_killing_its_worker_is_given_up_and_alerted(rig):
    rig.add("q")
    queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
    taken = []
    for _ in range(5):
        taken.append(len(claim_due(most=1)))
        lapse()
    assert taken == [1, 1, 1, 0, 0]
    assert (Run.objects.get().state, Alert.objects.get().type) == ("failed", "run_failed")


def test_a_run_that_only_shared_that_worker_is_not_given_up(rig, outsider, serve):
    rig.add("q")
    deadly = queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
    with within(outsider):
        Rig.connect(outsider, serve).add("q")
        bystander = queue_run(namespace=outsider, request=RunRequest(), actor="test")
    taken = []
    for _ in range(3):
        taken.append([claim.run for claim in claim_due(most=2)])
        with across_namespaces():
            lapse()
    assert taken == [[deadly, bystander], [deadly, bystander], [deadly]]
    work_on_due_runs(seconds=60)
    with across_namespaces():
        assert dict(Run.objects.values_list("pk", "state")) == {deadly.pk: "failed", bystander.pk: "complete"}


def test_a_resumed_run_that_gets_no_new_answer_has_made_no_progress(rig):
    rig.add_many(3)
    rig.set_target(concurrency=1)
    rig.lock()
    rig.assistant.script("q1", WRONG)
    rig.assistant.script("q2", HANG)
    rig.assistant.calls.clear()
    run_now(namespaces=[rig.namespace], request=RunRequest(), actor="test", watcher=Stopper(rig))
    assert Result.objects.filter(outcome="").count() == 1
    rig.assistant.calls.clear()
    work_on_due_runs(seconds=60, watcher=Stopper(rig))
    assert (rig.assistant.calls, Run.objects.get(state="running").deaths) == ({"q2": 1}, 1)


def test_a_cancelled_run_stops_and_raises_nothing(rig):
    rig.add("q")
    claim = claim_now(namespace=rig.namespace, request=RunRequest(), actor="test")
    cancel_run(run=claim.run, actor="test")
    with pytest.raises(LeaseLost):
        claim.renew()
    assert (Run.objects.get().state, Alert.objects.count()) == ("cancelled", 0)


def test_a_crash_in_one_namespace_leaves_the_others_run_whole(rig, outsider, serve):
    rig.add("q")
    with within(outsider):
        theirs = Rig.connect(outsider, serve)
        theirs.add("q")[0].revisions.update(content={"not": "a query"})
    crashed, whole = run_now(namespaces=[outsider, rig.namespace], request=RunRequest(), actor="test")
    assert (crashed.state, crashed.exit_code, whole.summary.golden.passed) == ("failed", 4, 1)
    assert not Alert.objects.exists()


def test_all_runs_share_one_limit_on_open_requests(rig, outsider, serve, settings):
    settings.PLANARA_MAX_IN_FLIGHT = 3
    open_now = []

    async def counting(request):
        open_now.append(open_now[-1] + 1 if open_now else 1)
        try:
            return await rig.assistant.handle(request)
        finally:
            open_now.append(open_now[-1] - 1)

    url, rig.assistant.delay = serve(counting), 0.05
    for namespace in (rig.namespace, outsider):
        with within(namespace):
            each = Rig(namespace, rig.assistant, url)
            each.set_target(concurrency=2)
            each.add_many(6)
    run_now(namespaces=[outsider, rig.namespace], request=RunRequest(), actor="test")
    assert max(open_now) == 3


@pytest.mark.django_db(transaction=True)
def test_an_interrupted_command_ends_in_one_whole_run_with_no_saved_call_repeated(rig):
    rig.add_many(30)
    rig.assistant.script("q5", WRONG, WRONG, HANG, WRONG)
    process = processes.start("nightly_eval", env=processes.on_test_database())
    processes.wait_until(lambda: sum(Result.objects.values_list("attempts", flat=True)) == 31)
    process.send_signal(signal.SIGINT)
    _, said = process.communicate(timeout=30)
    assert (process.returncode, "results so far are saved" in said) == (1, True)
    run = rig.run()
    assert rig.assistant.calls == {"q5": 2}
    assert (Run.objects.count(), run.results.count(), Alert.objects.count()) == (1, 30, 1)
