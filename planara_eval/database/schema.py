"""Brings the database's tables up to date before a command uses them."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from core import timeouts
from core.errors import Refused

MIGRATION_LOCK = 0x706C616E


def prepare_schema(*, may_upgrade: bool = False) -> None:
    """Migrate an embedded or empty database. An operator's own is upgraded only when they say so."""
    if not _is_behind(MigrationExecutor(connection)):
        return
    with timeouts.limited(timeouts.UNLIMITED), _migration_lock():
        # Another command may have migrated while this one waited.
        executor = MigrationExecutor(connection)
        if not _is_behind(executor):
            return
        if executor.loader.applied_migrations and not (settings.PLANARA_EMBEDDED or may_upgrade):
            raise Refused("The database is from an earlier version. Back it up, then run `planara-eval migrate`.")
        call_command("migrate", interactive=False, verbosity=0)


@contextmanager
def _migration_lock() -> Iterator[None]:
    """Held by a transaction on a second connection. A session's lock would not work behind PgBouncer."""
    with closing(connection.copy()) as holder, holder.cursor() as cursor:
        holder.set_autocommit(False)
        while True:
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [MIGRATION_LOCK])
            if cursor.fetchone()[0]:
                break
            # Wait outside a transaction, or the waiters could use up a pooler's connections.
            holder.rollback()
            time.sleep(0.2)
        yield
        holder.rollback()


def _is_behind(executor: MigrationExecutor) -> bool:
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
