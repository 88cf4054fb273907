import os
import re
import signal
import socket
import subprocess
from contextlib import suppress
from datetime import timedelta
from urllib.request import urlopen

import pytest
from django.utils import timezone

from evals.models import Alert, Run, Schedule
from evals.runs.requests import RunRequest, queue_run
from evals.schedules import ScheduleSettings, save_schedule
from tests.support.assistant import WRONG, command
from tests.support.processes import descendants, kill_with_descendants, on_test_database, start, wait_until


def alive(pids):
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(map(str, pids))], capture_output=True, text=True)
    return [state for state in states.stdout.split() if not state.startswith("Z")]


@pytest.fixture
def launch(transactional_db):
    started = []

    def launch(*arguments, **env):
        started.append(start(*arguments, env=on_test_database() | env))
        return started[-1]

    yield launch
    for process in started:
        kill_with_descendants(process)


def test_two_clusters_make_one_run_alert_once_and_stop_cleanly(launch, rig, receiver):
    rig.add("How many bolts?")
    rig.lock()
    rig.assistant.default = WRONG
    rig.assistant.calls.clear()
    receiver.channel(rig.namespace)
    slot = timezone.now() - timedelta(minutes=5)
    settings = ScheduleSettings(time=slot.time(), heartbeat_url=f"{receiver.url}/ping")
    save_schedule(namespace=rig.namespace, settings=settings, actor="test")
    Schedule.objects.update(next_date=slot.date(), next_at=slot)

    site, workers = launch("serve", "--port", 0), launch("qcluster")
    address = re.search(r"http://[^/]+", site.stdout.readline())[0]
    link = site.stdout.readline().split()[-1]
    assert link.startswith(address) and urlopen(link, timeout=60).status == 200
    assert urlopen(f"{address}/healthz", timeout=60).status == 200
    wait_until(lambda: len(receiver.got) == 2)
    wait_until(lambda: all(len(descendants(process.pid)) > 5 for process in (site, workers)))

    children = descendants(site.pid) | descendants(workers.pid)
    site.terminate()
    # Its children must notice by themselves.
    workers.kill()
    assert "Traceback" not in site.communicate(timeout=60)[1] and site.returncode == 0
    wait_until(lambda: not alive(children))
    assert Run.objects.filter(started_by="schedule").get().state == Run.State.COMPLETE
    assert sorted(one.path for one in receiver.got) == ["/", "/ping"]
    assert (rig.assistant.calls, Alert.objects.count()) == ({"How many bolts?": 4}, 1)


def test_a_cluster_that_hangs_is_replaced_and_the_queued_run_is_made(launch, rig):
    def run_by_a_worker():
        run = queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
        wait_until(lambda: Run.objects.filter(pk=run.pk, state=Run.State.COMPLETE).exists(), seconds=120)

    rig.add("How many bolts?")
    workers = launch("qcluster", PLANARA_HUNG_AFTER_S=3)
    run_by_a_worker()
    hung = descendants(workers.pid)
    for pid in hung:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    run_by_a_worker()
    assert not alive(hung)
    workers.terminate()
    log = workers.communicate(timeout=60)[1]
    assert "no sign of life" in log and workers.returncode == 0, log


def test_a_port_in_use_is_refused_plainly(db):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = command("serve", "--port", taken.getsockname()[1])
    assert ran.code == 1 and "is in use" in ran.err
