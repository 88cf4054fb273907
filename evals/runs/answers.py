"""Gets a graded answer to a query: asks the assistant, then the fact rules, the entailment model and the judge."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from asgiref.sync import async_to_sync
from django.conf import settings

from core.database import UNREACHABLE
from core.errors import Refused
from evals.domain.attempts import Attempt
from evals.domain.replies import Assistant, Question, Reply
from evals.domain.spec import QuerySpec
from evals.grading.pool import GraderPool
from evals.grading.reviews import reviewed
from evals.model_grading import Judge, ModelGrader, open_model_grader
from evals.runs.asking import ask_query
from evals.runs.run_queries import RunQuery
from evals.targets.client import open_assistant
from evals.targets.store import AnyTarget, resolve_target
from integrations.chat import Chat, has_chat_model
from tenants.models import Namespace

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Returned = TypeVar("Returned")


class Examiner:
    def __init__(
        self, *, assistant: Assistant, namespace: str, grader: GraderPool, model: ModelGrader, judge: Judge | None
    ) -> None:
        self.assistant = assistant
        self._namespace = namespace
        self._grader = grader
        self._model = model
        self._judge = judge

    async def attempt(self, spec: QuerySpec) -> Attempt:
        return await self.grade(spec, await self.ask(spec))

    async def ask(self, spec: QuerySpec) -> Reply:
        return await ask_query(self.assistant, spec, namespace=self._namespace)

    async def grade(self, spec: QuerySpec, reply: Reply, earlier: Sequence[Attempt] = ()) -> Attempt:
        if repeated := _repeated(spec, reply, earlier):
            return repeated
        try:
            attempt = await self._grader.grade(spec, reply)
            if attempt.needs_model:
                attempt = await self._model.grade(spec, reply)
        except UNREACHABLE:
            raise
        except Exception as error:
            # One answer that trips the grader must not cost the whole night.
            logger.exception("An answer could not be graded")
            why = f"The answer could not be graded ({type(error).__name__})."
            return Attempt(Reply(reply.answer, error=why, turns=reply.turns, usage=reply.usage))
        return await self._judge.settle(spec, attempt) if self._judge else attempt

    async def grade_again(
        self, query: RunQuery, log: Sequence[Attempt], *, until_passed: bool = False
    ) -> list[Attempt]:
        again: list[Attempt] = []
        for attempt in log:
            again.append(reviewed(await self.grade(query.spec, attempt.reply, again), query.verdicts))
            if until_passed and again[-1].passed:
                break
        return again

    @property
    def has_judge(self) -> bool:
        return self._judge is not None


@asynccontextmanager
async def open_examiner(
    *, namespace: Namespace, target: AnyTarget | Refused, slots: asyncio.Semaphore, grader: GraderPool | None = None
) -> AsyncIterator[Examiner]:
    async with AsyncExitStack() as stack:
        assistant: Assistant
        if isinstance(target, Refused):
            assistant = _NoAssistant(str(target))
        else:
            assistant = await stack.enter_async_context(open_assistant(target, slots=slots))
        judge = None
        if has_chat_model():
            judge = Judge(namespace, await stack.enter_async_context(Chat(namespace=namespace, purpose="judge")))
        grader = grader or await stack.enter_async_context(GraderPool())
        model = stack.enter_context(open_model_grader(namespace))
        yield Examiner(assistant=assistant, namespace=namespace.slug, grader=grader, model=model, judge=judge)


def ask_each(
    *,
    namespace: Namespace,
    target: AnyTarget | Refused,
    items: Iterable[Item],
    ask: Callable[[Examiner, Item], Awaitable[Returned]],
) -> list[Returned]:
    """Ask a target outside any run, as many at once as it allows. Nothing is stored or counted."""

    async def ask_all() -> list[Returned]:
        slots = asyncio.Semaphore(settings.PLANARA_MAX_IN_FLIGHT)
        async with open_examiner(namespace=namespace, target=target, slots=slots) as examiner:
            turns = asyncio.Semaphore(examiner.assistant.concurrency)

            async def ask_one(item: Item) -> Returned:
                async with turns:
                    return await ask(examiner, item)

            return await asyncio.gather(*map(ask_one, items))

    return async_to_sync(ask_all)()


def try_query(*, namespace: Namespace, spec: QuerySpec) -> Attempt:
    return ask_each(namespace=namespace, target=resolve_target(), items=[spec], ask=Examiner.attempt)[0]


def _repeated(spec: QuerySpec, reply: Reply, earlier: Sequence[Attempt]) -> Attempt | None:
    """The verdict on an identical earlier reply. Only a latency check could grade the two differently."""
    for one in () if spec.max_latency_ms else earlier:
        if one.passed is not None and replace(one.reply, latency_ms=reply.latency_ms, usage=reply.usage) == reply:
            return replace(one, reply=reply)
    return None


@dataclass(frozen=True)
class _NoAssistant:
    """Used where a namespace has no usable target, so that each query ends in an error that says why."""

    why: str
    concurrency: int = 8

    async def ask(self, question: Question) -> Reply:
        return Reply(error=self.why, long_wait=True)

    def give_another_chance(self) -> None:
        pass
