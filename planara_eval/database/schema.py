"""Brings the database's tables up to date before a command uses them."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from core import timeouts
from core.errors import Refused

MIGRATION_LOCK = 0x706C616E


def prepare_schema(*, may_upgrade: bool = False) -> None:
    """Migrate an embedded or empty database. An operator's own is upgraded only when they say so."""
    if _are_all_recorded():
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


def _are_all_recorded() -> bool:
    """By the files' names, since loading them would add a tenth of a second to every command."""
    folders = {app.label: Path(app.path, "migrations") for app in apps.get_app_configs()}
    written = {(label, file.stem) for label, folder in folders.items() for file in folder.glob("[0-9]*.py")}
    return written <= MigrationRecorder(connection).applied_migrations().keys()


def _is_behind(executor: MigrationExecutor) -> bool:
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
