"""What a lock would stop guarding. A lock during an outage would guard nothing, so a person has to mean it."""

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from evals.models import Baseline, Entry, Query, Result, Run
from evals.queries.spec import Status
from evals.rules.terms import NAMED, NONE_PASSED, SOME_PASSED, Outcome
from tenants.errors import Refused
from tenants.text import counted

# A lock may give up one in so many of the queries that passed before.
TOLERATED_ONE_IN = 5
# An unsure result guards as little as a failed one. A query whose rate fell may have passed its first answer.
FAILS = Q(outcome__in=NONE_PASSED) | Q(change__in=NAMED)


class TooManyFailures(Refused):
    def __init__(self, losses: str) -> None:
        super().__init__(f"{losses} Check the assistant and run again, or pass --accept-failures to lock them anyway.")
        self.losses = losses


def losses_of_lock(run: Run) -> str:
    """Why locking this run takes `accept_failures`. Empty if it doesn't."""
    graded = Result.objects.filter(run=run, status=Status.GOLDEN).exclude(outcome=Outcome.ERROR)
    if graded.exists() and not graded.exclude(FAILS).exists():
        return "Every golden query fails or is unsure in this run, so the baseline would guard nothing."
    return _too_many(graded, among=_passed_before(run).filter(pk__in=graded.values("query")))


def losses_of_accepting(run: Run, chosen: QuerySet[Result]) -> str:
    """The same for chosen results. Whoever picks a single failure has looked at it, however few queries there are."""
    return _too_many(chosen, among=_passed_before(run)) if chosen.filter(FAILS).count() > 1 else ""


def _too_many(locked: QuerySet[Result], *, among: QuerySet[Query]) -> str:
    failing = Q(pk__in=locked.filter(FAILS).values("query"))
    before, lost = among.aggregate(before=Count("pk"), lost=Count("pk", filter=failing)).values()
    if lost * TOLERATED_ONE_IN <= before:
        return ""
    queries = counted(before, "query", "queries")
    return f"Of {queries} that passed before, {lost} would be accepted as failing or unsure, which is over a fifth."


def _passed_before(run: Run) -> QuerySet[Query]:
    """By its reference or, for a query that the baseline doesn't hold, in any earlier run."""
    entries = Entry.objects.filter(baseline=Baseline.objects.values("pk")[:1], query=OuterRef("pk"))
    earlier = Run.objects.filter(state=Run.State.COMPLETE, staging=False, created_at__lt=run.created_at)
    passes = Result.objects.filter(run__in=earlier, query=OuterRef("pk"), outcome__in=SOME_PASSED)
    return Query.objects.filter(
        Exists(entries.filter(outcome__in=SOME_PASSED))
        | Q(earned__outcome__in=SOME_PASSED)
        | (~Exists(entries) & Exists(passes)),
        status=Status.GOLDEN,
    )
