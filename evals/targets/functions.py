"""A team's Python function as the assistant. Needs no Django.

The function runs in a process of its own, so that a hang can be ended, and its prints and imports never meet ours.
"""

import asyncio
import json
import math
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, Self

from core.errors import Refused
from core.text import one_line, storable
from evals.domain.conditions import evaluate_conditions
from evals.domain.replies import Question, Reply, Usage
from evals.targets import function_host
from evals.targets.sources import read_passages, read_sources
from evals.targets.templates import compile_json

TIMEOUT_S = 60.0
# Loading a model takes longer than answering with it.
IMPORT_TIMEOUT_S = 600.0
ASYNC_CONCURRENCY = 4
HANGS_TO_GIVE_UP = 5
MAX_ANSWER_CHARS = 1_000_000
EXPECTED = 'Return a text, or {"answer": ..., "sources": [...]}.'

Message = dict[str, Any]
_history = compile_json("{{history}}")


class PythonFunction:
    """An `Assistant`. Entering it imports the function, or raises `Refused`."""

    def __init__(self, name: str, *, timeout_s: float = TIMEOUT_S) -> None:
        self.name = name
        self._timeout_s = timeout_s
        self._hung: set[str] = set()

    def __enter__(self) -> Self:
        self._process = _Process(self.name)
        try:
            loaded = self._process.loaded.result(IMPORT_TIMEOUT_S)
        except TimeoutError:
            loaded = {"error": f"Importing it took over {IMPORT_TIMEOUT_S:g} s."}
        except BaseException:
            self._process.kill()
            raise
        if "error" in loaded:
            self._process.close()
            raise Refused(f"The function {self.name} can't be used. {one_line(loaded['error'], 1000)}")
        # A plain function may not be safe to call from several threads.
        self.concurrency = ASYNC_CONCURRENCY if loaded["is_async"] else 1
        self._takes_history = "history" in loaded["keywords"]
        self._turns = asyncio.Semaphore(self.concurrency)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.close()

    async def ask(self, question: Question) -> Reply:
        asked = arguments_for(question)
        if asked["history"] and not self._takes_history:
            return Reply(error="This query is a follow-up, and the function takes no `history`. Add that parameter.")
        async with self._turns:
            if len(self._hung) >= HANGS_TO_GIVE_UP:
                return Reply(error=f"The function hung on {HANGS_TO_GIVE_UP} queries in a row.", long_wait=True)
            try:
                result = await self._call(asked)
            except TimeoutError:
                self._hung.add(question.text)
                return Reply(error=f"The function gave no answer within its time limit of {self._timeout_s:g} s.")
        self._hung.clear()
        if "error" in result:
            return Reply(error=one_line(storable(result["error"]), 1000))
        conditions = evaluate_conditions(question.conditions, result["returned"])
        return replace(reply_from(result["returned"]), latency_ms=result["latency_ms"], conditions=conditions)

    def give_another_chance(self) -> None:
        """A function that hung on several queries in a row stays given up."""

    async def _call(self, asked: Message) -> Message:
        while True:
            if self._process.has_ended:
                self._process = _Process(self.name)
            process = self._process
            try:
                if not process.loaded.done():
                    await asyncio.wait_for(asyncio.wrap_future(process.loaded), IMPORT_TIMEOUT_S)
                if "error" in (loaded := process.loaded.result()):
                    return loaded
                async with asyncio.timeout(self._timeout_s):
                    result = await asyncio.wrap_future(process.send(asked))
            except TimeoutError:
                process.kill()
                raise
            # A call that was cut off because another one hung is made again.
            if not (process.was_killed and "error" in result):
                return result


def arguments_for(question: Question) -> Message:
    return {"query": question.text, "history": _history(question), "vars": dict(question.vars)}


def reply_from(returned: Any) -> Reply:
    """What a function returned, as a reply or as an error that says what was expected."""
    fields = returned if isinstance(returned, Mapping) else {"answer": returned}
    if "answer" not in fields:
        keys = one_line(storable(", ".join(map(str, fields)))) or "none"
        return Reply(error=f"The function returned no `answer`. Its keys are: {keys}. {EXPECTED}")
    if type(answer := fields["answer"]) in (int, float):
        answer = str(answer)
    if not isinstance(answer, str):
        kind = "None" if answer is None else f"a {type(answer).__name__}"
        return Reply(error=f"The function's answer is {kind}. {EXPECTED}")
    if not answer.strip():
        return Reply(error="The function's answer is blank.")
    if len(answer) > MAX_ANSWER_CHARS:
        return Reply(error=f"The function's answer is over {MAX_ANSWER_CHARS:,} characters.")
    confidence = _amount(fields.get("confidence"))
    return Reply(
        answer=storable(answer),
        sources=read_sources(fields.get("sources"), storable) or read_passages(fields.get("context"), storable),
        confidence=confidence if confidence is not None and confidence <= 1 else None,
        usage=_usage(fields.get("usage")),
    )


def _usage(given: Any) -> Usage | None:
    if not isinstance(given, Mapping):
        return None
    sent, received, cost = (_amount(given.get(name)) for name in ("input_tokens", "output_tokens", "cost"))
    return Usage(None if sent is None else int(sent), None if received is None else int(received), cost)


def _amount(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < 10**12 and math.isfinite(value) else None


class _Process:
    """One life of `function_host`, and the calls that wait for it."""

    def __init__(self, name: str) -> None:
        environ = dict(os.environ)
        if environ.get("DJANGO_SETTINGS_MODULE") == "planara_eval.settings":
            del environ["DJANGO_SETTINGS_MODULE"]
        # In a session of its own, so that Ctrl-C stops the run and is not taken for the function's error.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-u", function_host.__file__, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environ,
            start_new_session=True,
        )
        assert self._child.stdin and self._child.stdout
        self._questions, self._results = self._child.stdin, self._child.stdout
        self.has_ended = self.was_killed = False
        self._ids = count(1)
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._waiting: dict[int, Future[Message]] = {}
        self._end: Message = {}
        self.loaded = self._expect(0)
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, asked: Message) -> Future[Message]:
        result = self._expect(number := next(self._ids))
        line = json.dumps({"id": number, **asked}).encode() + b"\n"
        # A long line fills the pipe, and would hold up the run for as long as the function doesn't read.
        if len(line) > 4096:
            threading.Thread(target=self._write, args=[line], daemon=True).start()
        else:
            self._write(line)
        return result

    def kill(self) -> None:
        self.has_ended = self.was_killed = True
        if self._child.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()

    def close(self) -> None:
        """Gives an idle process a moment for its exit handlers."""
        if not self._waiting:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._questions.close()
                self._child.wait(2)
        self.kill()

    def _expect(self, number: int) -> Future[Message]:
        result: Future[Message] = Future()
        # A future that is running can't be cancelled, so the reading thread can always settle it.
        result.set_running_or_notify_cancel()
        with self._lock:
            if self._end:
                result.set_result(self._end)
            else:
                self._waiting[number] = result
        return result

    def _write(self, line: bytes) -> None:
        # If the process has gone, the reading thread says so.
        with self._writing, suppress(OSError, ValueError):
            self._questions.write(line)
            self._questions.flush()

    def _read(self) -> None:
        with self._results:
            for line in self._results:
                with suppress(ValueError):
                    message = json.loads(line)
                    self._waiting.pop(message.get("id", 0)).set_result(message)
        self.has_ended = True
        code = self._child.wait()
        with self._lock:
            self._end = {"error": f"The function's process ended with exit code {code}."}
            while self._waiting:
                self._waiting.popitem()[1].set_result(self._end)
        with suppress(OSError):
            self._questions.close()
