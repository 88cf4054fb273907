"""The query-by-run grid, in which a flaky query is a row of changing colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, F, Q
from django.db.models.functions import Least
from django.urls import reverse

from evals.models import Query, Result, Run
from evals.queries.spec import OFFICIAL
from evals.rules.terms import NONE_PASSED, Outcome
from evals.triage.listing import SHOWN

RUNS = 30
ROWS = 15
# So that a bad night can't crowd the flaky queries out.
LEADING_REGRESSIONS = 5


@dataclass(frozen=True)
class Cell:
    title: str
    # Both are blank where the query was not asked.
    link: str = ""
    outcome: str = ""


@dataclass(frozen=True)
class Row:
    query: Query
    cells: list[Cell]

    @property
    def passed(self) -> int:
        return sum(cell.outcome == Outcome.PASSED for cell in self.cells)

    @property
    def asked(self) -> int:
        return sum(bool(cell.outcome) for cell in self.cells)


@dataclass(frozen=True)
class Grid:
    runs: int
    rows: list[Row]
    # Queries that failed, or were flaky or unsure, in any of these runs, shown or not.
    troubled: int


def grid(runs: Sequence[Run]) -> Grid:
    """Of runs given oldest first. A few regressions lead, then the least steady queries, then known failures."""
    runs = runs[-RUNS:]
    results = Result.objects.filter(run__in=runs).annotate(shown=SHOWN).order_by()
    troubled = (
        results.filter(shown__in=[Outcome.FLAKY, *NONE_PASSED], query__status__in=OFFICIAL)
        .values_list("query_id")
        .annotate(
            regressed=Count("pk", filter=Q(run=runs[-1], change="regression")),
            flaky=Count("pk", filter=Q(shown=Outcome.FLAKY)),
            missed=Count("pk"),
        )
        # Failing on half of the nights is as unsteady as a query gets; failing on all of them is steady.
        .annotate(unsteady=F("flaky") + Least(F("missed") - F("flaky"), len(runs) - F("missed")))
        .order_by("-unsteady", "-missed", "query_id")
    )
    regressed: dict[UUID, int] = dict(troubled.values_list("query_id", "regressed"))
    leading = [pk for pk, count in regressed.items() if count][:LEADING_REGRESSIONS]
    ranked = list(dict.fromkeys([*leading, *regressed]))
    steady = Query.objects.filter(status__in=OFFICIAL, results__run=runs[-1]).exclude(pk__in=ranked[:ROWS])
    chosen = ranked[:ROWS] + list(steady.values_list("pk", flat=True)[: max(0, ROWS - len(ranked))])
    queries = Query.objects.only("text").in_bulk(chosen)
    cells = results.filter(query__in=chosen).values_list("query_id", "run_id", "pk", "shown")
    days = {run.pk: f"{run.created_at:%d %b}" for run in runs}
    found = {
        (query_id, run_id): Cell(f"{days[run_id]}: {outcome}", reverse("admin:evals_result_change", args=[pk]), outcome)
        for query_id, run_id, pk, outcome in cells
    }
    rows = [
        Row(queries[pk], [found.get((pk, run), Cell(f"{day}: not asked")) for run, day in days.items()])
        for pk in chosen
    ]
    return Grid(len(runs), rows, len(ranked))
