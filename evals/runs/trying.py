"""Asks one query once, outside any run. Nothing is stored, and it counts toward nothing."""

import asyncio

from asgiref.sync import async_to_sync

from evals.grading.attempts import Attempt
from evals.queries.spec import QuerySpec
from evals.runs.examiner import open_examiner
from evals.targets.store import resolve_target
from tenants.models import Namespace


def try_query(*, namespace: Namespace, spec: QuerySpec) -> Attempt:
    target = resolve_target()

    async def attempt() -> Attempt:
        async with open_examiner(namespace=namespace, target=target, slots=asyncio.Semaphore()) as examiner:
            return await examiner.attempt(spec)

    return async_to_sync(attempt)()
