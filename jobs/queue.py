"""Hands jobs to the workers. A job takes no arguments: it finds its own due rows in the database."""

import fcntl
import logging
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_bool
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from multiprocessing import RawValue
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.tasks import async_task

from core import timeouts
from core.database import UNREACHABLE

logger = logging.getLogger(__name__)

# How long a job goes on before it hands the rest to its next turn.
SLICE_S = 240.0
# Whatever is further off is left to the tick.
LONGEST_DELAY_S = 60.0
# How soon work is tried again after it found its namespace held.
BUSY_RETRY_S = 5.0
MAX_PLACES = 1024

# Shared with the workers that a cluster forks. It has no lock, which a killed worker could leave held.
_stopping = RawValue(c_bool, False)


@dataclass(frozen=True)
class Job:
    """A kind of background work. `planara_eval.jobs.JOBS` gives the function that does it."""

    name: str
    # How many workers of one cluster may do it at once.
    workers: int = 1
    # How many namespaces one worker may serve at once, if their work is slow. Each lane has a database connection.
    lanes: int = 1

    def enqueue(self, *, after_s: float = 0) -> None:
        """Have a worker do this job once the current transaction commits. Waiting jobs don't pile up."""
        if after_s <= LONGEST_DELAY_S:
            # Before the commit, a worker could take the task and not see the new rows.
            transaction.on_commit(lambda: _push(self.name, after_s), robust=True)

    @contextmanager
    def skipping_if_busy(self) -> Iterator[None]:
        """Around one namespace's share of the job. If that namespace is held, the others go first."""
        try:
            with timeouts.briefly():
                yield
        except timeouts.Busy:
            self.enqueue(after_s=BUSY_RETRY_S)

    @contextmanager
    def skipping_if_failed(self, what: str) -> Iterator[None]:
        """As `skipping_if_busy`, and an error in one namespace is logged, so that it costs no other its turn."""
        try:
            with self.skipping_if_busy():
                yield
        except Exception as error:
            if isinstance(error, UNREACHABLE) and not isinstance(error, timeouts.TooSlow):
                # Every later namespace would fail too. They stay due, for the next tick.
                raise
            logger.exception("%s failed", what)


def stopping() -> bool:
    """Whether this cluster was told to stop. A job should then put its work down within a few seconds."""
    return bool(_stopping.value)


def stop() -> None:
    _stopping.value = True


@cache
def places() -> IO[bytes]:
    """An empty file that a cluster opens before it forks its workers. A lock on one byte of it is a job's place.

    The system frees the lock when its process dies. A session's advisory lock would not work behind PgBouncer.
    """
    return TemporaryFile()


@contextmanager
def only_worker(job: Job) -> Iterator[bool]:
    """Whether one of the job's places in this cluster is free. Each job has its own, so no job waits for another."""
    first = zlib.crc32(job.name.encode()) * MAX_PLACES
    place = next((place for place in range(first, first + job.workers) if _take(place)), None)
    try:
        if place is not None:
            with connection.cursor() as cursor:
                # So that pg_stat_activity shows which process does what. PgBouncer keeps this setting for each client.
                cursor.execute("SELECT set_config('application_name', %s, false)", [f"{os.getpid()} {job.name}"])
        yield place is not None
    finally:
        if place is not None:
            fcntl.lockf(places(), fcntl.LOCK_UN, 1, place)
        # An idle worker keeps no connection.
        connection.close()


def _take(place: int) -> bool:
    try:
        fcntl.lockf(places(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
    except (BlockingIOError, PermissionError):
        return False
    return True


class _DelayedBroker(ORM):
    """django-q2 leaves a task alone until its `lock`, which so serves as a due time."""

    due: datetime

    @staticmethod
    def get_connection(list_key: str | None = None) -> None:
        """django-q2's own would close the caller's connection."""

    def enqueue(self, task: str) -> int:
        return int(OrmQ.objects.create(key=self.list_key, payload=task, lock=self.due).pk)


def _push(job: str, after_s: float) -> None:
    broker = _DelayedBroker()
    broker.due = timezone.now() + timedelta(seconds=after_s)
    if not any(waiting.task.get("args") == (job,) for waiting in OrmQ.objects.filter(lock__lte=broker.due)):
        async_task(settings.PLANARA_PERFORM, job, broker=broker)
