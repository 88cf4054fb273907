"""Leases: how a worker holds a row, so that two workers never do the same work.

`Lease` is the hold itself. `Leased` adds what most kinds of work need: claiming, and retries with growing pauses.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar, Generic, TypeVar
from uuid import UUID, uuid4

from django.db import DatabaseError, connection, models, transaction
from django.db.models.functions import Now
from django.utils import timezone

from core.errors import Refused
from core.text import storable
from core.timeouts import Busy, DiskFull, TooSlow
from jobs import lanes, queue
from jobs.queue import Job
from tenants.models import Owned
from tenants.scoping import across_namespaces, within

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=20)
RENEW_EVERY_S = 4.0
CRASHED = "It crashed. See the worker's log."


_lost = ContextVar[threading.Event | None]("lost", default=None)


class LeaseLost(Exception):
    """The work was cancelled, or another worker took it over."""


@dataclass(frozen=True)
class Lease:
    """A hold on a row with a `lease` column. Each write names the token, so a worker that lost it changes nothing."""

    row: Any
    token: UUID | None = field(default_factory=uuid4)
    # The column that says when the hold lapses. Times are the database's: all machines share that clock.
    lapses_at: str = "due_at"
    lasts: timedelta = LEASE

    @property
    def taken(self) -> dict[str, Any]:
        """The values that put a row under this lease."""
        return {"lease": self.token, self.lapses_at: Now() + self.lasts}

    def write(self, **values: Any) -> bool:
        """False if the lease is lost. Inside a transaction, this keeps other workers off the row until it commits."""
        with across_namespaces():
            held = type(self.row).objects.filter(pk=self.row.pk, lease=self.token)
            return bool(self.token and held.update(**values))

    def renew(self, **values: Any) -> bool:
        return self.write(**self.taken, **values)

    def release(self, **values: Any) -> bool:
        """Leave the row to the next worker."""
        return self.write(lease=None, **{self.lapses_at: Now()}, **values)


class Leased(Owned):
    """A row that is work to do."""

    class State(models.TextChoices):
        WAITING = "waiting"
        DONE = "done"
        FAILED = "failed"

    # The pause after each failed attempt. One more failure than there are pauses, and the row is given up.
    PAUSES_S: ClassVar[tuple[float, ...]] = (10, 60, 300, 1800)

    state = models.CharField(max_length=20, choices=State, default=State.WAITING, editable=False)
    # While the row is held, this is when its lease lapses.
    due_at = models.DateTimeField(db_default=Now(), editable=False)
    lease = models.UUIDField(null=True, editable=False)
    attempts = models.PositiveSmallIntegerField(default=0, editable=False)
    error = models.TextField(blank=True, editable=False)
    finished_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(state="waiting"), name="%(class)s_due"),
            # So that counting them doesn't read all that is done.
            models.Index(fields=["state"], condition=models.Q(state="failed"), name="%(class)s_failed"),
        ]

    def renew(self) -> bool:
        return Lease(self, self.lease).renew()

    def succeed(self) -> bool:
        return self._write(state=self.State.DONE, error="", lease=None, finished_at=timezone.now())

    def fail(self, error: str, *, permanent: bool = False, retry_after_s: float | None = None) -> bool:
        if permanent or self.attempts > len(self.PAUSES_S):
            return self._write(state=self.State.FAILED, error=storable(error), lease=None, finished_at=timezone.now())
        pause = max(self.PAUSES_S[self.attempts - 1], min(retry_after_s or 0, max(self.PAUSES_S)))
        return self._write(error=storable(error), lease=None, due_at=Now() + timedelta(seconds=pause))

    def hand_back(self, *, after_s: float = 0) -> bool:
        """Leave the rest of the work for later. That does not count as an attempt."""
        return self._write(lease=None, due_at=Now() + timedelta(seconds=after_s), attempts=self.attempts - 1)

    def _write(self, **values: Any) -> bool:
        if held := Lease(self, self.lease).write(**values):
            vars(self).update({name: value for name, value in values.items() if name != "due_at"})
        return held


Row = TypeVar("Row", bound=Leased)


def claim(model: type[Row], only: models.Q | None = None, *, most: int = 1, related: Sequence[str] = ()) -> list[Row]:
    """Take due rows of any namespace, longest due first. The attempt is counted now, so that a crash counts too."""
    with across_namespaces(), transaction.atomic():
        due = _waiting(model, only).filter(due_at__lte=Now()).select_for_update(skip_locked=True, of=["self"])
        spent = due.filter(attempts__gt=len(model.PAUSES_S))
        model.objects.filter(pk__in=list(spent.values_list("pk", flat=True))).update(
            state=model.State.FAILED, lease=None, finished_at=Now(), error="Its worker died during the last attempt."
        )
        rows, lease = list(due.select_related("namespace", *related)[:most]), uuid4()
        taken = model.objects.filter(pk__in=[row.pk for row in rows])
        taken.update(lease=lease, due_at=Now() + LEASE, attempts=models.F("attempts") + 1)
    for row in rows:
        row.lease, row.attempts = lease, row.attempts + 1
    return rows


class Turns(Generic[Row]):
    """Claims rows in rounds. A namespace gets one turn a round, however many rows it has waiting."""

    def __init__(self, model: type[Row]) -> None:
        self._model = model
        self._served: set[int] = set()

    def claim(self, only: models.Q | None = None, *, most: int = 1, related: Sequence[str] = ()) -> list[Row]:
        while True:
            wanted = (only or models.Q()) & ~models.Q(namespace__in=self._served | lanes.taken())
            if (rows := claim(self._model, wanted, most=most, related=related)) or not self._served:
                self._served.update(row.namespace_id for row in rows)
                return rows
            self._served.clear()


def work_through(job: Job, model: type[Row], do: Callable[[Row], None], only: models.Q | None = None) -> None:
    """The body of a job: `do` each due row within its namespace. `Refused` gives it up; other errors are retried."""
    deadline = time.monotonic() + queue.SLICE_S
    left = only or models.Q()
    turns = Turns(model)
    while time.monotonic() < deadline and not queue.stopping() and (rows := turns.claim(left)):
        [row] = rows
        with within(row.namespace), lanes.busy_with(row.namespace_id):
            try:
                with renewing(row):
                    do(row)
                # This does nothing if `do` has settled the row itself.
                row.succeed()
            except LeaseLost:
                pass
            except Refused as refusal:
                row.fail(str(refusal), permanent=True)
            except Busy:
                row.hand_back(after_s=queue.BUSY_RETRY_S)
                # Its other rows would wait as long, each in front of another namespace's.
                left &= ~models.Q(namespace=row.namespace_id)
            except TooSlow as error:
                row.fail(str(error))
            except DiskFull:
                # No fault of the row's, and the next would fare no better.
                row.hand_back(after_s=queue.LONGEST_DELAY_S)
                raise
            except Exception:
                logger.exception("%s %s crashed", model.__name__, row.pk)
                row.fail(CRASHED)
    come_back(job, model, only)


def cancel(rows: "models.QuerySet[Row]", *, actor: str, **values: Any) -> bool:
    """Gives up those that are waiting. Their workers lose the lease. False if none was waiting."""
    ended = {"state": Leased.State.FAILED, "lease": None, "finished_at": Now(), "error": f"Cancelled by {actor}."}
    return bool(rows.filter(state=Leased.State.WAITING).update(**ended, **values))


def is_lost() -> bool:
    """Whether the row in hand was cancelled or taken over, as of its last renewal. False outside `renewing`."""
    return bool((lost := _lost.get()) and lost.is_set())


def stop_if_lost() -> None:
    if is_lost():
        raise LeaseLost


def come_back(job: Job, model: type[Row], only: models.Q | None = None) -> None:
    """Enqueue the job for when its next row is due."""
    if (wait := next_due_s(model, only)) is not None:
        job.enqueue(after_s=max(wait, 0.2))


def next_due_s(model: type[Row], only: models.Q | None = None) -> float | None:
    with across_namespaces():
        wait = _waiting(model, only).values_list(models.F("due_at") - Now(), flat=True).first()
    return None if wait is None else wait.total_seconds()


def _waiting(model: type[Row], only: models.Q | None) -> models.QuerySet[Row]:
    return model.objects.filter(only or models.Q(), state=model.State.WAITING).order_by("due_at", "pk")


@contextmanager
def renewing(row: Leased) -> Iterator[None]:
    ended, lost = threading.Event(), threading.Event()
    token = _lost.set(lost)

    def renew() -> None:
        while not ended.wait(RENEW_EVERY_S):
            with suppress(DatabaseError):
                if not row.renew():
                    lost.set()
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        _lost.reset(token)
