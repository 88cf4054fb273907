"""Holds a namespace from another connection, as a long import does. The test must commit its rows."""

from contextlib import closing, contextmanager

from django.db import connection


@contextmanager
def held(*namespaces):
    with closing(connection.copy()) as other, other.cursor() as cursor:
        other.set_autocommit(False)
        keys = [namespace.pk for namespace in namespaces]
        cursor.execute("SELECT 1 FROM tenants_namespace WHERE id = ANY(%s) FOR NO KEY UPDATE", [keys])
        yield other
        other.rollback()
