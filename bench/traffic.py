"""Turns a second into a real `serve`, and whether `kill -9` loses any: `python -m bench.traffic`."""

import asyncio
import itertools
import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
import psutil

from bench.installation import Installation, scratch_installation

CLIENTS, SECONDS, BATCH = 8, 3.0, 100
PASSAGE = (
    "Drain the oil while the engine is warm. Fit a new gasket and tighten the drain plug to 27 Nm. Refill with "
    "4.3 l of 10W-30, run the engine for 5 minutes at 1500 rpm, and check the level again. Dispose of the old oil "
    "as local rules require. Repeat this every 100 hours or once a year, whichever comes first. "
) * 2
STORED = """
import json
from sampling.models import Turn
from tenants.scoping import across_namespaces
with across_namespaces():
    print(json.dumps(list(Turn.objects.values_list("external_id", flat=True))))
"""

_numbers = itertools.count()


def turn() -> dict[str, Any]:
    """About 3 kB, with four passages. One in ten has a phone number."""
    number = next(_numbers)
    return {
        "id": f"t{number}",
        "query": f"How tight is the drain plug on unit {number}?" + " I'm on 415-555-0132." * (number % 10 == 0),
        "answer": "Tighten the drain plug to 27 Nm, with a new gasket.",
        "sources": [{"title": "Oil", "text": f"{PASSAGE}{ending}"} for ending in ("A", "B", "C", "Part 6E5-45321-01.")],
        "history": [{"role": "user", "content": "Which oil?"}, {"role": "assistant", "content": "10W-30."}],
        "session": f"s{number // 3}",
        "user": f"u{number % 50}",
    }


async def send(url: str, key: str, size: int, seconds: float, kill: Callable[[], None] | None = None) -> list[str]:
    """The ids that were acknowledged. `kill` is called at the end, while requests are still being sent."""
    acknowledged: list[str] = []
    deadline = time.perf_counter() + seconds

    async def client() -> None:
        async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"}) as session:
            while kill or time.perf_counter() < deadline:
                turns = [turn() for _ in range(size)]
                async with session.post("/api/v1/turns", json=turns if size > 1 else turns[0]) as reply:
                    reply.raise_for_status()
                    acknowledged.extend(one["id"] for one in turns)
                    await reply.read()

    if kill:
        asyncio.get_running_loop().call_later(seconds, kill)
    await asyncio.gather(*(client() for _ in range(CLIENTS)), return_exceptions=bool(kill))
    return acknowledged


def processes(installation: Installation, server: psutil.Process) -> list[psutil.Process]:
    """The server and its database, with all their children."""
    database = psutil.Process(int(next(installation.home.rglob("postmaster.pid")).read_text().split()[0]))
    return list({one: None for parent in (server, database) for one in (parent, *parent.children(recursive=True))})


def cpu_seconds(running: list[psutil.Process]) -> float:
    total = 0.0
    for process in running:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def main() -> None:
    with scratch_installation() as installation:
        key = installation.key_for("acme")
        with installation.serving() as (url, server):
            acknowledged = asyncio.run(send(url, key, 1, 1))
            for name, size in (("singly", 1), (f"in batches of {BATCH}", BATCH)):
                started, cpu = time.perf_counter(), cpu_seconds(processes(installation, server))
                acknowledged += (ids := asyncio.run(send(url, key, size, SECONDS)))
                seconds, cpu = time.perf_counter() - started, cpu_seconds(processes(installation, server)) - cpu
                print(f"{len(ids) / seconds:.0f} turns a second {name}; {cpu / len(ids) * 1000:.2f} ms of CPU a turn")

            def kill() -> None:
                for process in processes(installation, server):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

            acknowledged += (last := asyncio.run(send(url, key, 5, 1, kill)))
        stored = json.loads(installation.command("shell", "--no-imports", "--command", STORED))
    lost = set(acknowledged) - set(stored)
    print(
        f"kill -9 of the server and its database: {len(lost)} of {len(acknowledged)} acknowledged turns lost "
        f"({len(last)} came in the last second)"
    )
    if lost or not last or len(stored) != len(set(stored)):
        sys.exit("Turns were lost or stored twice, or none was sent before the kill.")


if __name__ == "__main__":
    main()
