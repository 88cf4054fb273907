"""Moves many queries at once, and leaves behind those that the life cycle holds back."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from evals.models import Query
from evals.queries.editing import set_status
from evals.queries.life_cycle import objection
from evals.queries.spec import Status
from tenants.models import Namespace


@dataclass(frozen=True)
class Moved:
    count: int
    objections: list[str]


@transaction.atomic
def move(*, namespace: Namespace, queries: QuerySet[Query], status: Status, actor: str) -> Moved:
    namespace.lock()
    asked = [(query, objection(query, query.spec.changed(status=status))) for query in queries.exclude(status=status)]
    free = [query for query, why in asked if not why]
    set_status(namespace=namespace, queries=free, status=status, actor=actor)
    return Moved(len(free), [why for _, why in asked if why])
