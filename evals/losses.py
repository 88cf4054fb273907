"""What a lock would stop guarding. A lock during an outage would guard nothing, so a person has to mean it."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from evals.models import Baseline, Entry, Query, Result, Run
from evals.queries.spec import Status
from evals.rules.terms import NAMED, NONE_PASSED, SOME_PASSED, Outcome
from evals.runs.approved import approved_in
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
    graded = Result.objects.filter(run=run).exclude(outcome=Outcome.ERROR)
    golden = graded.filter(status=Status.GOLDEN)
    status = Status.GOLDEN if golden.exists() else Status.APPROVED
    if (deciding := graded.filter(status=status)).exists() and not deciding.exclude(FAILS).exists():
        return f"Every {status} query fails or is unsure in this run, so the baseline would guard nothing."
    before, lost = _counted(golden, among=_passed_before(run).filter(pk__in=golden.values("query")))
    approved = approved_in(run)
    official = (before + len(approved.passed_before), lost + len(approved.lost(*NONE_PASSED)))
    return _too_many(before, lost) or _too_many(*official)


def losses_of_accepting(run: Run, chosen: QuerySet[Result]) -> str:
    """The same for chosen results. Whoever picks a single failure has looked at it, however few queries there are."""
    return _too_many(*_counted(chosen, among=_passed_before(run))) if chosen.filter(FAILS).count() > 1 else ""


def _counted(locked: QuerySet[Result], *, among: QuerySet[Query]) -> tuple[int, int]:
    return among.count(), among.filter(pk__in=locked.filter(FAILS).values("query")).count()


def _too_many(before: int, lost: int) -> str:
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
