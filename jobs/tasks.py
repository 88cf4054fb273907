"""Tasks: long work that a page hands to a worker, with progress and a way to cancel.

The work calls `report` as it goes, and `start_saving` before it changes anything. Outside a task both do nothing, so a
command can call the same functions.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial, wraps
from typing import Any, TypeVar

from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now

from core.errors import Refused
from core.text import storable
from jobs import files, queue
from jobs.leases import Lease, LeaseLost, cancel, work_through
from jobs.models import FilePart, Task
from jobs.queue import Job
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces

JOB = Job("tasks", lanes=8)
KEPT = timedelta(days=1)
MAX_WAITING = 50
REPORT_EVERY_S = 1.0
# A file up to this size is read in a second or two, and so in the request.
QUICK_BYTES = 100_000

Item = TypeVar("Item")
# A file's name and bytes.
File = tuple[str, bytes]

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
    *,
    namespace: Namespace,
    kind: str,
    subject: str,
    title: str,
    page: str,
    actor: str,
    given: Sequence[File] = (),
    **arguments: Any,
) -> Task:
    """`kind` is a key of `planara_eval.jobs.TASKS`. The `arguments` are stored as JSON, and `files_of` reads `given`.

    With the argument `is_for_admins`, only they may download its file.
    """
    if Task.objects.filter(state=Task.State.WAITING).count() >= MAX_WAITING:
        raise Refused(f"{MAX_WAITING} tasks are waiting already. Check that a worker runs, or cancel some under Tasks.")
    if given:
        arguments["filenames"] = [storable(name) for name, _ in given]
    values = {"kind": kind, "title": storable(title), "page": page, "arguments": arguments, "requested_by": actor}
    try:
        task = Task.objects.create(namespace=namespace, subject=subject, **values)
    except IntegrityError:
        raise Refused("Work on this is under way already. Wait for it to end, or cancel it under Tasks.") from None
    for number, (_, data) in enumerate(given, 1):
        for part in files.parts_of(task, number, [data]):
            part.save()
    JOB.enqueue()
    return task


def latest_task(subject: str) -> Task | None:
    return Task.objects.filter(subject=subject).defer("findings").first()


def wait_for(task: Task, seconds: float) -> None:
    """Until it has ended, or the time is up."""
    deadline = time.monotonic() + seconds
    while task.state == Task.State.WAITING and time.monotonic() < deadline:
        time.sleep(0.2)
        task.refresh_from_db(fields=["state", "error"])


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


def reporting(stage: str, items: Iterable[Item], total: int = 0) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(stage, done, total)
        yield item


def all_or_nothing(stage: str) -> Callable[[Work], Work]:
    """For work that is one transaction. The task ends in it too, so it can be cancelled to the last and is never done
    twice. The work must not `report`, which would hold the task's row until the commit."""

    def decorate(work: Work) -> Work:
        @wraps(work)
        def whole(task: Task) -> str:
            report(stage)
            with transaction.atomic():
                write(task, summary=storable(work(task)))
                task.succeed()
            return task.summary

        return whole

    return decorate


def files_of(task: Task) -> list[File]:
    return [(name, b"".join(files.read(task, number))) for number, name in enumerate(task.arguments["filenames"], 1)]


def offer_file(task: Task, filename: str, pieces: Iterable[bytes]) -> str:
    """Stores what the task's page gives to download. Returns the task's summary."""
    with transaction.atomic():
        write(task, filename=filename)
        task.parts.filter(file=FilePart.OUTPUT).delete()
    for part in files.parts_of(task, FilePart.OUTPUT, pieces):
        # With a write under the lease, so that a worker that has lost it adds nothing to the next one's file.
        with transaction.atomic():
            write(task, filename=filename)
            part.save()
    return "The file is ready. It is kept for a day."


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
    with across_namespaces():
        FilePart.objects.exclude(file=FilePart.OUTPUT).exclude(task__state=Task.State.WAITING).delete()


def _carry_out(kinds: Mapping[str, Work], task: Task) -> None:
    token = _running.set(_Running(task))
    try:
        summary = kinds[task.kind](task)
        if task.state == Task.State.WAITING:
            write(task, summary=storable(summary))
    except _Stopping:
        task.hand_back()
    finally:
        _running.reset(token)
