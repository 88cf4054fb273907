"""The one probe that needs the target: does it answer when asked in the manual's words?"""

import asyncio
from collections.abc import Sequence

from asgiref.sync import async_to_sync
from django.conf import settings

from diagnosis.causes.findings import Miss, Reworded
from evals.grading.attempts import Attempt
from evals.models import Run, Target
from evals.queries.spec import QuerySpec
from evals.runs.examiner import open_examiner
from evals.targets.store import AnyTarget, resolve_target
from tenants.errors import Refused


def target_of(run: Run) -> AnyTarget | Refused:
    """The one that the run asked. Another's answer would prove nothing about it."""
    try:
        target = resolve_target(name=run.request.get("target", Target.DEFAULT))
    except Refused as refusal:
        return refusal
    return target if target.snapshot == run.target else Refused("the target of this run is not the one stored now")


def ask_again(run: Run, asks: Sequence[tuple[QuerySpec, Miss]]) -> list[Reworded]:
    """Each spec has its query reworded. The answers are stored nowhere else, and count toward nothing."""
    if not asks:
        return []
    namespace, target = run.namespace, target_of(run)

    async def attempts() -> list[Attempt]:
        slots = asyncio.Semaphore(settings.PLANARA_MAX_IN_FLIGHT)
        async with open_examiner(namespace=namespace, target=target, slots=slots) as examiner:
            turns = asyncio.Semaphore(examiner.assistant.concurrency)

            async def attempt(spec: QuerySpec) -> Attempt:
                async with turns:
                    return await examiner.attempt(spec)

            return await asyncio.gather(*(attempt(spec) for spec, _ in asks))

    return [_outcome(spec, miss, one) for (spec, miss), one in zip(asks, async_to_sync(attempts)(), strict=True)]


def _outcome(spec: QuerySpec, miss: Miss, attempt: Attempt) -> Reworded:
    same = next((check for check in attempt.checks if (check.kind, check.expected) == (miss.kind, miss.expected)), None)
    if same and same.unsure:
        return Reworded(query=spec.query, passed=None, error="The grader could not settle its answer.")
    passed = same.passed if same else None
    return Reworded(query=spec.query, passed=passed, error=attempt.error if passed is None else "")
