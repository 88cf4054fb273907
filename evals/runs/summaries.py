"""Counts a run's results, in the database."""

from collections import Counter

from django.db.models import Aggregate, Avg, Count, F, FloatField, Max, Min, Q, QuerySet

from evals.models import AnswerReview, Result, Run
from evals.queries.spec import OFFICIAL, Status
from evals.rules.summary import Figures, Guarded, Summary, Tally
from evals.rules.terms import PASSES_TO_PROMOTE, Change, Outcome, Unguarded
from evals.runs.approved import approved_in

DIMENSION_OUTCOMES = {True: Outcome.PASSED, False: Outcome.FAILED, "unsure": Outcome.UNSURE, None: Outcome.ERROR}
ERRORS_LISTED = 5
NEWLY_UNSUPPORTED = Q(baseline_unsupported=0, unsupported__gt=0) & ~Q(outcome=Outcome.ERROR)


class Percentile(Aggregate):
    function = "percentile_cont"
    template = "%(function)s(%(share)s) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()


def summarise(run: Run) -> Summary:
    results = Result.objects.filter(run=run).exclude(outcome="").order_by()
    summary, changes = Summary(), Counter[Change]()
    groups = results.values_list(
        "status", "type", "outcome", "change", "baseline_outcome", "dimensions", "unsure_at_first"
    )
    for status, query_type, outcome, change, before, dimensions, unsure, count in groups.annotate(count=Count("*")):
        getattr(summary, status).add(outcome, count)
        if status in OFFICIAL:
            summary.by_type.setdefault(query_type, Tally()).add(outcome, count)
            for dimension, passed in dimensions.items():
                summary.by_dimension.setdefault(dimension, Tally()).add(DIMENSION_OUTCOMES[passed], count)
        if change:
            changes[Change(change)] += count
        in_doubt = unsure or Outcome.UNSURE in (before, outcome) or change == Change.NEEDS_REVIEW
        if before and outcome != Outcome.ERROR and not in_doubt:
            summary.flips.pairs += count
            summary.flips.worse += count * (before == Outcome.PASSED != outcome)
            summary.flips.better += count * (before != Outcome.PASSED == outcome)
    summary.changes = dict(changes)
    summary.approved_change = approved_in(run).change
    answered = results.exclude(outcome=Outcome.ERROR).values_list("baseline_unsupported", "unsupported")
    for then, now, count in answered.annotate(count=Count("*")):
        summary.grounding.add(before=then, now=now, count=count)
    reasons = results.filter(status=Status.GOLDEN).values_list("unguarded", flat=True)
    summary.guarded = Guarded.of(Unguarded(reason) if reason else None for reason in reasons)
    summary.figures = _figures(results.filter(status__in=OFFICIAL))
    summary.promotion_candidates = results.filter(
        status=Status.TRIAL, query__status=Status.TRIAL, query__streak__gte=PASSES_TO_PROMOTE
    ).count()
    errors = results.filter(outcome=Outcome.ERROR).values_list("error").annotate(count=Count("*"))
    summary.errors = dict(errors.order_by("-count", "error")[:ERRORS_LISTED])
    summary.baseline_pass_rate = _baseline_pass_rate(run)
    return summary


def newly_unsupported(run: Run) -> QuerySet[Result]:
    return Result.objects.filter(NEWLY_UNSUPPORTED, run=run).select_related("revision")


def regraded_entries(run: Run) -> QuerySet[Result]:
    """Results whose reference has another outcome under today's grader and reviews than when it was stored."""
    return Result.objects.filter(run=run, entry__isnull=False).exclude(reference__in=["", F("entry__outcome")])


def _figures(results: QuerySet[Result]) -> Figures:
    return Figures(
        **results.aggregate(
            confidence_avg=Avg("confidence"),
            confidence_min=Min("confidence"),
            confidence_max=Max("confidence"),
            latency_avg=Avg("latency_ms"),
            latency_p50=Percentile("latency_ms", share=0.5),
            latency_p95=Percentile("latency_ms", share=0.95),
        )
    )


def _baseline_pass_rate(run: Run) -> float | None:
    """As today's grader and the reviewers see the baseline's answers."""
    baseline = run.baseline_file or run.baseline
    if not baseline or not baseline.total:
        return None
    if not baseline.entries.exclude(grader=run.grader).exists() and not AnswerReview.objects.exists():
        return baseline.passed / baseline.total
    compared = Result.objects.filter(run=run).exclude(baseline_outcome="")
    passed_then = baseline.entries.filter(outcome=Outcome.PASSED, query__in=compared.values("query")).count()
    passed_now = compared.filter(baseline_outcome=Outcome.PASSED).count()
    return (baseline.passed - passed_then + passed_now) / baseline.total
