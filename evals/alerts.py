"""Opens, updates and resolves alerts. An open alert holds a set of queries, and pages again only when one joins."""

from collections.abc import Collection, Set
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from core.errors import Refused
from core.text import one_line
from evals.domain.outcomes import (
    FALLEN,
    NONE_PASSED,
    SOME_PASSED,
    AlertType,
    Change,
    Outcome,
    RaisedAlert,
    Rules,
    Severity,
)
from evals.domain.run_findings import leading
from evals.domain.spec import OFFICIAL, Status
from evals.models import Alert, AlertEvent, Query, Result, Run
from evals.notifications import announce_alert
from evals.scoring.alerts import COUNTING, fall_of_approved, holding
from evals.summaries import NEWLY_UNSUPPORTED, approved_in
from tenants import audit
from tenants.models import Namespace

# A first answer that passes is not enough for a query whose rate fell: the test has to show that it is back.
PASSING = Q(outcome=Outcome.PASSED) & ~Q(change__in=FALLEN)
BACK = Q(tested__is_back=True)
# For each alert: the results that join it, and those that leave it. An error or a flaky night does neither, and
# an unsure one joins only `needs_review`.
MEMBERSHIP = {
    AlertType.REGRESSION: (Q(change=Change.REGRESSION), BACK | PASSING),
    AlertType.NEW_FAILURE: (Q(change=Change.NEW_FAILURE), PASSING),
    AlertType.PASS_RATE_DROP: (
        Q(baseline_outcome=Outcome.PASSED, outcome__in=[Outcome.FLAKY, Outcome.FAILED], unsure_at_first=False)
        & ~Q(change=Change.NEEDS_REVIEW),
        PASSING,
    ),
    AlertType.UNSUPPORTED_CLAIMS: (NEWLY_UNSUPPORTED, Q(unsupported=0)),
    # A query that turns out to be wrong leaves for the alert that says so.
    AlertType.NEEDS_REVIEW: (
        Q(change=Change.NEEDS_REVIEW),
        BACK
        | (Q(outcome__in=SOME_PASSED, unsure_at_first=False) & ~Q(change__in=FALLEN))
        | Q(change__in=[Change.REGRESSION, Change.NEW_FAILURE]),
    ),
    AlertType.CONFIDENCE_DROP: (Q(change=Change.CONFIDENCE_DROP), PASSING & ~Q(change=Change.CONFIDENCE_DROP)),
    AlertType.RUN_FAILED: (Q(outcome=Outcome.ERROR), ~Q(outcome=Outcome.ERROR)),
}
# The alerts that approved queries can be in: the outcome with which one joins, and those with which it leaves.
FOR_APPROVED = {
    AlertType.PASS_RATE_DROP: (Outcome.FAILED, SOME_PASSED),
    AlertType.NEEDS_REVIEW: (Outcome.UNSURE, (*SOME_PASSED, Outcome.FAILED)),
}
# A person accepted this failure from an older run. The query leaves its alert once a new run fails in the same way.
ACCEPTED = Q(change=Change.UNCHANGED, reference=F("entry__outcome")) & ~Q(tested__contains={"state": "testing"})
AS_ACCEPTED = {
    AlertType.REGRESSION: ACCEPTED & Q(reference=Outcome.FAILED),
    AlertType.NEW_FAILURE: ACCEPTED & Q(reference=Outcome.FAILED),
    AlertType.PASS_RATE_DROP: ACCEPTED & Q(reference=Outcome.FAILED),
    AlertType.NEEDS_REVIEW: ACCEPTED & Q(reference__in=NONE_PASSED),
}
RESOLUTIONS = {
    AlertType.UNSUPPORTED_CLAIMS: "Unsupported sentences are no longer clearly more common than in the baseline.",
    AlertType.NEEDS_REVIEW: "Each of its queries has a verdict now.",
    AlertType.RUN_FAILED: "The target answers again.",
}


