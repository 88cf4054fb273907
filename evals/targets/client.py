"""Opens the assistant behind a target. The one place that knows which kinds of assistant there are."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from evals.targets.config import TargetConfig
from evals.targets.exchange import ExchangeResult, Request, Requester
from evals.targets.protocol import Assistant, Question, Reply
from evals.targets.store import AnyTarget, BuiltinTarget
from evals.targets.templates import MissingVariable
from integrations.http import Client, TimedOut

# PART Holds back every question to a target that has a request rate, or has asked us to slow down.

LONGEST_WAIT_S = 60
# Refusals in a row that a question may get though it went first. With no Retry-After, their waits outlast a minute.
PATIENCE = 6
FIRST_WAIT_S = 1.0
_HEAD_START_S = 0.005


class Pace:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._interval_s = 60 / requests_per_minute if requests_per_minute else 0.0
        self._resume_at = 0.0
        # The refused asks, oldest first, each with its count of refusals. The oldest goes first, so none starves.
        self._refused: dict[object, int] = {}
        self._open = 0
        self._given_up = False

    @property
    def paused(self) -> bool:
        return self._resume_at > time.monotonic()

    async def wait(self, ask: object) -> None:
        while (left := self._resume_at - time.monotonic()) > 0:
            place = list(self._refused).index(ask) if ask in self._refused else len(self._refused)
            await asyncio.sleep(left + min(place, 20) * _HEAD_START_S)

    def opening(self, ask: object) -> bool:
        """Whether this request has the target to itself, so that a refusal can't be blamed on our other ones."""
        self._open += 1
        self._resume_at = time.monotonic() + self._interval_s
        return self._open == 1 and next(iter(self._refused), None) is ask

    def closed(self) -> None:
        self._open -= 1

    def pause(self, ask: object, *, seconds: float | None, went_first: bool, patience: int) -> bool:
        """Take note of a refusal. False means that waiting longer for this ask is of no use."""
        refusals = self._refused[ask] = self._refused.get(ask, 0) + went_first
        self._given_up = self._given_up or refusals >= patience
        if not self._given_up:
            self._resume_at = max(self._resume_at, time.monotonic() + (seconds or FIRST_WAIT_S * 2**refusals))
        return not self._given_up

    def accepted(self) -> None:
        self._given_up = False

    def leave(self, ask: object) -> None:
        self._refused.pop(ask, None)


# PART Tells a target that is down from one that fails on some questions, or for a moment.

# So many different questions must fail, with no sign of life between them, before any is skipped.
FAILURES_FOR_VERDICT = 16
# The waits before retries. An outage shorter than their sum costs no answer.
WAITS_S = (0.2, 0.8, 1.5)
# Trouble that may pass must also last this long. Quick errors cost little, so more questions get their turn.
OUTAGE_S = 3.0


class Health:
    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._needed = FAILURES_FOR_VERDICT
        # A question that failed before says nothing new about the target when it fails the same way again.
        self._seen_failing: set[tuple[str, str, str]] = set()
        self._failures = 0
        self._failing_since: float | None = None
        self._alive_at = 0.0
        self._verdict: Reply | None = None
        self._open = 0
        self._settled = asyncio.Event()
        self._free_asks = 0
        self._probe_gap = self._until_probe = 4

    async def excuse(self) -> Reply | None:
        """The reply to give without asking, if the target is down and this question is not to probe it."""
        if self._verdict is None:
            return None
        if self._free_asks:
            self._free_asks -= 1
            self._settled.clear()
            return None
        # Errors come faster than answers, so the questions that are still out may yet prove the verdict wrong.
        if self._open:
            await self._settled.wait()
        else:
            self._settled.set()
        if self._verdict is None:
            return None
        self._until_probe -= 1
        if self._until_probe:
            return self._verdict
        # Ever wider gaps sample the rest of the run at little cost, however long it is.
        self._probe_gap = self._until_probe = self._probe_gap * 8 // 5
        return None

    @contextmanager
    def asking(self) -> Iterator[None]:
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
            if not self._open:
                self._settled.set()

    def alive(self) -> None:
        self._alive_at = time.monotonic()
        if self._verdict:
            if self._settled.is_set():
                # Questions were skipped for nothing, so the next verdict takes more.
                self._needed *= FAILURES_FOR_VERDICT
            self._verdict, self._free_asks = None, 0
            self._settled.set()
        self._failures, self._failing_since = 0, None

    def wait_before_retry(self, retry: int, asked_at: float) -> float | None:
        """None once retrying has stopped being of use."""
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if now - self._failing_since >= sum(WAITS_S):
            return None
        # While others get answers there is no outage to sit out.
        return WAITS_S[0] if self._alive_at > asked_at and retry > 1 else WAITS_S[min(retry, len(WAITS_S) - 1)]

    def failed(self, question: Question, reply: Reply, *, asked_at: float, may_pass: bool) -> None:
        key = (question.text, repr(question.vars), reply.error)
        self._failures += key not in self._seen_failing
        self._seen_failing.add(key)
        self._failing_since = self._failing_since or max(asked_at, self._alive_at)
        if may_pass and time.monotonic() - self._failing_since < OUTAGE_S:
            return
        if self._failures >= self._needed and self._verdict is None:
            self._verdict = Reply(error=reply.error, long_wait=reply.long_wait)
            self._probe_gap = self._until_probe = 4
            self._settled.clear()

    def give_another_chance(self) -> None:
        self._failing_since = None
        if self._verdict is None:
            self._failures = 0
        elif not self._verdict.long_wait:
            self._free_asks = max(self._concurrency, 4)


