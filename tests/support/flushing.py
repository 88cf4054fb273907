"""Empties the database after a test that commits. Django's way makes new files for every table and index, and then
creates every permission again, which takes most of a second."""

import pytest
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.test import TransactionTestCase

FILLED_BY_MIGRATING = {"auth_permission", "django_content_type"}


@pytest.fixture(scope="session", autouse=True)
def _quick_flush():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda case: _delete_rows())
        yield


def _delete_rows():
    tables = sorted(set(connection.introspection.django_table_names(include_views=False)) - FILLED_BY_MIGRATING)
    with transaction.atomic(), connection.cursor() as cursor:
        # Wait for any request that is still writing.
        cursor.execute(f"LOCK {', '.join(tables)} IN EXCLUSIVE MODE")
        # A replica runs no triggers, so the order of the tables does not matter.
        cursor.execute("SET LOCAL session_replication_role = replica")
        cursor.execute("; ".join(f"DELETE FROM {table}" for table in tables))
    # A restore may have given them other ids.
    ContentType.objects.clear_cache()
