"""Queries that every run makes, compiled once. Django takes several times as long to compile one as to run it."""

from collections import namedtuple
from collections.abc import Callable
from functools import cached_property
from inspect import signature
from typing import Any

from django.db import connection
from django.db.models import Expression, Field, QuerySet
from django_scopes import scope

from tenants.scoping import namespace_in_scope


class Parameter(Expression):
    """Stands for an argument while the query is built."""

    def __init__(self, place: int) -> None:
        super().__init__(Field())
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class Compiled:
    """Decorates a function that builds a `values_list` from `Parameter`s, and from nothing else that may change.

    Call the result with plain values. It gives named rows, of the namespace that is then in scope.
    """

    def __init__(self, build: Callable[..., QuerySet[Any, Any]]) -> None:
        self._build = build

    def __call__(self, *arguments: Any) -> list[Any]:
        values = (namespace_in_scope().pk, *arguments)
        sql, parameters, convert = self._statement
        with connection.cursor() as cursor:
            cursor.execute(sql, [values[one.place] if isinstance(one, Parameter) else one for one in parameters])
            return convert(cursor.fetchall())

    @cached_property
    def _statement(self) -> tuple[str, tuple[Any, ...], Callable[[list[Any]], list[Any]]]:
        namespace, *arguments = map(Parameter, range(len(signature(self._build).parameters) + 1))
        with scope(namespace=namespace):
            query = self._build(*arguments).query
        compiler: Any = query.get_compiler(connection=connection)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, _, _ in compiler.select])
        row: Any = namedtuple("Row", [name for _, _, name in compiler.select])  # type: ignore[misc]
        return sql, parameters, lambda rows: list(map(row._make, compiler.apply_converters(rows, converters)))
