"""Three clusters on one database, with every namespace due at once. One is killed, and the database is restarted."""

import argparse
import asyncio
import json
import multiprocessing
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen

import psutil
import psycopg
from aiohttp import web

from bench.installation import MANAGE, Installation, scratch_installation
from planara_eval.database.server import NAME, USER, Server

CLUSTERS = 3
QUERIES = 5
ANSWER_S, RECEIVER_S = 0.2, 0.05
STALLED_AFTER_S = 150
FALL_DUE = """
from django.utils import timezone
from evals import models, schedules
from tenants.scoping import across_namespaces
now = timezone.now()
with across_namespaces():
    slot = now.time().replace(second=0, microsecond=0)
    models.Schedule.objects.update(enabled=True, time=slot, next_date=now.date(), next_at=now)
schedules.JOB.enqueue()
"""
AT_REST = """
import time
from django.test import Client
from planara_eval.jobs import JOBS
for _ in range(2):
    began = time.perf_counter()
    page = Client().get("/metrics", headers={"Authorization": "Bearer bench-metrics-token"})
assert page.status_code == 200
print(f"/metrics takes {time.perf_counter() - began:.1f} s, and has {len(page.content) / 2**20:.1f} MB")
seconds = {}
for job, work in JOBS.items():
    began = time.perf_counter()
    work()
    seconds[job.name] = time.perf_counter() - began
slowest = max(seconds, key=seconds.get)
print(f"With nothing due, a tick takes {sum(seconds.values()):.1f} s, {seconds[slowest]:.1f} s of it for {slowest}")
"""
PROGRESS = """
    SELECT (SELECT count(*) FROM evals_run WHERE finished_at IS NOT NULL),
        (SELECT count(*) FROM integrations_delivery WHERE state = 'waiting'),
        (SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend')
"""
NAMESPACES = """
    SELECT slug,
        array(SELECT state::text FROM evals_run WHERE namespace_id = n.id),
        array(SELECT outcome::text FROM evals_result WHERE namespace_id = n.id ORDER BY 1),
        array(SELECT type::text FROM evals_alert WHERE namespace_id = n.id)
    FROM tenants_namespace n
"""
SIZE = "SELECT pg_database_size(current_database())"


def serve(listener: socket.socket) -> None:
    """Every namespace's assistant and webhook receiver. It gives a wrong count of bolts for pump 0."""
    heard: dict[str, Any] = {"calls": 0, "messages": []}

    async def answer(request: web.Request) -> web.Response:
        heard["calls"] += 1
        bolts = 4 if (await request.json())["query"].endswith(" 0?") else 3
        await asyncio.sleep(ANSWER_S)
        return web.json_response({"answer": f"Remove {bolts} bolts."})

    async def receive(request: web.Request) -> web.Response:
        heard["messages"].append(((await request.json())["data"]["namespace"], request.headers["webhook-id"]))
        await asyncio.sleep(RECEIVER_S)
        return web.Response()

    async def tell(_: web.Request) -> web.Response:
        return web.json_response(heard)

    app = web.Application()
    app.add_routes([web.post("/ask", answer), web.post("/hook", receive), web.get("/heard", tell)])
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)


