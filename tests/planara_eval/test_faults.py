"""Real processes are killed, and a real PostgreSQL is restarted. Leases and pauses are ended, not waited out."""

import asyncio
import io
import json
import os
import re
import signal
import subprocess
import threading
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

import psycopg
import pytest
from django.db import connection, connections
from django.db.models.functions import Now
from django.db.utils import load_backend

from core import database
from evals.models import Alert, Result, Run
from evals.runs.requests import JOB, RunRequest, queue_run
from integrations.channels import deliveries
from integrations.models import Delivery
from knowledge.documents.uploads import accept
from knowledge.models import Upload
from planara_eval.database.server import NAME, USER, Server, program
from tenants.models import Namespace
from tenants.scoping import within
from tests.support.assistant import RIGHT, WRONG, Rig, ScriptedAssistant
from tests.support.embeddings import FakeEmbeddings
from tests.support.loopback import Loopback
from tests.support.processes import descendants, kill_with_descendants, on_database, start, wait_until

QUERIES = 40
# The fault comes while this query is being asked.
MIDWAY = "q10"


@pytest.fixture(scope="module")
def server(django_db_setup, tmp_path_factory):
    """A PostgreSQL of this module's own, with the tables of the suite's."""
    own, suites = Server(tmp_path_factory.mktemp("faults")), connection.settings_dict
    own.start()
    try:
        tables = subprocess.check_output([program("pg_dump"), "-h", suites["HOST"], "-U", USER, suites["NAME"]])
        load = [program("psql"), "-Xq1", "-v", "ON_ERROR_STOP=1", "-h", own.socket_folder, "-U", USER, NAME]
        subprocess.run(load, input=tables, check=True, capture_output=True)
        yield own
    finally:
        own.stop()


@pytest.fixture
def namespace(server, db):
    """In that database, where all is committed."""
    suites = connections["default"]
    own = {**suites.settings_dict, "HOST": str(server.socket_folder), "NAME": NAME}
    connections["default"] = load_backend("django.db.backends.postgresql").DatabaseWrapper(own)
    try:
        acme = Namespace.objects.create(slug=f"n{uuid4().hex}", name="Acme")
        with within(acme):
            yield acme
    finally:
        connection.close()
        connections["default"] = suites


class Night:
    """A run in which one query has regressed, and which waits midway until `go_on` is set."""

    def __init__(self, namespace, serve, receiver):
        self.receiver, self.assistant = receiver, ScriptedAssistant()
        self.go_on, self.arrivals = threading.Event(), 0
        self.rig = Rig(namespace, self.assistant, serve(self._handle))
        self.rig.set_target(concurrency=1)
        self.rig.add_many(QUERIES)
        self.go_on.set()
        self.runs = Run.objects.exclude(pk=self.rig.lock().pk)
        self.go_on.clear()
        self.arrivals = 0
        self.assistant.calls.clear()
        self.assistant.script("q5", WRONG)
        receiver.channel(namespace)

    async def _handle(self, request):
        if (await request.json())["query"] == MIDWAY:
            self.arrivals += 1
            while not self.go_on.is_set():
                await asyncio.sleep(0.01)
        return await self.assistant.handle(request)

    def queue(self):
        queue_run(namespace=self.rig.namespace, request=RunRequest(), actor="test")

    def wait_midway(self, arrivals=1):
        """Until all that was answered is saved, which the run must do while it waits."""
        wait_until(lambda: self.arrivals == arrivals)
        saved = Result.objects.filter(run__in=self.runs).values_list("attempts", flat=True)
        wait_until(lambda: sum(saved.all()) == self.assistant.calls.total())

    def lapse(self):
        self.runs.filter(state=Run.State.RUNNING).update(lease_until=Now())

    def restart(self, server, meanwhile):
        server.stop()
        connection.close()
        self.go_on.set()
        try:
            meanwhile()
        finally:
            server.start()

    def ends_well(self, *, cut_off_calls, refused=0):
        wait_until(Delivery.objects.exclude(state=Delivery.State.WAITING).exists)
        run = self.runs.get()
        assert (run.state, run.results.count(), run.summary.golden.passed) == ("complete", QUERIES, QUERIES - 1)
        assert self.assistant.calls == {f"q{number}": 4 if number == 5 else 1 for number in range(QUERIES)}
        assert self.arrivals == 1 + cut_off_calls
        assert (Alert.objects.get().type, Delivery.objects.get().status) == ("regression", "sent")
        assert self.receiver.events == ["eval_regression_detected"] * (1 + refused)


@pytest.fixture
def night(namespace, serve, receiver):
    yield Night(namespace, serve, receiver)
    # Or a later test's workers would go on calling this one's servers.
    Delivery.objects.all().delete()
    Run.objects.filter(state__in=Run.UNFINISHED).update(state=Run.State.CANCELLED, lease=None)


