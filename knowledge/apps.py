"""After `migrate`, brings the documents that an earlier release stored into search."""

from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.models.signals import post_migrate


class KnowledgeConfig(AppConfig):
    name = "knowledge"

    def ready(self) -> None:
        post_migrate.connect(_index_documents, sender=self)


def _index_documents(plan: list[Any] | None = None, **_: Any) -> None:
    """Not a migration, since it needs today's code and so today's tables."""
    # Imported here: search is slow to load, and most commands never migrate.
    from django.db.migrations.executor import MigrationExecutor

    from knowledge.search.entries import catch_up_everywhere

    # `flush` sends this signal too, with no plan.
    if plan is not None:
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            catch_up_everywhere()
