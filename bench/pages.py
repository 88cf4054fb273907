"""How quickly the pages answer with a year of nightly runs behind them: python -m bench.pages"""

import argparse
import os
import random
import statistics
import time
import uuid
from datetime import timedelta

import django

from bench.installation import assistant, scratch_installation

SLUG = "year"
REPEATS = 9
PADDING = "Let the engine cool, and keep the parts in the order in which they came off. " * 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--nights", type=int, default=365)
    options = parser.parse_args()
    chance, broken = random.Random(1), set[str]()

    def answer(query: str) -> str:
        return f"Remove the {4 if query in broken or chance.random() < 0.03 else 3} bolts. {PADDING}"

    texts = [f"How do I remove cover {number}?" for number in range(options.queries)]
    with scratch_installation() as installation, assistant(answer) as url:
        installation.configure([SLUG], ({"query": text, "expected_facts": ["3 bolts"]} for text in texts), url=url)
        installation.night(SLUG, "--lock-baseline")
        broken.update(texts[::12])
        installation.night(SLUG)
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(installation.env, DJANGO_SETTINGS_MODULE="planara_eval.settings")
        django.setup()
        measure(options.nights)


def measure(nights: int) -> None:
    """The second of two real runs is copied back in time, with its results."""
    # These need Django's settings, which name the scratch installation.
    from django.contrib.auth.models import User
    from django.db import connection
    from django.db.models import Value
    from django.test import Client

    from core.database import copy_rows
    from evals.models import Alert, Baseline, Result, Run
    from tenants.models import Namespace
    from tenants.scoping import within

    with within(Namespace.named(SLUG)):
        run, copy = Run.latest(), Run.latest()
        same = [field.attname for field in Result._meta.fields if field.name not in ("id", "run")]
        for days in range(nights - 2, 0, -1):
            copy.pk, copy.created_at = uuid.uuid4(), run.created_at - timedelta(days=days)
            copy.finished_at, copy.request = copy.created_at, {"label": copy.pk.hex[:7]}
            copy.save(force_insert=True)
            copy_rows(Result.objects.filter(run=run), into=Result, same=same, run_id=Value(copy.pk))
        print(f"{Run.objects.count()} runs, {Result.objects.count()} results")
        pages = {
            "Dashboard": "",
            "Dashboard, a year's trend": "?runs=365",
            "Runs": "evals/run/",
            "A run": f"evals/run/{run.pk}/change/",
            "A run, searched": f"evals/run/{run.pk}/change/?show=unsorted&q=cover+12",
            "A result": f"evals/result/{run.results.filter(change='regression')[0].pk}/change/?show=unsorted",
            "Two runs compared": "evals/run/compare/",
            "Lock as baseline": f"evals/run/{run.pk}/lock/",
            "A baseline": f"evals/baseline/{Baseline.objects.get().pk}/change/",
            "An alert": f"evals/alert/{Alert.objects.get(type='regression').pk}/change/",
        }
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.create_superuser("bench"), backend="django.contrib.auth.backends.ModelBackend")
    for name, path in pages.items():
        times, cpu = [], []
        for _ in range(REPEATS + 1):
            start, used = time.perf_counter(), time.process_time()
            if (status := client.get(f"/admin/{path}").status_code) != 200:
                raise SystemExit(f"{name} answered {status}.")
            times.append((time.perf_counter() - start) * 1000)
            cpu.append((time.process_time() - used) * 1000)
        first, *rest = times
        print(
            f"{name:28} first {first:4.0f} ms, then median {statistics.median(rest):4.0f}, slowest {max(rest):4.0f}; "
            f"this process's CPU {statistics.median(cpu[1:]):4.0f}"
        )


if __name__ == "__main__":
    main()