def follow_run(run: Run) -> None:
    """Open, grow, shrink and resolve alerts after a complete run of the stored target."""
    raised = {alert.type: alert for alert in run.alerts}
    open_alerts = {alert.type: alert for alert in Alert.objects.filter(resolved_at=None)}
    # A query that was retired while the run went on must not join.
    official = Result.objects.filter(run=run, status__in=OFFICIAL, query__status__in=OFFICIAL).order_by("revision_id")
    golden = official.filter(status=Status.GOLDEN, query__status=Status.GOLDEN)
    for kind, (joins, leaves) in _membership(run).items():
        results = official if kind in FOR_APPROVED else golden
        resolution = RESOLUTIONS.get(kind, "Its queries pass again.")
        if alert := open_alerts.get(kind):
            left = set(results.filter(leaves).values_list("query_id", flat=True))
            if kind == AlertType.UNSUPPORTED_CLAIMS and kind not in raised:
                # The rise is gone, unless it is only that some of its queries went unmeasured.
                still = set(results.filter(joins).values_list("query_id", flat=True))
                left |= still if set(alert.query_ids) <= left | still else set()
            _take_out(alert, left)
            accepted = (
                results.filter(AS_ACCEPTED[kind]).values_list("query_id", flat=True) if kind in AS_ACCEPTED else ()
            )
            if _take_out(alert, set(accepted)):
                resolution = "Each of its queries passes again, or fails as the baseline accepts."
        members = list(results.filter(joins).values_list("query_id", flat=True)) if kind in raised else []
        if members or (kind in raised and kind == AlertType.RUN_FAILED):
            raise_alert(namespace=run.namespace, raised=raised[kind], run=run, query_ids=members)
        elif alert and not alert.query_ids:
            resolve(alert=alert, resolution=resolution, run=run)
    stale = list(golden.filter(query__in=run.summary.stale_query_ids).values_list("query_id", flat=True))
    if stale:
        raise_alert(namespace=run.namespace, raised=raised[AlertType.STALE_QUERIES], run=run, query_ids=stale)
    # The run that catches up leaves the alert open, or the gap would be gone before anyone saw it.
    if (missed := open_alerts.get(AlertType.RUN_MISSED)) and missed.run_id != run.pk:
        resolve(alert=missed, resolution="Runs are completing again.", run=run)


def follow_review(result: Result, *, may_join: bool) -> None:
    """As `follow_run`, for the one result of the latest run that a reviewer's verdict has changed."""
    run, this = result.run, Result.objects.filter(pk=result.pk)
    raised = {alert.type: alert for alert in run.alerts}
    open_alerts = {alert.type: alert for alert in Alert.objects.filter(resolved_at=None)}
    for kind, (joins, leaves) in _membership(run).items():
        alert = open_alerts.get(kind)
        # A verdict is on the query's checks, and changes no answer's grounding.
        if kind == AlertType.UNSUPPORTED_CLAIMS or (result.status != Status.GOLDEN and kind not in FOR_APPROVED):
            continue
        if may_join and kind in raised and this.filter(joins).exists():
            raise_alert(namespace=run.namespace, raised=raised[kind], run=run, query_ids=[result.query_id])
        elif alert and result.query_id in alert.query_ids:
            events = AlertEvent.objects.filter(alert=alert)
            # What only this run put there goes with its cause, even if the query still doesn't pass.
            joined_now = events.filter(run=run, joined__contains=[result.query_id]).exists()
            if this.filter(leaves).exists() or (joined_now and not this.filter(joins).exists()):
                _take_out(alert, {result.query_id})
            if not alert.query_ids or (kind not in raised and not events.exclude(run=run).exists()):
                settled = RESOLUTIONS[kind] if kind == AlertType.NEEDS_REVIEW else "A reviewer overruled the grader."
                resolve(alert=alert, resolution=settled, run=run)


def raise_alert(
    *,
    namespace: Namespace,
    raised: RaisedAlert,
    run: Run | None,
    query_ids: Collection[UUID] = (),
    is_news: bool = False,
) -> Alert:
    """Open an alert of this type, or add to the one that is open. With `is_news` it pages though no query joins."""
    alert, is_new = Alert.objects.get_or_create(
        namespace=namespace, type=raised.type, resolved_at=None, defaults={"severity": raised.severity}
    )
    held = set(alert.query_ids)
    joined = [query_id for query_id in query_ids if query_id not in held]
    escalated = raised.severity == Severity.CRITICAL and alert.severity != Severity.CRITICAL
    pages = is_new or joined or escalated or is_news
    # Severity never falls, so that whoever was paged is also told of the recovery.
    alert.severity = Severity.CRITICAL if escalated else alert.severity
    alert.message, alert.run, alert.query_ids = raised.message, run, alert.query_ids + joined
    alert.message = _holding(alert) if raised.type in COUNTING else _with_finding(alert, raised.message)
    if pages:
        alert.acknowledged_at, alert.acknowledged_by = None, ""
    alert.save()
    if pages:
        _announce(alert, AlertEvent.Kind.OPENED if is_new else AlertEvent.Kind.WORSENED, run=run, joined=joined)
    return alert


