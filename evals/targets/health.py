"""Tells a target that is down from one that fails on some questions, or for a moment."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from evals.targets.protocol import Question, Reply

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
