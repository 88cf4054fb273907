"""Database helpers: calls from async code, field options, and fast filters and copies for many rows."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, models
from django.db.models import BooleanField, Expression, F, Func, Value

from core import timeouts
from core.timeouts import Busy, DiskFull, TooSlow

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

PATIENCE_S = 60.0
UNREACHABLE = (OperationalError, InterfaceError)

# Options for a foreign key whose target is deleted only with its namespace. An index and a constraint would only slow
# each save.
UNINDEXED: dict[str, Any] = {"db_index": False, "db_constraint": False}


class BitsField(models.Field):
    """A string of bits of any length. pgvector's own BitField has one length for all rows."""

    def db_type(self, connection: Any) -> str:
        return "bit varying"


async def in_database(
    work: Callable[Arguments, Returned], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Returned:
    """Call `work` in the thread that holds the connection. It is retried while the database restarts.

    Many namespaces share that thread, so the wait for a lock is spent here, between brief tries.
    """
    began, limits = time.monotonic(), timeouts.current()
    while True:
        try:
            with timeouts.briefly():
                return await sync_to_async(work)(*args, **kwargs)
        except Busy:
            waited = time.monotonic() - began
            if 0 < limits.lock * settings.PLANARA_TIMEOUT_FACTOR <= waited:
                raise
            await asyncio.sleep(min(waited, 1))
        except UNREACHABLE as error:
            await sync_to_async(_close_connection)()
            if isinstance(error, DiskFull | TooSlow) or time.monotonic() - began > PATIENCE_S:
                raise
            await asyncio.sleep(0.25)


def in_pages(rows: "models.QuerySet[Any, Returned]", size: int = 500) -> Iterator[Returned]:
    """The rows in their order, with only their keys and one page in memory. `iterator()` would fetch them all."""
    keys = list(rows.values_list("pk", flat=True))
    unsliced = rows.all()
    unsliced.query.clear_limits()
    for start in range(0, len(keys), size):
        yield from unsliced.filter(among("pk", keys[start : start + size]))


def choices(words: type[StrEnum]) -> list[tuple[str, str]]:
    return [(word.value, word.value.replace("_", " ").capitalize()) for word in words]


def among(field: str, keys: Iterable[int | UUID] | Expression) -> Func:
    """Like `field__in=keys`, but fast for long lists: the keys go as one array parameter, not one parameter each."""
    array = keys if isinstance(keys, Expression) else Value(as_array(keys))
    return Func(F(field), array, template="%(expressions)s)", arg_joiner=" = ANY(", output_field=BooleanField())


def as_array(keys: Iterable[int | UUID]) -> str:
    return "{" + ",".join(map(str, keys)) + "}"


def copy_rows(rows: models.QuerySet[Any], *, into: type[models.Model], same: Sequence[str], **others: Any) -> int:
    """INSERT ... SELECT, so large rows stay in the database. `same` columns are copied; `others` are expressions."""
    aliased = {f"new_{name}": expression for name, expression in others.items()}
    select, parameters = rows.annotate(**aliased).order_by().values_list(*same, *aliased).query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {into._meta.db_table} ({', '.join([*same, *others])}) {select}", parameters)
        return cursor.rowcount


def columns_of(model: type[models.Model]) -> str:
    """For SQL written by hand, in the order that `Model.from_db` takes them."""
    return ", ".join(f'{model._meta.db_table}."{field.column}"' for field in model._meta.concrete_fields)


def _close_connection() -> None:
    connection.close()
