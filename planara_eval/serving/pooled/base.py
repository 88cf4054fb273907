"""The web server's database backend. Its threads share a few connections, as PgBouncer's clients do.

A thread holds one only for a statement or a transaction, so a request that waits for its client, a target or a model
holds none. Django's own pool would lend one for the whole request, and hides why a connection can't be opened.
"""

import select
import threading
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db.backends.utils import CursorWrapper
from psycopg.pq import TransactionStatus

from core import timeouts
from planara_eval.database import base

# A firewall may drop an idle connection without a word to either end.
LONGEST_IDLE_S = 60.0

_places = threading.BoundedSemaphore(settings.PLANARA_WEB_THREADS)
_idle: list[tuple[Any, float]] = []


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # What needs the connection outside a transaction: the open cursors, and `connect` itself.
        self._users: set[object] = set()

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not _places.acquire(timeout=timeouts.WEB.statement * settings.PLANARA_TIMEOUT_FACTOR):
            raise timeouts.TooSlow
        try:
            return _take_idle() or super().get_new_connection(conn_params)
        except BaseException:
            _places.release()
            raise

    def _close(self) -> None:
        is_in_use = self.in_atomic_block or self._users
        if not is_in_use and self.connection.pgconn.transaction_status == TransactionStatus.IDLE:
            _idle.append((self.connection, time.monotonic()))
        else:
            self.connection.close()
        self._users.clear()
        _places.release()

    def connect(self) -> None:
        self._users.add(self)
        try:
            super().connect()
        finally:
            self._users.discard(self)

    def make_cursor(self, cursor: Any) -> CursorWrapper:
        self._users.add(wrapped := _Cursor(cursor, self))
        return wrapped

    def set_autocommit(self, *args: Any, **kwargs: Any) -> None:
        """Django calls it at each end of a transaction."""
        super().set_autocommit(*args, **kwargs)
        self.give_back()

    def give_back(self, user: object = None) -> None:
        self._users.discard(user)
        if self.autocommit and not self._users:
            self.close()


class _Cursor(CursorWrapper):
    def close(self) -> None:
        self.cursor.close()
        self.db.give_back(self)


def _take_idle() -> Any:
    with suppress(IndexError):
        while True:
            connection, since = _idle.pop()
            # An idle connection has something to read only if the server has closed it.
            (poll := select.poll()).register(connection, select.POLLIN)
            if not poll.poll(0) and time.monotonic() - since < LONGEST_IDLE_S:
                return connection
            connection.close()
    return None