# PART An assistant behind an HTTP API: when to ask it, when to ask again, and when to stop.


class RemoteAssistant:
    def __init__(self, config: TargetConfig, exchange: Requester, slots: asyncio.Semaphore) -> None:
        self.concurrency = config.concurrency
        self._retries = config.retries
        self._has_tokens = config.auth is not None
        self._exchange = exchange
        self._slots = slots
        self._turns = asyncio.Semaphore(config.concurrency)
        self._health = Health(config.concurrency)
        self._pace = Pace(config.requests_per_minute)

    async def ask(self, question: Question) -> Reply:
        try:
            request = self._exchange.prepare_start(question) or self._exchange.prepare(question)
        except MissingVariable as error:
            return Reply(error=str(error))
        async with self._turns:
            if excuse := await self._health.excuse():
                return excuse
            asked_at = time.monotonic()
            with self._health.asking():
                outcome = await self._obtain(request, asked_at)
                if request.starts_session and (issued := outcome.reply.issued_session):
                    request = self._exchange.prepare(replace(question, issued_session=issued))
                    outcome = await self._obtain(request, asked_at)
                    outcome = replace(outcome, reply=replace(outcome.reply, issued_session=issued))
                if failure := outcome.failure:
                    may_pass = not (failure.permanent or failure.retry_after or outcome.reply.long_wait)
                    self._health.failed(question, outcome.reply, asked_at=asked_at, may_pass=may_pass)
                else:
                    self._health.alive()
                    self._pace.accepted()
            return outcome.reply

    def give_another_chance(self) -> None:
        self._health.give_another_chance()

    async def _obtain(self, request: Request, asked_at: float) -> ExchangeResult:
        try:
            outcome = await self._persist(request, asked_at)
            # A token may be revoked before it expires. The refused one has been dropped.
            if self._has_tokens and outcome.failure and outcome.failure.status == 401:
                outcome = await self._persist(request, asked_at)
            return outcome
        finally:
            self._pace.leave(request)

    async def _persist(self, request: Request, asked_at: float) -> ExchangeResult:
        retry = 0
        while True:
            outcome, went_first = await self._send(request)
            failure = outcome.failure
            # A timeout has had its time already; the run's end gives it one more try.
            if failure is None or failure.permanent or isinstance(failure, TimedOut):
                return outcome
            if (failure.retry_after or 0) > LONGEST_WAIT_S:
                return _long_wait(outcome, f"Its Retry-After asks for a wait of over {LONGEST_WAIT_S} s.")
            if failure.status == 429:
                if not self._pace.pause(request, seconds=failure.retry_after, went_first=went_first, patience=PATIENCE):
                    return _long_wait(outcome, "Waiting did not help. Check its quota.")
            elif failure.retry_after:
                patience = self._retries
                if not self._pace.pause(request, seconds=failure.retry_after, went_first=went_first, patience=patience):
                    return outcome
            else:
                wait = self._health.wait_before_retry(retry, asked_at)
                if wait is None or retry >= self._retries:
                    return outcome
                retry += 1
                await asyncio.sleep(wait)

    async def _send(self, request: Request) -> tuple[ExchangeResult, bool]:
        while True:
            await self._pace.wait(request)
            async with self._slots:
                # A pause may have begun while this request queued for its slot.
                if self._pace.paused:
                    continue
                went_first = self._pace.opening(request)
                try:
                    return await self._exchange.send(request), went_first
                finally:
                    self._pace.closed()


def _long_wait(outcome: ExchangeResult, reason: str) -> ExchangeResult:
    return replace(outcome, reply=Reply(error=f"{outcome.reply.error} {reason}", long_wait=True))


# PART Opens the assistant behind a target. The one place that knows which kinds of assistant there are.


@asynccontextmanager
async def open_assistant(target: AnyTarget, *, slots: asyncio.Semaphore) -> AsyncIterator[Assistant]:
    """`slots` is shared by all of a worker's runs; one is held only while a request is open."""
    if isinstance(target, BuiltinTarget):
        async with target.open() as assistant:
            yield assistant
    else:
        async with Client(ca_certificate=target.config.ca_certificate) as client:
            yield RemoteAssistant(target.config, Requester(target.config, target.secrets, client), slots)
