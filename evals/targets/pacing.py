"""Keeps all work against a target to its `requests_per_minute`, whichever process or machine does it.

Each request books its moment in one row of the database, in a single statement, and then waits with nothing held.
"""

import asyncio
import math
import time

from django.db import connection

from core.database import in_database
from evals.targets.store import ResolvedTarget
from tenants.scoping import namespace_in_scope

# Under a high limit, one booking covers the requests of this long, so that the database is not the limit.
SHORTEST_BOOKING_S = 0.05

_BOOK = """
    INSERT INTO evals_pace AS pace (namespace_id, target, booked_until)
    VALUES (%(namespace)s, %(target)s, clock_timestamp() + make_interval(secs => %(seconds)s))
    ON CONFLICT (namespace_id, target) DO UPDATE
    SET booked_until = greatest(pace.booked_until, clock_timestamp()) + make_interval(secs => %(seconds)s)
    RETURNING extract(epoch FROM booked_until - clock_timestamp())
"""


class PacedSlots:
    """Stands in for `slots`: entering it also waits for the request's moment."""

    def __init__(self, target: str, requests_per_minute: float, slots: asyncio.Semaphore) -> None:
        self._row = {"namespace": namespace_in_scope().pk, "target": target}
        self._interval_s = 60 / requests_per_minute
        self._per_booking = math.ceil(SHORTEST_BOOKING_S / self._interval_s)
        self._slots = slots
        # One booking at a time, so that a connection test waits behind one request of a run, and not behind all.
        self._line = asyncio.Lock()
        self._left, self._booked_until = 0, 0.0

    async def __aenter__(self) -> None:
        async with self._line:
            if not self._left or time.monotonic() > self._booked_until:
                self._left, self._booked_until = self._per_booking, await in_database(self._book)
            moment = self._booked_until - self._left * self._interval_s
            self._left -= 1
            await asyncio.sleep(moment - time.monotonic())
            await self._slots.acquire()

    async def __aexit__(self, *error: object) -> None:
        self._slots.release()

    def _book(self) -> float:
        """When the booking ends, by this process's clock. Only the database's clock is compared between machines."""
        with connection.cursor() as cursor:
            cursor.execute(_BOOK, self._row | {"seconds": self._per_booking * self._interval_s})
            return float(cursor.fetchone()[0]) + time.monotonic()


Slots = asyncio.Semaphore | PacedSlots


def paced(target: ResolvedTarget, slots: asyncio.Semaphore) -> Slots:
    """Enter what it returns around each request. A target with no limit never touches the database."""
    limit = target.config.requests_per_minute
    return PacedSlots(target.name, limit, slots) if limit else slots
