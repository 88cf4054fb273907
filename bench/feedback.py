"""2,000 thumbs-down from 16 clients against a real `serve`, half of them repeats: `python -m bench.feedback`."""

import asyncio
import json
import random
import statistics
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import aiohttp
import psutil

from bench.installation import Installation, scratch_installation
from bench.traffic import cpu_seconds, processes

CLIENTS, QUESTIONS = 16, 1000
STORED = """
import json
from django.db.models import Count
from evals.models import Query
from tenants.scoping import across_namespaces
with across_namespaces():
    print(json.dumps(list(Query.objects.values_list("text", "status").annotate(Count("feedback")))))
"""


def posts() -> list[dict[str, str]]:
    """Each question twice: an even one under the same id, an odd one retyped under another. Twins stay close."""
    made = []
    for number in range(QUESTIONS):
        first = {
            "id": str(number),
            "query": f"What does fault E-{number} mean?",
            "answer": "No idea.",
            "rating": "down",
        }
        made += [
            first,
            first | {"id": f"{number}b", "query": f"what does  FAULT e-{number} mean"} if number % 2 else first,
        ]
    chance = random.Random(1)
    return [post for _, post in sorted(enumerate(made), key=lambda pair: pair[0] + chance.uniform(0, CLIENTS))]


async def send(url: str, key: str) -> tuple[Counter[int], list[float], float]:
    waiting, codes, times = iter(posts()), Counter[int](), []

    async def client() -> None:
        async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"}) as session:
            for post in waiting:
                started = time.perf_counter()
                async with session.post("/api/v1/feedback", json=post) as reply:
                    await reply.read()
                    codes[reply.status] += 1
                times.append(time.perf_counter() - started)

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return codes, times, time.perf_counter() - started


def cpu_by_part(installation: Installation, server: psutil.Process) -> Counter[str]:
    spent: Any = Counter()
    for process in processes(installation, server):
        with suppress(psutil.NoSuchProcess):
            command = " ".join(process.cmdline())
            part = "web" if "serving.web" in command else "database" if "postgres" in command else "workers"
            spent[part] += cpu_seconds([process])
    return spent


def main() -> None:
    with scratch_installation() as installation:
        key = installation.key_for("acme")
        with installation.serving() as (url, server):
            before = cpu_by_part(installation, server)
            codes, times, seconds = asyncio.run(send(url, key))
            cpu = cpu_by_part(installation, server) - before
        rows = json.loads(installation.command("shell", "--no-imports", "--command", STORED))
    stored = sorted((int("".join(filter(str.isdigit, text))), status, count) for text, status, count in rows)
    print(
        f"{len(times)} posts in {seconds:.1f} s, median {statistics.median(times) * 1000:.0f} ms; replies {dict(codes)}"
    )
    print("CPU a post:", ", ".join(f"{part} {spent / len(times) * 1000:.1f} ms" for part, spent in cpu.items()))
    print(f"{len(stored)} queries with {sum(row[2] for row in stored)} reports")
    expected = [(number, "pending", 1 + number % 2) for number in range(QUESTIONS)]
    if stored != expected or codes != {201: QUESTIONS * 3 // 2, 200: QUESTIONS // 2}:
        sys.exit("The rows, counts or replies are wrong.")
    print("Every row and count is right.")


if __name__ == "__main__":
    main()
