"""The queries that might be promoted, and the whole record of each, since a streak alone can be luck."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import F, QuerySet

from evals.models import Query, Result, Run
from evals.queries.spec import Status, as_line
from evals.rules.terms import PASSES_TO_PROMOTE, Outcome

STRIP = 30
STEADY = 0.9


@dataclass(frozen=True)
class Record:
    query: Query
    # Each result's id and outcome, oldest first, since the question or its checks last changed.
    results: list[tuple[int, str]]

    @property
    def passed(self) -> int:
        return sum(outcome == Outcome.PASSED for _, outcome in self.results)

    @property
    def total(self) -> int:
        """An error says nothing of the query."""
        return sum(outcome != Outcome.ERROR for _, outcome in self.results)

    @property
    def is_unsteady(self) -> bool:
        return self.passed < STEADY * self.total

    @property
    def strip(self) -> list[tuple[int, str]]:
        return self.results[-STRIP:]

    @property
    def facts(self) -> str:
        return "; ".join(map(as_line, self.query.spec.expected_facts))


def ready() -> QuerySet[Query]:
    return Query.objects.filter(status=Status.TRIAL, streak__gte=PASSES_TO_PROMOTE)


def records(queries: Sequence[Query]) -> list[Record]:
    counted = Result.objects.filter(
        query__in=queries,
        run__state=Run.State.COMPLETE,
        run__staging=False,
        carried=False,
        revision__fingerprint=F("query__fingerprint"),
    )
    rows = counted.values_list("query").annotate(
        ids=ArrayAgg("id", order_by="id"), outcomes=ArrayAgg("outcome", order_by="id")
    )
    results = {pk: list(zip(ids, outcomes, strict=True)) for pk, ids, outcomes in rows.order_by()}
    return [Record(query, results.get(query.pk, [])) for query in queries]
