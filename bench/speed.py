"""Whole-command wall time of `nightly_eval`, over a bare aiohttp client's for the same calls."""

import argparse
import asyncio
import json
import multiprocessing
import socket
import subprocess
import sys
from collections.abc import Callable
from statistics import median
from typing import Any

from aiohttp import web

from bench.installation import MANAGE, Installation, measured, scratch_installation

IN_FLIGHT = 256
ANSWER = (
    "To service pump {number}, first stop the engine and let it cool for {minutes} minutes. Close the inlet valve, "
    "then remove the {bolts} bolts from the cover and lift it clear of the housing. Inspect the impeller for cracked "
    "or missing vanes, and replace it if any are worn. Clean both mating faces, and fit a new gasket from kit "
    "K-{number}. Refit the cover and tighten the drain plug to {torque} Nm. Do not run the pump dry, since that ruins "
    "the seal within seconds. Open the valve, start the engine, and check for leaks at idle. Record the work in the "
    "service log, and repeat it every {hours} hours."
)
QUEUE = """
from evals.runs.requests import RunRequest, queue_run
from tenants.models import Namespace
from tenants.scoping import within
for namespace in Namespace.objects.all():
    with within(namespace):
        queue_run(namespace=namespace, request=RunRequest(), actor="bench")
"""
AWAIT = """
import time
from evals.models import Run
from tenants.scoping import across_namespaces
with across_namespaces():
    runs = Run.objects.filter(pk__in=Run.objects.values("pk")[:100])
    while runs.filter(state__in=Run.UNFINISHED).exists():
        time.sleep(0.5)
    assert all(run.summary.golden.passed == 25 for run in runs)
    print((max(run.finished_at for run in runs) - min(run.started_at for run in runs)).total_seconds())
"""


def values(number: int) -> dict[str, int]:
    """No two answers are alike, so that no cache can flatter the grader."""
    return {"number": number, "bolts": 2 + number % 11, "torque": 10 + number % 89}


def serve(listener: socket.socket) -> None:
    async def handle(request: web.Request) -> web.Response:
        number = int((await request.json())["query"].split()[-1][:-1])
        if delay := float(request.query["delay"]):
            await asyncio.sleep(delay)
        answer = ANSWER.format(minutes=5 + number % 53, hours=100 + number % 997, **values(number))
        return web.json_response({"answer": answer, "confidence": 0.8, "sources": ["Pump manual"]})

    app = web.Application()
    app.router.add_post("/", handle)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)


def prepare(installation: Installation, url: str, *, count: int, concurrency: int, namespaces: int = 1) -> None:
    facts = ("remove {bolts} bolts", "drain plug {torque} Nm")
    queries = (
        {"query": f"How do I service pump {n}?", "expected_facts": [fact.format(**values(n)) for fact in facts]}
        for n in range(count)
    )
    installation.configure([f"n{n}" for n in range(namespaces)], queries, url=url, concurrency=concurrency)
    installation.command("nightly_eval", "--lock-baseline")


def against_bare(url: str, *, count: int, concurrency: int, delay: float, repeats: int) -> None:
    url = f"{url}?delay={delay}"
    with scratch_installation() as installation:
        prepare(installation, url, count=count, concurrency=concurrency)
        bare, ours = [], []
        for _ in range(repeats):
            bare.append(measured([sys.executable, "-m", "bench.bare", url, str(count), str(concurrency)]))
            ours.append(installation.measure("nightly_eval"))
            assert f"Passed: {count} (100%)" in ours[-1].output
    ours_s, bare_s = (median(run.seconds for run in runs) for runs in (ours, bare))
    latency = next(line for line in ours[-1].output.splitlines() if line.startswith("Latency"))
    print(
        f"{count} answers of {delay * 1000:.0f} ms at concurrency {concurrency}: {ours_s:.2f} s over {bare_s:.2f} s, "
        f"{ours_s / bare_s:.2f} times; {max(run.megabytes for run in ours):.0f} MB. {latency}"
    )


def by_command(installation: Installation) -> float:
    run = installation.measure("nightly_eval", "--json")
    assert [one["golden"]["passed"] for one in json.loads(run.output)["runs"]] == [25] * 100
    return run.seconds


def by_cluster(installation: Installation) -> float:
    installation.command("shell", "--no-imports", "-c", QUEUE)
    cluster = subprocess.Popen([sys.executable, MANAGE, "qcluster"], env=installation.env)
    try:
        return float(installation.command("shell", "--no-imports", "-c", AWAIT))
    finally:
        cluster.terminate()
        cluster.wait()


def many_namespaces(url: str, *, repeats: int) -> None:
    limit = 100 * 25 / IN_FLIGHT
    with scratch_installation() as installation:
        prepare(installation, f"{url}?delay=1", count=25, concurrency=8, namespaces=100)
        for way, measure in (("command", by_command), ("cluster", by_cluster)):
            times = sorted(measure(installation) for _ in range(repeats))
            print(
                f"100 namespaces by {way}: {median(times):.1f} s ({times[0]:.1f} to {times[-1]:.1f}), "
                f"{median(times) / limit:.2f} times the limit of {limit:.1f} s"
            )


def main() -> None:
    scenes: dict[str, Callable[[str], Any]] = {
        "instant": lambda url: against_bare(url, count=10_000, concurrency=32, delay=0, repeats=options.repeats),
        "tenfold": lambda url: against_bare(url, count=100_000, concurrency=32, delay=0, repeats=1),
        "slow": lambda url: against_bare(url, count=2000, concurrency=64, delay=0.2, repeats=options.repeats),
        "namespaces": lambda url: many_namespaces(url, repeats=options.repeats),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=scenes, default=list(scenes))
    parser.add_argument("--repeats", type=int, default=3, help="the median of so many is given")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        multiprocessing.Process(target=serve, args=[listener], daemon=True).start()
        for name in options.only:
            scenes[name](f"http://127.0.0.1:{listener.getsockname()[1]}/")


if __name__ == "__main__":
    main()
