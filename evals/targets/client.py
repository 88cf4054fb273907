"""Asks the assistant behind a target, with rate limits, retries and a circuit breaker."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from evals.domain.replies import Assistant, Question, Reply
from evals.targets.config import TargetConfig
from evals.targets.exchange import ExchangeResult, Requester, TargetRequest
from evals.targets.pacing import Slots, paced
from evals.targets.store import AnyTarget, BuiltinTarget, FunctionTarget
from evals.targets.templates import CannotAsk
from integrations.http import Client, TimedOut

LONGEST_WAIT_S = 60
# The 429s in a row that a request may get while it is the only one open. With no Retry-After, the waits add up to over
# a minute.
MAX_REFUSALS = 6
FIRST_WAIT_S = 1.0
_HEAD_START_S = 0.005

# This many different questions must fail, with no success between them, before any is skipped.
FAILURES_TO_TRIP = 16
# The waits before retries. An outage shorter than their sum costs no answer.
WAITS_S = (0.2, 0.8, 1.5)
# Temporary errors, such as a 503, count only once they have lasted this long.
OUTAGE_S = 3.0


@asynccontextmanager
async def open_assistant(target: AnyTarget, *, slots: asyncio.Semaphore) -> AsyncIterator[Assistant]:
    """`slots` is shared by all of a worker's runs; one is held only while a request is open."""
    if isinstance(target, BuiltinTarget | FunctionTarget):
        async with target.open() as assistant:
            yield assistant
    else:
        async with Client(ca_certificate=target.config.ca_certificate) as client:
            requester = Requester(target.config, target.secrets, client, target.overridden, target.product_names)
            yield RemoteAssistant(target.config, requester, paced(target, slots))


class RemoteAssistant:
    """An assistant behind an HTTP API."""

    def __init__(self, config: TargetConfig, requester: Requester, slots: Slots) -> None:
        self.concurrency = config.concurrency
        self._retries = config.retries
        self._has_tokens = config.auth is not None
        self._requester = requester
        self._slots = slots
        self._turns = asyncio.Semaphore(config.concurrency)
        self._breaker = CircuitBreaker(config.concurrency)
        self._throttle = Throttle()

    async def ask(self, question: Question) -> Reply:
        try:
            request = self._requester.prepare_start(question) or self._requester.prepare(question)
        except CannotAsk as error:
            return Reply(error=str(error))
        async with self._turns:
            if reply := await self._breaker.reply_if_down():
                return reply
            asked_at = time.monotonic()
            with self._breaker.asking():
                result = await self._send_with_fresh_token(request, asked_at)
                if request.starts_session and (issued := result.reply.issued_session):
                    request = self._requester.prepare(replace(question, issued_session=issued))
                    result = await self._send_with_fresh_token(request, asked_at)
                    result = replace(result, reply=replace(result.reply, issued_session=issued))
                if failure := result.failure:
                    is_temporary = not (failure.permanent or failure.retry_after or result.reply.long_wait)
                    self._breaker.failed(question, result.reply, asked_at=asked_at, is_temporary=is_temporary)
                else:
                    self._breaker.alive()
                    self._throttle.accepted()
            return result.reply

    def give_another_chance(self) -> None:
        self._breaker.give_another_chance()

    async def _send_with_fresh_token(self, request: TargetRequest, asked_at: float) -> ExchangeResult:
        try:
            result = await self._send_with_retries(request, asked_at)
            # A token may be revoked before it expires. The refused one has been dropped.
            if self._has_tokens and result.failure and result.failure.status == 401:
                result = await self._send_with_retries(request, asked_at)
            return result
        finally:
            self._throttle.leave(request)

    async def _send_with_retries(self, request: TargetRequest, asked_at: float) -> ExchangeResult:
        retry = 0
        while True:
            result, went_first = await self._send(request)
            failure = result.failure
            # A timeout is not retried here. The end of the run gives it one more try.
            if failure is None or failure.permanent or isinstance(failure, TimedOut):
                return result
            if (failure.retry_after or 0) > LONGEST_WAIT_S:
                return _long_wait(result, f"Its Retry-After asks for a wait of over {LONGEST_WAIT_S} s.")
            if failure.status == 429:
                if not self._throttle.pause(
                    request, seconds=failure.retry_after, went_first=went_first, max_refusals=MAX_REFUSALS
                ):
                    return _long_wait(result, "Waiting did not help. Check its quota.")
            elif failure.retry_after:
                max_refusals = self._retries
                if not self._throttle.pause(
                    request, seconds=failure.retry_after, went_first=went_first, max_refusals=max_refusals
                ):
                    return result
            else:
                wait = self._breaker.wait_before_retry(retry, asked_at)
                if wait is None or retry >= self._retries:
                    return result
                retry += 1
                await asyncio.sleep(wait)

    async def _send(self, request: TargetRequest) -> tuple[ExchangeResult, bool]:
        while True:
            await self._throttle.wait(request)
            async with self._slots:
                # A pause may have begun while this request queued for its slot.
                if self._throttle.paused:
                    continue
                went_first = self._throttle.opening(request)
                try:
                    return await self._requester.send(request), went_first
                finally:
                    self._throttle.closed()


