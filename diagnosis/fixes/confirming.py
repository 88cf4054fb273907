"""Asks again before a fix is blamed or praised, so that chance decides neither."""

import asyncio
from collections.abc import Mapping
from uuid import UUID

from asgiref.sync import async_to_sync
from django.conf import settings

from diagnosis.causes.asking import target_of
from evals.grading.overruling import reviewed
from evals.models import AnswerReview, Result, Run
from evals.rules.terms import NO_VERDICT
from evals.runs.examiner import Examiner, open_examiner


def repeats(run: Run, asks: Mapping[Result, int]) -> dict[UUID, bool | None]:
    """By query: whether so many more answers all end as its result did. None after an error or unsure answer."""
    if not asks:
        return {}
    namespace, target = run.namespace, target_of(run)
    verdicts = AnswerReview.verdicts([result.query_id for result in asks])

    async def ask(result: Result, examiner: Examiner, turns: asyncio.Semaphore) -> bool | None:
        overruled = verdicts.get((result.query_id, result.revision.fingerprint), {})
        async with turns:
            for _ in range(asks[result]):
                outcome = reviewed(await examiner.attempt(result.revision.spec), overruled).outcome
                if outcome != result.outcome:
                    return None if outcome in NO_VERDICT else False
        return True

    async def ask_all() -> list[bool | None]:
        slots = asyncio.Semaphore(settings.PLANARA_MAX_IN_FLIGHT)
        async with open_examiner(namespace=namespace, target=target, slots=slots) as examiner:
            turns = asyncio.Semaphore(examiner.assistant.concurrency)
            return await asyncio.gather(*(ask(result, examiner, turns) for result in asks))

    return dict(zip((result.query_id for result in asks), async_to_sync(ask_all)(), strict=True))
