"""Child processes that are restarted if they die or hang, and never outlive their parent.

The children import this before Django is set up, so it must import no model.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

logger = logging.getLogger(__name__)

# Time to finish a request or a delivery, and to save and pause runs.
GRACE_S = 15.0
# A hung child gets less time. Its leases lapse, and another worker redoes what it didn't save.
HUNG_GRACE_S = 1.5
# Before its first heartbeat, a child has all of Django to load.
START_S = 60.0
# A child that can't start is not started again in a tight loop.
RESTART_EVERY_S = 3.0
POLL_S = 0.1


@dataclass
class ChildProcess:
    """Runs `module` in a process group of its own. Its arguments: a pipe for its heartbeat, then `files`."""

    name: str
    module: str
    files: Sequence[int] = ()
    # How long it may go without a heartbeat, if it has one.
    silence_s: float = float("inf")

    def start(self) -> None:
        self._beats, pulse = os.pipe()
        os.set_blocking(self._beats, False)
        path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", self.module, *map(str, (pulse, *self.files))],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(path)},
            # Nothing is written to this pipe. The child sees it close when this process ends, even if it is killed.
            stdin=subprocess.PIPE,
            pass_fds=(pulse, *self.files),
            start_new_session=True,
        )
        os.close(pulse)
        self._started = time.monotonic()
        self._heard = self._started + max(0, START_S - self.silence_s)

    def problem(self) -> str:
        now = time.monotonic()
        with suppress(BlockingIOError):
            if os.read(self._beats, 65536):
                self._heard = now
        if self._process.poll() is not None and now - self._started > RESTART_EVERY_S:
            return f"ended with code {self._process.returncode}"
        return f"showed no sign of life for {self.silence_s:g} s" if now - self._heard > self.silence_s else ""

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def finish(self, deadline: float) -> None:
        """Wait for it to stop, then end whatever is left of its group."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, deadline - time.monotonic()))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        os.close(self._beats)


def stop_with_parent() -> None:
    """In a child: stop when the parent is gone, even if it was killed outright."""

    def watch() -> None:
        while os.read(0, 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_S)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def supervise(children: Sequence[ChildProcess]) -> None:
    """Keep them running until SIGTERM, SIGINT or SIGHUP, then stop them. Call it in the main thread."""
    received: list[int] = []
    # If nohup made this process ignore SIGHUP, keep ignoring it.
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGTERM, signal.SIGINT, *hang_up)
    }
    running: list[ChildProcess] = []
    try:
        while not received:
            for child in children:
                if child in running and (problem := child.problem()):
                    logger.error("The %s %s, and will be started again.", child.name, problem)
                    running.remove(child)
                    _stop([child], HUNG_GRACE_S)
                elif child not in running:
                    child.start()
                    running.append(child)
            time.sleep(POLL_S)
    finally:
        _stop(running, GRACE_S)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _stop(children: Sequence[ChildProcess], grace_s: float) -> None:
    for child in children:
        child.ask_to_stop()
    deadline = time.monotonic() + grace_s
    for child in children:
        child.finish(deadline)
