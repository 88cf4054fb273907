"""Copies rows inside the database, since answers are large and need not travel."""

from collections.abc import Sequence
from typing import Any

from django.db import connection, models


def copy_rows(rows: models.QuerySet[Any], *, into: type[models.Model], same: Sequence[str], **others: Any) -> int:
    """Insert one row for each of `rows`: the columns in `same` as they are, and `others` from expressions."""
    aliased = {f"new_{name}": expression for name, expression in others.items()}
    select, parameters = rows.annotate(**aliased).order_by().values_list(*same, *aliased).query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {into._meta.db_table} ({', '.join([*same, *others])}) {select}", parameters)
        return cursor.rowcount
