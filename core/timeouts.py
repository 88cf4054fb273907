"""How long the database may keep each kind of work waiting, and the errors that say it did or that it has no room."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from django.db import OperationalError


@dataclass(frozen=True)
class Timeouts:
    """In seconds. 0 is no limit."""

    lock: float
    statement: float
    idle_in_transaction: float


WEB = Timeouts(lock=3, statement=30, idle_in_transaction=60)
JOB = Timeouts(lock=10, statement=600, idle_in_transaction=300)
COMMAND = Timeouts(lock=300, statement=1800, idle_in_transaction=600)
UNLIMITED = Timeouts(lock=0, statement=0, idle_in_transaction=0)
# The wait for a lock, where other namespaces are in line behind this one.
BRIEF_LOCK_S = 0.05

_current = ContextVar("timeouts", default=COMMAND)


class Busy(OperationalError):
    """A lock was not free in time. The transaction was rolled back, and can be tried again."""

    def __str__(self) -> str:
        return "Other work, such as a large import, is changing the same data. Try again in a moment."


class TooSlow(OperationalError):
    def __str__(self) -> str:
        return "The database work took too long, and was stopped. Try again, or ask for less at a time."


class DiskFull(OperationalError):
    def __str__(self) -> str:
        return "The database's disk is full. What was stored is safe. Make room on that disk, then try again."


def current() -> Timeouts:
    return _current.get()


@contextmanager
def limited(timeouts: Timeouts) -> Iterator[None]:
    """For the transactions that begin in this block. `planara_eval.database.base` sends them to the server."""
    token = _current.set(timeouts)
    try:
        yield
    finally:
        _current.reset(token)


def briefly() -> AbstractContextManager[None]:
    return limited(replace(current(), lock=BRIEF_LOCK_S))


def explain_outage(error: BaseException, *, to_operator: bool = False) -> str:
    """The server's own words name hosts and paths, so only an operator is shown them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DiskFull) and to_operator:
        return f"{error} ({error.args[0]})"
    if isinstance(error, Busy | TooSlow | DiskFull):
        return str(error)
    return f"The database can't be reached: {error}" if to_operator else "The database can't be reached. Try again."
