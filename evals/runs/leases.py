"""Decides who takes a run: starts it, resumes it after it was cut off, or gives it up."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Now
from django.utils import timezone

from core.database import UNREACHABLE, among, copy_rows
from core.timeouts import Busy
from evals import alerts
from evals.domain.outcomes import AlertType, Outcome, RaisedAlert, Rules, Severity
from evals.models import Result, Run
from evals.notifications import announce_open_alerts
from evals.runs.requests import RunRequest, Snapshot, audit_start, new_run, take_snapshot
from jobs.leases import Lease, LeaseLost
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=12)
RENEW_EVERY_S = 2.0

RESUME_WITHIN = timedelta(minutes=15)
MAX_DEATHS = 3
DUE_PAGE = 12
LIVE = Q(lease_until__gt=Now())
LAPSED_LONG_AGO = Q(lease_until__lt=Now() - RESUME_WITHIN)
# A worker leaves these to `--resume`: the person who started one may since have changed their mind.
CUT_OFF_BY_HAND = Q(lease__isnull=False) & (Q(staging=True) | Q(locking=True))
TOO_OLD = "It was cut off, and not resumed within 15 minutes."
CHANGED = "It was cut off, and its queries, target or baseline have changed since."


@dataclass(frozen=True)
class ClaimedRun:
    run: Run
    lease: Lease
    request: RunRequest
    snapshot: Snapshot
    resumed: bool

    @property
    def rules(self) -> Rules:
        return self.snapshot.rules

    def renew(self) -> None:
        if not self.lease.renew():
            raise LeaseLost

    def cut_off(self) -> None:
        """Leave the run as a kill would, without the wait for the lease to lapse."""
        self.lease.write(lease_until=Now())


@transaction.atomic
def claim_now(*, namespace: Namespace, request: RunRequest, actor: str) -> ClaimedRun | None:
    """For a command: a run that was cut off, or else a new one. None while another process has a run going."""
    namespace.lock()
    running = Run.objects.select_for_update().filter(state=Run.State.RUNNING)
    fresh = new_run(namespace=namespace, request=request, actor=actor)
    if not running.exists():
        audit_start(fresh)
        return _take(fresh, namespace, request, take_snapshot(request))
    _abandon(running.filter(LAPSED_LONG_AGO), TOO_OLD)
    # Staging runs may go side by side, so one blocks only the command that would resume it.
    others = running.filter(staging=request.staging)
    if not request.staging and others.filter(LIVE).exists():
        return None
    snapshot = take_snapshot(request)
    if request.resume or not (request.staging or request.lock):
        # Django would make an expression of each id in a bare list.
        ids = Value(snapshot.revision_ids, Run._meta.get_field("revision_ids"))
        same = others.filter(snapshot_digest=snapshot.digest, revision_ids=ids, request=fresh.request)
        if cut_off := same.exclude(LIVE).first():
            return _take(cut_off, namespace, request, snapshot)
        if same.exists():
            return None
    if not request.staging:
        _abandon(others, "It was cut off, and a new run took its place.")
    audit_start(fresh)
    return _take(fresh, namespace, request, snapshot)


def claim_due(*, most: int, besides: Collection[UUID] = ()) -> list[ClaimedRun]:
    """Runs for a worker, from any namespace: those that wait, and those that have lost their holder."""
    claims: list[ClaimedRun] = []
    try:
        for claim in islice(_claim_each(besides), most):
            claims.append(claim)
    except UNREACHABLE:
        # These are committed. If they were dropped, each would wait for its lease to lapse, and count a death.
        if not claims:
            raise
    return claims


def renew_all(claims: Collection[ClaimedRun]) -> None:
    """In one statement. A row that is locked is being written just now, and is left out."""
    with across_namespaces(), transaction.atomic():
        held = Run.objects.filter(
            among("pk", (claim.run.pk for claim in claims)), lease__in=[claim.lease.token for claim in claims]
        )
        free = held.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)
        Run.objects.filter(among("pk", free)).update(lease_until=Now() + LEASE)


def _due_runs(besides: Collection[UUID]) -> Iterator[Run]:
    """A page at a time, since thousands may be due.

    Started runs come first, by how long they have waited. So they take turns, and none waits until it is too old.
    """
    with across_namespaces():
        due = Run.objects.filter(state__in=Run.UNFINISHED).exclude(LIVE).exclude(CUT_OFF_BY_HAND & ~LAPSED_LONG_AGO)
        ahead = Run.objects.filter(namespace=OuterRef("namespace"), state=Run.State.RUNNING, staging=False)
    due = due.exclude(Exists(ahead), state=Run.State.QUEUED, staging=False)
    due = due.select_related("namespace").only("namespace", "lease", "deaths", "staging")
    due = due.order_by(F("lease_until").asc(nulls_last=True), "created_at")
    seen = [*besides]
    while True:
        yield from (page := list(due.exclude(among("pk", seen))[:DUE_PAGE]))
        if len(page) < DUE_PAGE:
            return
        seen += [run.pk for run in page]


def _claim_each(besides: Collection[UUID]) -> Iterator[ClaimedRun]:
    for run in _due_runs(besides):
        if run.lease and run.deaths + 2 == MAX_DEATHS and _is_any_on_last_try():
            continue
        with within(run.namespace):
            try:
                claim = _claim_for_worker(run.namespace, run.pk)
            except Busy:
                continue
            except UNREACHABLE:
                raise
            except Exception as error:
                logger.exception("Run %s could not be started", run.pk)
                fail_run(run=run, reason=f"The run could not be started ({type(error).__name__}). See the log.")
                continue
        if claim:
            yield claim


@transaction.atomic
def fail_run(*, run: Run, reason: str, lease: UUID | None = None) -> None:
    """Give a run up. That is alerted, since silence would look like a good night."""
    run.namespace.lock()
    raised = RaisedAlert(type=AlertType.RUN_FAILED, severity=Severity.CRITICAL, message=reason)
    unfinished = Run.objects.filter(pk=run.pk, state__in=Run.UNFINISHED, **({"lease": lease} if lease else {}))
    failed = unfinished.update(
        state=Run.State.FAILED,
        finished_at=timezone.now(),
        lease=None,
        note=reason,
        raised=[raised.model_dump(mode="json")],
    )
    if failed and not run.staging:
        alerts.raise_alert(namespace=run.namespace, raised=raised, run=run)
        announce_open_alerts()


def _is_any_on_last_try() -> bool:
    """Last tries go one at a time, so that only the run that kills its worker is given up."""
    with across_namespaces():
        return Run.objects.filter(LIVE, state=Run.State.RUNNING, deaths__gte=MAX_DEATHS - 1).exists()


@transaction.atomic
def _claim_for_worker(namespace: Namespace, run_id: UUID) -> ClaimedRun | None:
    # If the namespace is held, most often by another cluster that is claiming this run, it waits for the next look.
    if not Namespace.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=namespace.pk).values("pk"):
        return None
    this = Run.objects.select_for_update().filter(pk=run_id, state__in=Run.UNFINISHED).exclude(LIVE)
    if not (run := this.first()):
        return None
    request = RunRequest.model_validate(run.request)
    if run.state == Run.State.QUEUED:
        if not run.staging and Run.objects.filter(state=Run.State.RUNNING, staging=False).exists():
            return None
        return _take(run, namespace, request, take_snapshot(request))
    if this.filter(CUT_OFF_BY_HAND).exists():
        _abandon(this.filter(LAPSED_LONG_AGO), TOO_OLD)
        return None
    if run.lease and run.deaths + 1 >= MAX_DEATHS:
        fail_run(run=run, reason=f"The run was given up: its worker died {MAX_DEATHS} times with no progress between.")
        return None
    snapshot = take_snapshot(request)
    # A run that was only handed from one slice of work to the next goes on with the queries that it began with.
    unchanged = run.snapshot_digest == snapshot.digest and (not run.lease or run.revision_ids == snapshot.revision_ids)
    if unchanged and not this.filter(LAPSED_LONG_AGO).exists():
        return _take(run, namespace, request, snapshot)
    _abandon(this, TOO_OLD if unchanged else CHANGED)
    if run.staging or not namespace.is_active:
        return None
    # The night's run must still happen.
    request = request.model_copy(update={"retry_of": None})
    return _take(new_run(namespace=namespace, request=request, actor=run.started_by), namespace, request, snapshot)


def _take(run: Run, namespace: Namespace, request: RunRequest, snapshot: Snapshot) -> ClaimedRun:
    resumed = run.state == Run.State.RUNNING
    if not resumed:
        snapshot.copy_to(run)
        run.state, run.started_at = Run.State.RUNNING, timezone.now()
    lease = Lease(run, lapses_at="lease_until", lasts=LEASE)
    run.deaths += run.lease is not None
    run.namespace = namespace
    vars(run).update(lease.taken)
    run.save()
    if request.retry_of and not resumed:
        _carry_over(run, request.retry_of)
    return ClaimedRun(run, lease, request, snapshot, resumed)


def _carry_over(run: Run, earlier: UUID) -> None:
    """Keep the graded results that a new run would compare in the same way. The rest is asked."""
    if Run.latest().pk != earlier:
        return
    kept = Result.objects.filter(run=earlier, run__grader=run.grader, revision__version=F("query__version"))
    kept = kept.filter(run__baseline=run.baseline).exclude(outcome=Outcome.ERROR)
    same = [field.attname for field in Result._meta.fields if field.name not in ("id", "run", "carried")]
    copy_rows(kept, into=Result, same=same, run_id=Value(run.pk), carried=Value(True))


def _abandon(runs: QuerySet[Run], why: str) -> None:
    runs.update(state=Run.State.ABANDONED, lease=None, finished_at=timezone.now(), note=why)
