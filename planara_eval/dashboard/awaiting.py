"""What awaits a person. An app that leaves something for people to decide adds a line to `AWAITING`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from diagnosis.models import Fix
from evals.evidence.reviews import queue
from evals.models import Alert, Query, Result
from evals.queries.spec import Status
from evals.triage import listing
from evals.triage.unsure import latest_run, to_review
from knowledge.models import DiagnosticTemplate
from sampling.models import StaleFact
from sampling.review.promotion import ready
from tenants.admin.base import Request, has_role
from tenants.roles import Role


@dataclass(frozen=True)
class Pile:
    one: str
    many: str
    rows: Callable[[], QuerySet[Any]]
    # The name of the page that lists them, and its query string.
    page: str
    parameters: str = ""
    # The least role that may open that page.
    role: Role = Role.VIEWER


def _unsorted_failures() -> QuerySet[Result]:
    latest = latest_run()
    return listing.listed(latest, listing.Filter("unsorted")) if latest else Result.objects.none()


AWAITING = [
    Pile(
        "alert to acknowledge",
        "alerts to acknowledge",
        lambda: Alert.objects.filter(resolved_at=None, acknowledged_at=None),
        "admin:evals_alert_changelist",
        "status=open",
    ),
    Pile(
        "stale query to update",
        "stale queries to update",
        lambda: Query.objects.filter(pk__in=StaleFact.open().values("query")),
        "admin:sampling_stalefact_changelist",
    ),
    Pile("failure to sort", "failures to sort", _unsorted_failures, "admin:evals_result_changelist", "show=unsorted"),
    Pile(
        "unsure answer to review",
        "unsure answers to review",
        lambda: to_review(latest_run()),
        "admin:evals_answerreview_unsure",
    ),
    *(
        Pile(
            f"fix to {verb}",
            f"fixes to {verb}",
            partial(lambda status: Fix.objects.filter(status=status), status),
            "admin:diagnosis_fix_changelist",
            f"status__exact={status}",
        )
        for status, verb in (("pending_review", "review"), ("approved", "apply"), ("applied", "verify"))
    ),
    Pile(
        "trial query ready to promote", "trial queries ready to promote", ready, "admin:sampling_promotion_changelist"
    ),
    Pile(
        "pending query to review",
        "pending queries to review",
        lambda: Query.objects.filter(status=Status.PENDING),
        "admin:sampling_inbox_changelist",
    ),
    Pile(
        "diagnostic template whose success fell",
        "diagnostic templates whose success fell",
        lambda: DiagnosticTemplate.objects.filter(DiagnosticTemplate.AWAITS["review"]),
        "admin:knowledge_diagnostictemplate_changelist",
        "awaits=review",
    ),
    Pile(
        "diagnostic template to approve",
        "diagnostic templates to approve",
        lambda: DiagnosticTemplate.objects.filter(DiagnosticTemplate.AWAITS["approval"]),
        "admin:knowledge_diagnostictemplate_changelist",
        "awaits=approval",
    ),
    Pile("draft to review", "drafts to review", queue, "admin:evals_draft_changelist", role=Role.REVIEWER),
]


def awaiting(request: Request) -> list[tuple[int, str, str]]:
    """The count, words and link of each pile that isn't empty."""
    return [
        (count, pile.one if count == 1 else pile.many, f"{reverse(pile.page)}?{pile.parameters}")
        for pile in AWAITING
        if has_role(request, pile.role) and (count := pile.rows().count())
    ]
