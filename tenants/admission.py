"""Bounds each namespace's requests in flight, so that no tenant can take a whole web process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from django.conf import settings

from core import timeouts
from core.timeouts import Timeouts

RETRY_AFTER_S = 2
LONGEST_WAIT_S = 10.0
# While requests take less than this, the threads that wait behind them are soon free too. A burst of ordinary
# posts on two busy cores takes a quarter of a second each, and must not be refused.
QUICK_S = 1.0
CROWDED_LOCK_S = 0.25


class TooManyAtOnce(Exception):
    def __str__(self) -> str:
        return "This namespace has too many requests in progress. Try again in a moment."


@dataclass
class _Requests:
    # When each running request started, oldest first.
    running: list[float] = field(default_factory=list)
    # Those that are not admitted yet, and those of them that may wait long.
    arrived: int = 0
    waiting: int = 0

    @property
    def quick_until(self) -> float:
        """By the median, so that one long upload doesn't make them all count as slow."""
        return self.running[len(self.running) // 2] + QUICK_S


_changed = threading.Condition()
_by_namespace: dict[int | None, _Requests] = {}


@contextmanager
def admitted(namespace_id: int | None) -> Iterator[Timeouts]:
    """Of the threads that the others leave, half may run this namespace's requests, and an eighth may wait. So each
    busy namespace leaves some for the next. None stands for visitors.

    Beyond that, a request waits only while the running ones are quick. Otherwise this raises `TooManyAtOnce`.

    Gives the request's timeouts. Waiting for a lock takes a database connection, so the last few are spared that.
    """
    arrived = time.monotonic()
    with _changed:
        requests = _by_namespace.setdefault(namespace_id, _Requests())
        has_seat, requests.arrived = False, requests.arrived + 1
        try:
            while len(requests.running) >= max((threads := _left_for(requests)) // 2, 1):
                if not has_seat and requests.waiting < threads // 8:
                    has_seat, requests.waiting = True, requests.waiting + 1
                left = (arrived + LONGEST_WAIT_S if has_seat else requests.quick_until) - time.monotonic()
                if left <= 0:
                    raise TooManyAtOnce
                _changed.wait(left)
        finally:
            requests.arrived, requests.waiting = requests.arrived - 1, requests.waiting - has_seat
        requests.running.append(started := time.monotonic())
    try:
        is_crowded = threads <= settings.PLANARA_WEB_THREADS // 4
        yield replace(timeouts.WEB, lock=CROWDED_LOCK_S) if is_crowded else timeouts.WEB
    finally:
        with _changed:
            requests.running.remove(started)
            if not (requests.running or requests.arrived):
                del _by_namespace[namespace_id]
            _changed.notify_all()


def _left_for(own: _Requests) -> int:
    held = sum(len(other.running) + other.waiting for other in _by_namespace.values() if other is not own)
    return int(settings.PLANARA_WEB_THREADS) - held
