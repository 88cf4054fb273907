"""What /metrics and the jobs that look at every namespace cost, as many tenants' history grows."""

import argparse
import time
from collections.abc import Callable
from datetime import date

import psutil
from django.conf import settings
from django.db import connection
from django.test import Client

from bench.inside import INSTALLATION
from bench.installation import assistant
from bench.long_requests import multiply
from diagnosis.fixes.worker import attend_to_fixes
from evals.models import Night, Run
from planara_eval.operations.retention import prune_due
from tenants.models import Namespace, TokenUse
from tenants.scoping import within


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=10_000)
    parser.add_argument("--nights", type=int, default=365)
    options = parser.parse_args()
    with assistant(lambda query: "Remove the 3 bolts.") as url:
        INSTALLATION.configure(["first"], [{"query": "How many bolts?", "expected_facts": ["3 bolts"]}], url=url)
        INSTALLATION.night("first")
    with within(first := Namespace.named("first")):
        Night.objects.create(namespace=first, date=date(2026, 1, 1), state=Night.State.DONE)
        TokenUse.objects.create(namespace=first, month=date(2026, 1, 1), purpose="judge", model="m", tokens=1)
    multiply(Namespace, options.tenants - 1, id="id + n", slug="slug || n")
    multiply(Run, options.tenants - 1, id="gen_random_uuid()", namespace_id="namespace_id + n")
    for model in (Night, TokenUse):
        multiply(model, options.tenants - 1, id="id + n", namespace_id="namespace_id + n")
    settings.PLANARA_METRICS_TOKEN = "token"
    measure("1 night")

    earlier = {name: f"{name} - n * interval '1 day'" for name in ("created_at", "finished_at")}
    # The earlier runs are left without their figures, which nothing here reads, to spare the disk.
    multiply(Run, options.nights - 1, id="gen_random_uuid()", totals="'{}'", target="'{}'", rules="'{}'", **earlier)
    multiply(Night, options.nights - 1, id=f"id + n * {options.tenants}", date="date - n")
    multiply(TokenUse, options.nights // 31, id=f"id + n * {options.tenants}", month="month - n * 31")
    measure(f"{options.nights} nights")


def measure(history: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
        # So that one process of the server does all the work that is timed.
        cursor.execute("SET max_parallel_workers_per_gather = 0")
    client = Client(headers={"authorization": "Bearer token"})
    steps: dict[str, Callable[[], object]] = {
        "/metrics": lambda: client.get("/metrics").status_code,
        "the fixes job": attend_to_fixes,
        "the retention job": prune_due,
    }
    for name, step in steps.items():
        step()
        before = cpu_seconds()
        outcome = step()
        own, database = (now - then for now, then in zip(cpu_seconds(), before, strict=True))
        print(
            f"{history:12} {name:20} CPU {own:5.2f} s here, {database:5.2f} s in the database {outcome or ''}",
            flush=True,
        )


def cpu_seconds() -> tuple[float, float]:
    return time.process_time(), sum(psutil.Process(connection.connection.info.backend_pid).cpu_times()[:2])


if __name__ == "__main__":
    main()