@dataclass(frozen=True)
class Cluster:
    supervisor: psutil.Popen
    log: Path

    def processes(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            return [self.supervisor, *self.supervisor.children(recursive=True)]
        return []

    def megabytes(self) -> float:
        total = 0
        for process in self.processes():
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 2**20

    def completed(self) -> int:
        return len(re.findall(r"Run \S+ is complete", self.log.read_text()))

    def kill(self) -> None:
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.supervisor.wait()


@contextmanager
def cluster(installation: Installation, log: Path) -> Iterator[Cluster]:
    # By its address, as on several machines. Otherwise each process would start the embedded database again at once.
    env = {**installation.env, "DATABASE_URL": address(installation), "PLANARA_ALLOWED_NETWORKS": "127.0.0.0/8"}
    with log.open("w") as output:
        command = [sys.executable, str(MANAGE), "qcluster"]
        started = Cluster(psutil.Popen(command, env=env, stdout=output, stderr=subprocess.STDOUT), log)
    try:
        yield started
    finally:
        started.kill()


def address(installation: Installation) -> str:
    folder = quote(str(Server(installation.home.resolve()).socket_folder), safe="")
    return f"postgresql://{USER}@{folder}:5432/{NAME}"


def rows(installation: Installation, sql: str) -> list[Any]:
    with psycopg.connect(address(installation)) as connection:
        return connection.execute(sql).fetchall()


def prepare(installation: Installation, url: str, count: int) -> None:
    queries = ({"query": f"How do I open pump {n}?", "expected_facts": ["remove 3 bolts"]} for n in range(QUERIES))
    (installation.home / "queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query in queries))
    each = {
        "queries": "queries.jsonl",
        "target": {"url": f"{url}/ask"},
        "channels": [{"kind": "webhook", "url": f"{url}/hook"}],
        "schedule": False,
    }
    file = installation.home / "planara.json"
    file.write_text(json.dumps({"namespaces": [{"slug": f"n{n}", **each} for n in range(count)]}))
    installation.command("configure", str(file))


def restart_database(installation: Installation, down_s: float) -> None:
    server = Server(installation.home.resolve())
    server.stop()
    time.sleep(down_s)
    server.start()


def night(installation: Installation, clusters: list[Cluster], *, count: int, down_s: float) -> None:
    """Kills the busiest cluster once a third of the runs have ended, and restarts the database at two thirds."""
    installation.command("shell", "--no-imports", "-c", FALL_DUE)
    began = moved = measured = time.monotonic()
    ended = waiting = most_connections = 0
    most_megabytes, killed, restarted = 0.0, False, False
    while ended < count or waiting:
        time.sleep(0.5)
        before = ended, waiting
        [(ended, waiting, connections)] = rows(installation, PROGRESS)
        now, most_connections = time.monotonic(), max(most_connections, connections)
        moved = moved if (ended, waiting) == before else now
        if now - moved > STALLED_AFTER_S:
            print(f"Stalled, with {ended} runs ended and {waiting} messages waiting")
            break
        if now - measured > 5:
            most_megabytes, measured = max(most_megabytes, *(one.megabytes() for one in clusters)), now
        if not killed and ended >= count / 3:
            max(clusters, key=Cluster.completed).kill()
            killed = True
            print(f"{now - began:.0f} s, {ended} runs ended: killed a cluster")
        elif not restarted and ended >= count * 2 / 3:
            restart_database(installation, down_s)
            restarted = True
            print(f"{now - began:.0f} s, {ended} runs ended: stopped the database for {down_s:g} s")
    print(f"{time.monotonic() - began:.0f} s in all. Runs by cluster: {[one.completed() for one in clusters]}")
    print(
        f"At most {most_connections} connections, and {most_megabytes:.0f} MB in a cluster "
        f"of {max(len(one.processes()) for one in clusters)} processes"
    )


def is_right(installation: Installation, url: str) -> bool:
    with urlopen(f"{url}/heard") as response:
        heard = json.load(response)
    namespaces = rows(installation, NAMESPACES)
    messages = Counter(slug for slug, _ in heard["messages"])
    ids = Counter(slug for slug, _ in set(map(tuple, heard["messages"])))
    outcomes = ["failed"] + ["passed"] * (QUERIES - 1)
    counts = {
        "one run, complete": sum(runs == ["complete"] for _, runs, _, _ in namespaces),
        "all their results": sum(results == outcomes for _, _, results, _ in namespaces),
        "one alert": sum(alerts == ["new_failure"] for *_, alerts in namespaces),
        "one webhook-id": sum(ids[slug] == 1 for slug, *_ in namespaces),
        "one message": sum(messages[slug] == 1 for slug, *_ in namespaces),
    }
    for what, count in counts.items():
        print(f"{count} of {len(namespaces)} namespaces have {what}")
    [(kept,)] = rows(installation, "SELECT coalesce(sum(attempts), 0) FROM evals_result")
    print(f"{heard['calls']} calls, of which {heard['calls'] - kept} were repeated")
    return set(counts.values()) == {len(namespaces)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--namespaces", type=int, default=1000)
    parser.add_argument("--down", type=float, default=25, help="seconds for which the database is stopped")
    parser.add_argument("--logs", type=Path, help="a folder to keep the clusters' logs in")
    options = parser.parse_args()
    with (
        socket.create_server(("127.0.0.1", 0), backlog=1024) as listener,
        scratch_installation(PLANARA_LOG_LEVEL="info", PLANARA_METRICS_TOKEN="bench-metrics-token") as installation,
    ):
        multiprocessing.Process(target=serve, args=[listener], daemon=True).start()
        url, logs = f"http://127.0.0.1:{listener.getsockname()[1]}", options.logs or installation.home
        logs.mkdir(parents=True, exist_ok=True)
        prepare(installation, url, options.namespaces)
        [(size,)] = rows(installation, SIZE)
        with ExitStack() as stack:
            clusters = [stack.enter_context(cluster(installation, logs / f"{n}.log")) for n in range(CLUSTERS)]
            deadline = time.monotonic() + STALLED_AFTER_S
            while not all(len(one.processes()) > 10 for one in clusters):
                if time.monotonic() > deadline:
                    sys.exit("The clusters did not start. Give --logs, and see there.")
                time.sleep(0.5)
            night(installation, clusters, count=options.namespaces, down_s=options.down)
        passed = is_right(installation, url)
        print(f"The database grew by {(rows(installation, SIZE)[0][0] - size) / 2**20:.1f} MB")
        print(installation.command("shell", "--no-imports", "-c", AT_REST), end="")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
