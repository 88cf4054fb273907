"""Gets one graded answer to a query, and shows stored answers as today's grader sees them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from evals.entailments import ModelGrader, open_model_grader
from evals.grading.attempts import Attempt
from evals.grading.overruling import is_reviewed, reviewed
from evals.judge import Judge
from evals.queries.spec import QuerySpec
from evals.rules.asking import Reference, best_answer, first_answer, outcome_of_entry, unsupported_in
from evals.rules.terms import NONE_PASSED, SOME_PASSED, Outcome
from evals.runs.cases import Case, StoredEntry
from evals.runs.conversing import converse
from evals.runs.grader import Grader
from evals.targets.connecting import open_assistant
from evals.targets.protocol import Assistant, Question, Reply, Source
from evals.targets.store import AnyTarget
from integrations.provider.chat import Chat, has_chat_model
from tenants.database import UNREACHABLE
from tenants.errors import Refused
from tenants.models import Namespace

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Standing:
    """What a golden query is compared with."""

    reference: Reference | None = None
    entry_id: int | None = None
    # Its entry in the baseline, which is its reference too unless it has earned a better one.
    locked: Reference | None = None


class Examiner:
    def __init__(
        self, *, assistant: Assistant, namespace: str, grader: Grader, model: ModelGrader, judge: Judge | None
    ) -> None:
        self.assistant = assistant
        self._namespace = namespace
        self._grader = grader
        self._model = model
        self._judge = judge

    async def attempt(self, spec: QuerySpec) -> Attempt:
        question = Question(spec.query, self._namespace, spec.vars)
        asking = converse(self.assistant, question, spec.scenario) if spec.scenario else self.assistant.ask(question)
        return await self.grade(spec, await asking)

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

    async def grade_again(self, case: Case, log: Sequence[Attempt]) -> list[Attempt]:
        return [reviewed(await self.grade(case.spec, attempt.reply), case.verdicts) for attempt in log]

    async def standing(self, case: Case) -> Standing:
        locked = await self._view(case, case.locked)
        if case.earned and (not locked or locked.outcome in NONE_PASSED):
            return Standing(await self._view(case, case.earned), case.earned.id, locked)
        return Standing(locked, case.locked.id if case.locked else None, locked)

    async def _view(self, case: Case, entry: StoredEntry | None) -> Reference | None:
        """A change in our grader must never show up as a change in their assistant."""
        if entry is None:
            return None
        if not entry.is_of_another_grader:
            if not is_reviewed(entry.log, case.verdicts):
                return Reference(entry.outcome, entry.confidence, entry.unsupported)
            # A file's entry comes without its checks, and they are part of what a verdict is for.
            log = entry.log if any(one.checks for one in entry.log) else await self.grade_again(case, entry.log)
            outcome = outcome_of_entry(entry.outcome, [reviewed(attempt, case.verdicts) for attempt in log])
            return Reference(outcome, entry.confidence, entry.unsupported)
        log = await self.grade_again(case, entry.log)
        unsupported = unsupported_in(first_answer(log))
        outcome = outcome_of_entry(entry.outcome, [await self._with_source_texts(case, attempt) for attempt in log])
        # Were it lowered, taking the chat model away would stop the guarding of this query, and the run would be green.
        if outcome in NONE_PASSED and not self._judge and _judge_passed(entry) and not any(one.review for one in log):
            return Reference(entry.outcome, entry.confidence, unsupported, needs_judge=outcome == Outcome.FAILED)
        return Reference(outcome, entry.confidence, unsupported)

    async def _with_source_texts(self, case: Case, stored: Attempt) -> Attempt:
        """A baseline file has no source texts, so its answer passes a grounding check unread.

        Where this run's answer misses that check with much the same sources, the stored one is read against them too.
        """
        then = stored.reply.sources
        if not stored.passed or not then or any(source.text for source in then):
            return stored
        missed = (one.reply for one in case.log if any(check.kind == "grounding" for check in one.misses))
        if not (now := next(missed, None)) or 2 * len(_ids(then) & _ids(now.sources)) < len(_ids(then)):
            return stored
        read = await self.grade(case.spec, replace(stored.reply, sources=now.sources))
        # A value that the sources lack was checked at the lock, so it is they that have changed.
        misses = [check for check in read.misses if check.kind == "grounding" and not check.firm]
        return reviewed(replace(stored, checks=(*stored.checks, *misses)), case.verdicts)


def _judge_passed(entry: StoredEntry) -> bool:
    """A file's entry has no checks to tell by, so there it is enough that its grader had a judge."""
    checks = best_answer(entry.log).checks
    return entry.outcome in SOME_PASSED and (any(check.judge for check in checks) if checks else entry.had_judge)


def _ids(sources: Sequence[Source]) -> set[tuple[str, str, str]]:
    return {(source.chunk_id, source.document_id, source.title) for source in sources}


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
