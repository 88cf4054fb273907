"""Deletes a namespace with all its data."""

from django.apps import apps
from django.db import connection, transaction

from knowledge.tuning import files
from tenants.models import Namespace, Owned


def delete_namespace(namespace: Namespace) -> int:
    """Returns how many rows it had. Its members' accounts stay, since they belong to the installation."""
    rows = 0
    with transaction.atomic(), connection.cursor() as cursor:
        # The full lock keeps a run that is going on from adding rows meanwhile.
        Namespace.objects.select_for_update().get(pk=namespace.pk)
        # Django's own cascade would load every row. Keys are checked at the commit, so the order doesn't matter.
        for model in apps.get_models():
            if issubclass(model, Owned):
                table = connection.ops.quote_name(model._meta.db_table)
                cursor.execute(f"DELETE FROM {table} WHERE namespace_id = %s", [namespace.pk])
                rows += cursor.rowcount
        Namespace.objects.filter(pk=namespace.pk).delete()
    files.remove(namespace)
    return rows
