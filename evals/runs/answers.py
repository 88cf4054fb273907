"""Asks one query once, outside any run. Nothing is stored, and it counts toward nothing."""

import asyncio
import logging
import os
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from asgiref.sync import async_to_sync

from core.database import UNREACHABLE
from core.errors import Refused
from evals.grading import piped
from evals.grading.attempts import Attempt
from evals.grading.checks import grade
from evals.grading.conversation import Conversation, as_one
from evals.grading.reviews import reviewed
from evals.model_grading import Judge, ModelGrader, open_model_grader
from evals.queries.spec import QuerySpec, Scenario
from evals.runs.run_queries import RunQuery
from evals.targets.client import open_assistant
from evals.targets.protocol import Assistant, Exchange, Question, Reply
from evals.targets.store import AnyTarget, resolve_target
from integrations.chat import Chat, has_chat_model
from tenants.models import Namespace

# PART Holds one diagnostic conversation with an assistant, in a session of its own.


async def converse(assistant: Assistant, opening: Question, scenario: Scenario) -> Reply:
    question = replace(opening, telemetry=scenario.telemetry, in_conversation=True)
    conversation = Conversation(scenario, question.text)
    said: list[tuple[str, Reply]] = []
    while True:
        reply = await assistant.ask(question)
        said.append((question.text, reply))
        if reply.error:
            return as_one(said)
        try:
            # In a thread, so that reading a long reply never shows up as another's latency.
            await asyncio.to_thread(conversation.hear, Exchange(question.text, reply.answer, reply.diagnostic))
        except Exception:
            # Grading reads the same turns, and makes of this an error of one query and not of the night.
            return as_one(said)
        if conversation.to_say is None:
            return as_one(said)
        question = question.followed_by(conversation.to_say, after=reply)


# PART Chooses where an answer is graded, so that grading doesn't hold up the asking.

LONG_REPLY_CHARS = 20_000
# A second process takes half a second to start. It pays once grading has taken this long, and this share of the time.
BUSY_S, BUSY_SHARE = 0.25, 0.3


class Grader:
    """Use it with `async with`."""

    def __init__(self) -> None:
        self._began, self._busy_s = 0.0, 0.0
        self._second: asyncio.Task[None] | None = None
        self._pipe: asyncio.StreamWriter | None = None
        self._waiting: deque[asyncio.Future[bytes]] = deque()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._second:
            self._second.cancel()
            await asyncio.wait([self._second])

    async def grade(self, spec: QuerySpec, reply: Reply) -> Attempt:
        if len(reply.answer) + sum(len(source.text) for source in reply.sources) > LONG_REPLY_CHARS or reply.turns:
            return await asyncio.to_thread(grade, spec, reply)
        if self._pipe and (graded := await self._send(self._pipe, spec, reply)):
            checks, grounding = piped.GRADED.validate_json(graded)
            return Attempt(reply, checks, grounding=grounding)
        # Other replies that have arrived are timed first, or this one's grading would count as their latency.
        await asyncio.sleep(0)
        started = time.perf_counter()
        attempt = grade(spec, reply)
        self._began, self._busy_s = self._began or started, self._busy_s + time.perf_counter() - started
        is_busy = self._busy_s > max(BUSY_S, BUSY_SHARE * (started - self._began))
        if is_busy and not self._second and (os.cpu_count() or 1) > 1:
            self._second = asyncio.create_task(self._keep_second_process(spec))
        return attempt

    def _send(self, pipe: asyncio.StreamWriter, spec: QuerySpec, reply: Reply) -> asyncio.Future[bytes]:
        pipe.write(piped.ASKED.dump_json((spec, reply), exclude_defaults=True) + b"\n")
        self._waiting.append(asyncio.get_running_loop().create_future())
        return self._waiting[-1]

    async def _keep_second_process(self, any_spec: QuerySpec) -> None:
        """If it ends, for whatever reason, what it held and all that follows is graded here."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", piped.__name__),
            cwd=Path(__file__).parents[2],
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            limit=2**24,
        )
        assert process.stdin and process.stdout
        try:
            # Nothing waits for it until it has answered once.
            self._send(process.stdin, any_spec, Reply())
            while (line := await process.stdout.readline()).endswith(b"\n"):
                self._pipe = process.stdin
                if not (waiter := self._waiting.popleft()).done():
                    waiter.set_result(line)
        finally:
            self._pipe = None
            for waiter in self._waiting:
                if not waiter.done():
                    waiter.set_result(b"")
            process.stdin.close()
            await process.communicate()


# PART Gets one graded answer to a query, and grades stored answers again.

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

    async def grade_again(self, case: RunQuery, log: Sequence[Attempt], *, until_passed: bool = False) -> list[Attempt]:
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


# PART Asks one query once, outside any run. Nothing is stored, and it counts toward nothing.


def try_query(*, namespace: Namespace, spec: QuerySpec) -> Attempt:
    target = resolve_target()

    async def attempt() -> Attempt:
        async with open_examiner(namespace=namespace, target=target, slots=asyncio.Semaphore()) as examiner:
            return await examiner.attempt(spec)

    return async_to_sync(attempt)()
