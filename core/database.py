"""Lets the event loop use the database, and ride out a restart of it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from asgiref.sync import sync_to_async
from django.db import InterfaceError, OperationalError, connection, models
from django.db.models import BooleanField, F, Func, Value

# PART Lets the event loop use the database, and ride out a restart of it.

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

PATIENCE_S = 60.0
UNREACHABLE = (OperationalError, InterfaceError)


async def in_database(
    work: Callable[Arguments, Returned], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Returned:
    """Do `work` in the thread that holds the connection. It must be safe to repeat."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return await sync_to_async(work)(*args, **kwargs)
        except UNREACHABLE:
            await sync_to_async(_hang_up)()
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.25)


def _hang_up() -> None:
    connection.close()


# PART Field options that several tables share.

# For keys to rows that go only when their namespace does. An index and a constraint would slow every save for nothing.
UNINDEXED: dict[str, Any] = {"db_index": False, "db_constraint": False}


def choices(words: type[StrEnum]) -> list[tuple[str, str]]:
    return [(word.value, word.value.replace("_", " ").capitalize()) for word in words]


# PART A filter for a long list of keys.


def among(field: str, keys: Iterable[int | UUID]) -> Func:
    """One parameter, where `__in` prepares each key. As a subquery it would be joined in quadratic time."""
    array = Value("{" + ",".join(map(str, keys)) + "}")
    return Func(F(field), array, template="%(expressions)s)", arg_joiner=" = ANY(", output_field=BooleanField())


# PART Copies rows inside the database, since answers are large and need not travel.


def copy_rows(rows: models.QuerySet[Any], *, into: type[models.Model], same: Sequence[str], **others: Any) -> int:
    """Insert one row for each of `rows`: the columns in `same` as they are, and `others` from expressions."""
    aliased = {f"new_{name}": expression for name, expression in others.items()}
    select, parameters = rows.annotate(**aliased).order_by().values_list(*same, *aliased).query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {into._meta.db_table} ({', '.join([*same, *others])}) {select}", parameters)
        return cursor.rowcount
