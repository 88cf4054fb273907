"""Runs a parser in a child process, under caps on time and memory. Its crash or hang then harms nothing else.

A task is a function `task(ask, **arguments) -> bytes` in a module that needs no Django. It calls `ask(*numbers)` to
report progress or to get data from the parent. The child sends only JSON and bytes, never pickles.
"""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import psutil

from core.errors import Refused
from knowledge.documents.blocks import Unreadable

Ask = Callable[..., bytes]

POLL_S = 0.1
# Starting Python takes longer than reading a small file, so a child that is still small waits this long for the next.
IDLE_S = 5.0
REUSE_UNDER_MB = 250
MAX_MESSAGE_BYTES = 200 * 2**20
_SECRET = re.compile("KEY|SECRET|PASSWORD|TOKEN|DATABASE_|SMTP_URL|PLANARA_PROXY")
_ASK, _RESULT, _UNREADABLE, _REFUSED, _MEMORY, _CRASH = (bytes([kind]) for kind in range(6))


@dataclass(frozen=True)
class Limits:
    seconds: float
    megabytes: int
    # How long the task may go without calling `ask`.
    silent_s: float = 300


class Stopped(Exception):
    """The child crashed or passed a limit. The message goes on from a subject: “took over 45 minutes”."""


def call(
    task: Callable[..., bytes],
    arguments: dict[str, Any],
    *,
    limits: Limits,
    answer: Callable[..., bytes | None],
    while_waiting: Callable[[], object] = lambda: None,
) -> bytes:
    """`answer` gets what the task asks. An exception from it, or from `while_waiting`, kills the child."""
    child = _take_idle() or _Child()
    try:
        request = [f"{task.__module__}:{task.__name__}", arguments, limits.seconds, limits.megabytes]
        child.send(json.dumps(request).encode())
        result = child.follow(limits, answer, while_waiting)
    except (Unreadable, Refused):
        _keep_idle(child)
        raise
    except BaseException:
        child.kill()
        raise
    _keep_idle(child)
    return result


class _Child:
    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                cwd=Path(__file__).parents[2],
                env={name: value for name, value in os.environ.items() if not _SECRET.search(name)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.is_busy = False
        self.retirement: threading.Timer | None = None

    def send(self, message: bytes) -> None:
        self.is_busy = True
        # If the child has died, the next read says how.
        with suppress(OSError):
            self._pipe.send_bytes(message)

    def follow(self, limits: Limits, answer: Callable[..., bytes | None], while_waiting: Callable[[], object]) -> bytes:
        started = heard = time.monotonic()
        while True:
            kind, body = self._receive() if self._pipe.poll(POLL_S) else (b"", b"")
            if kind == _ASK:
                self.send(answer(*json.loads(body)) or b"")
                heard = time.monotonic()
            elif kind in (_RESULT, _UNREADABLE, _REFUSED):
                self.is_busy = False
                if kind == _RESULT:
                    return body
                raise (Unreadable if kind == _UNREADABLE else Refused)(json.loads(body))
            elif kind == _CRASH:
                raise Stopped(f"crashed ({json.loads(body)})")
            if kind == _MEMORY or self.megabytes() > limits.megabytes:
                raise Stopped(f"needed over {limits.megabytes:,} MB of memory")
            if time.monotonic() - started > limits.seconds:
                raise Stopped(f"took over {_duration(limits.seconds)}")
            if time.monotonic() - heard > limits.silent_s:
                raise Stopped(f"made no progress for {_duration(limits.silent_s)}")
            while_waiting()

    def megabytes(self) -> float:
        try:
            return float(psutil.Process(self.process.pid).memory_info().rss / 2**20)
        except psutil.Error:
            return 0

    def kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._pipe.close()

    def _receive(self) -> tuple[bytes, bytes]:
        try:
            message = self._pipe.recv_bytes(MAX_MESSAGE_BYTES)
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
            self.kill()
            if (code := self.process.returncode) == -signal.SIGKILL:
                raise Stopped("was killed, perhaps because the machine ran out of memory") from None
            raise Stopped(f"crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})") from None
        return message[:1], message[1:]


_idle: list[_Child] = []
os.register_at_fork(after_in_child=_idle.clear)


def _take_idle() -> _Child | None:
    with suppress(IndexError):
        child = _idle.pop()
        if child.retirement:
            child.retirement.cancel()
        if child.process.poll() is None:
            return child
        child.kill()
    return None


def _keep_idle(child: _Child) -> None:
    def retire() -> None:
        # Whoever takes it off the list owns it.
        with suppress(ValueError):
            _idle.remove(child)
            child.kill()

    if child.is_busy or child.megabytes() > REUSE_UNDER_MB:
        child.kill()
        return
    child.retirement = timer = threading.Timer(IDLE_S, retire)
    timer.daemon = True
    _idle.append(child)
    timer.start()


def _duration(seconds: float) -> str:
    return f"{seconds / 60:g} minutes" if seconds >= 120 else f"{seconds:g} s"


def _serve(pipe: Connection) -> None:
    one_at_a_time = threading.Lock()

    def ask(*numbers: int) -> bytes:
        with one_at_a_time:
            try:
                pipe.send_bytes(_ASK + json.dumps(numbers).encode())
                return pipe.recv_bytes()
            except (EOFError, OSError):
                # The parent is gone. A parser might catch an exception and go on.
                os._exit(1)

    # Pages and runs come first.
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        name, arguments, seconds, megabytes = json.loads(pipe.recv_bytes())
        # The parent enforces the limits. These two hold if it has died, or if memory grows faster than it looks.
        signal.alarm(int(seconds) + 10)
        with suppress(ValueError, OSError):
            hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
            resource.setrlimit(resource.RLIMIT_DATA, ((2 * megabytes + 2048) * 2**20, hard))
        try:
            reply = _RESULT + resolve_name(name)(ask, **arguments)
        except (Unreadable, Refused) as error:
            reply = (_UNREADABLE if isinstance(error, Unreadable) else _REFUSED) + json.dumps(str(error)).encode()
        except MemoryError:
            reply = _MEMORY
        except Exception as error:
            traceback.print_exc()
            reply = _CRASH + json.dumps(type(error).__name__).encode()
        signal.alarm(0)
        pipe.send_bytes(reply)


if __name__ == "__main__":
    with suppress(EOFError, OSError):
        _serve(Connection(int(sys.argv[1])))
