"""Gets one graded answer to a query, and grades stored answers again."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from evals.entailments import ModelGrader, open_model_grader
from evals.grading.attempts import Attempt
from evals.grading.overruling import reviewed
from evals.judge import Judge
from evals.queries.spec import QuerySpec
from evals.runs.cases import Case
from evals.runs.conversing import converse
from evals.runs.grader import Grader
from evals.targets.connecting import open_assistant
from evals.targets.protocol import Assistant, Question, Reply
from evals.targets.store import AnyTarget
from integrations.provider.chat import Chat, has_chat_model
from tenants.database import UNREACHABLE
from tenants.errors import Refused
from tenants.models import Namespace

logger = logging.getLogger(__name__)


class Examiner:
    def __init__(
        self, *, assistant: Assistant, namespace: str, grader: Grader, model: ModelGrader, judge: Judge | None
    ) -> None:
        self.assistant = assistant
        self._namespace = namespace
        self._grader = grader
        self._model = model
        self._judge = judge

    async def attempt(self, spec: QuerySpec, earlier: Sequence[Attempt] = ()) -> Attempt:
        question = Question(spec.query, self._namespace, spec.vars)
        asking = converse(self.assistant, question, spec.scenario) if spec.scenario else self.assistant.ask(question)
        reply = await asking
        return _repeated(spec, reply, earlier) or await self.grade(spec, reply)

    async def grade(self, spec: QuerySpec, reply: Reply) -> Attempt:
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
            return Attempt(Reply(reply.answer, error=why, turns=reply.turns))
        return await self._judge.settle(spec, attempt) if self._judge else attempt

    async def grade_again(self, case: Case, log: Sequence[Attempt], *, until_passed: bool = False) -> list[Attempt]:
        again: list[Attempt] = []
        for attempt in log:
            graded = _repeated(case.spec, attempt.reply, again) or await self.grade(case.spec, attempt.reply)
            again.append(reviewed(graded, case.verdicts))
            if until_passed and again[-1].passed:
                break
        return again

    @property
    def has_judge(self) -> bool:
        return self._judge is not None


def _repeated(spec: QuerySpec, reply: Reply, earlier: Sequence[Attempt]) -> Attempt | None:
    """A steady assistant repeats itself, and only a limit on latency can tell such answers apart."""
    for one in () if spec.max_latency_ms else earlier:
        if one.passed is not None and replace(one.reply, latency_ms=reply.latency_ms) == reply:
            return replace(one, reply=reply)
    return None


@dataclass(frozen=True)
class NoAssistant:
    """Stands where a namespace has no usable target."""

    why: str
    concurrency: int = 8

    async def ask(self, question: Question) -> Reply:
        return Reply(error=self.why, long_wait=True)

    def give_another_chance(self) -> None:
        pass


@asynccontextmanager
async def open_examiner(
    *, namespace: Namespace, target: AnyTarget | Refused, slots: asyncio.Semaphore, grader: Grader | None = None
) -> AsyncIterator[Examiner]:
    async with AsyncExitStack() as stack:
        assistant: Assistant
        if isinstance(target, Refused):
            assistant = NoAssistant(str(target))
        else:
            assistant = await stack.enter_async_context(open_assistant(target, slots=slots))
        judge = None
        if has_chat_model():
            judge = Judge(namespace, await stack.enter_async_context(Chat(namespace=namespace, purpose="judge")))
        grader = grader or await stack.enter_async_context(Grader())
        model = stack.enter_context(open_model_grader(namespace))
        yield Examiner(assistant=assistant, namespace=namespace.slug, grader=grader, model=model, judge=judge)