def worker_on_runs(site):
    """Its connection is named for it."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT application_name FROM pg_stat_activity WHERE application_name ~ '^[0-9]+ '")
        named = [name.split() for [name] in cursor.fetchall()]
    return next(
        (int(pid) for pid, job in filter(None, named) if job == JOB.name and int(pid) in descendants(site.pid)), None
    )


class TestTheCommand:
    @pytest.fixture
    def nightly_eval(self, server, namespace):
        started = []

        def launch():
            env = on_database(server.socket_folder, NAME)
            started.append(start("nightly_eval", "--namespace", namespace.slug, env=env))
            return started[-1]

        yield launch
        for process in started:
            kill_with_descendants(process)

    def test_is_killed_and_the_next_goes_on(self, night, nightly_eval):
        killed = nightly_eval()
        night.wait_midway()
        killed.kill()
        killed.wait()
        night.lapse()
        again = nightly_eval()
        night.wait_midway(arrivals=2)
        night.go_on.set()
        assert again.wait(60) == 3
        night.ends_well(cut_off_calls=1)

    def test_waits_for_the_database_and_asks_little_that_it_cannot_save(self, night, nightly_eval, server):
        def meanwhile():
            time.sleep(2)
            assert len(night.assistant.calls) < QUERIES

        process = nightly_eval()
        night.wait_midway()
        night.assistant.delay = 0.05
        night.restart(server, meanwhile)
        night.assistant.delay = 0
        assert process.wait(60) == 3
        night.ends_well(cut_off_calls=0)

    def test_leaves_the_run_to_be_resumed_when_it_tires_of_waiting(self, night, server, monkeypatch):
        def cut_the_connection(query):
            with psycopg.connect(host=server.socket_folder.as_posix(), user=USER, dbname=NAME) as other:
                other.execute("SELECT pg_terminate_backend(%s, 60000)", [backend])
            return RIGHT

        backend = connection.connection.info.backend_pid
        monkeypatch.setattr(database, "PATIENCE_S", -1)
        night.assistant.script(MIDWAY, cut_the_connection, RIGHT)
        night.go_on.set()
        left = night.rig.run()
        assert (left.state, Alert.objects.count()) == ("running", 0)
        night.lapse()
        assert night.rig.run().pk == left.pk
        assert (night.runs.get().state, Alert.objects.get().type) == ("complete", "regression")


class TestServe:
    @pytest.fixture(scope="class")
    @staticmethod
    def site(server):
        with Loopback() as loopback:
            models = {
                "OPENAI_BASE_URL": f"{loopback.serve(FakeEmbeddings().handle)}/v1",
                "OPENAI_API_KEY": "sk-not-a-real-key",
                "PLANARA_EMBEDDING_MODEL": "bag-of-words",
            }
            # Not a pipe, which would fill up.
            process = start("serve", "--port", 0, env=on_database(server.socket_folder, NAME) | models, stderr=None)
            try:
                process.address = re.search(r"http://[^/]+", process.stdout.readline())[0]
                yield process
            finally:
                kill_with_descendants(process)

    def kill_the_worker(self, site, night):
        pid = wait_until(lambda: worker_on_runs(site))
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in descendants(site.pid))
        night.lapse()

    def test_a_worker_is_killed_and_another_goes_on(self, site, night):
        night.queue()
        night.wait_midway()
        self.kill_the_worker(site, night)
        night.wait_midway(arrivals=2)
        night.go_on.set()
        night.ends_well(cut_off_calls=1)

    def test_a_run_that_keeps_killing_its_worker_is_given_up_and_alerted(self, site, night):
        night.queue()
        for deaths in range(3):
            night.wait_midway(arrivals=deaths + 1)
            self.kill_the_worker(site, night)
            JOB.enqueue()
        wait_until(Delivery.objects.filter(state=Delivery.State.DONE).exists)
        assert "died 3 times" in night.runs.get(state=Run.State.FAILED).note
        assert (Alert.objects.get().type, len(night.receiver.got), night.arrivals) == ("run_failed", 1, 3)

    def test_site_and_workers_carry_on_after_the_database_restarts(self, site, night, server, namespace):
        def meanwhile():
            for route in ("healthz", "api/v1/runs"):
                with pytest.raises(HTTPError, match="503") as refusal:
                    urlopen(Request(f"{site.address}/{route}", headers={"Authorization": "Bearer any"}), timeout=60)
                assert "database can't be reached" in str(json.load(refusal.value))
            time.sleep(0.5)

        night.queue()
        night.wait_midway()
        assert urlopen(f"{site.address}/healthz", timeout=60).status == 200
        processes = {pid for pid, line in descendants(site.pid).items() if "grading.process" not in line}
        night.restart(server, meanwhile)
        assert urlopen(f"{site.address}/admin/login/", timeout=60).status == 200
        night.ends_well(cut_off_calls=0)
        accept(namespace=namespace, filename="pump.md", file=io.BytesIO(b"# Pump\n\nRemove the 3 bolts."), actor="test")
        assert wait_until(Upload.objects.exclude(state=Upload.State.WAITING).first).revision.number == 1
        assert descendants(site.pid).keys() >= processes

    def test_a_channel_that_is_down_for_a_while_gets_the_alert_once(self, site, night):
        night.receiver.statuses = [503] * 3
        night.go_on.set()
        night.queue()
        # The first two pauses are short, and a worker comes back by itself.
        wait_until(Delivery.objects.filter(attempts=3, lease=None).exists)
        Delivery.objects.update(due_at=Now())
        deliveries.JOB.enqueue()
        night.ends_well(cut_off_calls=0, refused=3)
        assert len({sent.headers["webhook-id"] for sent in night.receiver.got}) == 1
