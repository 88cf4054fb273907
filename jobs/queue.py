"""Hands jobs to the workers. A job takes no arguments: it finds its own due rows in the database."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_bool
from dataclasses import dataclass
from datetime import datetime, timedelta
from multiprocessing import RawValue, parent_process

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.tasks import async_task

# How long a job goes on before it hands the rest to its next turn.
SLICE_S = 240.0
# Whatever is further off is left to the tick.
LONGEST_DELAY_S = 60.0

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


def stopping() -> bool:
    """Whether this cluster was told to stop. A job should then put its work down within a few seconds."""
    return bool(_stopping.value)


def stop() -> None:
    _stopping.value = True


@contextmanager
def only_worker(job: Job) -> Iterator[bool]:
    """Whether one of the job's places in this cluster is free. Each job has its own, so no job waits for another."""
    cluster = parent_process()
    try:
        with connection.cursor() as cursor:
            # So that pg_stat_activity shows which process does what.
            cursor.execute("SELECT set_config('application_name', %s, false)", [f"{os.getpid()} {job.name}"])
            for place in range(job.workers):
                turn = f"{socket.gethostname()} {cluster and cluster.pid} {job.name} {place}"
                cursor.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [turn])
                if is_free := cursor.fetchone()[0]:
                    break
        yield is_free
    finally:
        # Closing the connection releases the advisory lock.
        connection.close()


class _DelayedBroker(ORM):
    """django-q2 leaves a task alone until its `lock`, which so serves as a due time."""

    due: datetime

    @staticmethod
    def get_connection(list_key: str | None = None) -> None:
        """django-q2's own would close the caller's connection, and with it the job's lock."""

    def enqueue(self, task: str) -> int:
        return int(OrmQ.objects.create(key=self.list_key, payload=task, lock=self.due).pk)


def _push(job: str, after_s: float) -> None:
    broker = _DelayedBroker()
    broker.due = timezone.now() + timedelta(seconds=after_s)
    if not any(waiting.task.get("args") == (job,) for waiting in OrmQ.objects.filter(lock__lte=broker.due)):
        async_task(settings.PLANARA_PERFORM, job, broker=broker)
