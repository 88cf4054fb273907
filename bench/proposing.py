"""The CPU time of proposing fixes, as the failures grow: python -m bench.proposing [COUNT ...]

Each query fails for a word of its own or a fact of its own that the manual lacks, so few share a fix.
"""

import json
import random
import sys
import time
from itertools import product

import bench.inside  # noqa: F401
from diagnosis.diagnoses import diagnose_run
from diagnosis.fixes.proposals import propose_fixes
from evals.domain.spec import QuerySpec
from evals.queries.store import save_queries
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from evals.targets.store import BUILTIN, save_target
from knowledge.documents.store import ingest
from tenants.models import Namespace
from tenants.scoping import within

SYSTEMS = "fuel coolant exhaust steering brake ignition bilge trim"
PARTS = "pump valve filter bracket sensor"
SECTIONS = [f"{system} {part}" for system, part in product(SYSTEMS.split(), PARTS.split())]


def query(number: int, dice: random.Random) -> QuerySpec:
    slang = "".join(dice.choice("bdfgklmnprtvz") + dice.choice("aeiou") for _ in range(4))
    fact = f"{10 + number % len(SECTIONS)} Nm" if number % 2 else f"{1000 + number} litres"
    return QuerySpec.model_validate(
        {"query": f"What about the {slang}?", "expected_facts": [fact], "status": "approved"}
    )


def measure(count: int, slug: str) -> tuple[float, int, int]:
    """CPU seconds, failures and fixes."""
    namespace, dice = Namespace.objects.create(slug=slug, name=slug), random.Random(count)
    rows = [
        {"id": f"s{at}", "title": name.capitalize(), "text": f"Tighten the {name} to {10 + at} Nm."}
        for at, name in enumerate(SECTIONS)
    ]
    with within(namespace):
        save_target(namespace=namespace, settings=BUILTIN, actor="bench")
        ingest(namespace=namespace, filename="m.jsonl", data="\n".join(map(json.dumps, rows)).encode(), actor="bench")
        save_queries(namespace=namespace, edits=[(None, query(at, dice)) for at in range(count)], actor="bench")
        [run] = run_now(namespaces=[namespace], request=RunRequest(), actor="bench")
        failures = len(diagnose_run(namespace=namespace, run=run, actor="bench"))
        started = time.process_time()
        fixes = propose_fixes(run=run, actor="bench").fixes
        return time.process_time() - started, failures, len(fixes)


if __name__ == "__main__":
    measure(4, "warm-up")
    for count in map(int, sys.argv[1:] or (100, 1000)):
        seconds, failures, fixes = measure(count, f"of-{count}")
        print(f"{failures} failures, {fixes} fixes: {seconds:.1f} s of CPU", flush=True)
