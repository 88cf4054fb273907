"""One tenant's namespace is held, or its requests are slow. The others go on."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from itertools import count
from select import select
from threading import Event
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from django.db import connection, transaction
from django.utils import timezone

from core import timeouts
from core.timeouts import Timeouts, TooSlow
from evals import schedules
from evals.models import Run, Schedule
from evals.runs.requests import RunRequest, queue_run
from evals.runs.worker import run_now, work_on_due_runs
from jobs.leases import work_through
from jobs.queue import Job
from knowledge.models import Upload
from tenants.models import ApiKey, Namespace
from tenants.roles import Role
from tenants.scoping import across_namespaces, within
from tests.support.api import new_key
from tests.support.assistant import RIGHT, Rig
from tests.support.locks import held
from tests.support.people import logged_in, member
from tests.support.processes import kill_with_descendants, on_test_database, start, wait_until

pytestmark = pytest.mark.django_db(transaction=True)

CLIENTS = 24


def complaint(number):
    return {"id": f"r{number}", "query": f"Why does pump {number} leak?", "rating": "down"}


def status_of(url, key="", body=None):
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    try:
        with urlopen(Request(url, body and json.dumps(body).encode(), headers), timeout=60) as reply:
            return reply.status
    except HTTPError as error:
        with error:
            assert int(error.headers["Retry-After"]) > 0 and "Try again" in json.load(error)["detail"]
        return error.code


def test_a_tenant_can_fill_the_web_threads_neither_by_locks_nor_by_uploads(namespace, outsider):
    ours, theirs, numbers = new_key(namespace), new_key(outsider), count()
    session = logged_in(member(namespace)).cookies["sessionid"].value
    # Lock timeouts are put out of reach, so that they can't be what frees a thread.
    env = {"PLANARA_WEB_WORKERS": 1, "PLANARA_WEB_THREADS": 8, "PLANARA_TIMEOUT_FACTOR": 100}
    site = start("serve", "--port", 0, "--no-workers", env=on_test_database() | env, stderr=None)
    statuses, enough = [], Event()

    def complain(key):
        return status_of(f"{address}/api/v1/feedback", key, complaint(next(numbers)))

    def keep_complaining():
        while not enough.wait(0.1):
            statuses.append(complain(ours))

    def others_are_served():
        return (status_of(f"{address}/healthz"), complain(theirs)) == (200, 201)

    try:
        address = re.search(r"http://[^/]+", site.stdout.readline())[0]
        assert others_are_served()
        with ThreadPoolExecutor(CLIENTS) as clients, held(namespace), ExitStack() as stack:
            stack.callback(enough.set)
            posting = [clients.submit(keep_complaining) for _ in range(CLIENTS)]
            wait_until(lambda: len(statuses) > CLIENTS)
            assert others_are_served() and set(statuses) == {429}
        assert [one.result() for one in posting] and 201 in statuses

        senders = {
            "/api/v1/documents": f"Authorization: Bearer {ours}",
            "/admin/knowledge/document/add/": f"Cookie: sessionid={session}",
        }
        with ExitStack() as stack:
            uploads = []
            for path, credential in [*senders.items()] * (CLIENTS // 2):
                uploads.append(stack.enter_context(socket.create_connection(("127.0.0.1", address.split(":")[2]))))
                form = "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 9000000"
                uploads[-1].sendall(
                    f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{credential}\r\n{form}\r\n\r\n--b".encode()
                )
            # Four are being read, and one waits.
            wait_until(lambda: len(select(uploads, [], [], 0)[0]) >= CLIENTS - 5)
            assert {one.recv(12) for one in select(uploads, [], [], 0)[0]} == {b"HTTP/1.1 429"}
            assert others_are_served()
    finally:
        kill_with_descendants(site)


def test_no_number_of_slow_tenants_fills_a_web_process(outsider):
    slow = [Namespace.objects.create(slug=f"slow-{number}", name="Slow") for number in range(24)]
    keys, theirs, numbers = [new_key(one) for one in slow], new_key(outsider), count()
    env = {"PLANARA_WEB_WORKERS": 1, "PLANARA_WEB_THREADS": 4}
    site = start("serve", "--port", 0, "--no-workers", env=on_test_database() | env, stderr=None)

    def complain(key):
        return status_of(f"{address}/api/v1/feedback", key, complaint(next(numbers)))

    def others_are_served():
        return (status_of(f"{address}/healthz"), complain(theirs)) == (200, 201)

    def connections():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'")
            return cursor.fetchone()[0]

    try:
        address = re.search(r"http://[^/]+", site.stdout.readline())[0]
        before = connections()
        with ExitStack() as stack:
            uploads = []
            for key in keys:
                uploads.append(stack.enter_context(socket.create_connection(("127.0.0.1", address.split(":")[2]))))
                headers = f"Authorization: Bearer {key}\r\nContent-Type: application/json\r\nContent-Length: 2"
                uploads[-1].sendall(
                    f"POST /api/v1/feedback HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n{{".encode()
                )
            with across_namespaces():
                wait_until(lambda: ApiKey.objects.exclude(used_at=None).count() == len(slow), seconds=20)
            assert others_are_served() and connections() <= before + 4
            for upload in uploads:
                upload.sendall(b"}")
            assert {upload.recv(12) for upload in uploads} == {b"HTTP/1.1 400"}

        with ThreadPoolExecutor(len(slow)) as clients, held(*slow):
            posting = [clients.submit(complain, key) for key in keys]
            # Three may wait for their locks. The rest are told to try again.
            wait_until(lambda: sum(one.done() for one in posting) >= len(slow) - 3)
            assert others_are_served()
        assert {one.result() for one in posting} == {201, 503}
    finally:
        kill_with_descendants(site)


def test_a_lock_timeout_says_to_try_again_and_the_retry_works(rig, namespace, api_client, client_as, settings, caplog):
    rig.add("How many bolts?")
    admin = client_as(Role.ADMIN)
    settings.PLANARA_TIMEOUT_FACTOR = 0.1
    with held(namespace):
        replies = [api_client.post("/api/v1/feedback", complaint(1)), admin.post("/admin/evals/run/start/")]
    for reply, kind in zip(replies, ("application/json", "text/html"), strict=True):
        assert (reply.status_code, reply["Retry-After"], reply["Content-Type"].split(";")[0]) == (503, "5", kind)
        assert "Try again in a moment" in reply.text
    assert not any(record.exc_info for record in caplog.records)
    assert api_client.post("/api/v1/feedback", complaint(1)).status_code == 201


def test_a_slow_statement_and_an_idle_transaction_are_stopped_and_the_session_keeps_no_limit():
    with timeouts.limited(Timeouts(lock=1, statement=0.05, idle_in_transaction=0.05)):
        with pytest.raises(TooSlow):
            connection.cursor().execute("SELECT pg_sleep(60)")
        assert connection.connection.execute("SHOW statement_timeout").fetchone() == ("0",)
        with pytest.raises(TooSlow), transaction.atomic():
            Namespace.objects.count()
            # Until the server's error arrives.
            select([connection.connection.fileno()], [], [], 60)
            Namespace.objects.count()
    assert Namespace.objects.count() == 0


@pytest.fixture
def rigs(rig, outsider, serve):
    rig.add("How many bolts?")
    with within(outsider):
        other = Rig.connect(outsider, serve)
        other.add("How many bolts?")
    return rig, other


def states():
    with across_namespaces():
        return dict(Run.objects.values_list("namespace__slug", "state"))


def test_a_worker_starts_other_runs_while_a_namespace_is_held(rigs):
    for rig in rigs:
        with within(rig.namespace):
            queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
    with held(rigs[0].namespace):
        work_on_due_runs(seconds=60)
    assert states() == {"acme": "queued", "rival": "complete"}
    work_on_due_runs(seconds=60)
    assert set(states().values()) == {"complete"}


@pytest.mark.parametrize("when", ["at its start", "at its end"])
def test_a_run_waits_for_its_namespace_and_the_other_does_not(rigs, when):
    ours, theirs = rigs
    is_held, seen = Event(), []

    def hold():
        with held(ours.namespace):
            is_held.set()
            wait_until(lambda: states().get("rival") == "complete", seconds=30)
            seen.append(states())
        connection.close()

    def hold_then_answer(query):
        holding.append(thread.submit(hold))
        is_held.wait(30)
        return RIGHT

    with ThreadPoolExecutor(1) as thread:
        holding = []
        if when == "at its start":
            hold_then_answer("")
        else:
            ours.assistant.script("How many bolts?", hold_then_answer)
            theirs.assistant.delay = 0.5
        run_now(namespaces=[ours.namespace, theirs.namespace], request=RunRequest(), actor="test")
        holding[0].result()
    assert seen[0].get("acme") == (None if when == "at its start" else "running")
    assert set(states().values()) == {"complete"}


def test_a_held_namespace_costs_no_other_its_scheduled_run(rigs, caplog):
    slot = timezone.now() - timedelta(minutes=5)
    for rig in rigs:
        with within(rig.namespace):
            settings = schedules.ScheduleSettings(time=slot.time())
            schedules.save_schedule(namespace=rig.namespace, settings=settings, actor="test")
            Schedule.objects.update(next_date=slot.date(), next_at=slot)
    with held(rigs[0].namespace):
        schedules.start_due_runs()
    assert (states(), caplog.records) == ({"rival": "queued"}, [])
    schedules.start_due_runs()
    assert len(states()) == 2


def test_a_job_comes_back_to_a_held_namespace_and_counts_no_attempt(namespace, outsider):
    tried = []

    @transaction.atomic
    def work(row):
        tried.append(row.namespace.slug)
        row.namespace.lock()

    with across_namespaces():
        for owner in (namespace, namespace, outsider):
            Upload.objects.create(namespace=owner, filename="a.md", doc_id="a")
        with held(namespace), timeouts.limited(replace(timeouts.JOB, lock=0.05)):
            work_through(Job("test"), Upload, work)
        left = Upload.objects.order_by("pk").values_list("state", "attempts")
        assert (tried, list(left)) == (["acme", "rival"], [("waiting", 0), ("waiting", 0), ("done", 1)])
