import asyncio
import time

import pytest
from aiohttp import web

from evals.models import Pace
from evals.targets.pacing import paced
from evals.targets.probe import probe_target
from evals.targets.store import save_target
from tenants.scoping import within
from tests.support.processes import on_test_database, start, wait_until

INTERVAL_S = 0.2


@pytest.mark.django_db(transaction=True)
def test_two_processes_keep_to_one_limit_together(rig, serve, target):
    arrivals = []

    async def handler(request):
        arrivals.append((time.monotonic(), (await request.json())["query"]))
        return web.json_response({"answer": "Remove 3 bolts."})

    rig.add_many(12)
    target(serve(handler), requests_per_minute=60 / INTERVAL_S)
    probe_target(namespace=rig.namespace, query="first")
    run = start("nightly_eval", "--namespace", "acme", env=on_test_database())
    wait_until(lambda: arrivals[1:] or run.poll() is not None)
    # The run has begun, and every later request is booked after this moment.
    began, before = time.monotonic(), len(arrivals)
    for _ in range(6):
        probe_target(namespace=rig.namespace, query="probe")
    assert run.wait(60) == 0, run.communicate()
    run.communicate()
    later = arrivals[before:]
    assert sum(query == "probe" for _, query in later) == 6 and len(arrivals) >= 19
    # One request of the run may have been on its way already.
    assert all(at - began >= INTERVAL_S * (count - 2) for count, (at, _) in enumerate(later))


def test_the_limit_is_the_targets_own(namespace, outsider, serve, target):
    async def handler(request):
        return web.json_response({"answer": "Yes."})

    settings = {"url": serve(handler), "requests_per_minute": 1}
    for owner, name in [(namespace, "default"), (namespace, "staging"), (outsider, "default")]:
        with within(owner):
            save_target(namespace=owner, name=name, settings=settings, actor="ada")
            assert probe_target(namespace=owner, name=name).reply.answer == "Yes."
    assert sorted(Pace.objects.values_list("target", flat=True)) == ["default", "staging"]


def test_a_target_with_no_limit_costs_nothing(target):
    slots = asyncio.Semaphore()
    assert paced(target("https://assistant.example/"), slots) is slots
