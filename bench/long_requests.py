"""How long the heaviest requests take at the largest sizes that the limits allow, and the tasks that they hand over."""

import argparse
import json
import random
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
from django.contrib.auth import get_user_model
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models import Model
from django.test import Client

from bench.inside import INSTALLATION
from bench.installation import assistant
from evals.grading.reviews import answer_digest
from evals.models import Baseline, Query, Result, Revision, Run
from evidence.models import Comparison, Draft, Suite, Trial
from jobs import tasks
from jobs.models import Task
from knowledge import document_api
from knowledge.documents import uploads
from knowledge.models import Upload
from planara_eval.jobs import JOBS
from tenants.models import Namespace
from tenants.scoping import within

SEED_QUERIES = 200
PADDING = "Let the engine cool, and keep the parts in the order in which they came off. "


class Site:
    """Times requests through Django's test client, as an admin of one namespace."""

    def __init__(self, slug: str) -> None:
        key = INSTALLATION.command("create_api_key", "--namespace", slug).strip()
        self.client = Client(headers={"host": "localhost", "authorization": f"Bearer {key}"})
        admin = get_user_model().objects.create_superuser(slug)
        self.client.force_login(admin, "django.contrib.auth.backends.ModelBackend")
        self.client.get(f"/admin/?namespace={slug}")

    def time(self, name: str, path: str, data: Any = None, **options: Any) -> None:
        """A POST if there is `data`."""
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")
        url = path if path.startswith("/") else f"/admin/{path}"
        began, used = time.perf_counter(), time.process_time()
        response = self.client.get(url) if data is None else self.client.post(url, data, **options)
        line = f"{name:40} {response.status_code} {time.perf_counter() - began:6.1f} s"
        line += f" ({time.process_time() - used:5.1f} s of this process's CPU)"
        if task := Task.objects.filter(state=Task.State.WAITING).only("pk").first():
            began = time.perf_counter()
            JOBS[tasks.JOB]()
            state, error = Task.objects.values_list("state", "error").get(pk=task.pk)
            line += f", then a task: {state} in {time.perf_counter() - began:.1f} s {error}"
        print(line, flush=True)


def file(name: str, text: str) -> SimpleUploadedFile:
    return SimpleUploadedFile(name, text.encode())


def multiply(model: type[Model], times: int, **others: str) -> None:
    """Copies each row in SQL. `others` are expressions of the row and of `n`, the copy's number."""
    names = [field.attname for field in model._meta.concrete_fields]
    values = ", ".join(others.get(name, f'"{name}"') for name in names)
    columns, table = ", ".join(f'"{name}"' for name in names), model._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {values} FROM {table}, generate_series(1, {times}) n")


def queries(share: float) -> None:
    """Two real runs, whose queries and results are copied up to 200,000. In the second, a twelfth of them fail."""
    texts, broken = [f"How do I remove cover {number}?" for number in range(SEED_QUERIES)], set[str]()
    with assistant(lambda query: f"Remove the {4 if query in broken else 3} bolts. {PADDING * 7}") as url:
        INSTALLATION.configure(["queries"], ({"query": text, "expected_facts": ["3 bolts"]} for text in texts), url=url)
        INSTALLATION.night("queries")
        broken.update(texts[::12])
        INSTALLATION.night("queries")
    times, new_id = round(200_000 * share / SEED_QUERIES) - 1, "md5({} || '/' || n)::uuid"
    asked = {"content": "content || jsonb_build_object('query', text || n)", "match_key": "md5(match_key || n)"}
    multiply(Query, times, id=new_id.format("id"), type="'type ' || mod(n, 10)", **asked)
    multiply(Revision, times, id="id + n * 1000", query_id=new_id.format("query_id"))
    multiply(
        Result, times, id="id + n * 1000", query_id=new_id.format("query_id"), revision_id="revision_id + n * 1000"
    )
    with connection.cursor() as cursor:
        cursor.execute("SELECT setval(pg_get_serial_sequence('evals_revision', 'id'), 10000000)")
        cursor.execute("VACUUM")
    with within(Namespace.named("queries")):
        site, (after, before) = Site("queries"), Run.objects.all()
        Run.objects.update(total=Query.objects.count())
        failed = after.results.filter(outcome="failed")[0]
        site.time("Two runs compared", "evals/run/compare/")
        site.time("The page that locks a baseline", f"evals/run/{before.pk}/lock/")
        site.time("Locking a baseline", f"evals/run/{before.pk}/lock/", {})
        site.time("The page that locks the next", f"evals/run/{after.pk}/lock/")
        site.time("Accepting one result", f"evals/result/{failed.pk}/accept/", {})
        verdict = {"result": failed.pk, "digest": answer_digest(failed.first), "verdict": "pass", "reason": "Right."}
        site.time("A verdict on an answer", "evals/answerreview/give/", verdict)
        site.time("Asking for diagnoses", "diagnosis/diagnosis/start/", {"run": after.pk})
        site.time("The dashboard", "")
        site.time("A run", f"evals/run/{after.pk}/change/")
        site.time("A run, in the API", f"/api/v1/runs/{after.pk}")
        site.time("A result", f"evals/result/{failed.pk}/change/")
        site.time("A baseline", f"evals/baseline/{Baseline.objects.all()[0].pk}/change/")
        site.time("Queries", "evals/query/")
        site.time("Queries that are not guarded", "evals/query/unguarded/")
        site.time("Exporting queries", "evals/query/export/?format=json")
        chosen = {"action": "make_trial", "select_across": 1, "index": 0, "_selected_action": failed.query_id}
        site.time("Moving a tenth of the queries", "evals/query/?type=type+1", chosen)


