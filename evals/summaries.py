"""Counts a run's results in the database, and compares approved queries with their own earlier results."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Aggregate, Avg, Count, F, FloatField, Max, Min, Q, QuerySet

from evals.domain.outcomes import FALLEN, PASSES_TO_PROMOTE, AlertType, Change, Outcome, Unguarded
from evals.domain.spec import OFFICIAL, Status
from evals.domain.summary import ApprovedChange, Figures, Guarded, Since, Spending, Summary, Tally
from evals.models import Alert, AnswerReview, Entry, Result, Run
from evals.run_findings import findings_of
from tenants.compiled import Compiled, Parameter

Outcomes = Mapping[UUID, str]
DIMENSION_OUTCOMES = {True: Outcome.PASSED, False: Outcome.FAILED, "unsure": Outcome.UNSURE, None: Outcome.ERROR}
ERRORS_LISTED = 5
_GROUPED_BY = (
    *("status", "type", "outcome", "change", "baseline_outcome", "dimensions", "unsure_at_first", "unguarded"),
    *("baseline_unsupported", "unsupported"),
)
NEWLY_UNSUPPORTED = Q(baseline_unsupported=0, unsupported__gt=0) & ~Q(outcome=Outcome.ERROR)

# Over every attempt in each log. The ORM can't join a row with the items of its own JSON array.
_SPENDING = f"""
    SELECT sum((usage->>'input_tokens')::numeric) AS input_tokens,
        sum((usage->>'output_tokens')::numeric) AS output_tokens,
        round(sum((usage->>'cost')::numeric), 10) AS cost,
        count(*) AS answers,
        count(*) FILTER (WHERE usage <> '{{}}') AS counted
    FROM {Result._meta.db_table}, jsonb_array_elements(log) attempt, jsonb_extract_path(attempt, 'reply', 'usage') usage
    WHERE run_id = %s AND NOT carried AND (usage IS NOT NULL OR attempt->'reply' ? 'answer')
"""


@dataclass(frozen=True)
class Approved:
    """The outcomes of a run's graded approved queries, then and now."""

    now: Outcomes = field(default_factory=dict)
    # The first since the last lock. It never moves, so a slow fall adds up.
    first: Outcomes = field(default_factory=dict)
    # The last before any fall. It shows a fall from a score that was reached after the lock.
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


class Percentile(Aggregate):
    function = "percentile_cont"
    template = "%(function)s(%(share)s) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()


def summarise(run: Run) -> Summary:
    """One statement gives the counts, and the others are made only if those show a need."""
    summary, changes, reasons = Summary(), Counter[Change](), Counter[Unguarded | None]()
    for group in _groups(run.pk):
        _count(summary, group)
        if group.change:
            changes[Change(group.change)] += group.size
        if group.status == Status.GOLDEN:
            reasons[Unguarded(group.unguarded) if group.unguarded else None] += group.size
    summary.changes, summary.guarded = dict(changes), Guarded.of(reasons.elements())
    summary.by_tag = _by_tag(run)
    summary.figures = next((Figures(**row._asdict()) for row in _figures(run.pk)), Figures())
    summary.usage = _spending(run) if run.asks_target else Spending()
    summary.unanswered = summary.official.errors if run.is_recorded else summary.unanswered
    summary.approved_change = (approved_in(run) if summary.approved.total else Approved()).change
    if summary.trial.total:
        on_trial = _settled(run).filter(status=Status.TRIAL, query__status=Status.TRIAL)
        summary.promotion_candidates = on_trial.filter(query__streak__gte=PASSES_TO_PROMOTE).count()
    if summary.official.errors or summary.trial.errors:
        errors = _settled(run).filter(outcome=Outcome.ERROR).values_list("error").annotate(count=Count("*"))
        summary.errors = dict(errors.order_by("-count", "error")[:ERRORS_LISTED])
    summary.findings = findings_of(run, any_fell=not changes.keys().isdisjoint(FALLEN))
    summary.baseline_pass_rate = _baseline_pass_rate(run)
    return summary


def _settled(run: Run | Parameter) -> QuerySet[Result]:
    return Result.objects.filter(run=run).exclude(outcome="").order_by()


@Compiled
def _groups(run_id: Parameter) -> QuerySet[Result, Any]:
    return _settled(run_id).values_list(*_GROUPED_BY).annotate(size=Count("*"))


