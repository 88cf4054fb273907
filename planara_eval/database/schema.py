"""Brings the database's tables up to date before a command uses them."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from core.errors import Refused

MIGRATION_LOCK = 0x706C616E


def prepare_schema(*, may_upgrade: bool = False) -> None:
    """Migrate an embedded or empty database. An operator's own is upgraded only when they say so."""
    if not _is_behind(MigrationExecutor(connection)):
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            # Another command may have migrated while this one waited.
            executor = MigrationExecutor(connection)
            if not _is_behind(executor):
                return
            if executor.loader.applied_migrations and not (settings.PLANARA_EMBEDDED or may_upgrade):
                raise Refused("The database is from an earlier version. Back it up, then run `planara-eval migrate`.")
            call_command("migrate", interactive=False, verbosity=0)
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])


def _is_behind(executor: MigrationExecutor) -> bool:
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
