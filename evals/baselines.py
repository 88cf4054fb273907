"""Locks baselines, and stores the references that queries earn between locks."""

from collections.abc import Collection
from uuid import UUID

from django.db import transaction
from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, Now

from evals import alerts
from evals.losses import TooManyFailures, losses_of_accepting, losses_of_lock
from evals.models import Baseline, Entry, Query, Result, Run
from evals.models.copying import copy_rows
from evals.queries.spec import OFFICIAL, Status
from evals.rules.terms import NONE_PASSED, Outcome
from tenants import audit
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.text import counted

COPIED = ("namespace_id", "query_id", "revision_id", "outcome", "confidence", "unsupported", "log")
RATES = Coalesce("rates_to_lock", "rates")


@transaction.atomic
def lock_baseline(
    *,
    namespace: Namespace,
    actor: str,
    run: Run | None = None,
    leave_out_errors: bool = False,
    accept_failures: bool = False,
    note: str = "",
) -> Baseline:
    """Make a run's golden results the baseline. With none named, the stored target's latest complete run."""
    namespace.lock()
    run = run or Run.latest()
    golden = _golden_results(run)
    if not accept_failures and (losses := losses_of_lock(run)):
        raise TooManyFailures(losses)
    tally, status = run.summary.to_lock, Status.GOLDEN if golden.exists() else Status.APPROVED
    if tally.errors and not leave_out_errors:
        raise Refused(
            f"{counted(tally.errors, f'{status} query', f'{status} queries')} ended in error in run {run.pk}. "
            "Run again once the target answers, or pass --leave-out-errors to lock without them."
        )
    if tally.total == tally.errors:
        raise Refused(f"Run {run.pk} graded no golden query, so there is nothing to lock.")
    former = Baseline.current()
    baseline = _lock(
        run, golden.exclude(outcome=Outcome.ERROR), Entry.objects.none(), whole_run=run, actor=actor, note=note
    )
    if former:
        _keep_references(former.entries.exclude(query__in=baseline.entries.values("query")))
    _start_afresh(baseline, Result.objects.filter(run=run, status__in=OFFICIAL))
    return baseline


@transaction.atomic
def accept_results(
    *, run: Run, query_ids: Collection[UUID], actor: str, accept_failures: bool = False, note: str = ""
) -> Baseline:
    """A new baseline: the current one, with these queries' results from `run` in place of their entries."""
    run.namespace.lock()
    chosen = _golden_results(run).filter(query__in=query_ids).exclude(outcome=Outcome.ERROR)
    if missing := set(query_ids) - set(chosen.values_list("query_id", flat=True)):
        raise Refused(f"Query {min(missing)} has no graded golden result in run {run.pk}, so it can't be accepted.")
    if not accept_failures and (losses := losses_of_accepting(run, chosen)):
        raise TooManyFailures(losses)
    current = Baseline.current()
    kept = current.entries.exclude(query__in=query_ids) if current else Entry.objects.none()
    note = note or f"Accepted {counted(len(set(query_ids)), 'result')}."
    baseline = _lock(run, chosen, kept, whole_run=current.whole_run if current else None, actor=actor, note=note)
    _start_afresh(baseline, chosen)
    return baseline


def earn_references(results: QuerySet[Result]) -> None:
    """Guard these queries by their passing results from now on, with no lock."""
    if copy_rows(results, into=Entry, same=COPIED, rates=RATES, grader=F("run__grader")):
        newest = Entry.objects.filter(baseline=None, file=None, query=OuterRef("pk")).order_by("-pk").values("pk")[:1]
        Query.objects.filter(pk__in=results.values("query")).update(earned=Subquery(newest), rates=None, basis="")


def _keep_references(left_out: QuerySet[Entry]) -> None:
    """A query that a lock leaves out goes on being compared with its entry in the baseline before."""
    entry = left_out.filter(query=OuterRef("pk")).order_by().values("pk")
    Query.objects.filter(pk__in=left_out.values("query"), earned=None).update(earned=Subquery(entry))


def _golden_results(run: Run) -> QuerySet[Result]:
    run.require_complete()
    if Run.objects.filter(state=Run.State.RUNNING, staging=False, lease_until__gt=Now()).exists():
        raise Refused("A run is being compared with the current baseline. Wait for it to end, or cancel it.")
    return Result.objects.filter(run=run, status=Status.GOLDEN)


def _lock(
    run: Run, results: QuerySet[Result], kept: QuerySet[Entry], *, whole_run: Run | None, actor: str, note: str
) -> Baseline:
    counts = [
        rows.aggregate(total=Count("pk"), passed=Count("pk", filter=Q(outcome=Outcome.PASSED)))
        for rows in (results, kept)
    ]
    current = Baseline.current()
    baseline = Baseline.objects.create(
        namespace=run.namespace,
        number=current.number + 1 if current else 1,
        run=run,
        whole_run=whole_run,
        locked_by=actor,
        note=note,
        total=sum(count["total"] for count in counts),
        passed=sum(count["passed"] for count in counts),
    )
    copy_rows(results, into=Entry, same=COPIED, rates=RATES, grader=Value(run.grader), baseline_id=Value(baseline.pk))
    if counts[1]["total"]:
        copy_rows(kept, into=Entry, same=[*COPIED, "rates", "grader"], baseline_id=Value(baseline.pk))
    summary = f"Locked {baseline} from run {run.pk}: {baseline.passed} of {baseline.total} passed. {note}".strip()
    audit.record(namespace=run.namespace, actor=actor, action="baseline_locked", summary=summary)
    return baseline


def _start_afresh(baseline: Baseline, results: QuerySet[Result]) -> None:
    """A lock takes the place of what these queries had earned and of their pass rates, and settles their alerts."""
    locked = results.filter(status=Status.GOLDEN).exclude(outcome=Outcome.ERROR)
    # With no basis, the old rates only say what is still named. An older run can't have accepted that.
    rates = None if baseline.run.is_latest else F("rates")
    Query.objects.filter(pk__in=locked.values("query")).update(earned=None, basis="", rates=rates)
    Query.objects.filter(pk__in=results.filter(outcome__in=NONE_PASSED).values("query")).update(streak=0)
    # An older or staging run says nothing of how the assistant answers now, so there the next run decides.
    if not baseline.run.is_latest:
        return
    query_ids = results.values_list("query_id", flat=True)
    alerts.release(
        query_ids=query_ids.exclude(outcome=Outcome.ERROR),
        unanswered=query_ids.filter(outcome=Outcome.ERROR),
        resolution=f"{baseline} was locked.",
        as_of=baseline.run,
    )