def turns(share: float) -> None:
    INSTALLATION.key_for("turns")
    with within(Namespace.named("turns")):
        site = Site("turns")
        rows = (f'How do I remove cover {n}?,"{PADDING * 2}"\n' for n in range(round(200_000 * share)))
        site.time("Importing turns", "sampling/turn/", {"file": file("turns.csv", "query,answer\n" + "".join(rows))})
        batch = [{"id": f"t{n}", "query": f"Cover {n}?", "answer": PADDING * 100} for n in range(1000)]
        site.time("POST turns, 8 MB", "/api/v1/turns", batch, content_type="application/json")


def evidence(share: float) -> None:
    """5,000 cases of 9 kB, and 20,000 trials that each gave another draft."""
    keys = [f"case {number}" for number in range(round(5000 * share))]

    def cases(rubric: str) -> SimpleUploadedFile:
        records = [{"id": f"R{number}", "text": PADDING * 12} for number in range(10)]
        return file("c.json", json.dumps({key: {"records": records, "expected": [], "rubric": rubric} for key in keys}))

    def run(name: str) -> SimpleUploadedFile:
        draft = {"findings": [{"summary": name, "evidence": [{"id": "R1", "quote": PADDING}]}] * 3, "unanswered": []}
        response = {"choices": [{"finish_reason": "stop", "message": {"content": json.dumps(draft)}}]}
        return file(f"{name}.json", json.dumps([{"case_id": key, "response": response} for key in keys]))

    INSTALLATION.key_for("evidence")
    with within(Namespace.named("evidence")):
        site = Site("evidence")
        site.time("Importing cases", "evidence/suite/import/", {"name": "S", "file": cases("It is right.")})
        suite, runs = Suite.objects.get().pk, {"baseline_files": "ab", "candidate_files": "cd"}
        runs_given = {side: [run(name) for name in names] for side, names in runs.items()}
        site.time("Uploading recorded runs", "evidence/comparison/upload/", {"suite": suite, **runs_given})
        page, draft = f"evidence/comparison/{Comparison.objects.get().pk}", Draft.objects.all()[0]
        site.time("A comparison", f"{page}/change/")
        site.time("A trial", f"{page}/trial/?id={Trial.objects.all()[0].pk}")
        verdict = {"verdict": "pass", "reason": "So.", "sha256": draft.sha256, "criteria_sha256": draft.criteria_sha256}
        site.time("A verdict on a draft", f"evidence/draft/{draft.pk}/change/", verdict)
        site.time("Exporting a comparison", f"{page}/export/", {})
        plan = {"baseline_prompt": "A", "candidate_prompt": "B", "repeats": 2, "concurrency": 1, "max_tokens": 9}
        with patch("evidence.comparisons.require_chat_model"):
            site.time("Starting live trials", "evidence/comparison/start/", {"suite": suite, **plan})
        site.time("Cancelling them", f"evidence/comparison/{Comparison.objects.all()[0].pk}/cancel/", {})


def documents(share: float) -> None:
    """Two editions of 10 million characters. Their vectors are random, since the decision embeds nothing."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghilmnoprstu", k=6)) for _ in range(5000)]
    sections = [f"# Part {n}\n\n{' '.join(chance.choices(words, k=138))}.\n\n" for n in range(round(10_000 * share))]
    INSTALLATION.key_for("documents")
    vectors = patch("knowledge.search.index.embed", lambda texts: np.random.rand(len(texts), 384).astype("float32"))
    with within(Namespace.named("documents")), vectors:
        site = Site("documents")
        for name, text in (("pump-2024.md", sections), ("pump-2025.md", sections[1:])):
            site.time("POST documents", "/api/v1/documents", {"file": file(name, "".join(text))})
            uploads.ingest_due()
        # No worker runs here, so the request need not wait for one.
        document_api.DECISION_WAIT_S = 0
        edition = f"/api/v1/uploads/{Upload.objects.latest('pk').pk}/edition"
        site.time("POST an edition", edition, {"decision": "revision"}, content_type="application/json")
        page = f"knowledge/document/{Upload.objects.values_list('revision__document', flat=True).earliest('pk')}"
        site.time("A document", f"{page}/change/")
        site.time("Removing a document", f"{page}/remove/", {})


def main() -> None:
    parts: dict[str, Callable[[float], None]] = {one.__name__: one for one in (queries, turns, evidence, documents)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--share", type=float, default=1.0, help="of the largest sizes")
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.share)


if __name__ == "__main__":
    main()
