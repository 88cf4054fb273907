"""Finds the golden queries that pass by giving a value that the manual no longer has."""

import time
from collections.abc import Iterator
from typing import Protocol
from uuid import UUID

from django.conf import settings
from django.utils.module_loading import import_string

from evals.models import Result, Run
from evals.queries.spec import Status
from evals.rules.summary import Stale
from evals.runs.leases import Claim
from tenants.database import in_database
from tenants.models import Namespace

SLICE_S = 0.2


class Manuals(Protocol):
    """`evals` knows no documents, so the setting PLANARA_MANUALS names the class that does."""

    def compare(self, namespace: Namespace) -> Iterator[None]:
        """Bring the flags up to date, a query at each step. It has no steps if nothing has changed."""

    def stale_facts(self, namespace: Namespace) -> list[Stale]:
        """The flags that nobody has settled, up to date."""


async def compare_with_manuals(claim: Claim) -> None:
    """After an ingest at the shell, no worker may have looked yet. In slices, since other runs share the connection."""
    steps = _manuals().compare(claim.run.namespace)
    while await in_database(_advance, steps, claim):
        pass


def stale_facts(namespace: Namespace) -> list[Stale]:
    return _manuals().stale_facts(namespace)


def still_given(run: Run, flagged: list[Stale]) -> list[Stale]:
    """An answer with the manual's new value fails its check, and is alerted for that."""
    results = Result.objects.filter(run=run, status=Status.GOLDEN, query__in=[flag.query_id for flag in flagged])
    by_query: dict[UUID, Result] = {result.query_id: result for result in results}
    return [flag for flag in flagged if flag.query_id in by_query and _gives(by_query[flag.query_id], flag.fact)]


def _gives(result: Result, fact: str) -> bool:
    return any(
        answer.passed or any(check.passed and check.expected == fact for check in answer.checks)
        for answer in result.history
    )


def _advance(steps: Iterator[None], claim: Claim) -> bool:
    """True while there is more to do."""
    deadline = time.monotonic() + SLICE_S
    for _ in steps:
        if time.monotonic() > deadline:
            claim.renew()
            return True
    return False


def _manuals() -> Manuals:
    return import_string(settings.PLANARA_MANUALS)()