def release(
    *, query_ids: Collection[UUID], resolution: str, unanswered: Collection[UUID] = (), as_of: Run | None = None
) -> None:
    """Take queries out of every open alert, because they were retired or their results accepted.

    The `unanswered` leave only `run_failed`: nobody has accepted what they did before the error. An alert that
    a later run than `as_of` has raised, such as one that crashed, stays as it is, and so does `stale_queries`.
    """
    open_alerts = Alert.objects.filter(resolved_at=None).exclude(query_ids=[])
    if as_of:
        open_alerts = open_alerts.exclude(run__finished_at__gt=as_of.finished_at).exclude(type=AlertType.STALE_QUERIES)
    for alert in open_alerts:
        _take_out(alert, {*query_ids, *(unanswered if alert.type == AlertType.RUN_FAILED else ())})
        if not alert.query_ids:
            resolve(alert=alert, resolution=resolution)


def release_settled(*, still_stale: Set[UUID]) -> None:
    """A query leaves `stale_queries` when its flags are settled, whatever it is answered."""
    if alert := Alert.objects.filter(type=AlertType.STALE_QUERIES, resolved_at=None).first():
        _take_out(alert, set(alert.query_ids) - still_stale)
        if not alert.query_ids:
            resolve(alert=alert, resolution="Its stale facts are settled.")


@transaction.atomic
def resolve(*, alert: Alert, resolution: str, run: Run | None = None) -> None:
    alert.resolved_at, alert.resolution = timezone.now(), resolution
    # Conditional, so that two who resolve it at once announce it once.
    if Alert.objects.filter(pk=alert.pk, resolved_at=None).update(resolved_at=alert.resolved_at, resolution=resolution):
        _announce(alert, AlertEvent.Kind.RESOLVED, run=run, joined=[])


@transaction.atomic
def acknowledge_alert(*, alert: Alert, actor: str) -> None:
    """Say that someone is on it. The alert stays open, and pages again if another query joins."""
    _require_open(alert)
    if alert.acknowledged_at:
        raise Refused(f"{alert.acknowledged_by} has already acknowledged this alert.")
    alert.acknowledged_at, alert.acknowledged_by = timezone.now(), actor
    alert.save(update_fields=["acknowledged_at", "acknowledged_by"])
    audit.record(namespace=alert.namespace, actor=actor, action="alert_acknowledged", summary=f"Acknowledged: {alert}.")


@transaction.atomic
def resolve_alert(*, alert: Alert, actor: str, note: str = "") -> None:
    """Close it by hand. The next run opens another if its queries still fail."""
    _require_open(alert)
    note = one_line(note, 1000)
    resolve(alert=alert, resolution=f"Resolved by {actor}. {note}".strip())
    summary = f"Resolved: {alert}. {note}".strip()
    audit.record(namespace=alert.namespace, actor=actor, action="alert_resolved", summary=summary)


def _membership(run: Run) -> dict[AlertType, tuple[Q, Q]]:
    membership = dict(MEMBERSHIP)
    fall = fall_of_approved(run.summary, Rules.model_validate(run.rules))
    for kind, (joins_with, leaves_with) in FOR_APPROVED.items():
        joins, leaves = MEMBERSHIP[kind]
        lost = approved_in(run).lost(joins_with) if fall and fall.type == kind else []
        membership[kind] = (joins | Q(query__in=lost), leaves | Q(status=Status.APPROVED, outcome__in=leaves_with))
    return membership


def _take_out(alert: Alert, leaving: Set[UUID]) -> bool:
    """True if it held any of them."""
    staying = [query_id for query_id in alert.query_ids if query_id not in leaving]
    if staying == alert.query_ids:
        return False
    alert.query_ids = staying
    alert.message = _holding(alert) if staying else alert.message
    alert.save(update_fields=["query_ids", "message"])
    return True


def _holding(alert: Alert) -> str:
    others = Query.objects.filter(pk__in=alert.query_ids).exclude(status=Status.GOLDEN)
    return _with_finding(alert, holding(AlertType(alert.type), len(alert.query_ids), all_golden=not others.exists()))


def _with_finding(alert: Alert, message: str) -> str:
    """Leads with what changed over the run, if that explains any of the alert's queries."""
    if not (alert.run and (finding := leading(alert.run.summary.findings, alert.query_ids))):
        return message
    explained, held = len(set(alert.query_ids) & set(finding.query_ids)), len(alert.query_ids)
    share = f"{explained} of them" if explained < held else "them all" if held > 1 else "it"
    return f"{finding.message} {message} The change explains {share}."


def _announce(alert: Alert, kind: AlertEvent.Kind, *, run: Run | None, joined: list[UUID]) -> None:
    announce_alert(
        AlertEvent.objects.create(namespace_id=alert.namespace_id, alert=alert, kind=kind, run=run, joined=joined)
    )


def _require_open(alert: Alert) -> None:
    # A run that is ending may be changing this alert.
    alert.namespace.lock()
    alert.refresh_from_db()
    if alert.resolved_at:
        raise Refused("This alert is already resolved.")
