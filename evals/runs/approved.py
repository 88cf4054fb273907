"""What approved queries are compared with. They are in no baseline, so it is their own earlier results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Aggregate, F, Max, Min, Q, QuerySet

from evals.models import Alert, Result, Run
from evals.queries.spec import OFFICIAL, Status
from evals.rules.summary import ApprovedChange, Since
from evals.rules.terms import AlertType, Outcome

Outcomes = Mapping[UUID, str]


@dataclass(frozen=True)
class Approved:
    """The outcomes of a run's graded approved queries, then and now."""

    now: Outcomes = field(default_factory=dict)
    # The first since the last lock. It never moves, so a slow fall adds up.
    first: Outcomes = field(default_factory=dict)
    # The last before any fall. It shows a fall from a height that the first had not reached.
    recent: Outcomes = field(default_factory=dict)
    # By either of those, whichever grader gave them.
    passed_before: frozenset[UUID] = frozenset()

    def lost(self, *outcomes: Outcome) -> list[UUID]:
        return [pk for pk, outcome in self.now.items() if outcome in outcomes and pk in self.passed_before]

    @property
    def change(self) -> ApprovedChange:
        first, recent = (Since.of((one[pk], self.now[pk]) for pk in one) for one in (self.first, self.recent))
        failed, unsure = len(self.lost(Outcome.FAILED)), len(self.lost(Outcome.UNSURE))
        return ApprovedChange(first=first, recent=recent, failed=failed, unsure=unsure)


def approved_in(run: Run) -> Approved:
    graded = Result.objects.exclude(outcome__in=["", Outcome.ERROR]).order_by()
    tonight = graded.filter(run=run, status=Status.APPROVED)
    now = dict(tonight.values_list("query_id", "outcome"))
    if not now or run.baseline_file_id:
        return Approved(now)
    runs, calm = _earlier_runs(run)
    # Answers to other checks are no reference.
    unedited = Q(revision__fingerprint=F("query__fingerprint"))
    earlier = graded.filter(unedited, status__in=OFFICIAL, query__in=tonight.filter(unedited).values("query"))
    # An open alert remembers what passed, through edits, a new grader and the pruning of old runs.
    held = {pk: Outcome.PASSED.value for pk in _in_alerts(run) if pk in now}
    first = _picked(earlier.filter(run__in=runs.filter(grader=run.grader)), Min) | held
    recent = _picked(earlier.filter(run__in=calm.filter(grader=run.grader)), Max) | held
    of_other_grader = _picked(earlier.filter(run__in=calm.exclude(grader=run.grader)), Max)
    views = (first, of_other_grader | recent)
    return Approved(now, first, recent, frozenset(pk for one in views for pk in one if one[pk] == Outcome.PASSED))


def _earlier_runs(run: Run) -> tuple[QuerySet[Run], QuerySet[Run]]:
    """Those from the last lock on, and those of them that showed no fall."""
    own, locked = Q(state=Run.State.COMPLETE, staging=False), Q(pk__in=[])
    if run.baseline and (whole := run.baseline.whole_run):
        own, locked = own & Q(finished_at__gt=whole.finished_at), Q(pk=whole.pk)
    runs = Run.objects.filter(own | locked, finished_at__lt=run.started_at).order_by()
    return runs, runs.filter(locked | ~Q(raised__contains=[{"type": AlertType.PASS_RATE_DROP}]))


def _in_alerts(run: Run) -> list[UUID]:
    kinds = [AlertType.PASS_RATE_DROP, AlertType.NEEDS_REVIEW]
    alerts = Alert.objects.filter(type__in=kinds, resolved_at=None, opened_at__lt=run.started_at)
    return [pk for query_ids in alerts.values_list("query_ids", flat=True) for pk in query_ids]


def _picked(results: QuerySet[Result], pick: type[Aggregate]) -> dict[UUID, str]:
    chosen = results.values("query").annotate(chosen=pick("pk")).values("chosen")
    return dict(Result.objects.filter(pk__in=chosen).order_by().values_list("query_id", "outcome"))
