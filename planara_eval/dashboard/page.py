"""The dashboard. Its figures come from the runs' stored summaries; only the grid and the lists read results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Least
from django.urls import reverse

from diagnosis.models import Fix
from evals import baselines
from evals import results as listing
from evals.domain.outcomes import NONE_PASSED, Outcome
from evals.domain.spec import OFFICIAL, Status
from evals.domain.summary import Guarded, worst_first
from evals.models import Alert, Baseline, Query, Result, Run, Target
from evals.results import SHOWN, headline
from evals.reviews import grader_agreement, latest_run, to_review
from evals.schedules import schedule_of
from evidence.reviews import queue
from integrations.models import Channel
from knowledge.models import DiagnosticTemplate
from planara_eval.dashboard.charts import trends
from sampling.inbox import ready
from sampling.models import StaleFact
from tenants.admin.base import has_role
from tenants.admin.read_only import powers
from tenants.middleware import Request
from tenants.roles import Role

GRID_RUNS = 30
GRID_ROWS = 15
# Only this many regressions go first in the grid, which leaves room for flaky queries.
LEADING_REGRESSIONS = 5

SPANS = ("30", "90", "365")
FAILURES_SHOWN = 5
SCORES_SHOWN = 12
UNRELIABLE_SHOWN = 10


@dataclass(frozen=True)
class ToDoList:
    one: str
    many: str
    rows: Callable[[], QuerySet[Any]]
    # The name of the page that lists them, and its query string.
    page: str
    parameters: str = ""
    # The least role that may open that page.
    role: Role = Role.VIEWER


@dataclass(frozen=True)
class SetupStep:
    title: str
    text: str
    done: bool
    link: str
    role: Role
    allowed: bool
    # True if its button starts something. The other buttons open a page.
    posts: bool = False


@dataclass(frozen=True)
class GridCell:
    title: str
    # Both are blank where the query was not asked.
    link: str = ""
    outcome: str = ""


@dataclass(frozen=True)
class GridRow:
    query: Query
    cells: list[GridCell]

    @property
    def passed(self) -> int:
        return sum(cell.outcome == Outcome.PASSED for cell in self.cells)

    @property
    def asked(self) -> int:
        return sum(bool(cell.outcome) for cell in self.cells)


@dataclass(frozen=True)
class Grid:
    runs: int
    rows: list[GridRow]
    # Queries that failed, or were flaky or unsure, in any of these runs, shown or not.
    troubled: int


def _unsorted_failures() -> QuerySet[Result]:
    latest = latest_run()
    return listing.listed(latest, listing.ResultSelection("unsorted")) if latest else Result.objects.none()


# What awaits a person. An app that leaves decisions to people adds a line here.
AWAITING = [
    ToDoList(
        "alert to acknowledge",
        "alerts to acknowledge",
        lambda: Alert.objects.filter(resolved_at=None, acknowledged_at=None),
        "admin:evals_alert_changelist",
        "status=open",
    ),
    ToDoList(
        "stale query to update",
        "stale queries to update",
        lambda: Query.objects.filter(pk__in=StaleFact.open().values("query")),
        "admin:sampling_stalefact_changelist",
    ),
    ToDoList(
        "failure to sort", "failures to sort", _unsorted_failures, "admin:evals_result_changelist", "show=unsorted"
    ),
    ToDoList(
        "unsure answer to review",
        "unsure answers to review",
        lambda: to_review(latest_run()),
        "admin:evals_answerreview_unsure",
    ),
    *(
        ToDoList(
            f"fix to {verb}",
            f"fixes to {verb}",
            partial(lambda status: Fix.objects.filter(status=status), status),
            "admin:diagnosis_fix_changelist",
            f"status__exact={status}",
        )
        for status, verb in (("pending_review", "review"), ("approved", "apply"), ("applied", "verify"))
    ),
    ToDoList(
        "trial query ready to promote", "trial queries ready to promote", ready, "admin:sampling_promotion_changelist"
    ),
    ToDoList(
        "pending query to review",
        "pending queries to review",
        lambda: Query.objects.filter(status=Status.PENDING),
        "admin:sampling_inbox_changelist",
    ),
    ToDoList(
        "diagnostic template whose success fell",
        "diagnostic templates whose success fell",
        lambda: DiagnosticTemplate.objects.filter(DiagnosticTemplate.AWAITS["review"]),
        "admin:knowledge_diagnostictemplate_changelist",
        "awaits=review",
    ),
    ToDoList(
        "diagnostic template to approve",
        "diagnostic templates to approve",
        lambda: DiagnosticTemplate.objects.filter(DiagnosticTemplate.AWAITS["approval"]),
        "admin:knowledge_diagnostictemplate_changelist",
        "awaits=approval",
    ),
    ToDoList("draft to review", "drafts to review", queue, "admin:evidence_draft_changelist", role=Role.REVIEWER),
]


def context(request: Request, context: dict[str, Any]) -> dict[str, Any]:
    span = asked if (asked := request.GET.get("runs", "")) in SPANS else SPANS[0]
    nightly = Run.objects.filter(staging=False).defer("revision_ids", "target", "rules")
    runs = list(nightly.filter(state=Run.State.COMPLETE)[: int(span)])[::-1]
    setup = _setup_steps(request)
    context |= {
        "title": "Dashboard",
        "steps": setup,
        "next_step": next((step for step in setup if not step.done), None),
        "alerts": list(Alert.objects.filter(resolved_at=None).order_by("severity", "-id")),
        "awaiting": _awaiting(request),
        # Show a newer run that is still going or was stopped, as well as the last complete one.
        "unfinished": newest if (newest := nightly.first()) and newest.state != Run.State.COMPLETE else None,
        **powers(request),
    }
    if not runs:
        return context
    run, chosen = runs[-1], listing.ResultSelection("unsorted")
    summary, guards = run.summary, baselines.guards()
    unreliable = [guard for guard in guards if guard.is_unreliable]
    return context | {
        "run": run,
        "headline": headline(run),
        "summary": summary,
        "guarded": Guarded.of(guard.unguarded for guard in guards),
        "guarded_now": True,
        "unreliable": sorted(unreliable, key=lambda guard: guard.record.passed / guard.record.total)[:UNRELIABLE_SHOWN],
        "unreliable_count": len(unreliable),
        "chosen": chosen,
        "rows": listing.rows(list(listing.listed(run, chosen).values_list("pk", flat=True)[:FAILURES_SHOWN])),
        "by_type": worst_first(summary.by_type)[:SCORES_SHOWN],
        "by_tag": worst_first(summary.by_tag)[:SCORES_SHOWN],
        "by_dimension": worst_first(summary.by_dimension)[:SCORES_SHOWN],
        "schedule": schedule_of(request.namespace),
        "agreement": grader_agreement(),
        "span": span,
        "spans": SPANS,
        "trends": trends(runs),
        "grid": _grid(runs),
    }


def _setup_steps(request: Request) -> list[SetupStep]:
    """The steps from an empty namespace to one that is guarded."""

    def step(title: str, text: str, done: bool, link: str, role: Role, posts: bool = False) -> SetupStep:
        return SetupStep(title, text, done, link, role, has_role(request, role), posts)

    locked = Baseline.objects.exists()
    complete = Run.objects.filter(state=Run.State.COMPLETE, staging=False)
    # A run in which every golden query ended in error has nothing to lock.
    settled = complete.exclude(totals__golden__passed=0, totals__golden__flaky=0, totals__golden__failed=0)
    graded = settled | complete.filter(totals__golden__unsure__gt=0)
    run_id = None if locked else graded.values_list("pk", flat=True).first()
    return [
        step(
            "Connect your assistant",
            "Give the address of its API, and see what it answers.",
            Target.objects.filter(name=Target.DEFAULT).exists(),
            reverse("admin:evals_target_add"),
            Role.ADMIN,
        ),
        step(
            "Import golden queries",
            "Upload a spreadsheet of questions, each with the facts that a right answer states.",
            Query.objects.filter(status=Status.GOLDEN).exists(),
            reverse("admin:evals_query_import"),
            Role.REVIEWER,
        ),
        step(
            "Run the queries",
            "Each is put to your assistant, and its answer is graded.",
            locked or run_id is not None,
            reverse("admin:evals_run_start"),
            Role.REVIEWER,
            posts=True,
        ),
        step(
            "Lock a baseline",
            "Sort the failures, then accept the run. From then on, whatever gets worse opens an alert.",
            locked,
            reverse("admin:evals_run_lock", args=[run_id]) if run_id else "",
            Role.ADMIN,
        ),
        step(
            "Choose who is told",
            "Add a channel, such as Slack or email. Until then, alerts show only here.",
            Channel.objects.filter(enabled=True).exists(),
            reverse("admin:integrations_channel_changelist"),
            Role.ADMIN,
        ),
    ]


def _awaiting(request: Request) -> list[tuple[int, str, str]]:
    """The count, words and link of each list that isn't empty."""
    return [
        (count, todo.one if count == 1 else todo.many, f"{reverse(todo.page)}?{todo.parameters}")
        for todo in AWAITING
        if has_role(request, todo.role) and (count := todo.rows().count())
    ]


def _grid(runs: Sequence[Run]) -> Grid:
    """Each query's outcome in each run, oldest first. A few regressions lead, then the least steady queries."""
    runs = runs[-GRID_RUNS:]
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
    steady = Query.objects.filter(status__in=OFFICIAL, results__run=runs[-1]).exclude(pk__in=ranked[:GRID_ROWS])
    chosen = ranked[:GRID_ROWS] + list(steady.values_list("pk", flat=True)[: max(0, GRID_ROWS - len(ranked))])
    queries = Query.objects.only("text").in_bulk(chosen)
    cells = results.filter(query__in=chosen).values_list("query_id", "run_id", "pk", "shown")
    days = {run.pk: f"{run.created_at:%d %b}" for run in runs}
    found = {
        (query_id, run_id): GridCell(
            f"{days[run_id]}: {outcome}", reverse("admin:evals_result_change", args=[pk]), outcome
        )
        for query_id, run_id, pk, outcome in cells
    }
    rows = [
        GridRow(queries[pk], [found.get((pk, run), GridCell(f"{day}: not asked")) for run, day in days.items()])
        for pk in chosen
    ]
    return Grid(len(runs), rows, len(ranked))
