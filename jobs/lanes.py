"""Lanes: while a job is busy with some namespaces, it is started again in a thread, for the others.

Slow work mostly waits for a target, a model or a channel. Threads overlap that waiting with no further process.
"""

import contextvars
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection

from core.database import UNREACHABLE
from core.timeouts import explain_outage
from jobs import queue
from jobs.queue import Job

logger = logging.getLogger(__name__)

NEXT_LANE_AFTER_S = 2.0
# No lane starts later than this, so that the last one can end before the queue's timeout of an hour.
LAST_LANE_S = 40 * 60

# A process does one job at a time. This has an entry for each of its lanes that has work in hand.
_busy: dict[object, frozenset[int]] = {}


def taken() -> set[int]:
    """The ids of the namespaces that this process is working for."""
    return set().union(*_busy.copy().values())


@contextmanager
def busy_with(*namespace_ids: int) -> Iterator[None]:
    """Around work that may be slow. Other lanes leave these namespaces alone, and another lane may start."""
    entry = object()
    _busy[entry] = frozenset(namespace_ids)
    try:
        yield
    finally:
        del _busy[entry]


def run_in_lanes(job: Job, work: Callable[[], None]) -> None:
    """Call `work` here, and again in a thread whenever all calls so far are busy. Returns once all have ended."""
    ended = threading.Event()
    context = contextvars.copy_context()
    opener = threading.Thread(target=_open_lanes, args=(job, lambda: context.copy().run(work), ended), daemon=True)
    opener.start()
    try:
        work()
    finally:
        ended.set()
        opener.join()


def _open_lanes(job: Job, work: Callable[[], None], first_ended: threading.Event) -> None:
    lanes: list[threading.Thread] = []
    began = time.monotonic()
    while True:
        if first_ended.wait(NEXT_LANE_AFTER_S) and lanes:
            lanes[0].join(NEXT_LANE_AFTER_S)
        lanes = [lane for lane in lanes if lane.is_alive()]
        open_now = len(lanes) + (not first_ended.is_set())
        if not open_now:
            return
        is_wanted = open_now <= len(_busy) and open_now < job.lanes
        if is_wanted and not queue.stopping() and time.monotonic() - began < LAST_LANE_S:
            lanes.append(threading.Thread(target=_lane, args=(job, work), daemon=True))
            lanes[-1].start()


def _lane(job: Job, work: Callable[[], None]) -> None:
    try:
        work()
    except UNREACHABLE as error:
        logger.error("A lane of the job %s ended. %s", job.name, explain_outage(error, to_operator=True))
    except Exception:
        logger.exception("A lane of the job %s crashed", job.name)
    finally:
        connection.close()
