"""Grades by the fact rules without holding up the asking: in the event loop at first, in a second process if busy."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from typing import Self

from pydantic import TypeAdapter

from evals.domain.attempts import Attempt, Check, Grounding
from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade

LONG_REPLY_CHARS = 20_000
# A second process takes half a second to start. It pays once grading has taken this long, and this share of the time.
BUSY_S, BUSY_SHARE = 0.25, 0.3
# Pydantic's JSON is several times quicker than pickle for these classes.
_ASKED = TypeAdapter(list[tuple[QuerySpec, Reply]])
_GRADED = TypeAdapter(list[tuple[tuple[Check, ...], Grounding | None]])

Graded = list[tuple[tuple[Check, ...], Grounding | None]]


class GraderPool:
    """Use it with `async with`."""

    def __init__(self) -> None:
        self._began, self._busy_s = 0.0, 0.0
        self._pool: ProcessPoolExecutor | None = None
        self._started: Future[bytes] = Future()
        self._batch: list[tuple[QuerySpec, Reply]] = []
        self._graded: asyncio.Task[Graded]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._pool:
            await asyncio.to_thread(self._pool.shutdown, cancel_futures=True)

    async def grade(self, spec: QuerySpec, reply: Reply) -> Attempt:
        is_long = len(reply.answer) + sum(len(source.text) for source in reply.sources) > LONG_REPLY_CHARS
        # A tenant's pattern or a plug-in may be slow, and every namespace's run shares this loop.
        if is_long or reply.turns or spec.must_match or spec.must_not_match or spec.python_checks:
            return await asyncio.to_thread(grade, spec, reply)
        if self._started.done():
            # Replies that arrive together travel together, since each trip costs as much as grading one.
            if not (place := len(self._batch)):
                self._graded = asyncio.create_task(self._send_batch())
            self._batch.append((spec, reply))
            if graded := await asyncio.shield(self._graded):
                return Attempt(reply, graded[place][0], grounding=graded[place][1])
        # Other replies that have arrived are timed first, or this one's grading would count as their latency.
        await asyncio.sleep(0)
        started = time.perf_counter()
        attempt = grade(spec, reply)
        self._began, self._busy_s = self._began or started, self._busy_s + time.perf_counter() - started
        is_busy = self._busy_s > max(BUSY_S, BUSY_SHARE * (started - self._began))
        if is_busy and not self._pool and (os.cpu_count() or 1) > 1:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_process)
            self._started = self._pool.submit(_grade_batch, _ASKED.dump_json([(spec, Reply())]))
        return attempt

    async def _send_batch(self) -> Graded:
        """Empty if the process has died or a reply tripped the grader. Each is then graded in the loop."""
        asked, self._batch = _ASKED.dump_json(self._batch, exclude_defaults=True), []
        with suppress(Exception):
            graded = await asyncio.get_running_loop().run_in_executor(self._pool, _grade_batch, asked)
            return _GRADED.validate_json(graded)
        return []


def _start_process() -> None:
    # Ctrl-C is for the parent to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.freeze()
    gc.set_threshold(5000)


def _exit_with_parent() -> None:
    """A pool's process would otherwise wait for good after `kill -9` of its parent."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)


def _grade_batch(asked: bytes) -> bytes:
    attempts = (grade(spec, reply) for spec, reply in _ASKED.validate_json(asked))
    return _GRADED.dump_json([(attempt.checks, attempt.grounding) for attempt in attempts], exclude_defaults=True)
