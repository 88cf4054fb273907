"""Grades with the entailment model. What it says of an answer is stored, so the same answer costs nothing again."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from evals.grading.attempts import Attempt
from evals.grading.checks import grade
from evals.models import Entailments
from evals.queries.spec import QuerySpec, digest
from evals.targets.protocol import Reply
from facts.entailment import Entailment
from integrations.entailment import client
from integrations.entailment.server import THREADS
from tenants.database import in_database
from tenants.models import Namespace

# Of one answer. A stock answer meets ever new sources and facts, and the oldest of their scores make way.
MOST_SCORES = 2000


def model_signature() -> str:
    return f"entailment {client.model_name()[-60:]} {client.VERSION}"


def grade_by_meaning(*, namespace: Namespace, spec: QuerySpec, reply: Reply) -> Attempt:
    """For code outside an event loop."""
    if not (attempt := grade(spec, reply)).needs_model:
        return attempt
    scores = _Scores(namespace, reply)
    attempt = grade(spec, reply, scores)
    scores.save()
    return attempt


class ModelGrader:
    """One namespace's. Its threads are its own, and the model takes each thread's pairs in turn."""

    def __init__(self, namespace: Namespace, threads: ThreadPoolExecutor) -> None:
        self._namespace, self._threads = namespace, threads

    async def grade(self, spec: QuerySpec, reply: Reply) -> Attempt:
        scores = await in_database(_Scores, self._namespace, reply)
        attempt = await asyncio.get_running_loop().run_in_executor(self._threads, grade, spec, reply, scores)
        if scores.fresh:
            await in_database(scores.save)
        return attempt


@contextmanager
def open_model_grader(namespace: Namespace) -> Iterator[ModelGrader]:
    # One more than the model has, so that it is kept busy while the rules read the next answer.
    threads = ThreadPoolExecutor(THREADS + 1)
    try:
        yield ModelGrader(namespace, threads)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


class _Scores:
    """The model, with a memory of what it said about one answer."""

    def __init__(self, namespace: Namespace, reply: Reply) -> None:
        self._namespace, self._digest = namespace, digest([client.model_name(), client.VERSION, reply.answer])
        self._stored = Entailments.objects.filter(digest=self._digest).values_list("scores", flat=True).first() or {}
        self._used: dict[str, Entailment] = {}

    def __call__(self, premise: str, hypothesis: str) -> Entailment:
        key = digest([premise, hypothesis])
        if key not in self._used:
            stored = self._stored.get(key)
            self._used[key] = Entailment(*stored) if stored else client.entail(premise, hypothesis)
        return self._used[key]

    @property
    def fresh(self) -> bool:
        return not self._used.keys() <= self._stored.keys()

    def save(self) -> None:
        if self.fresh:
            scores = (self._stored if len(self._stored) < MOST_SCORES else {}) | self._used
            Entailments.objects.bulk_create(
                [Entailments(namespace=self._namespace, digest=self._digest, scores=scores)],
                update_conflicts=True,
                unique_fields=["namespace", "digest"],
                update_fields=["scores", "at"],
            )
