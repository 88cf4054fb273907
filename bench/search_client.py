"""The fresh process in which bench.search times `POST search`. It reads a key and the queries from standard input."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import django
import numpy as np
import psutil
from django.db import connection
from django.test import Client


def database_cpu_seconds() -> float:
    """Of all the server's processes, those that have ended included."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        server = psutil.Process(psutil.Process(cursor.fetchone()[0]).ppid())
    seconds = 0.0
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def main() -> None:
    django.setup()
    given = json.load(sys.stdin)
    client = Client(headers={"Authorization": f"Bearer {given['key']}", "Host": "localhost"})

    def timed(query: str) -> tuple[float, float]:
        """Milliseconds on the clock, and of CPU here and in the database."""
        cpu, clock = database_cpu_seconds() + time.process_time(), time.perf_counter()
        reply = client.post("/api/v1/search", {"query": query, "k": 10}, "application/json")
        clock = time.perf_counter() - clock
        assert len(reply.json()["results"]) == 10
        return clock * 1000, (time.process_time() + database_cpu_seconds() - cpu) * 1000

    client.get("/api/v1/tuning")  # loads the site, which is no part of a search
    first, *later = map(timed, given["queries"])
    print("first search of a process: {:.0f} ms, {:.0f} ms of CPU".format(*first))
    (p50, cpu50), (p95, cpu95) = np.percentile(later, [50, 95], axis=0)
    print(f"later ones: p50 {p50:.0f} ms, p95 {p95:.0f} ms; of CPU, {cpu50:.0f} and {cpu95:.0f} ms")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    # Not getrusage, whose peak a process inherits from the one that started it.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(f"peak memory {int(peak) / 1024:.0f} MB")


if __name__ == "__main__":
    main()