class Throttle:
    """Delays requests to a target that has asked us to slow down."""

    def __init__(self) -> None:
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
        """Counts a request as open. True if it is the only one, so our other requests can't cause its refusal."""
        self._open += 1
        return self._open == 1 and next(iter(self._refused), None) is ask

    def closed(self) -> None:
        self._open -= 1

    def pause(self, ask: object, *, seconds: float | None, went_first: bool, max_refusals: int) -> bool:
        """Records a refusal. Returns False if this request should stop waiting."""
        refusals = self._refused[ask] = self._refused.get(ask, 0) + went_first
        self._given_up = self._given_up or refusals >= max_refusals
        if not self._given_up:
            self._resume_at = max(self._resume_at, time.monotonic() + (seconds or FIRST_WAIT_S * 2**refusals))
        return not self._given_up

    def accepted(self) -> None:
        self._given_up = False

    def leave(self, ask: object) -> None:
        self._refused.pop(ask, None)


class CircuitBreaker:
    """Stops asking a target that is down, but not one that fails only on some questions or for a moment."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._needed = FAILURES_TO_TRIP
        # A question that failed before says nothing new about the target when it fails the same way again.
        self._seen_failing: set[tuple[str, str, str]] = set()
        self._failures = 0
        self._failing_since: float | None = None
        self._alive_at = 0.0
        self._down_reply: Reply | None = None
        self._open = 0
        self._settled = asyncio.Event()
        self._free_asks = 0
        self._probe_gap = self._until_probe = 4

    async def reply_if_down(self) -> Reply | None:
        """The reply to give without asking, if the target is down and this question is not to probe it."""
        if self._down_reply is None:
            return None
        if self._free_asks:
            self._free_asks -= 1
            self._settled.clear()
            return None
        # Errors come faster than answers, so wait for the open requests: they may show that the target is up.
        if self._open:
            await self._settled.wait()
        else:
            self._settled.set()
        if self._down_reply is None:
            return None
        self._until_probe -= 1
        if self._until_probe:
            return self._down_reply
        # Probe at growing intervals, so that even a long run sends few requests to a target that is down.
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
        if self._down_reply:
            if self._settled.is_set():
                # Questions were skipped though the target was up, so require more failures next time.
                self._needed *= FAILURES_TO_TRIP
            self._down_reply, self._free_asks = None, 0
            self._settled.set()
        self._failures, self._failing_since = 0, None

    def wait_before_retry(self, retry: int, asked_at: float) -> float | None:
        """None once retrying has stopped being of use."""
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if now - self._failing_since >= sum(WAITS_S):
            return None
        # Other questions get answers, so this is no outage and a short wait is enough.
        return WAITS_S[0] if self._alive_at > asked_at and retry > 1 else WAITS_S[min(retry, len(WAITS_S) - 1)]

    def failed(self, question: Question, reply: Reply, *, asked_at: float, is_temporary: bool) -> None:
        key = (question.text, repr((question.vars, question.history)), reply.error)
        self._failures += key not in self._seen_failing
        self._seen_failing.add(key)
        self._failing_since = self._failing_since or max(asked_at, self._alive_at)
        if is_temporary and time.monotonic() - self._failing_since < OUTAGE_S:
            return
        if self._failures >= self._needed and self._down_reply is None:
            self._down_reply = Reply(error=reply.error, long_wait=reply.long_wait)
            self._probe_gap = self._until_probe = 4
            self._settled.clear()

    def give_another_chance(self) -> None:
        self._failing_since = None
        if self._down_reply is None:
            self._failures = 0
        elif not self._down_reply.long_wait:
            self._free_asks = max(self._concurrency, 4)


def _long_wait(result: ExchangeResult, reason: str) -> ExchangeResult:
    return replace(result, reply=Reply(error=f"{result.reply.error} {reason}", long_wait=True))
