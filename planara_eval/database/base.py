"""Django's PostgreSQL backend, with timeouts, errors that say their cause, and an embedded server started on demand."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import psycopg
from django.conf import settings
from django.db import Error
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg import errors
from psycopg.pq import TransactionStatus

from core import timeouts
from core.timeouts import Busy, DiskFull, TooSlow
from planara_eval.database.server import NO_ROOM, NoRoom, Server

# Others, such as VACUUM, may refuse to share a transaction with a SET.
_QUERY = re.compile(r"[\s(]*(SELECT|INSERT|UPDATE|DELETE|WITH)\b", re.IGNORECASE)
_CAUSES: dict[type[BaseException], type[Error]] = {
    errors.LockNotAvailable: Busy,
    errors.DeadlockDetected: Busy,
    errors.QueryCanceled: TooSlow,
    errors.IdleInTransactionSessionTimeout: TooSlow,
    errors.DiskFull: DiskFull,
}


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._with_timeouts)

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _Errors(self)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not settings.PLANARA_EMBEDDED:
            return super().get_new_connection(conn_params)
        server = Server(settings.PLANARA_HOME)
        if server.is_ours():
            try:
                return super().get_new_connection(conn_params)
            except psycopg.OperationalError:
                pass
        try:
            server.start()
        except NoRoom as error:
            raise DiskFull(error.cause) from None
        return super().get_new_connection(conn_params)

    def _with_timeouts(self, execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
        """Sets the timeouts anew in each transaction, in the same message as its first statement.

        PgBouncer refuses them as startup options, and would hand a session's settings on to other clients.
        """
        if self.connection.pgconn.transaction_status != TransactionStatus.IDLE:
            return execute(sql, params, many, context)
        limits = [
            f"SET LOCAL {name} = {round(seconds * settings.PLANARA_TIMEOUT_FACTOR * 1000)}; "
            for name, seconds in _by_name(timeouts.current()).items()
        ]
        if many or not isinstance(sql, str) or not _QUERY.match(sql):
            if not self.autocommit:
                execute("".join(limits), None, False, context)
            return execute(sql, params, many, context)
        result = execute("".join(limits) + sql, params, many, context)
        context["cursor"].cursor.set_result(len(limits))
        return result


class _Errors(DatabaseErrorWrapper):
    def __exit__(self, kind: Any, cause: Any, traceback: Any) -> None:
        try:
            super().__exit__(kind, cause, traceback)
        except Error as error:
            # A failed connection has no error code, and a quota's code is that of any failed write.
            is_full = isinstance(cause, psycopg.OperationalError | psycopg.InternalError) and NO_ROOM.search(str(cause))
            if known := DiskFull if is_full else _CAUSES.get(kind):
                raise known(str(error).partition("\n")[0]) from cause
            raise


def _by_name(limits: timeouts.Timeouts) -> dict[str, float]:
    return {
        "lock_timeout": limits.lock,
        "statement_timeout": limits.statement,
        "idle_in_transaction_session_timeout": limits.idle_in_transaction,
    }
