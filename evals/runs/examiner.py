"""Gets one graded answer to a query, and shows stored answers as today's grader sees them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from evals.grading.attempts import Attempt
from evals.grading.overruling import is_reviewed, reviewed
from evals.judge import Judge
from evals.queries.spec import QuerySpec
from evals.rules.asking import Reference, outcome_of
from evals.rules.terms import Outcome
from evals.runs.cases import Case, StoredEntry
from evals.runs.conversing import converse
from evals.runs.grader import Grader
from evals.targets.connecting import open_assistant
from evals.targets.protocol import Assistant, Question, Reply
from evals.targets.store import AnyTarget
from integrations.provider.chat import Chat, has_chat_model
from tenants.errors import Refused
from tenants.models import Namespace

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Standing:
    """What a golden query is compared with."""

    reference: Reference | None = None
    entry_id: int | None = None
    baseline_outcome: Outcome | None = None


class Examiner:
    def __init__(self, *, assistant: Assistant, namespace: str, grader: Grader, judge: Judge | None) -> None:
        self.assistant = assistant
        self._namespace = namespace
        self._grader = grader
        self._judge = judge

    async def attempt(self, spec: QuerySpec) -> Attempt:
        question = Question(spec.query, self._namespace, spec.vars)
        asking = converse(self.assistant, question, spec.scenario) if spec.scenario else self.assistant.ask(question)
        return await self.grade(spec, await asking)

    async def grade(self, spec: QuerySpec, reply: Reply) -> Attempt:
        try:
            attempt = await self._grader.grade(spec, reply)
        except Exception as error:
            # One answer that trips the grader must not cost the whole night.
            logger.exception("An answer could not be graded")
            why = f"The answer could not be graded ({type(error).__name__})."
            return Attempt(Reply(reply.answer, error=why, turns=reply.turns))
        return await self._judge.settle(spec, attempt) if self._judge else attempt

    async def grade_again(self, case: Case, log: Sequence[Attempt]) -> list[Attempt]:
        return [reviewed(await self.grade(case.spec, attempt.reply), case.verdicts) for attempt in log]

    async def standing(self, case: Case) -> Standing:
        locked = await self._view(case, case.locked)
        baseline_outcome = locked.outcome if locked else None
        if case.earned and baseline_outcome in (None, Outcome.FAILED):
            return Standing(await self._view(case, case.earned), case.earned.id, baseline_outcome)
        return Standing(locked, case.locked.id if case.locked else None, baseline_outcome)

    async def _view(self, case: Case, entry: StoredEntry | None) -> Reference | None:
        """A change in our grader must never show up as a change in their assistant."""
        if entry is None:
            return None
        outcome = entry.outcome
        if entry.is_of_another_grader:
            outcome = outcome_of(await self.grade_again(case, entry.log))
        elif is_reviewed(entry.log, case.verdicts):
            outcome = outcome_of([reviewed(attempt, case.verdicts) for attempt in entry.log])
        return Reference(entry.outcome if outcome == Outcome.ERROR else outcome, entry.confidence)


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
        yield Examiner(assistant=assistant, namespace=namespace.slug, grader=grader, judge=judge)
