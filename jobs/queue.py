"""Hands jobs to the workers. A job takes no arguments: it finds its own due rows in the database."""

import os
import socket
from ctypes import c_bool
from datetime import datetime, timedelta
from multiprocessing import RawValue, parent_process

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.tasks import async_task

# How long a job goes on before it hands the rest to its next turn.
SLICE_S = 240.0
# Whatever is further off is left to the tick.
LONGEST_DELAY_S = 60.0
BUSY_DELAY_S = 2.0

# Shared with the workers that a cluster forks. It has no lock, which a killed worker could leave held.
_stopping = RawValue(c_bool, False)


def enqueue(job: str, *, after_s: float = 0) -> None:
    """Have a worker do this job of PLANARA_JOBS, once the current transaction commits. Waiting jobs don't pile up."""
    if job not in settings.PLANARA_JOBS:
        raise ImproperlyConfigured(f"{job} is not in PLANARA_JOBS, so nothing would find its work after a crash.")
    if after_s <= LONGEST_DELAY_S:
        # Any sooner, and a turn that is already waiting could be taken before the work can be seen.
        transaction.on_commit(lambda: _push(job, after_s), robust=True)


def stopping() -> bool:
    """Whether this cluster was told to stop. A job should then put its work down within a few seconds."""
    return bool(_stopping.value)


def stop() -> None:
    _stopping.value = True


def perform(job: str) -> None:
    """A cluster gives each job one worker at most, and has one to spare, so a long job keeps no other waiting."""
    cluster = parent_process()
    try:
        with connection.cursor() as cursor:
            # So that pg_stat_activity shows which process does what.
            cursor.execute("SELECT set_config('application_name', %s, false)", [f"{os.getpid()} {job}"[:63]])
            turn = f"{socket.gethostname()} {cluster and cluster.pid} {job}"
            cursor.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [turn])
            [is_free] = cursor.fetchone()
        if is_free and not stopping():
            import_string(job)()
            for follow_up in settings.PLANARA_FOLLOW_UPS.get(job, ()):
                enqueue(follow_up)
        else:
            enqueue(job, after_s=BUSY_DELAY_S)
    finally:
        # The lock goes with it.
        connection.close()


class _Later(ORM):
    """django-q2 leaves a task alone until its `lock`, which so serves as a due time."""

    due: datetime

    @staticmethod
    def get_connection(list_key: str | None = None) -> None:
        """django-q2's own would close the caller's connection, and with it the job's lock."""

    def enqueue(self, task: str) -> int:
        return int(OrmQ.objects.create(key=self.list_key, payload=task, lock=self.due).pk)


def _push(job: str, after_s: float) -> None:
    broker = _Later()
    broker.due = timezone.now() + timedelta(seconds=after_s)
    if not any(waiting.task.get("args") == (job,) for waiting in OrmQ.objects.filter(lock__lte=broker.due)):
        async_task("jobs.queue.perform", job, broker=broker)