def _count(summary: Summary, group: Any) -> None:
    outcome, before, size = group.outcome, group.baseline_outcome, group.size
    getattr(summary, group.status).add(outcome, size)
    if group.status in OFFICIAL:
        summary.by_type.setdefault(group.type, Tally()).add(outcome, size)
        for dimension, passed in group.dimensions.items():
            summary.by_dimension.setdefault(dimension, Tally()).add(DIMENSION_OUTCOMES[passed], size)
    if outcome == Outcome.ERROR:
        return
    summary.grounding.add(before=group.baseline_unsupported, now=group.unsupported, count=size)
    in_doubt = group.unsure_at_first or Outcome.UNSURE in (before, outcome) or group.change == Change.NEEDS_REVIEW
    if before and not in_doubt:
        summary.flips.pairs += size
        summary.flips.worse += size * (before == Outcome.PASSED != outcome)
        summary.flips.better += size * (before != Outcome.PASSED == outcome)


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


def newly_unsupported(run: Run) -> QuerySet[Result]:
    return Result.objects.filter(NEWLY_UNSUPPORTED, run=run).select_related("revision")


def regraded_entries(run: Run) -> QuerySet[Result]:
    """Results whose reference has another outcome under today's grader and reviews than when it was stored."""
    return Result.objects.filter(run=run, entry__isnull=False).exclude(reference__in=["", F("entry__outcome")])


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


@Compiled
def _tag_groups(run_id: Parameter) -> QuerySet[Result, Any]:
    tagged = _settled(run_id).filter(status__in=OFFICIAL, revision__content__has_key="tags")
    return tagged.values_list("revision__content__tags", "outcome").annotate(size=Count("*"))


def _by_tag(run: Run) -> dict[str, Tally]:
    scores: dict[str, Tally] = {}
    for tags, outcome, count in _tag_groups(run.pk):
        for tag in set(tags):
            scores.setdefault(tag, Tally()).add(outcome, count)
    return scores


def _spending(run: Run) -> Spending:
    with connection.cursor() as cursor:
        cursor.execute(_SPENDING, [run.pk])
        return Spending(**dict(zip(Spending.model_fields, cursor.fetchone(), strict=True)))


@Compiled
def _figures(run_id: Parameter) -> QuerySet[Result, Any]:
    figures = {
        "confidence_avg": Avg("confidence"),
        "confidence_min": Min("confidence"),
        "confidence_max": Max("confidence"),
        "latency_avg": Avg("latency_ms"),
        "latency_p50": Percentile("latency_ms", share=0.5),
        "latency_p95": Percentile("latency_ms", share=0.95),
    }
    return _settled(run_id).filter(status__in=OFFICIAL).values("run").annotate(**figures).values_list(*figures)


@Compiled
def _signs_of_regrading(file_id: Parameter, baseline_id: Parameter, grader: Parameter) -> QuerySet[Any, Any]:
    """Any row means that the baseline's answers may have other verdicts today."""
    of_other_grader = Entry.objects.filter(Q(file=file_id) | Q(baseline=baseline_id)).exclude(grader=grader)
    reviews = AnswerReview.objects.order_by().values_list("id")[:1]
    return of_other_grader.order_by().values_list("id")[:1].union(reviews, all=True)


def _baseline_pass_rate(run: Run) -> float | None:
    """As today's grader and the reviewers see the baseline's answers."""
    baseline = run.baseline_file or run.baseline
    if not baseline or not baseline.total:
        return None
    file_id, baseline_id = (baseline.pk, None) if run.baseline_file else (None, baseline.pk)
    if not run.tags and not _signs_of_regrading(file_id, baseline_id, run.grader):
        return baseline.passed / baseline.total
    compared = Result.objects.filter(run=run).exclude(baseline_outcome="")
    if run.tags:
        # A part of the queries is compared with the same part of the baseline.
        total = compared.count()
        return compared.filter(baseline_outcome=Outcome.PASSED).count() / total if total else None
    passed_then = baseline.entries.filter(outcome=Outcome.PASSED, query__in=compared.values("query")).count()
    passed_now = compared.filter(baseline_outcome=Outcome.PASSED).count()
    return (baseline.passed - passed_then + passed_now) / baseline.total
