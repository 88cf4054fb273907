"""Sends a request to a grader's process. Processes start when needed, are reused, and end with the program."""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any

from planara_eval.package_names import ROOT

MOST_PROCESSES = 4
# The path is set for the first import only, so that it changes which copy of no other library is found.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import planara_eval.package_names as names; del sys.path[0]; "
    "names.prefer_own_packages(); from planara_eval.python.server import serve; serve()"
)
_ERRORS = {"TypeError": TypeError, "ValueError": ValueError}


class _Process:
    def __init__(self) -> None:
        self.settings = _settings()
        # In a session of its own, so that Ctrl-C in a notebook or a debugger leaves it running.
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(ROOT)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def exchange(self, line: str) -> dict[str, Any]:
        assert self.child.stdin and self.child.stdout
        with suppress(BrokenPipeError):
            self.child.stdin.write(f"{line}\n".encode())
            self.child.stdin.flush()
        if not (reply := self.child.stdout.readline()):
            raise RuntimeError(
                f"The grader's process ended with exit code {self.child.wait()}. Its error is on standard error. If "
                "that is an ImportError, another package may have overwritten ours: install planara-eval again."
            )
        return json.loads(reply)

    def stop(self) -> None:
        with suppress(BrokenPipeError), self.child:
            self.child.kill()


class _Pool:
    def __init__(self) -> None:
        self._idle: list[_Process] = []
        self.forget()

    def exchange(self, line: str) -> dict[str, Any]:
        with self._slots:
            process = self._take()
            try:
                reply = process.exchange(line)
            except BaseException:
                # Its reply may still come, and would be taken for the next request's.
                process.stop()
                raise
            self._idle.append(process)
            return reply

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().stop()

    def forget(self) -> None:
        """After a fork, the processes are the parent's."""
        self._idle, self._slots = [], threading.Semaphore(MOST_PROCESSES)

    def _take(self) -> _Process:
        with suppress(IndexError):
            while (process := self._idle.pop()).child.poll() is not None or process.settings != _settings():
                process.stop()
            return process
        return _Process()


_pool = _Pool()
atexit.register(_pool.stop)
os.register_at_fork(after_in_child=_pool.forget)


def request(action: str, **arguments: Any) -> Any:
    """Calls one of `server.ACTIONS`. Bad input raises TypeError or ValueError."""
    reply = _pool.exchange(json.dumps({"action": action, **arguments}))
    if "error" in reply:
        raise _ERRORS.get(reply["kind"], RuntimeError)(reply["error"])
    return reply["result"]


@cache
def function_host() -> ModuleType:
    """How `--function` calls a function. It is loaded by its path, since `evals` may be the team's here."""
    spec = spec_from_file_location(f"{__package__}.function_host", ROOT / "evals/targets/function_host.py")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def as_json(value: Any) -> Any:
    """With objects, such as a framework's documents, as their public fields."""
    return json.loads(json.dumps(value, default=function_host().plain, skipkeys=True))


def _settings() -> dict[str, str]:
    """A variable that is set in a notebook, after an error asked for it, must reach the next call."""
    return {name: value for name, value in dict(os.environ).items() if name.startswith(("PLANARA_", "HF_"))}
