"""The steps from an empty namespace to one that is guarded."""

from dataclasses import dataclass

from django.urls import reverse

from evals.models import Baseline, Query, Run, Target
from evals.queries.spec import Status
from integrations.models import Channel
from tenants.admin.base import Request, has_role
from tenants.roles import Role


@dataclass(frozen=True)
class Step:
    title: str
    text: str
    done: bool
    link: str
    role: Role
    allowed: bool
    # Whether its button starts something, where the others open a page.
    posts: bool = False


def steps(request: Request) -> list[Step]:
    def step(title: str, text: str, done: bool, link: str, role: Role, posts: bool = False) -> Step:
        return Step(title, text, done, link, role, has_role(request, role), posts)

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
            "Add a channel: Slack, PagerDuty, email or a webhook. Until then, alerts show only here.",
            Channel.objects.filter(enabled=True).exists(),
            reverse("admin:integrations_channel_changelist"),
            Role.ADMIN,
        ),
    ]
