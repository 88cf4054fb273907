"""How workers share the runs that are due."""

import asyncio
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import OperationalError
from django.utils import timezone

from evals.grading.pool import GraderPool
from evals.models import Run
from evals.runs import leases, runner, worker
from evals.runs.leases import claim_due
from evals.runs.requests import RunRequest, queue_run
from tenants.scoping import across_namespaces, within
from tests.support.processes import wait_until


def queued(namespace, count=1, **request):
    with within(namespace):
        requests = (RunRequest(label=f"run {number}", **request) for number in range(count))
        return [queue_run(namespace=namespace, request=request, actor="test") for request in requests]


def claimed(most=10):
    return [claim.run for claim in claim_due(most=most)]


def test_a_worker_claims_a_few_at_a_time_and_starts_them_before_it_claims_more(rig, monkeypatch):
    rig.add("q", tags=["pump"])
    queued(rig.namespace, 10, tags=["pump"])
    watcher, held = worker.Watcher(), []
    monkeypatch.setattr(watcher, "started", lambda claim: held.append(len(leased)))
    leased = []

    def counting(**limits):
        leased.extend(claims := claim_due(**limits))
        return claims

    monkeypatch.setattr(worker, "claim_due", counting)
    worker.work_on_due_runs(seconds=60, watcher=watcher)
    assert held == [4] * 4 + [8] * 4 + [10] * 2
    assert Run.objects.filter(state="complete").count() == 10


def test_runs_that_cannot_start_hide_none_behind_them(namespace, outsider, monkeypatch):
    monkeypatch.setattr(leases, "DUE_PAGE", 2)
    ours, theirs = queued(namespace, 5), queued(outsider)
    assert claimed() == [ours[0], *theirs]


def test_the_started_run_that_has_waited_longest_goes_first(namespace, outsider):
    [older], [newer] = queued(namespace), queued(outsider)
    for claim in claim_due(most=2):
        claim.lease.release()
    with across_namespaces():
        Run.objects.filter(pk=newer.pk).update(lease_until=timezone.now() - timedelta(minutes=10))
    assert claimed() == [newer, older]


def test_an_outage_drops_no_run_that_was_already_claimed(namespace, outsider, monkeypatch):
    ours, _ = queued(namespace), queued(outsider)
    real = leases._claim_for_worker

    def cut_off(whose, run_id):
        if whose == outsider:
            raise OperationalError
        return real(whose, run_id)

    monkeypatch.setattr(leases, "_claim_for_worker", cut_off)
    assert claimed() == ours
    with pytest.raises(OperationalError):
        claimed()


@pytest.mark.django_db(transaction=True)
def test_a_run_keeps_its_lease_while_its_workers_database_calls_wait_in_line(rig, monkeypatch):
    rig.add("q")
    queued(rig.namespace)
    load = runner.load_run_queries

    def hold_up_the_line(*arguments, **options):
        Run.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
        wait_until(Run.objects.filter(leases.LIVE).exists)
        return load(*arguments, **options)

    monkeypatch.setattr(worker, "RENEW_EVERY_S", 0.05)
    monkeypatch.setattr(runner, "load_run_queries", hold_up_the_line)
    worker.work_on_due_runs(seconds=60)
    assert Run.objects.values_list("state", "deaths").get() == ("complete", 0)


def test_a_lease_that_was_taken_over_is_not_renewed_for_its_old_holder(namespace):
    queued(namespace)
    lapsed = timezone.now() - timedelta(seconds=1)
    old = claim_due(most=1)
    Run.objects.update(lease=uuid4(), lease_until=lapsed)
    leases.renew_all(old)
    assert Run.objects.get().lease_until == lapsed


def test_a_fast_run_grades_more_at_once_but_asks_no_more(rig, serve, monkeypatch):
    monkeypatch.setattr(runner, "PAGE", 4)
    monkeypatch.setattr(runner, "FAST_PAGE_S", 60)
    asking, grading, grade = Peak(), Peak(), GraderPool.grade

    async def answer(request):
        with asking:
            return await rig.assistant.handle(request)

    async def grade_slowly(*arguments):
        with grading:
            await asyncio.sleep(0.1)
            return await grade(*arguments)

    monkeypatch.setattr(GraderPool, "grade", grade_slowly)
    rig.set_target(url=serve(answer), concurrency=2)
    rig.add_many(40)
    assert rig.run().summary.golden.passed == 40
    assert set(rig.assistant.calls.values()) == {1}
    assert asking.most <= 2 and grading.most > 4


class Peak:
    now = most = 0

    def __enter__(self):
        self.now += 1
        self.most = max(self.most, self.now)

    def __exit__(self, *_):
        self.now -= 1
