"""Tasks: long work that a page hands to a worker, with progress and a way to cancel.

The work calls `report` as it goes, and `start_saving` before it changes anything. Outside a task both do nothing, so a
command can call the same functions.
"""

import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now

from core.errors import Refused
from core.text import storable
from jobs import queue
from jobs.leases import Lease, LeaseLost, cancel, work_through
from jobs.models import Task
from jobs.queue import Job
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces

JOB = Job("tasks", lanes=8)
KEPT = timedelta(days=1)
MAX_WAITING = 50
REPORT_EVERY_S = 1.0

# It is given the task, and returns a sentence for the person who asked.
Work = Callable[[Task], str]


class _Stopping(Exception):
    """The cluster was told to stop."""


@dataclass
class _Running:
    task: Task
    next_report: float = 0.0


_running = ContextVar[_Running | None]("task", default=None)


@transaction.atomic
def request_task(
    *, namespace: Namespace, kind: str, subject: str, title: str, page: str, actor: str, **arguments: Any
) -> Task:
    """`kind` is a key of `planara_eval.jobs.TASKS`. The `arguments` are stored as JSON."""
    if Task.objects.filter(state=Task.State.WAITING).count() >= MAX_WAITING:
        raise Refused(f"{MAX_WAITING} tasks are waiting already. Check that a worker runs, or cancel some under Tasks.")
    values = {"kind": kind, "title": storable(title), "page": page, "arguments": arguments, "requested_by": actor}
    try:
        task = Task.objects.create(namespace=namespace, subject=subject, **values)
    except IntegrityError:
        raise Refused("Work on this is under way already. Wait for it to end, or cancel it under Tasks.") from None
    JOB.enqueue()
    return task


def latest_task(subject: str) -> Task | None:
    return Task.objects.filter(subject=subject).defer("output").first()


@transaction.atomic
def cancel_task(*, task: Task, actor: str) -> None:
    """Its worker loses the lease, and so stops at its next report and saves nothing."""
    if not cancel(Task.objects.filter(pk=task.pk, is_saving=False), actor=actor, is_cancelled=True):
        raise Refused("It has ended, or has begun to save, so it can't be cancelled.")
    audit.record(namespace=task.namespace, actor=actor, action="task.cancelled", summary=task.title)
    JOB.enqueue()


def report(stage: str, done: int = 0, total: int = 0) -> None:
    """Shows how far the task is. Raises if it was cancelled, so don't call it where every error is caught."""
    if not (running := _running.get()) or running.task.is_saving:
        return
    if queue.stopping():
        raise _Stopping
    if stage != running.task.stage or time.monotonic() >= running.next_report:
        running.next_report = time.monotonic() + REPORT_EVERY_S
        write(running.task, stage=stage, done=done, total=total)


def start_saving() -> None:
    """Raises if the task was cancelled. From here on it can't be, so it is either cancelled or carried out."""
    if running := _running.get():
        write(running.task, is_saving=True, stage="Saving", done=0, total=0)


def write(task: Task, **values: Any) -> None:
    if not Lease(task, task.lease).write(**values):
        raise LeaseLost
    vars(task).update(values)


def carry_out_due(kinds: Mapping[str, Work]) -> None:
    """The job. Each namespace's tasks are done in order."""
    with across_namespaces():
        Task.objects.filter(finished_at__lt=Now() - KEPT).delete()
        earlier = Task.objects.filter(state=Task.State.WAITING, namespace=OuterRef("namespace"), pk__lt=OuterRef("pk"))
    work_through(JOB, Task, partial(_carry_out, kinds), only=Q(~Exists(earlier)))


def _carry_out(kinds: Mapping[str, Work], task: Task) -> None:
    token = _running.set(_Running(task))
    try:
        write(task, summary=storable(kinds[task.kind](task)))
    except _Stopping:
        task.hand_back()
    finally:
        _running.reset(token)
