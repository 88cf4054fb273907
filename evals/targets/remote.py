"""An assistant behind an HTTP API: when to ask it, when to ask again, and when to stop."""

import asyncio
import time
from dataclasses import replace

from evals.targets.config import TargetConfig
from evals.targets.exchange import Exchange, Outcome, Request
from evals.targets.health import Health
from evals.targets.pacing import LONGEST_WAIT_S, PATIENCE, Pace
from evals.targets.protocol import Question, Reply
from evals.targets.templates import MissingVariable
from integrations.http import TimedOut


class RemoteAssistant:
    def __init__(self, config: TargetConfig, exchange: Exchange, slots: asyncio.Semaphore) -> None:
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

    async def _obtain(self, request: Request, asked_at: float) -> Outcome:
        try:
            outcome = await self._persist(request, asked_at)
            # A token may be revoked before it expires. The refused one has been dropped.
            if self._has_tokens and outcome.failure and outcome.failure.status == 401:
                outcome = await self._persist(request, asked_at)
            return outcome
        finally:
            self._pace.leave(request)

    async def _persist(self, request: Request, asked_at: float) -> Outcome:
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

    async def _send(self, request: Request) -> tuple[Outcome, bool]:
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


def _long_wait(outcome: Outcome, reason: str) -> Outcome:
    return replace(outcome, reply=Reply(error=f"{outcome.reply.error} {reason}", long_wait=True))
