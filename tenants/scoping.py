"""Fail-closed tenancy: outside `within(namespace)`, a tenant's rows can be neither read nor written."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from django.db import models
from django_scopes import ScopeError, get_scope, scope, scopes_disabled

Row = TypeVar("Row", bound=models.Model)


def within(namespace: models.Model) -> AbstractContextManager[None]:
    """Set once at each entry point: a request, a command, a task."""
    # django-scopes reads None as "every tenant".
    if getattr(namespace, "pk", None) is None:
        raise ScopeError("A saved namespace is needed.")
    return scope(namespace=namespace)


def across_namespaces() -> AbstractContextManager[None]:
    """For the few places that look for due work, or for the namespace that a key belongs to."""
    return scopes_disabled()


def namespace_in_scope() -> models.Model:
    """For SQL written by hand, which django-scopes can't filter."""
    if (namespace := get_scope().get("namespace")) is None:
        raise ScopeError("No namespace is in scope.")
    return namespace


def require_scope(namespace_id: int | None) -> None:
    """django-scopes guards reads only; this guards writes."""
    active = get_scope()
    if active.get("_enabled", True) and (
        namespace_id is None or getattr(active.get("namespace"), "pk", None) != namespace_id
    ):
        raise ScopeError("This row belongs to a namespace other than the one in scope.")


class OwnedQuerySet(models.QuerySet[Row]):
    def bulk_create(self, objs: Iterable[Any], *args: Any, **kwargs: Any) -> list[Row]:
        rows = list(objs)
        for namespace_id in {row.namespace_id for row in rows}:
            require_scope(namespace_id)
        return super().bulk_create(rows, *args, **kwargs)
