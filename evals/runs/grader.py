"""Chooses where an answer is graded, so that grading doesn't hold up the asking."""

import asyncio
import os
import sys
import time
from collections import deque
from pathlib import Path
from typing import Self

from evals.grading import piped
from evals.grading.attempts import Attempt
from evals.grading.checks import grade
from evals.queries.spec import QuerySpec
from evals.targets.protocol import Reply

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
