"""Grades by the fact rules without holding up the asking: in the event loop or, for many, in a second process."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Self

from evals.domain.attempts import Attempt
from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from evals.grading import process
from evals.grading.checks import grade

LONG_REPLY_CHARS = 20_000
# A second process takes half a second to start. It pays for this many answers.
MANY = 300
# Replies that arrive together travel together, since a trip costs as much as grading one.
BATCH = 32
LONGEST_LINE = 2**28

Batch = list[tuple[QuerySpec, Reply]]


class GraderPool:
    """Use it with `async with`."""

    def __init__(self) -> None:
        self._expected = self._graded = 0
        self._reading: asyncio.Task[None] | None = None
        # Set while the second process is ready.
        self._pipe: asyncio.StreamWriter | None = None
        self._batch: Batch = []
        self._sent: deque[list[asyncio.Future[process.Graded]]] = deque()
        self._waiters: list[asyncio.Future[process.Graded]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])

    def expect(self, answers: int) -> None:
        """So many more are coming. The second process can then start while the first of them are asked for."""
        self._expected += answers
        self._start_if_many()

    async def grade(self, spec: QuerySpec, reply: Reply) -> Attempt:
        is_long = len(reply.answer) + sum(len(source.text) for source in reply.sources) > LONG_REPLY_CHARS
        # A tenant's pattern or a plug-in may be slow, and every namespace's run shares this loop.
        if is_long or reply.turns or spec.must_match or spec.must_not_match or spec.python_checks:
            return await asyncio.to_thread(grade, spec, reply)
        if self._pipe:
            place, graded = len(self._batch), await self._queue(spec, reply)
            if graded:
                return Attempt(reply, graded[place][0], grounding=graded[place][1])
        # Other replies that have arrived are timed first, or this one's grading would count as their latency.
        await asyncio.sleep(0)
        self._graded += 1
        self._start_if_many()
        return grade(spec, reply)

    def _start_if_many(self) -> None:
        if max(self._expected, self._graded) >= MANY and not self._reading and (os.cpu_count() or 1) > 1:
            self._reading = asyncio.create_task(self._run_process())

    def _queue(self, spec: QuerySpec, reply: Reply) -> asyncio.Future[process.Graded]:
        """The checks of the whole batch. Empty if the process has died, or a reply tripped the grader."""
        loop = asyncio.get_running_loop()
        self._batch.append((spec, reply))
        self._waiters.append(waiter := loop.create_future())
        if len(self._batch) == 1:
            loop.call_soon(self._send)
        elif len(self._batch) == BATCH:
            self._send()
        return waiter

    def _send(self) -> None:
        if self._pipe and self._batch:
            # Half a surrogate pair can't be written. An empty batch comes back empty.
            line = b"[]"
            with suppress(ValueError):
                line = process.ASKED.dump_json(self._batch, exclude_defaults=True)
            self._pipe.write(line + b"\n")
            self._sent.append(self._waiters)
            self._batch, self._waiters = [], []

    async def _run_process(self) -> None:
        # Our packages come first, since a team's project may have an `evals` or `facts` of its own.
        path = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", process.__name__),
            stdin=PIPE,
            stdout=PIPE,
            env={**os.environ, "PYTHONPATH": path},
            limit=LONGEST_LINE,
            # Ctrl-C is for this process to handle.
            start_new_session=True,
        )
        assert child.stdin and child.stdout
        try:
            child.stdin.write(b"[]\n")
            await child.stdout.readline()
            self._pipe = child.stdin
            async for line in child.stdout:
                _answer(self._sent[0], process.GRADED.validate_json(line))
                self._sent.popleft()
        finally:
            self._pipe = None
            for waiters in (*self._sent, self._waiters):
                _answer(waiters, [])
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()


def _answer(waiters: list[asyncio.Future[process.Graded]], graded: process.Graded) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(graded)
