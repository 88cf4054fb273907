"""No namespace waits in the queue for another's slow work, or for its backlog."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from aiohttp import web
from django.db import connection

from diagnosis.models import Calibration, Fix, Proposal
from evals.models import Run
from evals.runs.requests import RunRequest, queue_run
from evals.targets.store import resolve_target, save_target
from integrations.channels import deliveries
from integrations.channels.base import Event
from integrations.channels.store import ChannelSettings, save_channel
from integrations.models import Channel, Delivery
from jobs import lanes, queue
from jobs.leases import work_through
from jobs.queue import Job
from planara_eval.jobs import JOBS, perform
from tenants.scoping import within
from tests.support.assistant import WRONG, Rig
from tests.support.processes import wait_until

commits = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _quick_lanes(monkeypatch):
    monkeypatch.setattr(lanes, "NEXT_LANE_AFTER_S", 0.05)


class Stuck:
    """A host that answers only once it is released."""

    def __init__(self):
        self.reached, self.released, self.open = threading.Event(), threading.Event(), 0

    async def handle(self, request):
        self.reached.set()
        self.open += 1
        while not self.released.is_set():
            await asyncio.sleep(0.01)
        return web.json_response({"answer": "Remove 3 bolts."})

    @contextmanager
    def holding(self, work):
        """One worker does `work`, and is still held by this host at the end of the block."""

        def worker():
            try:
                work()
            finally:
                connection.close()

        with ThreadPoolExecutor(1) as thread:
            done = thread.submit(worker)
            try:
                assert self.reached.wait(60)
                yield
                assert not done.done()
            finally:
                self.released.set()
            done.result()


def calibrations(namespace, count):
    with within(namespace):
        Calibration.objects.bulk_create(Calibration(namespace=namespace) for _ in range(count))


def tell(namespace, count=1):
    with within(namespace):
        for number in range(count):
            event = Event(
                name="eval_channel_test", subject=f"s{number}", severity="critical", title="T", text="T", link=""
            )
            deliveries.publish(namespace=namespace, event=event)


def test_namespaces_take_turns_whatever_their_backlog(namespace, outsider):
    calibrations(namespace, 5)
    calibrations(outsider, 2)
    order = []
    work_through(Job("calibration"), Calibration, lambda row: order.append(row.namespace.slug))
    assert order == ["acme", "rival", "acme", "rival", "acme", "acme", "acme"]


def test_a_backlog_of_messages_does_not_go_before_another_namespaces(namespace, outsider, receiver, monkeypatch):
    monkeypatch.setattr(deliveries, "BATCH", 2)
    for owner, count in [(namespace, 6), (outsider, 1)]:
        with within(owner):
            receiver.channel(owner)
        tell(owner, count)
    deliveries.send_due()
    with within(outsider):
        theirs = Delivery.objects.get().finished_at
    assert Delivery.objects.filter(finished_at__lt=theirs).count() == 2


def test_only_jobs_that_never_wait_have_a_single_lane():
    alone = {job.name for job in JOBS if job.lanes == job.workers == 1}
    assert alone == {"schedules", "template sampling", "retention"}


@commits
def test_a_slow_row_leaves_the_other_lanes_to_other_namespaces(namespace, outsider):
    job, stuck, started = Job("calibration", lanes=3), Stuck(), []

    def do(row):
        started.append(row.namespace.slug)
        if row.namespace == namespace:
            stuck.reached.set()
            stuck.released.wait(60)

    calibrations(namespace, 4)
    with stuck.holding(lambda: lanes.run_in_lanes(job, lambda: work_through(job, Calibration, do))):
        calibrations(outsider, 2)
        wait_until(lambda: started.count("rival") == 2)
        assert started.count("acme") == 1
    assert Calibration.objects.filter(state="done").count() == 4 and not lanes.taken()


@commits
def test_a_slow_channel_holds_up_no_other_namespace(namespace, outsider, receiver, serve):
    stuck = Stuck()
    slow = ChannelSettings(kind="webhook", name="slow", url=serve(stuck.handle))
    save_channel(channel=Channel(namespace=namespace), settings=slow, actor="test")
    tell(namespace)
    with stuck.holding(lambda: perform(deliveries.JOB.name)):
        with within(outsider):
            receiver.channel(outsider)
        tell(outsider)
        wait_until(lambda: receiver.got)
        assert Delivery.objects.get().attempts == 1 and Delivery.objects.get().lease


@commits
def test_a_slow_dry_run_holds_up_no_other_namespaces_fixes(rig, outsider, serve, embeddings):
    def regress(rig):
        rig.add("How many bolts?")
        rig.lock()
        rig.assistant.default = WRONG
        rig.run()
        perform("diagnoses")

    stuck = Stuck()
    regress(rig)
    edited = {"proposed_action": "change_setting", "details": {"name": "top_k", "value": 8}}
    failed = [
        {"query_id": str(rig.query("How many bolts?").pk), "query": "", "expected": "", "result_id": 1, "evidence": ""}
    ]
    Fix.objects.create(namespace=rig.namespace, run=Run.latest(), confidence=1, failed=failed, **edited)
    settings = {"url": serve(stuck.handle), "overrides": {"top_k": {"path": "top_k", "try": [8]}}}
    save_target(namespace=rig.namespace, settings=settings, actor="test")
    Run.objects.update(target=resolve_target().snapshot)
    with stuck.holding(lambda: perform("fixes")), within(outsider):
        regress(Rig.connect(outsider, serve))
        wait_until(lambda: Proposal.objects.filter(state="done").exists())


@commits
def test_a_slow_target_takes_neither_every_slot_nor_the_next_slice(rig, outsider, serve, settings, monkeypatch):
    stuck, settings.PLANARA_MAX_IN_FLIGHT = Stuck(), 4
    rig.add_many(8)
    save_target(namespace=rig.namespace, settings={"url": serve(stuck.handle), "concurrency": 8}, actor="test")
    queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
    monkeypatch.setattr(queue, "SLICE_S", 3)
    with stuck.holding(lambda: perform("runs")), within(outsider):
        Rig.connect(outsider, serve).add("How many bolts?")
        wait_until(lambda: lanes._busy)
        queue_run(namespace=outsider, request=RunRequest(), actor="test")
        wait_until(lambda: Run.objects.filter(state="complete").exists())
        assert stuck.open == 2
